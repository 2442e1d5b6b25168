"""Builds images step by step. Each step's tag is the digest of its inputs, so a step is built once."""

import json
import logging
import os
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compatgrid.backends.docker import step_folders, steps
from compatgrid.backends.docker.apt import apt_error, offered_versions
from compatgrid.backends.docker.engine import Engine, network_mode
from compatgrid.backends.docker.mounts import IMAGE_USER
from compatgrid.backends.job_folder import incell_digest, write_job
from compatgrid.backends.system_survey import SURVEY_SECONDS, read_survey
from compatgrid.base.cache import touch
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import HarnessError, Skipped
from compatgrid.base.run_context import Once
from compatgrid.incell.system import survey_command
from compatgrid.index.config import PROXY_VARIABLES
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.target import Platform
from compatgrid.standalone.this_host import host_variables
from compatgrid.store.store import Store

log = logging.getLogger(__name__)
REPOSITORY = "compatgrid"


class Images:
    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine = engine
        self._store = store
        self._hosts: Once[HostFacts] = Once()
        self._systems: Once[dict[str, Any]] = Once()
        self._offered: Once[list[str]] = Once()
        self._built: Once[str] = Once()

    def host(self, base_image: str) -> HostFacts:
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
        runtime = job.lock.runtime
        if runtime.system:
            return self.without_runtime(job)
        fill = partial(step_folders.write_runtime, lock=job.lock, store=self._store)
        return self._step("runtime", steps.RUNTIME, self._base(job), inputs=runtime.key, title=str(runtime), fill=fill)

    def packages(self, job: Job) -> str:
        """Returns the image with the job's packages. Large ones get a step of their own, which cells can share."""
        image = self.runtime(job)
        store = self._store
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
        with self._store.cache.temporary() as folder:
            write_job(folder / "job", job, self._store)
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            inputs = [(path.relative_to(folder), path.stat().st_mode, file_digest(path)) for path in files]

            def move_job(context: Path) -> None:
                (folder / "job").rename(context / "job")

            return self._step("job", steps.JOB, self.packages(job), inputs=inputs, fill=move_job)

    def forget(self) -> None:
        """For when someone else has removed an image."""
        self._built = Once()

    def _base(self, job: Job) -> str:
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
        """A host that is offline goes on with the versions that it has, unless all is to be done anew."""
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
        import docker

        client = self._engine.client
        cache = self._store.cache
        with self._engine.doing(f"looking for {name}"):
            try:
                image = str(client.images.get(name).id)
            except docker.errors.ImageNotFound:
                image = self._pull(name)
        stored = cache.read("platforms", digest(image)) or b""
        facts = stored.decode(errors="replace").split()  # such as x86_64 glibc 2.36
        if len(facts) != 3:
            command = ["sh", "-c", "uname -m && getconf GNU_LIBC_VERSION"]
            with self._engine.container(image, command, network_mode="none", user="1001:1001") as container:
                facts = self._engine.wait(container, 60)[0].split()
            if len(facts) != 3 or facts[1] != "glibc":
                raise HarnessError(
                    f"{name} has no glibc, which conda-forge's Python needs", way_out="set another base_image"
                )
            cache.write("platforms", digest(image), " ".join(facts).encode())
        return HostFacts(
            backend="docker", platform=Platform(facts[0], facts[2]), system=image, variables=host_variables()
        )

    def _pull(self, name: str) -> str:
        import docker

        try:
            return str(self._engine.client.images.pull(name).id)
        except docker.errors.APIError:
            fix = "make it with `compatgrid base-image`" if name == DEFAULT_BASE_IMAGE else "check base_image"
            raise HarnessError(f"the image {name} is not here and cannot be pulled", way_out=fix) from None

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
        """Returns the tag of the parent image with one more step, and builds that unless the engine has it.

        `fill` writes the files that the instructions copy, and `inputs` stand for all else that the step depends on.
        With a `title`, the user is told of the build.
        """
        # Where NVIDIA's runtime is the default, a RUN would get the cards, and leave the driver's files in the image.
        hide_cards = "ENV NVIDIA_VISIBLE_DEVICES=void\n" if name not in ("large", "rest", "job") else ""
        text = f"FROM {parent}\n{hide_cards}{instructions}\n"
        key = digest(text, inputs)[:24]
        cache = self._store.cache
        tag = f"{REPOSITORY}/{name}:{key}"

        def build() -> str:
            with cache.guard(f"images-{key}"), self._engine.doing(f"building the {name} image"):
                images = self._engine.client.images
                if not images.list(tag):
                    if title:
                        log.info("Building the image with %s", title)
                    with cache.temporary() as folder:
                        (folder / "context").mkdir()
                        (folder / "context" / "Dockerfile").write_text(text)
                        if fill:
                            fill(folder / "context")
                        self._build(folder, tag, networked=name in ("apt", "compilers"))
                if not touch(cache.root / "images" / key):  # a note for `prune`, of its size and when it was last used
                    size = images.get(tag).attrs["Size"] - images.get(parent).attrs["Size"]
                    cache.write("images", key, json.dumps([tag, size]).encode())
            return tag

        return self._built.get(tag, build)

    def _build(self, folder: Path, tag: str, *, networked: bool) -> None:
        with tarfile.open(folder / "context.tar", "w") as archive:
            archive.add(folder / "context", ".", filter=self._member)
        said = ""
        with (folder / "context.tar").open("rb") as context:
            for item in self._engine.client.api.build(
                fileobj=context,
                custom_context=True,
                tag=tag,
                rm=True,
                forcerm=True,
                decode=True,
                nocache=networked,  # Docker would give the layer that it made from the mirror's older packages
                network_mode=network_mode() if networked else "none",
                buildargs={name: os.environ[name] for name in PROXY_VARIABLES if networked and name in os.environ},
            ):
                self._store.context.check()
                said = (said + item.get("stream", ""))[-20000:]
                if "error" in item:  # a failed step is an item, not an exception
                    what_failed = f"Docker could not build {tag.partition(':')[0]}"
                    if networked:
                        raise apt_error(what_failed, said, item["error"])
                    raise HarnessError(f"{what_failed}: {item['error']}")

    def _member(self, member: tarfile.TarInfo) -> tarfile.TarInfo:
        self._store.context.check()
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = int(member.mtime)  # as bytecode records it
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member
