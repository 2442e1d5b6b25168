"""What one run of a suite says of each test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from compatgrid.model.arguments import command_line
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.model.test_ids import enclosing_scopes, function_of, whole_scope_of
from compatgrid.results.test_results import SuiteResultReader

TestResults = Mapping[str, str]  # by id: passed, failed or skipped

NOT_RUN = "not run"  # its module did not import, or the suite ended before it
NOT_FAILED = "not failed"  # all that a record says which lists only its failures


@dataclass(frozen=True, kw_only=True)
class RecordedSuite:
    """A record with its tests' results. A command that is no suite has none."""

    record: Record
    results: TestResults
    only_failures: bool  # each test's result is not stored, as in older records

    def result_of(self, test: str) -> str | None:
        """Returns a test's result, or None if the suite has no such test.

        A module's result stands for its tests, and theirs for the module.
        """
        if test in self.results:
            return self.results[test]
        stand_in = self._stand_ins.get(self._scope_of(test))  # unittest and pytest name a broken module differently
        if stand_in:
            return self.results[stand_in]
        stand_in = self.stand_in_for(test)
        if stand_in:
            return "skipped" if self.results[stand_in] == "skipped" else NOT_RUN
        if self.holds_tests_of(test):
            return "passed"
        if self.cut_short:
            return NOT_RUN
        return NOT_FAILED if self.only_failures else None

    def stand_in_for(self, test: str) -> str | None:
        """Returns the id of the test's class or module, if that failed or was skipped as a whole."""
        for scope in enclosing_scopes(test):
            if scope in self._stand_ins:
                return self._stand_ins[scope]
        return None

    def fails(self, test: str) -> bool:
        """Returns whether the test failed, or could not run because its class or module failed."""
        result = self.result_of(test)
        if result == NOT_RUN:
            return self.stand_in_for(test) is not None
        return result == "failed"

    def failures_of(self, test: str) -> tuple[Failure, ...]:
        """Returns the test's own failures, or else those of its class or module."""
        if test in self._failures:
            return self._failures[test]
        stand_in = self.stand_in_for(test)
        return self._failures.get(stand_in, ()) if stand_in else ()

    def holds_tests_of(self, test: str) -> bool:
        """Returns whether the id is that of a module or class whose own tests have results here."""
        return bool(self.results_inside(test))

    def results_inside(self, test: str) -> set[str]:
        """Returns the results that occur among the tests of the module or class with this id."""
        return self._results_by_scope.get(self._scope_of(test), set())

    def renamed(self, names: Mapping[str, str]) -> "RecordedSuite":
        """Returns the same run, in which some tests have other ids."""
        if not names:
            return self

        def rename(failure: Failure) -> Failure:
            if failure.test and failure.test in names:
                return replace(failure, test=names[failure.test])
            return failure

        error = self.record.error and rename(self.record.error)
        record = replace(self.record, error=error, failures=tuple(map(rename, self.record.failures)))
        results = {names.get(test, test): result for test, result in self.results.items()}
        return replace(self, record=record, results=results)

    @property
    def failing(self) -> list[str]:
        return sorted(test for test, result in self.results.items() if result == "failed")

    @property
    def anything_passed(self) -> bool:
        return self.record.status is Status.PASS or "passed" in self.results.values()

    @property
    def ran_through(self) -> bool:
        """Whether it passed, or ran to its end with only some of its tests failing."""
        is_steady = self.record.status in (Status.PASS, Status.FAIL)
        return is_steady and self.anything_passed and not self.cut_short

    @property
    def fails_as_a_whole(self) -> bool:
        """Whether the command failed in a way that is no test's, such as a crash or a hang."""
        return self.record.status is Status.FAIL and any(not failure.test for failure in self.record.all_failures)

    @cached_property
    def cut_short(self) -> bool:
        """Whether the suite may have tests that this run did not get to."""
        record = self.record
        if record.status is Status.PASS:
            return False
        runner_broke = any(not failure.test for failure in record.failures)
        return not is_suite(record) or only_imports_failed(record) or runner_broke or record.stopped_early

    def _scope_of(self, test: str) -> str:
        return whole_scope_of(test, command_line(self.record.recipe.get("command", ()), self.record.arguments))

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        """The ids that may have one result in place of many, by their scope. A class whose tests ran has none."""
        found = {}
        for test, result in self.results.items():
            if result != "passed" and not self.holds_tests_of(test):
                found[self._scope_of(test)] = test
        return found

    @cached_property
    def _results_by_scope(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        without_parameters = {(function_of(test), result) for test, result in self.results.items()}
        for function, result in without_parameters:
            for scope in enclosing_scopes(function):
                found.setdefault(scope, set()).add(result)
        return found

    @cached_property
    def _failures(self) -> dict[str, tuple[Failure, ...]]:
        found: dict[str, tuple[Failure, ...]] = {}
        for failure in self.record.failures:
            if failure.test:
                found[failure.test] = (*found.get(failure.test, ()), failure)
        return found


def is_suite(record: Record) -> bool:
    return record.tests is not None or bool(record.failures)


def only_imports_failed(record: Record) -> bool:
    """Returns whether no test ran because modules failed to import. pytest runs none once one has."""
    if not record.failures:
        return False
    if record.tests and record.tests.get("passed"):
        return False
    return all(failure.phase == "import" for failure in record.failures)


def suite_of(record: Record, results: TestResults | None) -> RecordedSuite:
    """Joins a record and its tests' results, which are None if they are not stored."""
    failed = {failure.test: "failed" for failure in record.failures if failure.test}
    # A flaky record may list an earlier run's failures, so the results of this run come last.
    return RecordedSuite(record=record, results={**failed, **(results or {})}, only_failures=results is None)


def recorded_suite(record: Record, stored: SuiteResultReader) -> RecordedSuite:
    return suite_of(record, stored.read(record))
