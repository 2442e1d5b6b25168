"""Runs jobs in containers: not as root, with no network unless asked, and within their limits."""

import logging
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.archives import extract_tar
from harness.errors import HarnessError
from harness.execute.cell_folder import Host, Job, write_job
from harness.execute.docker.engine import Engine, network_mode
from harness.execute.docker.images import Images
from harness.execute.local import GRACE
from harness.execute.outcome import Outcome, read_outcome
from harness.execute.store.environment import Layout, Store
from harness.execute.store.sealed import LinkTree
from harness.run_context import RunContext

if TYPE_CHECKING:
    from docker.models.containers import Container

log = logging.getLogger(__name__)
RUNNER = ("/opt/runtime/bin/python", "-IS", "/opt/job/runner.py")
RUNNER_MEMORY = 32 * 1024**2


class DockerExecutor:
    name = "docker"

    def __init__(self, store: Store, context: RunContext, certificates: str | None, *, bake: bool) -> None:
        self.engine = Engine(store.cache, context)
        self.images = Images(self.engine, store, context, certificates)
        self._store, self._certificates, self._bake = store, certificates, bake

    def host(self, base_image: str) -> Host:
        return self.images.host(base_image)

    def fetch(self, job: Job) -> None:
        self._store.fetch(job.lock)
        if self._bakes(job):
            self.images.packages(job)
        else:
            self.images.runtime(job)

    def execute(self, job: Job) -> Outcome:
        try:
            return self._execute(job)
        except HarnessError as error:
            if "No such image" in str(error):
                self.images.forget()
            elif "bind source path does not exist" in str(error):
                log.info("The Docker engine cannot see this host's files, so cells are baked into images")
                self._bake = True
            else:
                raise
            return self._execute(job)

    def shell(self, job: Job) -> int:
        if not shutil.which("docker"):
            raise HarnessError("a shell in a container needs the `docker` command; install it, or use --backend local")
        with self._container(job, "--shell", stdin_open=True, tty=sys.stdin.isatty()) as (container, _):
            return subprocess.call(["docker", "start", "--attach", "--interactive", str(container.id)])

    def _bakes(self, job: Job) -> bool:
        return self._bake or job.private or self.engine.is_remote

    def _execute(self, job: Job) -> Outcome:
        with self._container(job) as (container, tree):
            if job.collect:
                container.put_archive("/opt", _writable_folder("data"))
            output, trouble = self.engine.wait(container, job.timeout * (1 + len(job.before)) + GRACE)
            if job.memory:
                container.reload()
            killed = bool(job.memory) and container.attrs["State"]["OOMKilled"]
            if killed and not output.strip():
                return Outcome(code=-9, limit="memory")
            outcome = read_outcome(output, trouble, places={}, secrets=job.secrets)
            if job.collect:
                self._collect(container, job.collect)
            # Nothing here can write to the store, but a local run beside this one can.
            changed = tree.changed() if tree and len(self._store.cache.living_owners()) > 1 else set()
            self._store.evict(changed)
        # The engine can be late to report the kill.
        starved = outcome.code and not outcome.limit and (killed or (job.memory and outcome.code == -9))
        return replace(outcome, limit="memory" if starved else outcome.limit, tainted=bool(changed))

    @contextmanager
    def _container(self, job: Job, *flags: str, **more: Any) -> Iterator[tuple["Container", LinkTree | None]]:
        from docker.types import Mount

        options = {
            "user": "1001:1001",
            "environment": job.process_env(),
            "network_mode": (network_mode() or "bridge") if job.network else "none",
            "use_config_proxy": job.network,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "pids_limit": 4096,
            "shm_size": "2g",
            **dict.fromkeys(("mem_limit", "memswap_limit"), job.memory and job.memory + RUNNER_MEMORY),
            **job.container,
            **more,
        }
        with self._store.cache.temporary() as root:
            if self._bakes(job):
                image, tree = self.images.baked(job), None
            else:
                image = self.images.runtime(job)
                tree = self._store.lay_out(root, job.lock, job.folders, Layout(runtime_path="/opt/runtime"))
                write_job(root / "job", job, certificates=self._certificates)
                options["mounts"] = [Mount(f"/opt/{part.name}", str(part), "bind", True) for part in root.iterdir()]
            with self.engine.container(image, [*RUNNER, *flags], **options) as container:
                yield container, tree

    def _collect(self, container: "Container", target: Path) -> None:
        with self._store.cache.temporary() as folder:
            with (folder / "data.tar").open("wb") as stream:
                stream.writelines(container.get_archive("/opt/data/.")[0])
            extract_tar(folder / "data.tar", target)


def _writable_folder(name: str) -> bytes:
    member = tarfile.TarInfo(name)
    member.type, member.mode = tarfile.DIRTYPE, 0o777
    return member.tobuf() + bytes(2 * tarfile.BLOCKSIZE)
