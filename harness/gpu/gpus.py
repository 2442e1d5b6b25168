"""All that the pipeline asks about devices."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from harness.activity import Activity
from harness.backends.job import Backend, Job
from harness.backends.outcome import Outcome
from harness.errors import Skipped
from harness.locks.model import Lock
from harness.locks.runtime import RuntimeSolver
from harness.matrix.model import Cell
from harness.store.environment import Store


class Gpus:
    def __init__(self, backend: Backend, store: Store, runtimes: RuntimeSolver, activity: Activity) -> None:
        self._backend, self._store, self._runtimes, self._activity = backend, store, runtimes, activity

    def count(self, base_image: str) -> int:
        """How many cuda cells may run at once."""
        return 0

    def screen(self, cell: Cell) -> None:
        """Before resolving: raises Skipped if this host cannot run the cell, whatever its lock."""
        if cell.device != "cpu":
            raise Skipped("this host has no GPU")

    def admit(self, cell: Cell, lock: Lock) -> Mapping[str, str] | None:
        """Before downloading: the card and driver that the cell will get, which enter its reuse key. Raises Skipped."""
        return None

    @contextmanager
    def equip(self, cell: Cell, job: Job, gpu: Mapping[str, str] | None) -> Iterator[Job]:
        """The job with its device, which is the cell's alone until the block ends."""
        yield replace(job, outer_env={**job.outer_env, "CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "void"})

    def review(self, cell: Cell, job: Job, outcome: Outcome) -> None:
        """Inside that block: raises Skipped or HarnessError if the outcome speaks of the hardware, not of the cell."""
