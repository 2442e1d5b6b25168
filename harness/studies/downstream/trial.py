"""Tries the candidate on each dependent."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.errors import CompatgridError, Unrunnable
from harness.matrix.blocks import Block, Dependent, Downstream, Matrix
from harness.matrix.expand import Selection, expand
from harness.matrix.selectors import Selector
from harness.model.axes import DIRECT, is_version, kind_of, package_of
from harness.model.cell import Cell, Scenario
from harness.model.change import version_changes
from harness.model.record import Failure, Record
from harness.model.status import Status
from harness.pipeline.runner import CellRunner
from harness.results.causes import headline
from harness.results.test_results import read_test_results
from harness.run_context import in_parallel
from harness.studies.downstream.candidate import candidate_cell
from harness.studies.downstream.compare import WHOLE_COMMAND, Differences, SuiteAttempt, differences
from harness.studies.downstream.finding import DependentResult, DownstreamResult, Effect, NewFailure
from harness.studies.downstream.suites import find_baseline, runs_pytest, with_id, with_pytest_options
from harness.text import plural, without_credentials

log = logging.getLogger(__name__)


class Unmeasured(Exception):
    """The dependent could not be tested, for the reason in the message."""


class DependentTrials:
    def __init__(self, runner: CellRunner, request: Downstream, results: Path, confirm: int) -> None:
        self._runner, self._request, self._results, self._confirm = runner, request, results, confirm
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
        pairs = list(product(request.dependents, (cell.axes for cell in contexts)))
        found = in_parallel(lambda pair: self._try(*pair), pairs, self._runner.jobs + 1)
        baseline, candidate = map(without_credentials, (request.baseline, request.candidate))
        return DownstreamResult(package=self._package, baseline=baseline, candidate=candidate, dependents=found)

    def _try(self, dependent: Dependent, axes: Mapping[str, str]) -> DependentResult:
        """An error becomes this dependent's outcome, and stops no other."""
        name, version = package_of(dependent.name), without_credentials(dependent.version)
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
        found = find_baseline(self._runner, self._request, dependent, result.axes)
        record = self._runner.measure(found.cell)
        if self._fails_only_on_warnings(found.cell, record):
            note = (
                "Its tests turn warnings into errors and fail on one even with the baseline,"
                " so both sides ran with `-W default`."
            )
            found = replace(found, cell=self._allowing_warnings(found.cell), notes=(*found.notes, note))
            record = self._runner.measure(found.cell)
        version = record.installed.get(result.name, without_credentials(found.version))
        yield (result := replace(result, version=version, tested=found.tested, notes=found.notes, baseline=record))
        if record.status is Status.UNAVAILABLE and not self._releases_exist(found.cell, dependent.name):
            raise Unmeasured(headline(record))
        if not (before := self._attempt(record, "baseline")).anything_passed:
            lacks_module = record.error and record.error.type == "ModuleNotFoundError"
            cure = ". If its tests need that, add the package to `with`." if lacks_module else ""
            reason = f"Nothing passes with the baseline: {headline(record)}{cure}"
            yield replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)
            return

        cell = candidate_cell(self._runner, self._request, found.cell, record)
        tried = self._runner.measure(cell)
        moved = version_changes(record.installed, tried.installed) if tried.installed else []
        notes = (*result.notes, *self._notes(result.name, found.cell, record, tried))
        changed = tuple(change for change in moved if change.package != self._package)
        yield (result := replace(result, candidate=tried, changed=changed, notes=notes))
        if tried.status is Status.UNAVAILABLE or (tried.error and tried.error.phase == "build"):
            raise Unmeasured(f"The candidate cannot be installed: {headline(tried)}")
        if tried.status is Status.CONFLICT:
            reason = f"The candidate's requirements conflict with this dependent's: {headline(tried)}"
            yield replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)
            return
        yield self._compare(result, (found.cell, cell), [before], [self._attempt(tried, "candidate")])

    def _compare(
        self, result: DependentResult, cells: tuple[Cell, Cell], before: list[SuiteAttempt], after: list[SuiteAttempt]
    ) -> DependentResult:
        found, hangs = differences(before, after), after[0].hung
        if hangs and before[0].record.seconds > cells[0].settings.timeout / 2:
            reason = (
                "It timed out with the candidate, but also took over half the time limit with the baseline;"
                " raise --timeout."
            )
            return replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)
        for _ in range(1 if hangs else self._confirm):
            if not (found.newly_failing or found.newly_passing):
                break
            log.info("%s: the baseline and the candidate give different results, so both are run again", result.name)
            for side, cell, attempts in zip(("baseline", "candidate"), cells, (before, after), strict=True):
                attempts.append(self._attempt(self._runner.measure(cell, fresh=True), side))
            found = differences(before, after)
        result = replace(
            result,
            failures=tuple(self._new_failures(found, cells[1], after)),
            newly_passing=found.newly_passing,
            no_longer_run=found.no_longer_run,
            flaky=tuple(test for test in found.flaky if test != WHOLE_COMMAND),
        )
        if result.failures:
            whole = next((str(new.failure) for new in result.failures if not new.failure.test), None)
            return replace(result, outcome=Effect.BROKEN, reason=whole)
        if not all(attempt.anything_passed for attempt in (*before, *after)):
            reason = (
                "It is flaky: repeated runs with the same versions did not end the same way."
                if found.flaky
                else "No test passed or failed with the candidate, so there is nothing to compare."
            )
            return replace(result, outcome=Effect.INCONCLUSIVE, reason=reason)
        return replace(result, outcome=Effect.UNAFFECTED)

    def _new_failures(self, found: Differences, cell: Cell, after: list[SuiteAttempt]) -> Iterator[NewFailure]:
        """Runs again with `-W default`. A test that then passes failed only on a warning."""
        lenient = None
        if found.newly_failing and runs_pytest(cell) and not after[0].hung:
            lenient = self._attempt(self._runner.measure(self._allowing_warnings(cell)), "candidate")
        for test in found.newly_failing:
            failure = next(filter(None, (attempt.failure(test) for attempt in after)), None)
            failure = failure or Failure(type="Failure", message="", test=test or None)
            if lenient and lenient.anything_passed and lenient.result_or_renamed(test, after[0].tests) != "failed":
                yield NewFailure(failure=failure, is_warning=True)
            else:
                failure = (lenient and lenient.failure(test)) or failure
                yield NewFailure(failure=failure, is_warning=failure.type.endswith("Warning"))

    def _allowing_warnings(self, cell: Cell) -> Cell:
        return with_id(with_pytest_options(cell, ("-W", "default")), self._request, lenient=cell.id)

    def _fails_only_on_warnings(self, cell: Cell, record: Record) -> bool:
        """Whether no test passed because a warning became an error, as is common for old suites on new dependencies."""
        warned = record.error and re.search(
            r"^\w*Warning$|^E +[\w.]*Warning: ", f"{record.error.type}\n{record.log}", re.M
        )
        return bool(warned) and runs_pytest(cell) and not (record.tests or {}).get("passed")

    def _attempt(self, record: Record, side: str) -> SuiteAttempt:
        if not record.is_verdict:
            raise Unmeasured(f"With the {side}: {headline(record)}")
        tests = read_test_results(self._results, record)
        if tests is None and record.tests:
            raise Unmeasured(
                f"The results of its tests with the {side} are missing from the results folder; run again with --rerun"
            )
        return SuiteAttempt(record, tests or {})

    def _releases_exist(self, cell: Cell, dependent: str) -> bool:
        """Whether the index has the dependent's and the baseline's releases. If not, the user has mistyped one."""
        asked = {axis: cell.axes[axis] for axis in (dependent, self._request.package)}
        listed = {axis: {release.version for release in self._runner.catalog.releases(axis, cell)} for axis in asked}
        return all(
            kind_of(value) in DIRECT
            or (any(Version(v) == Version(value) for v in listed[axis]) if is_version(value) else listed[axis])
            for axis, value in asked.items()
        )

    def _notes(self, name: str, cell: Cell, baseline: Record, candidate: Record) -> Iterator[str]:
        package, bound = self._package, baseline.declared.get(name, {}).get(self._package)
        for side, record in (("baseline", baseline), ("candidate", candidate)):
            if record.forced and (version := record.installed.get(package)):
                is_own = bound and not SpecifierSet(bound).contains(version, prereleases=True)
                whose = f"Its own bound, {package}{bound}," if is_own else f"Another package's bound on {package}"
                yield f"{whose} forbids the {side}, and was ignored."
        with suppress(Unrunnable):
            alone = replace(cell, axes={axis: v for axis, v in cell.axes.items() if axis != self._request.package})
            if bound is None and package not in self._runner.lock(alone).versions:
                yield f"Neither it nor its tests require {package}, so they may not use it."
        if failed := (baseline.tests or {}).get("failed"):
            yield f"With the baseline, {plural(failed, 'test')} already failed, and cannot show a regression."
