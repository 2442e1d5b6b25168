"""Runs jobs in containers: not as root, with no network unless asked, and within their limits."""

import logging
import os
import re
import shutil
import stat
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compatgrid.backends.cards.routes import IN_CONTAINERS, PROBE_SECONDS, Attachment
from compatgrid.backends.docker.engine import Engine, network_mode
from compatgrid.backends.docker.images import Images
from compatgrid.backends.docker.mounts import cell_mounts, cell_user, mounts_work
from compatgrid.backends.job_folder import needs_around
from compatgrid.backends.on_host import HostExecutor, process_env, runner_timeout
from compatgrid.backends.protocol import Watch
from compatgrid.backends.read_outcome import live_reader, read_outcome
from compatgrid.backends.system_survey import system_of
from compatgrid.base.archives import extract_tar
from compatgrid.base.errors import HarnessError, Skipped
from compatgrid.base.run_context import Once
from compatgrid.incell.around import loopback
from compatgrid.incell.kept import IN_CONTAINER
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SystemPython
from compatgrid.standalone.runner_process import runner_command
from compatgrid.store.prefixes import RUNTIME_PATH
from compatgrid.store.room import Claim
from compatgrid.store.store import Store

if TYPE_CHECKING:
    from docker.models.containers import Container
    from docker.types import Mount

log = logging.getLogger(__name__)
CONFINED = {"user": "1001:1001", "network_mode": "none", "cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
KEPT = "kept/folder"
HOSTS = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n127.0.0.1 cell\n"
RUNNER_MEMORY = 32 * 1024**2
SERVER_MEMORY = 512 * 1024**2  # for each. The runner still holds the scenario to its own limit


class DockerExecutor(HostExecutor):
    name = "docker"

    def __init__(self, store: Store, capacity: int | None = None, *, bake: bool = False) -> None:
        super().__init__(store, IN_CONTAINERS, capacity)
        self.engine = Engine(store.cache, store.context)
        self._images = Images(self.engine, store)
        self._bake = bake
        self._swept: Once[None] = Once()
        self._mountable: Once[bool] = Once()

    def host(self, base_image: str) -> HostFacts:
        return self._images.host(base_image)

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        return system_of(self._images.system(base_image, apt))

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return ()

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        return self._images.apt_versions(base_image, apt)

    def claim_for(self, job: Job) -> Claim:
        copies = self.capacity if self._bakes(job) else 0  # an image's files are first packed into an archive
        return self._store.room.claim_for(job, self._store.mounted_prefixes, copies=copies)

    def prefetch(self, job: Job) -> None:
        self._store.fetch(job.lock)
        if self._bakes(job):
            self._images.packages(job)
        else:
            self._images.for_mounts(job, cell_user()[0])
            if job.lock.runtime.packages:
                self._store.mounted_prefixes.on_host(job.lock.runtime)
            for server in job.lock.servers.values():
                self._store.mounted_prefixes.on_host(server)

    def shell(self, job: Job) -> int:
        if not shutil.which("docker"):
            raise HarnessError("a shell in a container needs the `docker` command; install it, or use --backend local")
        with (
            self._cards.lend(job) as (_, attachment),
            self._container(job, attachment, "--shell", stdin_open=True, tty=sys.stdin.isatty()) as (container, _),
        ):
            return subprocess.call(["docker", "start", "--attach", "--interactive", str(container.id)])

    def _run(self, job: Job, attachment: Attachment, watch: Watch | None) -> Outcome:
        try:
            return self._run_once(job, attachment, watch)
        except HarnessError as error:
            # `docker system prune` takes images, and a container that has yet to start.
            was_pruned = "No such image" in str(error) or "No such container" in str(error)
            if not was_pruned:
                raise
            self._images.forget()
            return self._run_once(job, attachment, watch)

    def _probe(self, command: Sequence[str], attachment: Attachment, base_image: str) -> str:
        image = self.host(base_image).system
        options = {**CONFINED, "environment": dict(attachment.env), **attachment.container}
        try:
            with self.engine.container(image, command, **options) as container:
                return "\n".join(self.engine.wait(container, PROBE_SECONDS))
        except HarnessError as error:
            if re.search(r"nvidia|\bcdi\b|gpu|nvml", str(error), re.IGNORECASE):
                raise Skipped(f"{self.engine.title}: {error}") from None
            raise

    def _bakes(self, job: Job) -> bool:
        """Whether the job is built into an image, rather than mounted from the cache."""
        if self._bake or self.engine.is_remote:
            return True
        can_mount = self._mountable.get(None, lambda: self._try_mounts(job.base_image))
        return not can_mount

    def _try_mounts(self, base_image: str) -> bool:
        image = self.host(base_image).system
        with suppress(HarnessError, OSError), self._store.cache.temporary() as folder:
            if mounts_work(self.engine, image, folder):
                return True
        log.info("The Docker engine cannot mount a view of the cache, so each cell is built into an image (--bake)")
        return False

    def _run_once(self, job: Job, attachment: Attachment, watch: Watch | None) -> Outcome:
        host = self.host(job.base_image)
        returns_data = job.step != "scenario"
        on_live = live_reader(watch, job, self._store, {})
        flags = ["--live"] if on_live else []
        with self._container(job, attachment, *flags) as (container, root):
            fetch_kept = partial(self._fetch, container, IN_CONTAINER)
            if root:
                fetch_kept = partial(_copy_files, root / KEPT)
            if root and job.step == "build":
                # A build leaves plain files, which a mount brings out sooner. Other data may hold links and any modes.
                fetch_data = partial(_copy_files, root / "data")
            else:
                fetch_data = partial(self._fetch, container, "/opt/data")
                if returns_data and not job.data:
                    container.put_archive("/opt", _writable_folder("data"))

            stdout, stderr = self.engine.wait(container, runner_timeout(job), on_live)
            ran_out_of_memory = bool(job.memory) and _was_killed_for_memory(container)
            if ran_out_of_memory and not stdout.strip():
                return Outcome(host=host, code=-9, limit="memory")

            outcome = read_outcome((stdout, stderr), job, host, self._store, {}, fetch_kept)
            if returns_data and not outcome.code:
                outcome = replace(outcome, output=self._keep_data(fetch_data))

        if job.memory and outcome.code == -9:  # the engine can be late to report the kill
            ran_out_of_memory = True
        if ran_out_of_memory and outcome.code and not outcome.limit:
            return replace(outcome, limit="memory")
        return outcome

    @contextmanager
    def _container(
        self, job: Job, attachment: Attachment, *flags: str, **more: Any
    ) -> Iterator[tuple["Container", Path | None]]:
        """Creates the job's container. Also gives the folder on this host that it mounts, unless it is baked."""
        network = "none"
        if job.network:
            network = network_mode() or "bridge"
        options = self._options(job, attachment, network) | more
        python = "python3" if job.lock.runtime.system else f"{RUNTIME_PATH}/bin/python"
        command = [*runner_command(python, "/opt", around=needs_around(job)), *flags]

        if self._bakes(job):
            with self.engine.container(self._images.baked(job), command, **options) as container:
                yield container, None
            return

        user, group = cell_user()
        image = self._images.for_mounts(job, user)
        self._swept.get(None, lambda: self._sweep(job.base_image))
        with self._cell_folder(job.base_image) as root:
            options["mounts"] = cell_mounts(root, job, self._store)
            options["user"] = f"{user}:{group}"
            options["environment"]["COMPATGRID_KEPT"] = f"/opt/{KEPT}"
            if network == "none":  # even for no network, Docker's set-up takes half of a container's start
                options["mounts"].append(_hosts_mount(root))
                options |= {"network_disabled": True, "extra_hosts": None}
            with _locked(root / "job/job.json"), self.engine.container(image, command, **options) as container:
                yield container, root

    def _options(self, job: Job, attachment: Attachment, network: str) -> dict[str, Any]:
        """Returns the options of the job's container that are the same whether or not it is baked."""
        memory = None
        if job.memory:
            memory = job.memory + RUNNER_MEMORY + SERVER_MEMORY * len(job.lock.servers)
        options: dict[str, Any] = {
            **CONFINED,
            "environment": process_env(job, attachment, self._store),
            "network_mode": network,
            "use_config_proxy": job.network,
            "pids_limit": 4096,
            "shm_size": "2g",
            "volumes": ["/tmp"],  # a real file system: a container's own layer can be many times slower
            "mem_limit": memory,
            "memswap_limit": memory,
        }
        if network == "none":  # Docker would leave the container's own name unresolvable
            options |= {"hostname": "cell", "extra_hosts": {"cell": "127.0.0.1"}}
        if job.lock.servers and (network == "host" or network.startswith("container:")):
            options["environment"][loopback.NETWORK_VARIABLE] = loopback.STAY
        options.update(attachment.container)
        if network in ("none", "bridge") and not self.engine.is_remote and os.path.exists("/proc/sys/net/ipv6"):
            options["sysctls"] = {"net.ipv6.conf.lo.disable_ipv6": "0"}  # older engines take ::1 away
        if job.lock.runtime.system:  # for what the image's own user has installed with `pip install --user`
            options["environment"]["PYTHONUSERBASE"] = self._images.system(job.base_image, job.apt)["user_base"]
        return options

    @contextmanager
    def _cell_folder(self, base_image: str) -> Iterator[Path]:
        """Gives a folder in which to lay out a cell, and removes it afterwards."""
        with self._store.cache.temporary() as root:
            yield root
        if root.exists():  # once a cell has deleted an installed file, the overlay leaves a marker that is root's
            self._empty_as_root(root, base_image)

    def _sweep(self, base_image: str) -> None:
        """Removes what the overlays of killed runs have left in the cache."""
        for folder in self._store.cache.left_over():
            self._empty_as_root(folder, base_image)

    def _empty_as_root(self, folder: Path, base_image: str) -> None:
        from docker.types import Mount

        image = self.host(base_image).system
        command = ["find", "/left", "-mindepth", "1", "-delete"]
        options = {"user": "0", "network_mode": "none", "mounts": [Mount("/left", str(folder), "bind")]}
        with suppress(HarnessError), self.engine.container(image, command, **options) as container:
            self.engine.wait(container, PROBE_SECONDS)

    def _keep_data(self, fetch: Callable[[Path], object]) -> str:
        """Puts what the job left in $COMPATGRID_DATA into the store, and returns its digest."""
        with self._store.cache.temporary() as folder:
            try:
                fetch(folder / "data")
            except tarfile.TarError as error:
                fix = "leave only files, folders and links among them"
                raise HarnessError(f"$COMPATGRID_DATA cannot be taken out of its container: {error}; {fix}") from None
            return self._store.inputs.keep_output(folder / "data")

    def _fetch(self, container: "Container", source: str, target: Path) -> None:
        """Copies a folder out of the container."""
        with self._store.cache.temporary() as folder:
            with (folder / "folder.tar").open("wb") as stream:
                chunks, _ = container.get_archive(f"{source}/.")
                stream.writelines(chunks)
            extract_tar(folder / "folder.tar", target, packed_at=source)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Holds a lock on the file, by which incell/around/around_runner.py learns if this process is killed."""
    import fcntl  # which Windows lacks

    with path.open("rb") as stream:
        with suppress(OSError):  # the file system has no such locks
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _was_killed_for_memory(container: "Container") -> bool:
    container.reload()
    return bool(container.attrs["State"]["OOMKilled"])


def _hosts_mount(root: Path) -> "Mount":
    """Writes the /etc/hosts of a container with no network, and returns its mount."""
    from docker.types import Mount

    hosts = root / "hosts"
    hosts.write_text(HOSTS)
    hosts.chmod(0o644)
    return Mount("/etc/hosts", str(hosts), "bind", read_only=True)


def _copy_files(folder: Path, target: Path) -> None:
    """Copies plain files and folders. No link that a container has made is followed."""
    target.mkdir()
    if folder.is_symlink():
        return
    for path in folder.iterdir():
        if stat.S_ISREG(path.lstat().st_mode):
            shutil.copyfile(path, target / path.name)
        elif path.is_dir():
            _copy_files(path, target / path.name)


def _writable_folder(name: str) -> bytes:
    """Returns a tar archive of one empty folder, in which any user may write."""
    member = tarfile.TarInfo(name)
    member.type = tarfile.DIRTYPE
    member.mode = 0o777
    return member.tobuf() + bytes(2 * tarfile.BLOCKSIZE)
