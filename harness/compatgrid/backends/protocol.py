"""All that the rest of compatgrid asks of whatever runs its jobs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from compatgrid.model.cell import Cell
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SystemPython

Watch = Callable[
    [str], None
]  # gets whole lines of a job's output, masked, without the last one's end. It must not wait


class Executor(Protocol):
    """Runs jobs on one kind of machine.

    Its methods may be called from many threads, and raise HarnessError for trouble of the executor's own.
    """

    name: str
    capacity: int  # how many jobs run at once

    def host(self, base_image: str) -> HostFacts:
        """Describes the system on which jobs run."""

    def survey(self, base_image: str) -> CardSurvey:
        """Lists the cards that jobs can reach, or says why there is none."""

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        """Describes the first `python3` on the PATH where jobs run. Raises Skipped if there is none."""

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        """Returns those of these Debian packages that it does not have, and would not install."""

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        """Returns `NAME=VERSION` for all that it would install today for these packages. Raises NoSystemPackage."""

    def room_for(self, job: Job) -> AbstractContextManager[None]:
        """Waits until the job fits the disk, and keeps what it needs there during the block."""

    def prefetch(self, job: Job) -> None:
        """Gets all that the job needs, so that `execute` need not wait for a download."""

    def execute(self, job: Job, watch: Watch | None = None) -> Outcome:
        """Runs the job. One that fails gives an outcome too, and no exception.

        If the job runs on this host, `watch` gets its output as it comes.
        """


class Machines(Protocol):
    """Where a run's cells may go. Machines that are alike share an executor."""

    @property
    def backend(self) -> str:
        """`local` if any of them runs cells outside a container."""

    @property
    def capacity(self) -> int:
        """How many jobs they run at once, as of now."""

    def executors(self, cell: Cell) -> Sequence[Executor]:
        """Returns one for each kind of machine, as far as the cell can tell them apart. There is at least one."""

    def assign(self, job: Job, executors: Sequence[Executor]) -> AbstractContextManager[Executor]:
        """Picks, for a block, the one of these that is best placed to run a job like this now."""


class OneMachine:
    """The `Machines` of a run without a cluster."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.backend = executor.name
        self.capacity = executor.capacity

    def executors(self, cell: Cell) -> Sequence[Executor]:
        return [self._executor]

    def assign(self, job: Job, executors: Sequence[Executor]) -> AbstractContextManager[Executor]:
        return nullcontext(self._executor)
