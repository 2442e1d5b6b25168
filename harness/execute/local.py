"""Runs jobs as processes of this user. It limits time and memory, and leaves the network and files open."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.cache import remove_tree
from harness.digests import digest
from harness.errors import HarnessError, Skipped
from harness.execute.cell_folder import write_job
from harness.execute.gpu.routes import ON_HOST, PROBE_SECONDS, Attachment
from harness.execute.on_host import HostExecutor, host_variables, patience, process_env
from harness.execute.outcomes import read_outcome
from harness.execute.programs import SYSTEM_PATH, debian_packages, software_digest, system_programs
from harness.execute.store.environment import Store
from harness.execute.store.sealed import LinkTree
from harness.execute.system import SURVEY_SECONDS, read_survey, survey_command, system_of
from harness.model.host import HostFacts
from harness.model.job import Job
from harness.model.outcome import Outcome
from harness.model.system import SystemPython
from harness.model.target import host_platform
from harness.run_context import Once, RunContext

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
# What a system's Python gets of the host's variables, as it would get all of an image's.
SYSTEM_VARIABLES = (
    r"HOME|PATH|LD_LIBRARY_PATH|PYTHON(PATH|USERBASE|NOUSERSITE)|CONDA_PREFIX|CU(DA|DNN)_(PATH|HOME|ROOT)"
)


class LocalExecutor(HostExecutor):
    name = "local"

    def __init__(self, store: Store, capacity: int | None = None, *, python: Path | None = None) -> None:
        """With `python`, that is the system's Python, and it gets all of this process's variables."""
        super().__init__(store, ON_HOST, capacity)
        self._python = python or shutil.which("python3")
        self._variables = {k: v for k, v in os.environ.items() if python or re.fullmatch(SYSTEM_VARIABLES, k)}
        self._system: Once[SystemPython] = Once()
        platform = host_platform()
        system = f"local glibc {platform.glibc} gcc {bool(shutil.which('gcc'))}"
        self._host = HostFacts(
            backend=self.name, platform=platform, system=system, software=software_digest(), variables=host_variables()
        )

    def host(self, base_image: str) -> HostFacts:
        return self._host

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        def ask() -> SystemPython:
            if not self._python:
                raise Skipped("this host has no python3 on its PATH")
            command = ["timeout", "-sKILL", str(SURVEY_SECONDS), *survey_command(str(self._python))]
            done = self._store.context.run_tool(command, env=self._variables)
            system = system_of(read_survey(done.stdout, done.stderr, "this host's python3"))
            return replace(system, variables=digest(self._variables))

        return self._system.get(None, ask)

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return [name for name in apt if name not in debian_packages()]

    def prefetch(self, job: Job) -> None:
        if job.lock.runtime.packages:
            self._store.prefixes.on_host(job.lock.runtime)
        self._store.fetch(job.lock)

    def shell(self, job: Job) -> int:
        with (
            self._cards.lend(job) as (_, attachment),
            self._cell(replace(job, private=True)) as (root, _),
            _scratch() as scratch,
        ):
            env = self._env(job, attachment) | scratch | {"TERM": os.environ.get("TERM", "dumb")}
            return subprocess.call([*self._runner(job, root), "--shell"], env=env)

    def _run(self, job: Job, attachment: Attachment) -> Outcome:
        store, runtime = self._store, job.lock.runtime
        places = {str(store.prefixes.on_host(runtime)): "/opt/runtime"} if runtime.packages else {}
        mended = store.prefixes.last_mended(runtime)
        with self._cell(job) as (root, tree), _scratch() as scratch:
            said = _supervise(self._runner(job, root), self._env(job, attachment) | scratch, job, store.context)
            store.evict(changed := set() if job.private else tree.changed())
            if runtime.packages:
                store.prefixes.mend(runtime)
            if not job.private and (changed or store.prefixes.last_mended(runtime) != mended):
                return Outcome(host=self._host, code=1, shared_files_changed=True)
            places |= {str(root): "/opt", str(store.cache.root.parent): "<cache>"}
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
        prefix = store.prefixes.on_host(job.lock.runtime) if job.lock.runtime.packages else None
        with store.cache.temporary() as root:
            if prefix and job.private:
                prefix = shutil.copytree(prefix, root / "runtime", symlinks=True)
            elif prefix:
                (root / "runtime").symlink_to(prefix)
            folders = store.folders(job)
            tree = store.lay_out(root, job.lock, folders, str(prefix), private=job.private, seen_at=str(root))
            (root / "data").mkdir(exist_ok=True)
            write_job(root / "job", job, store)
            yield root, tree

    def _runner(self, job: Job, root: Path) -> list[str]:
        python = self._python if job.lock.runtime.system else (root / "runtime").resolve() / "bin/python"
        return [str(python), "-IBS", str(root / "job" / "runner.py")]

    def _env(self, job: Job, attachment: Attachment) -> dict[str, str]:
        if job.lock.runtime.system:
            chosen = {name: value for name, value in attachment.env.items() if name != "LD_LIBRARY_PATH"}
            return process_env(job, attachment) | self._variables | chosen
        # A build may need tools from anywhere on the user's PATH. A scenario must not find the host's Python there.
        path = os.environ.get("PATH", SYSTEM_PATH) if job.step == "build" else str(system_programs(self._store.cache))
        return {"PATH": path, **process_env(job, attachment)}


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
