"""All that the rest of compatgrid asks of whatever runs its jobs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from compatgrid.model.cell import Cell
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SystemPython


class Executor(Protocol):
    """Its methods may be called from many threads, and raise HarnessError for trouble of the executor's own."""

    name: str
    capacity: int  # how many jobs run at once

    def host(self, base_image: str) -> HostFacts: ...

    def survey(self, base_image: str) -> CardSurvey: ...

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        """The first `python3` on the PATH where jobs run. Raises Skipped if there is none."""

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        """Those of these Debian packages that it does not have, and would not install."""

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        """`NAME=VERSION` for all that it would install today for these packages. Raises NoSystemPackage."""

    def prefetch(self, job: Job) -> None:
        """Gets all that the job needs, so that `execute` need not wait for a download."""

    def execute(self, job: Job) -> Outcome:
        """A job that fails is an outcome, not an exception."""


class Machines(Protocol):
    """Where a run's cells may go. Machines that are alike share an executor."""

    @property
    def backend(self) -> str:
        """`local` if any of them runs cells outside a container."""

    @property
    def capacity(self) -> int:
        """How many jobs they run at once, as of now."""

    def executors(self, cell: Cell) -> Sequence[Executor]:
        """One for each kind of machine, as far as the cell can tell them apart. There is at least one."""

    def assign(self, job: Job, executors: Sequence[Executor]) -> AbstractContextManager[Executor]:
        """The one of these that is best placed to run a job like this now."""


class OneMachine:
    def __init__(self, executor: Executor) -> None:
        self._executor, self.backend, self.capacity = executor, executor.name, executor.capacity

    def executors(self, cell: Cell) -> Sequence[Executor]:
        return [self._executor]

    def assign(self, job: Job, executors: Sequence[Executor]) -> AbstractContextManager[Executor]:
        return nullcontext(self._executor)
