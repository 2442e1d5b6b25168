"""Runs the project's cell with some releases pinned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.base.run_context import Once
from compatgrid.commands.bounds.declared_ranges import Dependencies, is_ready, releases_of
from compatgrid.commands.bounds.judging import Attempt, confirmed, judge_trial
from compatgrid.commands.bounds.ranges import admits
from compatgrid.model.axes import is_package, is_version
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.resolve.pins import name_of
from compatgrid.results.suite_runs import RecordedSuite, suite_of
from compatgrid.results.test_changes import compare
from compatgrid.results.test_results import read_test_results
from compatgrid.search.line import Mark
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import Trial, TrialRun, Trials, describe

Pins = Mapping[str, str]


class PinnedProject:
    """The project on one Python. Each trial is judged against the reference, which is the cell with `held` pinned."""

    def __init__(self, runner: CellRunner, results: Path, cell: Cell, project: Dependencies, confirm: int) -> None:
        self.runner = runner
        self.cell = cell
        self.project = project
        self.trials = Trials(runner, search="bounds", progress=_progress)
        self.held: Pins = {}
        self._results = results
        self._confirm = confirm
        self._suites: Once[RecordedSuite] = Once()

    @property
    def reference(self) -> RecordedSuite:
        return self.measure(self.held)

    def cell_with(self, pins: Pins) -> Cell:
        """The cell with these releases pinned.

        The project's bounds are ignored only where they are in the way, so that no other trial is marked forced.
        """
        ignore_bounds = self.cell.settings.ignore_bounds
        ignored = set(ignore_bounds.get(self.project.name, ()))
        for name, value in pins.items():
            is_allowed = is_version(value) and self.project.allows(name, value)
            if name in self.project.ranges and not is_allowed:
                ignored.add(name)
        cell = pinned(self.cell, pins)
        if not ignored:
            return cell
        return cell.vary(ignore_bounds={**ignore_bounds, self.project.name: tuple(sorted(ignored))})

    def measure(self, pins: Pins) -> RecordedSuite:
        """The suite's run with exactly these pins."""
        trial = Trial(name=_spelled(pins), cell=self.cell_with(pins))
        return self._suites.get(trial.cell.id, lambda: self._suite(self.trials.record(trial)))

    def attempt(self, pins: Pins) -> Attempt:
        """Tries these pins beside those that are held, and judges the result."""
        trial = self.beside_held(pins)
        attempt = self._judge(trial)
        if attempt.mark is not Mark.BAD:
            return attempt
        # An old release can drag in an old pytest, whose failure is not the project's.
        tools = self._moved_tools(trial.record, pins)
        if tools and self._judge(self.beside_held(tools)).mark is not Mark.GOOD:
            named = _spelled(dict(sorted(tools.items())))
            return attempt.as_undecided(
                f"cannot be tested, since the scenario does not work with {named}, which it needs"
            )
        return attempt

    def works_with(self, pins: Pins) -> bool:
        return self.attempt(pins).mark is Mark.GOOD

    def confirm(self, pins: Pins) -> Attempt:
        """Runs the trial again. A pass is repeated once at most: only a failure can move a bound."""
        attempt = self.attempt(pins)
        if attempt.mark is Mark.OTHER:
            return attempt
        times = self._confirm if attempt.mark is Mark.BAD else min(self._confirm, 1)
        trial = Trial(name=_spelled(pins), cell=self.cell_with({**self.held, **pins}))
        runs = [self.beside_held(pins)]
        environment = runs[0].record.key or trial.cell.id
        for [record] in self.trials.reruns([trial], times, shared_as=environment):
            runs.append(self._suite(record))
            attempt = confirmed(attempt, self._judge(runs[-1]), compare([self.reference], runs))
            if attempt.mark is Mark.OTHER:
                break
        return attempt

    def users_can_install(self, pins: Pins) -> bool:
        """Whether the project resolves with these pins once all that only the scenario needs is left out."""
        cell = self.cell
        axes = {}
        for axis, value in cell.axes.items():
            if not is_package(axis) or name_of(axis, cell) == self.project.name:
                axes[axis] = value
        alone = replace(cell, axes=axes).vary(requirements=(), constraints=())
        try:
            self.runner.lock(pinned(alone, pins))
        except Unrunnable:
            return False
        return True

    def of_its_day(self, name: str, version: str, day: str) -> Pins:
        """Pins for a release's own dependencies as of that day, as far as the project's ranges allow them."""
        today = self.beside_held({name: version}).record.installed
        axes = {axis: value for axis, value in self.cell.axes.items() if not is_package(axis)}
        axes[name] = version
        alone = replace(self.cell, axes=axes).vary(requirements=(), as_of=day, resolution="highest")
        try:
            versions_then = self.runner.lock(alone).versions
        except (Unrunnable, HarnessError):
            return {}

        wanted = []
        for other, then in versions_then.items():
            if other == self.project.name or other not in today:
                continue
            if other != name and other in self.project.ranges:
                then = self._first_allowed(other, then) or today[other]
            if then != today[other]:
                wanted.append((other, then))
        return self._resolvable({name: version}, wanted)

    def _first_allowed(self, name: str, oldest: str) -> str | None:
        """The first release from `oldest` on that the project allows, and that needs no compiling."""
        for release in releases_of(self.runner, self.cell, name, None):
            if Version(release.version) < Version(oldest):
                continue
            if admits(self.project.ranges[name], release.version) and is_ready(release, self.project.target):
                return release.version
        return None

    def _resolvable(self, given: Pins, wanted: Sequence[tuple[str, str]]) -> Pins:
        """As many of the wanted pins as resolve with those that are given."""
        if not wanted or self._resolves({**given, **dict(wanted)}):
            return dict(wanted)
        if len(wanted) == 1:
            return {}
        middle = len(wanted) // 2
        of_first_half = self._resolvable(given, wanted[:middle])
        of_second_half = self._resolvable({**given, **of_first_half}, wanted[middle:])
        return {**of_first_half, **of_second_half}

    def _resolves(self, pins: Pins) -> bool:
        try:
            self.runner.lock(self.cell_with({**self.held, **pins}))
        except (Unrunnable, HarnessError):
            return False
        return True

    def beside_held(self, pins: Pins) -> RecordedSuite:
        """The suite's run with these pins added to those that are held."""
        reference = self.reference
        if all(reference.record.installed.get(name) == value for name, value in pins.items()):
            return reference
        return self.measure({**self.held, **pins})

    def _judge(self, trial: RecordedSuite) -> Attempt:
        return judge_trial(trial, self.reference, self.cell.settings.timeout)

    def _moved_tools(self, record: Record, pins: Pins) -> Pins:
        """The scenario's tools that these pins moved away from the reference's versions."""
        before = self.reference.record.installed
        moved = {}
        for name in self.project.tools:
            version = record.installed.get(name)
            if version is not None and version != before.get(name) and name not in pins:
                moved[name] = version
        return moved

    def _suite(self, record: Record) -> RecordedSuite:
        if record.status is Status.ERROR:
            return suite_of(record, None)
        return suite_of(record, read_test_results(self._results, record))


def _spelled(pins: Pins) -> str:
    return ", ".join(f"{name} {value}" for name, value in pins.items()) or "as declared"


def _progress(run: TrialRun) -> str:
    again = "again, " if run.is_rerun else ""
    return f"Python {run.trial.cell.python}, {again}{run.trial.name}: {describe(run.record, 80)}"
