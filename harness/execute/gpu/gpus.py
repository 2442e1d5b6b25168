"""All that the pipeline asks about devices."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from harness.cuda.facts import TOOLKIT_FOLDERS
from harness.cuda.fit import builds, misfit
from harness.cuda.toolkit import is_split, toolkit
from harness.errors import Skipped
from harness.execute.cell_folder import Backend, Job
from harness.execute.docker.executor import DockerExecutor
from harness.execute.gpu.pool import Pool, exercised
from harness.execute.gpu.review import review_probe
from harness.execute.gpu.routes import HIDDEN
from harness.execute.gpu.stub import solve_stub, stub_folder, stub_version
from harness.execute.outcome import Outcome
from harness.execute.store.environment import Store
from harness.model.cell import Cell
from harness.model.lock import Lock, Runtime
from harness.resolve.runtime import RuntimeSolver
from harness.run_context import RunContext


class Gpus:
    def __init__(self, backend: Backend, store: Store, runtimes: RuntimeSolver, context: RunContext) -> None:
        self._store, self._runtimes = store, runtimes
        self.pool = Pool(backend if isinstance(backend, DockerExecutor) else None, store.cache, context)

    def screen(self, cell: Cell) -> None:
        """Before resolving: raises Skipped if this host cannot run the cell, whatever its lock."""
        self.pool.screen(cell)

    def admit(self, cell: Cell, lock: Lock) -> Mapping[str, str] | None:
        """Before downloading: the card and driver that the cell will get, which enter its reuse key. Raises Skipped."""
        if cell.device == "cpu":
            return None
        if cell.device == "stub":
            return {"card": "none", "driver": f"stub {stub_version(self._stub(cell, lock))}"}
        own_torch = "torch" in cell.settings.indexes or any(p.name == "torch" and p.built_from for p in lock.packages)
        default_torch = lock.runtime.platform.machine == "x86_64" and not own_torch
        needs, reasons = list(builds(_toolkit(cell, lock), lock.versions, default_torch=default_torch)), []
        for card in self.pool.survey(cell.settings.base_image).cards:
            found = (misfit(need, card=card.name, capability=card.capability, driver=card.driver) for need in needs)
            if (reason := next(filter(None, found), None)) is None:
                return card.model
            reasons.append(reason)
        raise Skipped("; ".join(dict.fromkeys(reasons)))

    def furnish(self, cell: Cell, job: Job) -> Job:
        """The job with all that its device needs and that is the same on every host."""
        if release := _toolkit(cell, job.lock):
            folder = f"/{TOOLKIT_FOLDERS[job.lock.runtime.platform.machine]}" if is_split(release) else ""
            job = replace(job, paths={**job.paths, "CUDA_PATH": (f"runtime{folder}",)})
        if cell.device == "stub":
            folders = {**job.folders, "stub": stub_folder(self._stub(cell, job.lock), self._store)}
            job = replace(job, folders=folders, paths={**job.paths, "LD_LIBRARY_PATH": ("stub",)})
        return exercised(job, job.lock.versions) if cell.device == "cuda" else job

    @contextmanager
    def equip(self, cell: Cell, job: Job, gpu: Mapping[str, str] | None) -> Iterator[Job]:
        """The job with its device, which is the cell's alone until the block ends."""
        job = self.furnish(cell, job)
        if cell.device == "cuda":
            with self.pool.lend(job, model=gpu) as (job, _):
                yield job
        else:
            yield HIDDEN.to(job)

    def review(self, cell: Cell, job: Job, outcome: Outcome) -> None:
        """Inside that block: raises Skipped or HarnessError if the outcome speaks of the hardware, not of the cell."""
        if cell.device == "stub":
            review_probe(outcome)
        elif cell.device == "cuda":
            self.pool.review(job, outcome)

    def _stub(self, cell: Cell, lock: Lock) -> Runtime:
        return solve_stub(self._runtimes, lock.runtime.platform, _toolkit(cell, lock))


def _toolkit(cell: Cell, lock: Lock) -> str | None:
    return toolkit(cell.device, cell.axes.get("cuda"), lock.versions)
