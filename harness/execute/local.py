"""Runs jobs as processes of this user. It limits time and memory, and leaves the network and files open."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.cache import remove_tree
from harness.errors import HarnessError, Skipped
from harness.execute.cell_folder import write_job
from harness.execute.gpu.routes import ON_HOST, PROBE_SECONDS, Attachment
from harness.execute.on_host import HostExecutor, host_variables, patience, process_env
from harness.execute.outcomes import read_outcome
from harness.execute.programs import SYSTEM_PATH, debian_packages, software_digest, system_programs
from harness.execute.store.environment import Store
from harness.execute.store.sealed import LinkTree
from harness.model.host import HostFacts
from harness.model.job import Job
from harness.model.outcome import Outcome
from harness.model.target import host_platform
from harness.run_context import RunContext

PROJECT_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "conftest.py",
    ".git",
)


class LocalExecutor(HostExecutor):
    name = "local"

    def __init__(self, store: Store, capacity: int | None = None) -> None:
        super().__init__(store, ON_HOST, capacity)
        platform = host_platform()
        system = f"local glibc {platform.glibc} gcc {bool(shutil.which('gcc'))}"
        self._host = HostFacts(
            backend=self.name, platform=platform, system=system, software=software_digest(), variables=host_variables()
        )

    def host(self, base_image: str) -> HostFacts:
        return self._host

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return [name for name in apt if name not in debian_packages()]

    def prefetch(self, job: Job) -> None:
        self._store.prefixes.on_host(job.lock.runtime)
        self._store.fetch(job.lock)

    def shell(self, job: Job) -> int:
        with (
            self._cards.lend(job) as (_, attachment),
            self._cell(replace(job, private=True)) as (root, _),
            _scratch() as scratch,
        ):
            env = self._env(job, attachment) | scratch | {"TERM": os.environ.get("TERM", "dumb")}
            return subprocess.call([*_runner((root / "runtime/bin/python").resolve(), root), "--shell"], env=env)

    def _run(self, job: Job, attachment: Attachment) -> Outcome:
        store, runtime = self._store, job.lock.runtime
        shared = store.prefixes.on_host(runtime)
        mended = store.prefixes.last_mended(runtime)
        with self._cell(job) as (root, tree), _scratch() as scratch:
            command = _runner((root / "runtime").resolve() / "bin/python", root)
            said = _supervise(command, self._env(job, attachment) | scratch, job, store.context)
            store.evict(changed := set() if job.private else tree.changed())
            store.prefixes.mend(runtime)
            if not job.private and (changed or store.prefixes.last_mended(runtime) != mended):
                return Outcome(host=self._host, code=1, shared_files_changed=True)
            places = {str(shared): "/opt/runtime", str(root): "/opt", str(store.cache.root.parent): "<cache>"}
            outcome = read_outcome(said, job, self._host, store, places)
            output = store.inputs.keep_output(root / "data") if job.step != "scenario" and not outcome.code else None
        return replace(outcome, output=output)

    def _probe(self, command: Sequence[str], attachment: Attachment, base_image: str) -> str:
        if not shutil.which(command[0]):
            raise Skipped(f"no {command[0]} on PATH")
        done = self._store.context.run_tool(["timeout", "-sKILL", str(PROBE_SECONDS), *command], env=os.environ)
        return done.stdout + done.stderr

    @contextmanager
    def _cell(self, job: Job) -> Iterator[tuple[Path, LinkTree]]:
        """A folder laid out as /opt is in a container."""
        store = self._store
        prefix = store.prefixes.on_host(job.lock.runtime)
        with store.cache.temporary() as root:
            if job.private:
                prefix = shutil.copytree(prefix, root / "runtime", symlinks=True)
            else:
                (root / "runtime").symlink_to(prefix)
            tree = store.lay_out(
                root, job.lock, store.folders(job), str(prefix), private=job.private, seen_at=str(root)
            )
            (root / "data").mkdir(exist_ok=True)
            write_job(root / "job", job, store)
            yield root, tree

    def _env(self, job: Job, attachment: Attachment) -> dict[str, str]:
        # A build may need tools from anywhere on the user's PATH. A scenario must not find the host's Python there.
        path = os.environ.get("PATH", SYSTEM_PATH) if job.step == "build" else str(system_programs(self._store.cache))
        return {"PATH": path, **process_env(job, attachment)}


class InterpreterExecutor(LocalExecutor):
    """Runs jobs in a Python of the user's, with its packages and their variables. It installs and changes nothing."""

    def __init__(self, store: Store, python: Path, packages: Mapping[str, str]) -> None:
        super().__init__(store)
        self._own = python.absolute(), packages

    def _run(self, job: Job, attachment: Attachment) -> Outcome:
        theirs = {name: value for name, value in os.environ.items() if name.startswith("PYTHON") or name == "HOME"}
        job = replace(job, env={**theirs, **job.env, "PYTHONDONTWRITEBYTECODE": "1"})
        with self._store.cache.temporary() as root, _scratch() as scratch:
            write_job(root / "job", job, self._store, own=self._own)
            env = {**attachment.env, **os.environ, **scratch}
            env["CUDA_VISIBLE_DEVICES"] = attachment.env["CUDA_VISIBLE_DEVICES"]
            said = _supervise(_runner(Path(sys.executable), root), env, job, self._store.context)
        return read_outcome(said, job, self._host, self._store, {})


@contextmanager
def _scratch() -> Iterator[dict[str, str]]:
    """The variable that names a folder for the job's working, home and temporary folders."""
    places = [Path(place) for place in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    folder = Path(tempfile.mkdtemp(prefix="cell", dir=next(filter(_is_ordinary, places), places[0]))).resolve()
    try:
        yield {"COMPATGRID_SCRATCH": str(folder)}
    finally:
        remove_tree(folder)


def _is_ordinary(place: Path) -> bool:
    """Short enough for a socket's path, fit for programs, and below no project whose settings a tool would find."""
    if len(str(place)) > 24 or not os.access(place, os.W_OK) or os.statvfs(place).f_flag & os.ST_NOEXEC:
        return False
    return not any((folder / name).exists() for folder in (place, *place.parents) for name in PROJECT_FILES)


def _runner(python: Path, root: Path) -> list[str]:
    return [str(python), "-IS", str(root / "job" / "runner.py")]


def _supervise(command: Sequence[str], env: Mapping[str, str], job: Job, context: RunContext) -> tuple[str, str]:
    """The runner's standard output and error. It ends the job when its standard input closes, even if we are killed."""
    lifeline, held = os.pipe()
    with open(held, "wb") as holder:
        with open(lifeline, "rb") as end:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                [*command, "--lifeline"],
                stdin=end,
                stdout=pipe,
                stderr=pipe,
                env=env,
                errors="replace",
                start_new_session=True,
            )

        def stop() -> None:
            holder.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()

        try:
            with context.on_stop(stop):
                return process.communicate(timeout=patience(job))
        except subprocess.TimeoutExpired:
            raise HarnessError("the cell's runner stopped answering") from None
        finally:
            stop()
