"""Runs jobs as processes of this user. It limits time and memory, and leaves the network and files open."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness.digests import digest
from harness.errors import Skipped
from harness.execute.cell_folder import cell_folder
from harness.execute.gpu.routes import ON_HOST, PROBE_SECONDS, Attachment
from harness.execute.on_host import HostExecutor, Slot, process_env, runner_timeout
from harness.execute.outcomes import read_outcome
from harness.execute.store.environment import RUNTIME_PATH, Store
from harness.execute.system import SURVEY_SECONDS, files_digest, read_survey, system_of
from harness.incell.system import survey_command
from harness.model.host import HostFacts
from harness.model.job import Job
from harness.model.outcome import Outcome
from harness.model.system import SystemPython
from harness.model.target import host_platform
from harness.run_context import Once
from harness.standalone.host import (
    SYSTEM_PATH,
    debian_packages,
    distribution,
    host_variables,
    link_programs,
    program_folders,
    software_digest,
    system_variables,
)
from harness.standalone.launch import runner_command, scratch_folder, supervise


class LocalExecutor(HostExecutor):
    name = "local"

    def __init__(self, store: Store, capacity: int | None = None, *, python: Path | None = None) -> None:
        """With `python`, that is the system's Python, and it gets all of this process's variables."""
        super().__init__(store, ON_HOST, capacity)
        self._python = python or shutil.which("python3")
        self._variables = dict(os.environ) if python else system_variables()
        self._system: Once[SystemPython] = Once()
        platform = host_platform()
        system = f"local glibc {platform.glibc} gcc {bool(shutil.which('gcc'))}"
        self._host = HostFacts(
            backend=self.name,
            platform=platform,
            system=system,
            software=software_digest(),
            distribution=distribution(),
            variables=host_variables(),
        )

    def host(self, base_image: str) -> HostFacts:
        return self._host

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        def ask() -> SystemPython:
            if not self._python:
                raise Skipped("this host has no python3 on its PATH")
            command = ["timeout", "-sKILL", str(SURVEY_SECONDS), *survey_command(str(self._python))]
            done = self._store.context.run_tool(command, env=self._variables)
            facts = read_survey(done.stdout, done.stderr, "this host's python3")
            return replace(system_of(facts), variables=digest(self._variables, files_digest(facts)))

        return self._system.get(None, ask)

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return [name for name in apt if name not in debian_packages()]

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        return ()

    def prefetch(self, job: Job) -> None:
        if job.lock.runtime.packages:
            self._store.prefixes.on_host(job.lock.runtime)
        self._store.fetch(job.lock)

    def shell(self, job: Job) -> int:
        with (
            self._cards.lend(job) as (_, attachment),
            cell_folder(replace(job, private=True), self._store, mounted=False) as cell,
            scratch_folder() as scratch,
        ):
            env = self._env(job, attachment) | scratch | {"TERM": os.environ.get("TERM", "dumb")}
            (cell.root / "data").mkdir(exist_ok=True)
            return subprocess.call([*self._runner(job, cell.root), "--shell"], env=env)

    def _run(self, job: Job, attachment: Attachment, slot: Slot) -> Outcome:
        store, runtime = self._store, job.lock.runtime
        places = {str(store.prefixes.on_host(runtime)): RUNTIME_PATH} if runtime.packages else {}
        with ExitStack() as stack:
            cell = stack.enter_context(cell_folder(job, store, mounted=False))
            with slot():
                if cell.is_outdated():
                    cell = stack.enter_context(cell_folder(job, store, mounted=False))
                stack.enter_context(store.context.on_stop(lambda: None))  # a stop waits until the folder is removed
                root, scratch = cell.root, stack.enter_context(scratch_folder())
                (root / "data").mkdir(exist_ok=True)
                env = self._env(job, attachment) | scratch | {"COMPATGRID_KEPT": str(root / "kept")}
                try:
                    said = supervise(self._runner(job, root), env, runner_timeout(job), store.context.on_stop)
                except FileNotFoundError:  # as while it is being installed again
                    said = "", "its Python is missing"
                if cell.shared_files_changed():
                    return Outcome(host=self._host, code=1, shared_files_changed=True)
            places |= {str(root): "/opt", str(store.cache.root.parent): "<cache>"}
            outcome = read_outcome(said, job, self._host, store, places, (root / "kept").rename)
            output = self._keep(root / "data") if job.step != "scenario" and not outcome.code else None
        return replace(outcome, output=output)

    def _keep(self, data: Path) -> str:
        """The next cell has this folder at another path, so the links within it are made relative."""
        for link in [path for path in data.rglob("*") if path.is_symlink()]:
            if (target := link.readlink()).is_relative_to(data):
                link.unlink()
                link.symlink_to(os.path.relpath(target, link.parent))
        return self._store.inputs.keep_output(data)

    def _probe(self, command: Sequence[str], attachment: Attachment, base_image: str) -> str:
        if not shutil.which(command[0]):
            raise Skipped(f"no {command[0]} on PATH")
        done = self._store.context.run_tool(["timeout", "-sKILL", str(PROBE_SECONDS), *command], env=os.environ)
        return done.stdout + done.stderr

    def _runner(self, job: Job, root: Path) -> list[str]:
        python = self._python if job.lock.runtime.system else (root / "runtime").resolve() / "bin/python"
        return runner_command(python, root)

    def _env(self, job: Job, attachment: Attachment) -> dict[str, str]:
        if job.lock.runtime.system:
            chosen = {name: value for name, value in attachment.env.items() if name != "LD_LIBRARY_PATH"}
            return process_env(job, attachment, self._store) | self._variables | chosen
        # A build may need tools from anywhere on the user's PATH. A scenario must not find the host's Python there.
        path = os.environ.get("PATH", SYSTEM_PATH) if job.step == "build" else str(self._programs())
        return {"PATH": path, **process_env(job, attachment, self._store)}

    def _programs(self) -> Path:
        """A folder of links, made again when a program is installed or removed."""
        key = digest([(folder, folder.stat().st_mtime_ns) for folder in program_folders()])
        return self._store.cache.folder("programs", key, link_programs)
