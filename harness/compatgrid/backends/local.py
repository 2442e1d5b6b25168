"""Runs jobs as processes of this user. It limits time and memory, and leaves the network and files open."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatgrid.backends.cards.routes import ON_HOST, PROBE_SECONDS, Attachment
from compatgrid.backends.job_folder import write_job
from compatgrid.backends.on_host import HostExecutor, process_env, runner_timeout
from compatgrid.backends.protocol import Watch
from compatgrid.backends.read_outcome import live_reader, read_outcome
from compatgrid.backends.system_survey import SURVEY_SECONDS, read_survey, system_of
from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError, Skipped
from compatgrid.base.run_context import Once
from compatgrid.incell.system import survey_command
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SystemPython
from compatgrid.model.target import host_platform
from compatgrid.standalone.launcher import Contents, LaidOutCell, Launcher
from compatgrid.standalone.this_host import (
    SYSTEM_PATH,
    debian_packages,
    distribution,
    host_variables,
    link_programs,
    program_folders,
    python_files_digest,
    software_digest,
    system_variables,
)
from compatgrid.store.room import Claim
from compatgrid.store.store import Store


class LocalExecutor(HostExecutor):
    name = "local"

    def __init__(self, store: Store, capacity: int | None = None, *, python: Path | None = None) -> None:
        """With `python`, that is the system's Python, and it gets all of this process's variables."""
        super().__init__(store, ON_HOST, capacity)
        self._python = python or shutil.which("python3")
        self._variables = dict(os.environ) if python else system_variables()
        self._system: Once[SystemPython] = Once()
        self._facts: Once[dict[str, Any]] = Once()
        self._launcher = Launcher(store.cache.scratch)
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
        def describe() -> SystemPython:
            facts = self._system_facts()
            return replace(system_of(facts), variables=digest(self._variables, python_files_digest(facts)))

        return self._system.get(None, describe)

    def _system_facts(self) -> dict[str, Any]:
        def ask() -> dict[str, Any]:
            if not self._python:
                raise Skipped("this host has no python3 on its PATH")
            command = ["timeout", "-sKILL", str(SURVEY_SECONDS), *survey_command(str(self._python))]
            done = self._store.context.run_tool(command, env=self._variables)
            return read_survey(done.stdout, done.stderr, "this host's python3")

        return self._facts.get(None, ask)

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return [name for name in apt if name not in debian_packages()]

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        return ()

    def claim_for(self, job: Job) -> Claim:
        copies = self.capacity if self._launcher.makes_copies() else 0
        return self._store.room.claim_for(job, self._store.prefixes, copies=copies)

    def prefetch(self, job: Job) -> None:
        if job.lock.runtime.packages:
            self._store.prefixes.on_host(job.lock.runtime)
        self._servers(job)
        self._store.fetch(job.lock)

    def shell(self, job: Job) -> int:
        with self._cards.lend(job) as (_, attachment), self._store.cache.temporary() as root:
            return self._lay_out(root, job, attachment).shell()

    def _run(self, job: Job, attachment: Attachment, watch: Watch | None) -> Outcome:
        store = self._store
        # A stop waits until the cell's temporary folders are removed.
        with store.context.on_stop(lambda: None), store.cache.temporary() as root:
            cell = self._lay_out(root, job, attachment)
            places = {**cell.places, str(store.cache.root.parent): "<cache>"}
            on_live = live_reader(watch, job, store, places)
            printed = cell.run(root / "kept", runner_timeout(job), store.context.on_stop, on_live)
            outcome = read_outcome(printed, job, self._host, store, places, (root / "kept").rename)
            if job.step == "scenario" or outcome.code:
                return outcome
            return replace(outcome, output=self._keep_output(root / "data"))

    def _lay_out(self, root: Path, job: Job, attachment: Attachment) -> LaidOutCell:
        store = self._store
        runtime = job.lock.runtime
        contents = Contents(
            packages=[entry.files for entry in store.packages(job.lock, store.prefixes)],
            site=f"{runtime.library}/site-packages",
            folders={name: entry.files for name, entry in store.folders(job).items()},
            servers=self._servers(job),
            uses_network=job.network,
        )
        env = process_env(job, attachment, store)
        if runtime.system:
            contents = replace(contents, system_python=str(self._python), system_sites=self._system_facts()["sites"])
            env |= self._variables
            env |= {name: value for name, value in attachment.env.items() if name != "LD_LIBRARY_PATH"}
        elif job.step == "build":  # which may need tools from anywhere on the user's PATH
            contents = replace(contents, runtime=store.prefixes.on_host(runtime))
            env.setdefault("PATH", os.environ.get("PATH", SYSTEM_PATH))
        else:
            contents = replace(contents, runtime=store.prefixes.on_host(runtime), programs=self._programs())
        write_job(root / "job", job, store)
        store.rewritten.copy_to(root / "job/rewritten", job)
        return self._launcher.lay_out(root, contents, env)

    def _servers(self, job: Job) -> dict[str, Path]:
        """Installs the job's servers. Returns where each is, by the folder in which the cell has it."""
        return {server.folder: self._store.prefixes.on_host(server) for server in job.lock.servers.values()}

    def _keep_output(self, data: Path) -> str:
        """Stores what a step wrote, and returns its digest.

        The next cell has this folder at another path, so the links within it are made relative.
        """
        if data.is_symlink():
            raise HarnessError("$COMPATGRID_DATA was replaced by a link; write into the folder itself")
        links = [path for path in data.rglob("*") if path.is_symlink()]
        for link in links:
            target = link.readlink()
            if target.is_relative_to(data):
                link.unlink()
                link.symlink_to(os.path.relpath(target, link.parent))
        return self._store.inputs.keep_output(data)

    def _probe(self, command: Sequence[str], attachment: Attachment, base_image: str) -> str:
        if not shutil.which(command[0]):
            raise Skipped(f"no {command[0]} on PATH")
        done = self._store.context.run_tool(["timeout", "-sKILL", str(PROBE_SECONDS), *command], env=os.environ)
        return done.stdout + done.stderr

    def _programs(self) -> Path:
        """Returns a folder of links to the host's programs, which is made again when one is installed or removed."""
        key = digest([(folder, folder.stat().st_mtime_ns) for folder in program_folders()])
        return self._store.cache.folder("programs", key, link_programs)
