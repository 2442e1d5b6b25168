"""Decides whether a job is sent to a worker once more, or is itself to blame."""

from compatgrid.backends.cluster.roster import Roster
from compatgrid.backends.cluster.slots import Place
from compatgrid.backends.cluster.worker import RemoteWorker
from compatgrid.base.errors import HarnessError
from compatgrid.model.outcome import Outcome
from compatgrid.standalone.symptom_patterns import KILLED

TRIES = 3  # after which the job is to blame, and not the workers


class Attempts:
    """What has gone wrong with one job so far. Each `note` raises HarnessError once the job is to be given up.

    A worker that reaches its walltime costs the job no try, if it was there when the job first started. One that came
    later does, so that a job which is longer than the walltime still ends.
    """

    def __init__(self, roster: Roster) -> None:
        self.failed: dict[Place, HarnessError] = {}  # where it is not sent again
        self._roster = roster
        self._first_workers: list[RemoteWorker] = []
        self._retired: set[RemoteWorker] = set()
        self._tries = 0
        self._was_killed = False

    def note_start(self) -> None:
        if not self._first_workers:
            self._first_workers = self._roster.everyone

    def note_failure(self, place: Place, error: HarnessError) -> None:
        self.failed[place] = error
        self._count_try(error)

    def note_loss(self, worker: RemoteWorker, error: HarnessError) -> None:
        if self._roster.has_retired(worker):
            self._note_retirement(worker)
        else:
            self._count_try(error)

    def should_repeat(self, worker: RemoteWorker, outcome: Outcome) -> bool:
        """Whether the job was killed from outside, and runs again. Whatever ends a worker may reach its cells first."""
        if outcome.code not in KILLED or outcome.limit:
            return False
        if worker not in self._retired and self._roster.has_retired(worker):
            self._note_retirement(worker)
            return True
        is_first_kill = not self._was_killed
        self._was_killed = True
        return is_first_kill

    def _note_retirement(self, worker: RemoteWorker) -> None:
        if worker in self._retired:  # it first killed the job, and was then lost
            return
        self._retired.add(worker)
        if worker not in self._first_workers:
            self._count_try(HarnessError(f"the worker {worker.name} reached its walltime", way_out="raise `walltime`"))

    def _count_try(self, error: HarnessError) -> None:
        self._tries += 1
        if self._tries == TRIES:
            raise HarnessError(f"{error} (the last of {TRIES} tries)", log=error.log) from None
