"""What a record says of each test, and how two records differ. Only what both sides measured is compared."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from harness.model.record import Record
from harness.model.status import Status
from harness.model.test_ids import enclosing_scopes, scope_of
from harness.results.causes import fault_of
from harness.results.definition import definition_of
from harness.results.test_changes import SuiteChanges, TestResults, compare_tests
from harness.results.test_results import SuiteResultReader

NOT_RUN = "not run"  # its module did not import, or the suite ended before it
NOT_FAILED = "not failed"  # all that a record says which lists only its failures
_STOPPED_EARLY = re.compile(r"^!+ (?:.*: )?stopping after \d+ failures !+$", re.MULTILINE)  # pytest -x


@dataclass(frozen=True, kw_only=True)
class RecordedSuite:
    results: TestResults
    only_failures: bool  # each test's result is not stored, as in older records
    cut_short: bool

    def result_of(self, test: str) -> str | None:
        """None if the suite has no such test. A module's result stands for its tests, and theirs for the module."""
        if result := self.results.get(test):
            return result
        if held := self._unpassed.get(scope_of(test)):  # unittest and pytest name a broken module differently
            return held
        if held := next(filter(None, map(self._unpassed.get, enclosing_scopes(test))), None):
            return "skipped" if held == "skipped" else NOT_RUN
        if self.holds_tests_of(test):
            return "passed"
        return NOT_RUN if self.cut_short else NOT_FAILED if self.only_failures else None

    def holds_tests_of(self, test: str) -> bool:
        """Whether the id is that of a module or class whose own tests have results here."""
        return test not in self.results and scope_of(test) in self._scopes

    @cached_property
    def _unpassed(self) -> dict[str, str]:
        return {scope_of(test): result for test, result in self.results.items() if result != "passed"}

    @cached_property
    def _scopes(self) -> set[str]:
        return {scope for test in {test.partition("[")[0] for test in self.results} for scope in enclosing_scopes(test)}


@dataclass(frozen=True, kw_only=True)
class RecordedSuiteChanges(SuiteChanges):
    not_comparable: tuple[str, ...] = ()  # these fail, and may have failed before: they did not run, or were renamed
    not_run: tuple[str, ...] = ()  # these passed before, and the suite did not get to them
    only_failures: bool = False  # so `newly_passing` may hold tests that were skipped or have gone

    @property
    def differ(self) -> bool:
        return any(tests for tests in vars(self).values() if isinstance(tests, tuple))


def is_suite(record: Record) -> bool:
    return record.tests is not None or bool(record.failures)


def only_imports_failed(record: Record) -> bool:
    """pytest runs no test once a module has failed to import."""
    ran = record.tests and record.tests.get("passed")
    return bool(record.failures) and not ran and all(failure.phase == "import" for failure in record.failures)


def stopped_early(record: Record) -> bool:
    """As `pytest -x` does."""
    return bool(_STOPPED_EARLY.search(record.log))


def recorded_suite(record: Record, stored: SuiteResultReader) -> RecordedSuite:
    results = stored.read(record)
    failed = {failure.test: "failed" for failure in record.failures if failure.test}
    cut_short = record.status is not Status.PASS and (
        not is_suite(record)
        or only_imports_failed(record)
        or any(not failure.test for failure in record.failures)
        or stopped_early(record)
    )
    return RecordedSuite(results={**(results or {}), **failed}, only_failures=results is None, cut_short=cut_short)


def compare_records(old: Record, new: Record, stored: SuiteResultReader) -> RecordedSuiteChanges | None:
    """None unless one is a suite's, and both are verdicts."""
    if not ((is_suite(old) or is_suite(new)) and old.is_verdict and new.is_verdict):
        return None
    if old.test_results and old.test_results == new.test_results:
        return RecordedSuiteChanges()
    first, second = recorded_suite(old, stored), recorded_suite(new, stored)
    if only_imports_failed(old) and only_imports_failed(new) and not _STOPPED_EARLY.search(old.log + new.log):
        imported = dict.fromkeys({*first.results, *second.results}, "passed")  # each tried every module
        return RecordedSuiteChanges(
            **vars(compare_tests({**imported, **first.results}, {**imported, **second.results}))
        )
    other_command = "command" in definition_of(old).changes(definition_of(new))  # it may select other tests
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    unsure, not_run = set(), set()
    for test in {*first.results, *second.results}:
        was, now = first.result_of(test), second.result_of(test)
        if now == NOT_RUN:
            if was == "passed":
                not_run.add(test)
        elif was == NOT_RUN or (other_command and was in (None, NOT_FAILED) and old.status is not Status.PASS):
            if now == "failed":
                unsure.add(test)
        elif "failed" in (was, now) or not (NOT_FAILED in (was, now) or first.holds_tests_of(test)):
            for side, result in ((before, was), (after, now)):
                if result:
                    side[test] = "passed" if result == NOT_FAILED else result
    changes = compare_tests(before, after)
    unsure |= _renamed(old, new, changes, first)
    if not not_run and not first.only_failures:  # a module that broke, and took no passing test with it
        unsure |= {test for test in changes.newly_failing if first.holds_tests_of(test) and _is_import(new, test)}
    changes = replace(changes, newly_failing=tuple(test for test in changes.newly_failing if test not in unsure))
    return RecordedSuiteChanges(
        **vars(changes),
        not_comparable=tuple(sorted(unsure)),
        not_run=tuple(sorted(not_run)),
        only_failures=second.only_failures and not second.cut_short,
    )


def _is_import(record: Record, test: str) -> bool:
    return any(failure.test == test and failure.phase == "import" for failure in record.failures)


def _renamed(old: Record, new: Record, changes: SuiteChanges, first: RecordedSuite) -> set[str]:
    """New tests that fail just as one did that has vanished, one for one."""
    vanished = set(changes.vanished)
    gone = Counter({f.test: fault_of(f) for f in old.failures if f.test in vanished}.values())
    found = set()
    for test, fault in {f.test: fault_of(f) for f in new.failures if f.test and gone}.items():
        if gone[fault] and first.result_of(test) in (None, NOT_FAILED):
            gone[fault] -= 1
            found.add(test)
    return found
