"""Runs jobs as processes of this user. It limits time and memory, and leaves the network and files open."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.execute.cell_folder import Host, Job, write_job
from harness.execute.outcome import Outcome, read_outcome
from harness.execute.programs import SYSTEM_PATH, system_programs
from harness.execute.store.environment import Layout, Store
from harness.execute.store.sealed import LinkTree
from harness.model.target import host_platform
from harness.run_context import RunContext

GRACE = 60  # seconds for the runner itself, beyond the job's limit


class LocalExecutor:
    name = "local"

    def __init__(self, store: Store, context: RunContext, certificates: str | None) -> None:
        self._store, self._context, self._certificates = store, context, certificates
        self._host = Host(platform := host_platform(), f"local glibc {platform.glibc} gcc {bool(shutil.which('gcc'))}")

    def host(self, base_image: str) -> Host:
        return self._host

    def fetch(self, job: Job) -> None:
        self._store.prefixes.on_host(job.lock.runtime)
        self._store.fetch(job.lock)

    def execute(self, job: Job) -> Outcome:
        with self._cell(job) as (root, tree):
            prefix, cache = (root / "runtime").resolve(), self._store.cache.root.parent
            output, trouble = supervised(runner(prefix / "bin/python", root), self._env(job, root), job, self._context)
            places = {str(prefix): "/opt/runtime", str(root): "/opt", str(cache): "<cache>"}
            changed = set() if job.private else tree.changed()
            self._store.evict(changed)
            outcome = read_outcome(output, trouble, places=places, secrets=job.secrets)
            if job.collect:
                shutil.copytree(root / "data", job.collect, symlinks=True, dirs_exist_ok=True)
        return replace(outcome, tainted=bool(changed))

    def shell(self, job: Job) -> int:
        with self._cell(replace(job, private=True)) as (root, _):
            env = self._env(job, root) | {"TERM": os.environ.get("TERM", "dumb")}
            return subprocess.call([*runner((root / "runtime/bin/python").resolve(), root), "--shell"], env=env)

    @contextmanager
    def _cell(self, job: Job) -> Iterator[tuple[Path, LinkTree]]:
        """A folder laid out as /opt is in a container."""
        prefix = self._store.prefixes.on_host(job.lock.runtime)
        with self._store.cache.temporary() as root:
            tree = self._store.lay_out(
                root, job.lock, job.folders, Layout(runtime_path=str(prefix), private=job.private)
            )
            (root / "runtime").symlink_to(prefix)
            (root / "data").mkdir(exist_ok=True)
            write_job(root / "job", job, certificates=self._certificates)
            yield root, tree

    def _env(self, job: Job, root: Path) -> dict[str, str]:
        # A build may need tools from anywhere on the user's PATH. A scenario must not find the host's Python there.
        path = os.environ.get("PATH", SYSTEM_PATH) if job.compiler else str(system_programs(self._store.cache))
        return {"PATH": path, "TMPDIR": str(root), **job.process_env()}


def runner(python: Path, root: Path) -> list[str]:
    return [str(python), "-IS", str(root / "job" / "runner.py")]


def supervised(command: Sequence[str], env: Mapping[str, str], job: Job, context: RunContext) -> tuple[str, str]:
    """The runner's output and its complaints. It ends the job when its lifeline closes, even if we are killed."""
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
                return process.communicate(timeout=job.timeout * (1 + len(job.before)) + GRACE)
        except subprocess.TimeoutExpired:
            raise HarnessError("the cell's runner stopped answering") from None
        finally:
            stop()
