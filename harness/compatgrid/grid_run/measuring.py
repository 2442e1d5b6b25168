"""Chooses which of the selected cells run and in which order, measures them, and gives the exit code."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.base.text import first_few, plural
from compatgrid.grid_run.baseline import AcceptedVerdicts, check_has_results
from compatgrid.grid_run.last_failures import LastRuns, tests_not_found
from compatgrid.grid_run.live_output import LiveOutput
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.model.arguments import drops_arguments
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.changes import CellChange, DiffContext
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.pipeline.exit_code import conclude, is_news
from compatgrid.results.suite_runs import recorded_suite
from compatgrid.results.test_results import SuiteResultReader


class FailOn(StrEnum):
    UNEXPECTED = "unexpected"
    REGRESSION = "regression"


@dataclass(frozen=True, kw_only=True)
class RunChoices:
    """How much of the grid is run, and what makes the run fail."""

    arguments: tuple[str, ...] = ()
    failed: bool = False
    exit_first: bool = False
    fail_on: FailOn = FailOn.UNEXPECTED
    baseline: Path | None = None

    def __post_init__(self) -> None:
        if self.baseline and not self.is_gated:
            raise UsageError("--baseline goes with --fail-on regression")
        if self.is_gated and self.is_partial:
            raise UsageError(
                "--fail-on regression compares whole cells; drop it, or drop --failed and the words after --"
            )
        if self.baseline:
            check_has_results(self.baseline)

    @property
    def is_partial(self) -> bool:
        return self.failed or bool(self.arguments)

    @property
    def is_gated(self) -> bool:
        return self.fail_on is FailOn.REGRESSION


class GridRun:
    """One run. `cells` are those that it is to measure, and `records` are those that it has, with `known` applied."""

    def __init__(
        self,
        runner: CellRunner,
        selected: Sequence[Cell],
        known: Sequence[Known],
        choices: RunChoices,
        options: Sequence[str] = (),
    ) -> None:
        """`options` are what a suggested command needs to find the matrix file and the records."""
        self._runner = runner
        self._known = known
        self._choices = choices
        self._options = options
        self._finished: dict[str, Record] = {}
        self._regressions: dict[str, CellChange] = {}
        self.cells: list[Cell] = []
        self._failed_last: list[Cell] = []
        self.stopped_at: Record | None = None  # the record that ended a run with `exit_first`
        self._choose_cells(selected)
        self._baseline = None
        if choices.is_gated:
            self._baseline = AcceptedVerdicts(choices.baseline or runner.results, self.cells, self._diff_context())

    def _choose_cells(self, selected: Sequence[Cell]) -> None:
        choices = self._choices
        if choices.arguments:
            _check_take_arguments(selected)
        looks_back = choices.failed or choices.exit_first
        last_runs = LastRuns(self._runner.results, selected if looks_back else (), self._known, choices.arguments)
        if choices.failed and selected and not last_runs:
            raise UsageError("--failed repeats the failures of an earlier run, and these cells have none; drop it")

        for cell in selected:
            failure = last_runs.failure_of(cell, self._runner.backend)
            if choices.failed:
                if not failure:
                    continue
                cell = cell.part(arguments=choices.arguments, only_tests=last_runs.tests_to_repeat(failure))
            elif choices.arguments:
                cell = cell.part(arguments=choices.arguments)
            self.cells.append(cell)
            if failure:
                self._failed_last.append(cell)

    def measure(self, show: Callable[[str], None] | None = None) -> Iterator[Record]:
        """Yields each record as it is finished. `show` gets what the scenarios print.

        Cells that are still running when it stops early end when the runner is closed.
        """
        choices = self._choices
        cells = {cell.id: cell for cell in self.cells}
        live = LiveOutput(self.cells, show) if show else None
        records = self._runner.measure_all(
            self.cells,
            first=self._failed_last if choices.exit_first else (),
            fresh=choices.failed,
            gated=choices.is_gated,
            watch=live.add if live else None,
        )
        for measured in records:
            if live:
                live.finish(measured)
            record = apply_known(measured, self._known)
            self._finished[record.id] = record
            fails_the_run = self._judge(cells[record.id], record)
            yield record
            if choices.exit_first and fails_the_run and len(self._finished) < len(cells):
                self.stopped_at = record
                return

    def _judge(self, cell: Cell, record: Record) -> bool:
        """Notes a regression. Returns whether the record makes the run fail."""
        if record.status is Status.ERROR:
            return True
        if not self._baseline:
            return is_news(cell, record)
        regression = self._baseline.regression(record, self._diff_context())
        if regression:
            self._regressions[record.id] = regression
        return regression is not None

    def _diff_context(self) -> DiffContext:
        """Makes a new one each time, since it lists the stored results of tests once, and this run adds to those."""
        folders = [self._runner.results]
        if self._choices.baseline:
            folders.append(self._choices.baseline)
        return DiffContext(known=self._known, stored=SuiteResultReader(*folders), options=self._options)

    @property
    def records(self) -> list[Record]:
        return [self._finished[cell.id] for cell in self.cells if cell.id in self._finished]

    @property
    def regressions(self) -> list[CellChange]:
        return [self._regressions[cell.id] for cell in self.cells if cell.id in self._regressions]

    def conclude(
        self, *, require_gpu: bool = False, require_card: bool = False, is_shard: bool = False
    ) -> tuple[ExitCode, str]:
        """Returns the exit code, and why."""
        code, why = conclude(
            self.cells,
            self.records,
            require_gpu=require_gpu,
            require_card=require_card,
            unrecorded=self._runner.unrecorded,
            is_shard=is_shard or self._choices.failed or self.stopped_at is not None,
        )
        if not self._baseline or code is ExitCode.BROKEN:
            return code, why
        if self.regressions:
            first = self.regressions[0].record
            return ExitCode.NEWS, f"{plural(len(self.regressions), 'regression')}, such as {first.id} ({first.status})."
        if code is ExitCode.OK:
            return code, why
        return ExitCode.OK, f"No regression. {why}"

    def warnings(self) -> list[str]:
        """Says what the run was asked to check, and could not."""
        warnings = []
        if self._baseline:
            new = [record.id for record in self.records if not self._baseline.has(record)]
            if new:
                warnings.append(
                    f"No earlier result was found for {plural(len(new), 'cell')}, such as {new[0]}, so no regression"
                    " could show there. Name the default branch's results with --baseline."
                )
        stored = SuiteResultReader(self._runner.results)
        not_found: set[str] = set()
        for record in self.records:
            if record.only_tests and not record.arguments:  # which may have left them out
                not_found.update(tests_not_found(recorded_suite(record, stored)))
        if not_found:
            warnings.append(f"These failed last time, and were not found now: {first_few(sorted(not_found), 5)}.")
        return warnings


def _check_take_arguments(cells: Sequence[Cell]) -> None:
    """Refuses a command whose shell would drop the arguments."""
    for cell in cells:
        if drops_arguments(cell.scenario.command):
            raise UsageError(
                f"the command of {cell.scenario.name} runs through a shell, which would drop the arguments;"
                " say where they go, as in [sh, -c, 'make && pytest {args:tests}']"
            )
