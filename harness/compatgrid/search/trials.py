"""Runs the trials of a search: each cell once, several at a time, within a time budget.

What a record means is for the command to say. To resume a search, run it again: the results so far are reused.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from compatgrid.base.errors import CannotBuild
from compatgrid.base.run_context import Once, in_parallel
from compatgrid.base.text import shorten, without_credentials
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.results.causes import WRAPPERS, headline

log = logging.getLogger(__name__)

MOST_ERRORS = 3  # one may be a release that needs a compiler; more are the host's
LATE_SHARE = 0.7  # of the budget. The rest should do to confirm an answer

_VERBS = {
    Status.PASS: "passes",
    Status.FLAKY: "is flaky",
    Status.CONFLICT: "conflicts",
    Status.UNAVAILABLE: "does not install",
    Status.SKIPPED: "is skipped",
    Status.ERROR: "could not be measured",
}


class OutOfTime(Exception):
    """The time budget is spent, so no more cells are started."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    name: str  # for people: "numpy 1.22.0"
    cell: Cell


@dataclass(frozen=True, kw_only=True)
class TrialRun:
    trial: Trial
    record: Record
    is_rerun: bool


class Trials:
    """Runs, counts, logs and confirms trials."""

    def __init__(
        self,
        runner: CellRunner,
        *,
        search: str | None = None,
        progress: Callable[[TrialRun], str] | None = None,
        budget: float | None = None,
    ) -> None:
        """`search` is the command's name, for the records. `progress` words a run for the log. `budget` is seconds."""
        self.runner = runner
        self.runs = 0  # how often a scenario was really executed
        self.errors: list[TrialRun] = []  # the harness's own
        self.measured: dict[str, Record] = {}  # each cell's first record, by its id
        self._search = search
        self._progress = progress
        self._deadline = None if budget is None else time.monotonic() + budget
        self._unbuildable: set[str] = set()  # the ids of cells
        self._late = None if budget is None else time.monotonic() + budget * LATE_SHARE
        self._counting = threading.Lock()
        self._first_runs: Once[Record] = Once()
        self._shared_reruns: Once[list[Record]] = Once()

    @property
    def is_late(self) -> bool:
        """Whether so much of the budget is spent that a search should settle for what it has."""
        return self._late is not None and time.monotonic() >= self._late

    def check_time(self) -> None:
        """Raises OutOfTime once the budget is spent."""
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise OutOfTime

    def lock(self, cell: Cell) -> Lock:
        """Resolves a cell that may be tried. Raises Unrunnable, HarnessError or OutOfTime.

        If the host has no tool to build one of its releases, the cell's `error` will not count among `errors`.
        """
        self.check_time()
        try:
            return self.runner.lock(cell)
        except CannotBuild:
            self._unbuildable.add(cell.id)
            raise

    def record(self, trial: Trial) -> Record:
        """Returns the trial's record. Threads that ask for the same cell share one run."""
        return self._first_runs.get(trial.cell.id, lambda: self.records([trial])[0])

    def records(self, trials: Sequence[Trial]) -> list[Record]:
        """Returns each trial's record, after running the new ones at the same time."""
        new = {trial.cell.id: trial for trial in trials if trial.cell.id not in self.measured}
        records = self._run(list(new.values()), is_rerun=False)
        self.measured.update(zip(new, records, strict=True))
        return [self.measured[trial.cell.id] for trial in trials]

    def reruns(self, trials: Sequence[Trial], times: int, *, shared_as: str | None = None) -> Iterator[list[Record]]:
        """Runs the trials afresh up to `times`, and yields each round's records. A round runs only when asked for.

        Callers that give the same `shared_as` get the same rounds, so that no environment is confirmed twice.
        """
        run_round = partial(self._run, trials, is_rerun=True)
        for number in range(times):
            if shared_as is None:
                yield run_round()
            else:
                yield self._shared_reruns.get((shared_as, number), run_round)

    def confirm(self, trials: Sequence[Trial], times: int, agrees: Callable[[Record, Record], bool]) -> TrialRun | None:
        """Reruns the trials, and returns the first run that ends otherwise than before, if any does.

        `agrees` is given a trial's first record and that of a rerun.
        """
        first_records = self.records(trials)
        for records in self.reruns(trials, times):
            for trial, first, again in zip(trials, first_records, records, strict=True):
                if not agrees(first, again):
                    return TrialRun(trial=trial, record=again, is_rerun=True)
        return None

    def _run(self, trials: Sequence[Trial], *, is_rerun: bool) -> list[Record]:
        if trials:
            self.check_time()
        cells = [self._signed(trial.cell) for trial in trials]
        self.runner.keep_to_one_kind(cells)
        records = in_parallel(partial(self.runner.measure, fresh=is_rerun), cells, self.runner.jobs)
        for trial, record in zip(trials, records, strict=True):
            self._note(TrialRun(trial=trial, record=record, is_rerun=is_rerun))
        return records

    def _signed(self, cell: Cell) -> Cell:
        """Names this search in a variant's origin. A cell of the grid stays one."""
        if cell.origin is None:
            return cell
        return replace(cell, origin=replace(cell.origin, search=self._search))

    def _note(self, run: TrialRun) -> None:
        """Counts and logs a run that has ended."""
        with self._counting:
            self.runs += executions(run.trial.cell, run.record)
            if run.record.status is Status.ERROR and run.trial.cell.id not in self._unbuildable:
                self.errors.append(run)
        if self._progress:
            log.info("%s", without_credentials(self._progress(run)))


def executions(cell: Cell, record: Record) -> int:
    """How often the scenario ran for this record."""
    if record.cached or not record.executed:
        return 0
    return cell.settings.repeat


def did_not_build(record: Record | None) -> bool:
    return bool(record and record.error and record.error.phase == "build")


def describe(record: Record, length: int = 300) -> str:
    """How a cell ended, as the rest of a sentence about it."""
    if did_not_build(record):
        verb = "does not build"
    elif record.writer and not record.writer.output:
        verb = "is not tried"
    else:
        verb = _VERBS.get(record.status, "fails")

    if record.cause and record.error and record.error.type in WRAPPERS:
        detail = shorten(str(record.cause), length)
    else:
        detail = headline(record, length)
    return f"{verb} ({detail})" if detail else verb
