"""Tries the candidate on each dependent."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.errors import CompatgridError, Unrunnable
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import first_few, plural, without_credentials
from compatgrid.commands.downstream.candidate import candidate_cell
from compatgrid.commands.downstream.dependent_suites import (
    Baseline,
    find_baseline,
    runs_pytest,
    with_id,
    with_pytest_options,
)
from compatgrid.commands.downstream.result import DependentResult, NewFailure
from compatgrid.matrix.blocks import Block, Dependent, Downstream, Matrix
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.selectors import Selector
from compatgrid.model.axes import DIRECT, is_version, kind_of, package_of
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.change import version_changes
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.results.causes import WRAPPERS, headline
from compatgrid.results.downstream_facts import Effect
from compatgrid.results.suite_runs import RecordedSuite, suite_of
from compatgrid.results.test_changes import SuiteChanges, compare
from compatgrid.results.test_renames import with_ids_of
from compatgrid.results.test_results import read_test_results
from compatgrid.search.trials import Trial, Trials, did_not_build

log = logging.getLogger(__name__)
_WARNING_IN_LOG = re.compile(r"^\w*Warning$|^E +[\w.]*Warning: ", re.MULTILINE)  # as pytest shows one that was raised


class Unmeasured(Exception):
    """The dependent could not be tested, for the reason in the message."""


@dataclass(frozen=True)
class _SideRuns:
    """The baseline or the candidate of one dependent, with its runs so far."""

    name: str
    cell: Cell
    runs: list[RecordedSuite]


class DependentTester:
    """Runs each dependent's tests with the baseline and with the candidate, and says what the candidate does to it."""

    def __init__(self, runner: CellRunner, request: Downstream, results: Path, confirm: int) -> None:
        self._runner = runner
        self._request = request
        self._results = results
        self._confirm = confirm
        self._trials = Trials(runner)
        self._package = package_of(request.package)

    def run(self, where: Selector) -> list[DependentResult]:
        """Tries every dependent on every combination of the request's axes that `where` selects."""
        cells = self._cells_of_axes(where)
        pairs = list(product(self._request.dependents, cells))
        self._runner.keep_to_one_kind([replace(cell, settings=dependent.settings) for dependent, cell in pairs])

        def try_pair(pair: tuple[Dependent, Cell]) -> DependentResult:
            dependent, cell = pair
            return self._try(dependent, cell.axes)

        return in_parallel(try_pair, pairs, self._runner.jobs + 1)

    def _cells_of_axes(self, where: Selector) -> Sequence[Cell]:
        """Expands the request's axes, such as its Pythons, into cells that hold no dependent yet."""
        request = self._request
        block = Block(
            scenario=Scenario(name="downstream", root=request.root),
            settings=request.dependents[0].settings.model_copy(update={"profiles": ("default",)}),
            axes=request.axes,
        )
        matrix = Matrix(root=request.root, blocks=(block,))
        return expand(matrix, Selection(where=where), self._runner.catalog, to_run=False)

    def _try(self, dependent: Dependent, axes: Mapping[str, str]) -> DependentResult:
        """Tries one dependent. An error becomes this dependent's outcome, and stops no other."""
        name = package_of(dependent.name)
        version = without_credentials(dependent.version)
        result = DependentResult(name=name, version=version, axes=axes, outcome=Effect.ERROR)
        try:
            for further in self._steps(result, dependent):
                result = further
        except (CompatgridError, Unmeasured, OSError) as error:
            result = replace(result, outcome=Effect.ERROR, reason=without_credentials(str(error)))
        log.info("%s %s: %s", name, result.version, result.outcome)
        return result

    def _steps(self, result: DependentResult, dependent: Dependent) -> Iterator[DependentResult]:
        """Yields the result so far after each step, so that an error in a later step keeps what is known."""
        found, record = self._measure_baseline(dependent, result.axes)
        version = record.installed.get(result.name, without_credentials(found.version))
        result = replace(result, version=version, tested=found.tested, notes=found.notes, baseline=record)
        yield result

        if record.status is Status.UNAVAILABLE and not self._releases_exist(found.cell, dependent.name):
            raise Unmeasured(headline(record))
        before = self._suite(record, "baseline")
        if not before.anything_passed:
            reason = f"Nothing passes with the baseline: {headline(record)}"
            if record.error and record.error.type == "ModuleNotFoundError":
                reason += ". If its tests need that, add the package to `with`."
            yield replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)
            return

        cell = candidate_cell(self._runner, self._request, found.cell, record)
        tried = self._trials.record(Trial(name="candidate", cell=cell))
        moved = []
        if tried.installed:  # a candidate that cannot be installed has moved nothing
            moved = version_changes(record.installed, tried.installed)
        changed = tuple(change for change in moved if change.package != self._package)
        notes = (*result.notes, *self._notes(result.name, found.cell, record, tried))
        result = replace(result, candidate=tried, changed=changed, notes=notes)
        yield result

        if tried.status is Status.UNAVAILABLE or did_not_build(tried):
            raise Unmeasured(f"The candidate cannot be installed: {headline(tried)}")
        if tried.status is Status.CONFLICT:
            reason = f"The candidate's requirements conflict with this dependent's: {headline(tried)}"
            yield replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)
            return
        baseline = _SideRuns("baseline", found.cell, [before])
        candidate = _SideRuns("candidate", cell, [self._suite(tried, "candidate")])
        yield self._compare(result, baseline, candidate)

    def _measure_baseline(self, dependent: Dependent, axes: Mapping[str, str]) -> tuple[Baseline, Record]:
        found = find_baseline(self._runner, self._request, dependent, axes)
        record = self._trials.record(Trial(name="baseline", cell=found.cell))
        if self._fails_only_on_warnings(found.cell, record):
            note = (
                "Its tests turn warnings into errors and fail on one even with the baseline,"
                " so both sides ran with `-W default`."
            )
            found = replace(found, cell=self._allowing_warnings(found.cell), notes=(*found.notes, note))
            record = self._trials.record(Trial(name="baseline", cell=found.cell))
        return found, record

    def _compare(self, result: DependentResult, baseline: _SideRuns, candidate: _SideRuns) -> DependentResult:
        """Confirms what differs between the two sides, and gives the outcome."""
        hangs = _hung(candidate.runs[0])
        if hangs and baseline.runs[0].record.seconds > baseline.cell.settings.timeout / 2:
            reason = (
                "It timed out with the candidate, but also took over half the time limit with the baseline;"
                " raise --timeout."
            )
            return replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)

        times = 1 if hangs else self._confirm
        changes = self._confirmed_changes(result.name, baseline, candidate, times)
        result = replace(
            result,
            failures=tuple(self._new_failures(changes, candidate.cell, candidate.runs[0])),
            newly_passing=changes.newly_passing,
            no_longer_run=changes.no_longer_run,
            flaky=changes.flaky,
        )
        for new in result.failures:
            if not new.failure.test:  # the command failed as a whole
                return replace(result, outcome=Effect.BROKEN, reason=str(new.failure))
        if result.failures:
            return replace(result, outcome=Effect.BROKEN)
        doubt = _why_inconclusive(changes, [*baseline.runs, *candidate.runs])
        if doubt:
            return replace(result, outcome=Effect.INCONCLUSIVE, reason=doubt)
        return replace(result, outcome=Effect.UNAFFECTED)

    def _confirmed_changes(self, name: str, baseline: _SideRuns, candidate: _SideRuns, times: int) -> SuiteChanges:
        """Runs both sides again while they differ, up to `times`. Returns the changes that all runs agree on."""
        changes = compare(baseline.runs, candidate.runs)
        for _ in range(times):
            if not (changes.is_worse or changes.newly_passing):
                break
            log.info("%s: the baseline and the candidate give different results, so both are run again", name)
            for side in (baseline, candidate):  # in turn, since two runs of one suite may want the same port
                [record] = next(self._trials.reruns([Trial(name=side.name, cell=side.cell)], 1))
                side.runs.append(self._suite(record, side.name))
            changes = compare(baseline.runs, candidate.runs)
        return changes

    def _new_failures(self, changes: SuiteChanges, cell: Cell, strict: RecordedSuite) -> Iterator[NewFailure]:
        """Yields each new failure. A test that passes in another run with `-W default` failed only on a warning."""
        lenient = strict
        if changes.is_worse and runs_pytest(cell) and not _hung(strict):
            record = self._trials.record(Trial(name="candidate", cell=self._allowing_warnings(cell)))
            lenient = with_ids_of(self._suite(record, "candidate"), strict)
        if changes.command_newly_fails:
            is_cured = lenient.anything_passed and not lenient.fails_as_a_whole
            yield _new_failure(_failure_of_command(strict), _failure_of_command(lenient), is_cured)
        for test in changes.newly_failing:
            is_cured = lenient.result_of(test) in ("passed", "skipped")
            yield _new_failure(_failure_of_test(strict, test), _failure_of_test(lenient, test), is_cured, test)

    def _allowing_warnings(self, cell: Cell) -> Cell:
        return with_id(with_pytest_options(cell, ("-W", "default")), self._request, lenient=cell.id)

    def _fails_only_on_warnings(self, cell: Cell, record: Record) -> bool:
        """Whether no test passed because a warning became an error, as is common for old suites on new dependencies."""
        if not record.error or not runs_pytest(cell):
            return False
        if record.tests and record.tests.get("passed"):
            return False
        return record.error.type.endswith("Warning") or bool(_WARNING_IN_LOG.search(record.log))

    def _suite(self, record: Record, side: str) -> RecordedSuite:
        """The record with its tests' results. Raises Unmeasured if it says nothing about that side."""
        if not record.is_verdict:
            raise Unmeasured(f"With the {side}: {headline(record)}")
        tests = read_test_results(self._results, record)
        if tests is None and record.tests:
            raise Unmeasured(
                f"The results of its tests with the {side} are missing from the results folder; run again with --rerun"
            )
        return suite_of(record, tests)

    def _releases_exist(self, cell: Cell, dependent: str) -> bool:
        """Whether the index has the dependent's and the baseline's releases. If not, the user has mistyped one."""
        return self._is_listed(cell, dependent) and self._is_listed(cell, self._request.package)

    def _is_listed(self, cell: Cell, axis: str) -> bool:
        value = cell.axes[axis]
        if kind_of(value) in DIRECT:
            return True
        releases = self._runner.catalog.releases(axis, cell)
        if not is_version(value):
            return bool(releases)
        return any(Version(release.version) == Version(value) for release in releases)

    def _notes(self, name: str, cell: Cell, baseline: Record, candidate: Record) -> Iterator[str]:
        """What limits the worth of this dependent's outcome."""
        package = self._package
        bound = baseline.declared.get(name, {}).get(package)
        for side, record in (("baseline", baseline), ("candidate", candidate)):
            version = record.installed.get(package)
            if not (record.forced and version):
                continue
            if bound and not SpecifierSet(bound).contains(version, prereleases=True):
                yield f"Its own bound, {package}{bound}, forbids the {side}, and was ignored."
            else:
                yield f"Another package's bound on {package} forbids the {side}, and was ignored."
        if bound is None and self._installs_without_the_package(cell):
            yield f"Neither it nor its tests require {package}, so they may not use it."
        failed = baseline.tests.get("failed") if baseline.tests else 0
        if failed:
            yield f"With the baseline, {plural(failed, 'test')} already failed, and cannot show a regression."

    def _installs_without_the_package(self, cell: Cell) -> bool:
        axes = dict(cell.axes)
        del axes[self._request.package]
        try:
            return self._package not in self._runner.lock(replace(cell, axes=axes)).versions
        except Unrunnable:
            return False


def _hung(run: RecordedSuite) -> bool:
    return run.record.error is not None and run.record.error.type == "Timeout"


def _why_inconclusive(changes: SuiteChanges, runs: Sequence[RecordedSuite]) -> str | None:
    """For runs in which nothing newly fails, the reason why they still do not clear the candidate."""
    if not all(run.anything_passed for run in runs):
        if changes.flaky or changes.command_is_flaky:
            return "It is flaky: repeated runs with the same versions did not end the same way."
        return "No test passed or failed with the candidate, so there is nothing to compare."
    if changes.in_doubt:
        return f"These fail with the candidate, and have no result with the baseline: {first_few(changes.in_doubt, 3)}."
    if changes.not_run:
        return f"With the candidate, the suite ended before {plural(len(changes.not_run), 'test')} that passed."
    return None


def _failure_of_test(run: RecordedSuite, test: str) -> Failure | None:
    return next((failure for failure in run.record.failures if failure.test == test), None)


def _failure_of_command(run: RecordedSuite) -> Failure | None:
    """The failure that is no test's. For a command that only exited with an error, the exception behind that."""
    failure = next((failure for failure in run.record.all_failures if not failure.test), None)
    cause = run.record.cause
    if failure and failure.type in WRAPPERS and cause:
        return replace(cause, test=None)
    return failure


def _new_failure(
    strict: Failure | None, lenient: Failure | None, is_cured: bool, test: str | None = None
) -> NewFailure:
    """Takes a failure as it is with and without warnings as errors. The second shows what a warning would hide."""
    failure = lenient or strict or Failure(type="Failure", message="", test=test)
    return NewFailure(failure=failure, is_warning=is_cured or failure.type.endswith("Warning"))
