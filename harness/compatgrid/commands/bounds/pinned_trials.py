"""Runs the project's cell with some releases pinned."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.base.run_context import Once
from compatgrid.base.text import without_credentials
from compatgrid.commands.bounds.declared_ranges import Dependencies, is_ready, releases_of
from compatgrid.commands.bounds.judging import Attempt, confirmed, judge_trial
from compatgrid.commands.bounds.ranges import admits
from compatgrid.model.axes import is_package, is_version
from compatgrid.model.cell import Cell
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.resolve.pins import name_of
from compatgrid.results.suite_runs import RecordedSuite, suite_of
from compatgrid.results.test_changes import compare
from compatgrid.results.test_results import read_test_results
from compatgrid.search.finding import describe
from compatgrid.search.line import Mark
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import executions

log = logging.getLogger(__name__)
Pins = Mapping[str, str]


class PinnedTrials:
    """The trials on one Python. Each is judged against the reference, which is the cell with `held` pinned."""

    def __init__(self, runner: CellRunner, results: Path, cell: Cell, project: Dependencies, confirm: int) -> None:
        self.runner, self.cell, self.project = runner, cell, project
        self._results, self._confirm = results, confirm
        self._measured: Once[RecordedSuite] = Once()
        self._runs: list[int] = []
        self.held: Pins = {}

    @property
    def runs(self) -> int:
        return sum(self._runs)

    @property
    def reference(self) -> RecordedSuite:
        return self.measure(self.held)

    def cell_with(self, pins: Pins) -> Cell:
        """The project's bounds are ignored only where they are in the way, so that no other trial is marked forced."""
        settings, name = self.cell.settings, self.project.name
        beyond = {n for n, value in pins.items() if not (is_version(value) and self.project.allows(n, value))}
        ignored = tuple(sorted({*settings.ignore_bounds.get(name, ()), *(beyond & self.project.ranges.keys())}))
        cell = pinned(self.cell, pins)
        return cell.vary(ignore_bounds={**settings.ignore_bounds, name: ignored}) if ignored else cell

    def measure(self, pins: Pins) -> RecordedSuite:
        return self.measure_cell(self.cell_with(pins), ", ".join(f"{name} {value}" for name, value in pins.items()))

    def measure_cell(self, cell: Cell, title: str) -> RecordedSuite:
        return self._measured.get((cell.id, 0), lambda: self._run(cell, title, fresh=False))

    def attempt(self, pins: Pins) -> Attempt:
        trial, reference = self.beside_held(pins), self.reference
        attempt = judge_trial(trial, reference, self.cell.settings.timeout)
        if attempt.mark is not Mark.BAD:
            return attempt
        # An old release can drag in an old pytest, whose failure is not the project's.
        before, after = reference.record.installed, trial.record.installed
        tools = {n: after[n] for n in self.project.tools if n in after and after[n] != before.get(n) and n not in pins}
        if tools and judge_trial(self.beside_held(tools), reference, self.cell.settings.timeout).mark is not Mark.GOOD:
            named = ", ".join(f"{name} {version}" for name, version in sorted(tools.items()))
            return attempt.doubted(f"cannot be tested, since the scenario does not work with {named}, which it needs")
        return attempt

    def confirm(self, pins: Pins) -> Attempt:
        """Runs the trial again. A pass is repeated once at most: only a failure can move a bound."""
        attempt = self.attempt(pins)
        cell = self.cell_with({**self.held, **pins})
        title = ", ".join(f"{name} {value}" for name, value in pins.items())
        runs = [self.beside_held(pins)]
        key = runs[0].record.key or cell.id
        repeats = self._confirm if attempt.mark is Mark.BAD else min(self._confirm, 1)
        for count in range(repeats):
            if attempt.mark is Mark.OTHER:
                break
            runs.append(self._measured.get((key, count + 1), lambda: self._run(cell, title, fresh=True)))
            again = judge_trial(runs[-1], self.reference, cell.settings.timeout)
            attempt = confirmed(attempt, again, compare([self.reference], runs))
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
        axes = {axis: value for axis, value in self.cell.axes.items() if not is_package(axis)}
        alone = replace(self.cell, axes={**axes, name: version}).vary(requirements=(), as_of=day, resolution="highest")
        today, ranges = self.beside_held({name: version}).record.installed, self.project.ranges
        try:
            then = self.runner.lock(alone).versions
        except (Unrunnable, HarnessError):
            return {}
        for other in then.keys() & ranges.keys() - {name}:
            later = (r for r in releases_of(self.runner, self.cell, other, None) if is_ready(r, self.project.target))
            allowed = (r.version for r in later if admits(ranges[other], r.version))
            then[other] = next((v for v in allowed if Version(v) >= Version(then[other])), today.get(other, ""))
        older = {n: v for n, v in then.items() if today.get(n, v) != v and n != self.project.name}
        return self._resolvable({name: version}, list(older.items()))

    def _resolvable(self, given: Pins, wanted: Sequence[tuple[str, str]]) -> Pins:
        """As many of the wanted pins as resolve with those that are given."""
        with suppress(Unrunnable, HarnessError):
            if wanted:
                self.runner.lock(self.cell_with({**self.held, **given, **dict(wanted)}))
            return dict(wanted)
        if len(wanted) == 1:
            return {}
        first = self._resolvable(given, wanted[: len(wanted) // 2])
        return {**first, **self._resolvable({**given, **first}, wanted[len(wanted) // 2 :])}

    def beside_held(self, pins: Pins) -> RecordedSuite:
        installed = self.reference.record.installed
        same = all(installed.get(name) == value for name, value in pins.items())
        return self.reference if same else self.measure({**self.held, **pins})

    def _run(self, cell: Cell, title: str, *, fresh: bool) -> RecordedSuite:
        record = self.runner.measure(cell, fresh=fresh)
        self._runs.append(executions(cell, record))
        said = f"Python {cell.python}, {'again, ' if fresh else ''}{title or 'as declared'}: {describe(record, 80)}"
        log.info("%s", without_credentials(said))
        tests = read_test_results(self._results, record) if record.status is not Status.ERROR else None
        return suite_of(record, tests)
