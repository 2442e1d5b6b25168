"""The images that jobs run in. Each is a base image and a few steps, which cells share as far as they agree."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from compatgrid.backends.docker import step_folders, steps
from compatgrid.backends.docker.apt import offered_versions
from compatgrid.backends.docker.engine import Engine
from compatgrid.backends.docker.image_step import ImageStep, build_step
from compatgrid.backends.docker.mounts import IMAGE_USER
from compatgrid.backends.job_folder import incell_digest, write_job
from compatgrid.backends.system_survey import SURVEY_SECONDS, read_survey
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import HarnessError, Skipped
from compatgrid.base.run_context import Once
from compatgrid.incell.system import survey_command
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.target import Platform
from compatgrid.standalone.this_host import host_variables
from compatgrid.store.store import Store

log = logging.getLogger(__name__)


class Images:
    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine = engine
        self._store = store
        self._hosts: Once[HostFacts] = Once()
        self._systems: Once[dict[str, Any]] = Once()
        self._offered: Once[list[str]] = Once()
        self._built: Once[str] = Once()

    def host(self, base_image: str) -> HostFacts:
        """Returns the facts of a base image, and pulls it if the engine lacks it."""
        return self._hosts.get(base_image, lambda: self._inspect(base_image))

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> list[str]:
        """Returns what installing these packages adds to the image today. The mirror is asked once in a run."""
        if not apt:
            return []
        image = self.host(base_image).system
        return self._offered.get((image, apt), lambda: self._ask_mirror(image, apt))

    def system(self, base_image: str, apt: tuple[str, ...]) -> dict[str, Any]:
        """Returns what the image's own Python has, as the image's own user sees it."""

        def ask() -> dict[str, Any]:
            command = ["sh", "-c", 'exec "$@"', "sh", *survey_command()]
            with self._engine.container(self._with_apt(base_image, apt), command, network_mode="none") as container:
                output, stderr = self._engine.wait(container, SURVEY_SECONDS)
            if stderr.endswith("code 127)"):
                raise Skipped(f"the image {base_image} has no python3 on its PATH; name a base_image that has one")
            return read_survey(output, stderr, f"the python3 of {base_image}")

        return self._systems.get((base_image, apt), ask)

    def without_runtime(self, job: Job) -> str:
        """Returns the image into which the job's runtime and packages are mounted."""
        if job.lock.runtime.system:
            return self._step("system", steps.SYSTEM_PYTHON, self._base(job))
        return self._step("users", steps.USERS, self._base(job))

    def for_mounts(self, job: Job, user: int) -> str:
        """Returns the image without a runtime, in which the user with this id has a name."""
        image = self.without_runtime(job)
        if user == IMAGE_USER:
            return image
        return self._step("user", steps.user(user), image)

    def runtime(self, job: Job) -> str:
        """Returns the image with the job's Python."""
        runtime = job.lock.runtime
        if runtime.system:
            return self.without_runtime(job)
        fill = partial(step_folders.write_runtime, runtime=runtime, store=self._store)
        return self._step("runtime", steps.RUNTIME, self._base(job), inputs=runtime.key, title=str(runtime), fill=fill)

    def packages(self, job: Job) -> str:
        """Returns the image with the job's packages. Large ones get a step of their own, which cells can share."""
        image = self.runtime(job)
        store = self._store
        for server in job.lock.servers.values():
            fill = partial(step_folders.write_runtime, runtime=server, store=store)
            copy = steps.server(server.folder)
            image = self._step("server", copy, image, inputs=server.key, title=str(server), fill=fill)
        large, rest = step_folders.split_by_size(job.lock, store)
        if large.packages:
            names = ", ".join(f"{package.name} {package.version}" for package in large.packages)
            fill = partial(step_folders.write_large, large=large, store=store)
            keys = [package.key for package in large.packages]
            image = self._step("large", steps.LARGE_PACKAGES, image, inputs=keys, title=names, fill=fill)
        folders = {name: entry.path.name for name, entry in store.folders(job).items()}
        inputs = [[package.key for package in rest.packages], folders, incell_digest()]
        fill_rest = partial(step_folders.write_rest, rest=rest, job=job, store=store)
        return self._step("rest", steps.OTHER_PACKAGES, image, inputs=inputs, fill=fill_rest)

    def baked(self, job: Job) -> str:
        """Returns the image with all that the job needs, its files too."""
        with self._store.cache.temporary() as folder:
            write_job(folder / "job", job, self._store)
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            inputs = [(path.relative_to(folder), path.stat().st_mode, file_digest(path)) for path in files]

            def move_job(context: Path) -> None:
                (folder / "job").rename(context / "job")

            return self._step("job", steps.JOB, self.packages(job), inputs=inputs, fill=move_job)

    def forget(self) -> None:
        """Makes each step look for its image again, after someone else has removed one."""
        self._built = Once()

    def _base(self, job: Job) -> str:
        """Returns the base image with the job's `apt`, and with compilers if the job builds source."""
        image = self._with_apt(job.base_image, job.apt)
        if job.step == "build":
            return self._step("compilers", steps.COMPILERS, image, title="compilers, for source packages")
        return image

    def _with_apt(self, base_image: str, apt: tuple[str, ...]) -> str:
        image = self.host(base_image).system
        if not apt:
            return image
        versions = self.apt_versions(base_image, apt)
        return self._step("apt", steps.apt(apt), image, inputs=versions, title=", ".join(apt))

    def _ask_mirror(self, image: str, apt: tuple[str, ...]) -> list[str]:
        """Returns the versions that apt offers. An offline host goes on with the last answer, except with --rerun."""
        cache = self._store.cache
        key = digest("apt", image, apt)
        try:
            versions = offered_versions(self._engine, image, apt)
        except HarnessError as error:
            last = cache.read("steps", key)
            if not last or self._store.index.refresh:
                raise
            log.warning("%s. The versions that apt last offered are used.", error)
            return list(json.loads(last))
        cache.write("steps", key, json.dumps(versions).encode())
        return versions

    def _inspect(self, name: str) -> HostFacts:
        image = self._find_or_pull(name)
        platform = self._platform_of(image, name)
        return HostFacts(backend="docker", platform=platform, system=image, variables=host_variables())

    def _find_or_pull(self, name: str) -> str:
        """Returns the id of the image with this name."""
        import docker

        client = self._engine.client
        with self._engine.doing(f"looking for {name}"):
            with suppress(docker.errors.ImageNotFound):
                return str(client.images.get(name).id)
            try:
                return self._pull(name)
            except docker.errors.APIError:
                fix = "make it with `compatgrid base-image`" if name == DEFAULT_BASE_IMAGE else "check base_image"
                raise HarnessError(f"the image {name} is not here and cannot be pulled", way_out=fix) from None

    def _pull(self, name: str) -> str:
        import docker
        from docker.credentials import StoreError

        images = self._engine.client.images
        try:
            return str(images.pull(name).id)
        except docker.errors.APIError:
            raise
        except (docker.errors.DockerException, StoreError):
            # The credential helper is gone or broken, and a public image needs none.
            with self._engine.without_logins():
                return str(images.pull(name).id)

    def _platform_of(self, image: str, name: str) -> Platform:
        """Asks a container of the image, the first time, for words such as `x86_64 glibc 2.36`."""
        cache = self._store.cache
        stored = cache.read("platforms", digest(image)) or b""
        words = stored.decode(errors="replace").split()
        if len(words) != 3:
            command = ["sh", "-c", "uname -m && getconf GNU_LIBC_VERSION"]
            with self._engine.container(image, command, network_mode="none", user="1001:1001") as container:
                output, _ = self._engine.wait(container, 60)
            words = output.split()
            if len(words) != 3 or words[1] != "glibc":
                cause = f"{name} has no glibc, which conda-forge's Python needs"
                raise HarnessError(cause, way_out="set another base_image")
            cache.write("platforms", digest(image), " ".join(words).encode())
        machine, _, glibc = words
        return Platform(machine, glibc)

    def _step(
        self,
        name: str,
        instructions: str,
        parent: str,
        *,
        inputs: object = None,
        title: str | None = None,
        fill: Callable[[Path], object] | None = None,
    ) -> str:
        """Returns the tag of the parent image with one more step, and builds that unless the engine has it."""
        step = ImageStep(name=name, instructions=instructions, parent=parent, inputs=inputs, title=title, fill=fill)
        return self._built.get(step.tag, lambda: build_step(step, self._engine, self._store))
