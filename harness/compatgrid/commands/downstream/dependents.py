"""Tries the candidate on each dependent."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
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
from compatgrid.commands.downstream.result import DependentResult, DownstreamResult, Effect, NewFailure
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
from compatgrid.results.suite_runs import RecordedSuite, suite_of
from compatgrid.results.test_changes import SuiteChanges, compare
from compatgrid.results.test_renames import with_ids_of
from compatgrid.results.test_results import read_test_results
from compatgrid.search.trials import Trial, Trials, did_not_build

log = logging.getLogger(__name__)


class Unmeasured(Exception):
    """The dependent could not be tested, for the reason in the message."""


class DependentTester:
    """Runs each dependent's tests with the baseline and with the candidate, and says what the candidate does to it."""

    def __init__(self, runner: CellRunner, request: Downstream, results: Path, confirm: int) -> None:
        self._runner = runner
        self._request = request
        self._results = results
        self._confirm = confirm
        self._trials = Trials(runner)
        self._package = package_of(request.package)

    def run(self, where: Selector) -> DownstreamResult:
        request = self._request
        block = Block(
            scenario=Scenario(name="downstream", root=request.root),
            settings=request.dependents[0].settings.model_copy(update={"profiles": ("default",)}),
            axes=request.axes,
        )
        contexts = expand(
            Matrix(root=request.root, blocks=(block,)), Selection(where=where), self._runner.catalog, to_run=False
        )
        cells = [replace(cell, settings=one.settings) for one, cell in product(request.dependents, contexts)]
        self._runner.keep_to_one_kind(cells)
        pairs = list(product(request.dependents, (cell.axes for cell in contexts)))
        found = in_parallel(lambda pair: self._try(*pair), pairs, self._runner.jobs + 1)
        baseline, candidate = map(without_credentials, (request.baseline, request.candidate))
        return DownstreamResult(package=self._package, baseline=baseline, candidate=candidate, dependents=found)

    def _try(self, dependent: Dependent, axes: Mapping[str, str]) -> DependentResult:
        """An error becomes this dependent's outcome, and stops no other."""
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
        moved = version_changes(record.installed, tried.installed) if tried.installed else []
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
        yield self._compare(result, (found.cell, cell), [before], [self._suite(tried, "candidate")])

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

    def _compare(
        self, result: DependentResult, cells: tuple[Cell, Cell], before: list[RecordedSuite], after: list[RecordedSuite]
    ) -> DependentResult:
        """Runs both sides again while they differ, and gives the outcome."""
        baseline, candidate = cells
        hangs = _hung(after[0])
        if hangs and before[0].record.seconds > baseline.settings.timeout / 2:
            reason = (
                "It timed out with the candidate, but also took over half the time limit with the baseline;"
                " raise --timeout."
            )
            return replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)

        changes = compare(before, after)
        times = 1 if hangs else self._confirm
        baseline_reruns = self._reruns(baseline, "baseline", times)
        candidate_reruns = self._reruns(candidate, "candidate", times)
        for _ in range(times):
            if not (changes.is_worse or changes.newly_passing):
                break
            log.info("%s: the baseline and the candidate give different results, so both are run again", result.name)
            before.append(next(baseline_reruns))
            after.append(next(candidate_reruns))
            changes = compare(before, after)

        result = replace(
            result,
            failures=tuple(self._new_failures(changes, candidate, after[0])),
            newly_passing=changes.newly_passing,
            no_longer_run=changes.no_longer_run,
            flaky=changes.flaky,
        )
        if result.failures:
            whole = next((str(new.failure) for new in result.failures if not new.failure.test), None)
            return replace(result, outcome=Effect.BROKEN, reason=whole)
        doubt = _why_inconclusive(changes, [*before, *after])
        return replace(result, outcome=Effect.INCONCLUSIVE if doubt else Effect.UNAFFECTED, reason=doubt)

    def _new_failures(self, changes: SuiteChanges, cell: Cell, strict: RecordedSuite) -> Iterator[NewFailure]:
        """Runs again with `-W default`. A test that then passes failed only on a warning."""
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
        warned = record.error and re.search(
            r"^\w*Warning$|^E +[\w.]*Warning: ", f"{record.error.type}\n{record.log}", re.M
        )
        return bool(warned) and runs_pytest(cell) and not (record.tests or {}).get("passed")

    def _reruns(self, cell: Cell, side: str, times: int) -> Iterator[RecordedSuite]:
        for [record] in self._trials.reruns([Trial(name=side, cell=cell)], times):
            yield self._suite(record, side)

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
            if record.forced and version:
                is_own = bound and not SpecifierSet(bound).contains(version, prereleases=True)
                whose = f"Its own bound, {package}{bound}," if is_own else f"Another package's bound on {package}"
                yield f"{whose} forbids the {side}, and was ignored."
        with suppress(Unrunnable):
            alone = replace(cell, axes={axis: v for axis, v in cell.axes.items() if axis != self._request.package})
            if bound is None and package not in self._runner.lock(alone).versions:
                yield f"Neither it nor its tests require {package}, so they may not use it."
        if failed := (baseline.tests or {}).get("failed"):
            yield f"With the baseline, {plural(failed, 'test')} already failed, and cannot show a regression."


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
