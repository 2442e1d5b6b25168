"""Decides what the candidate did to one suite, from several runs of each side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.model.record import Failure, Record
from harness.model.status import Status
from harness.model.test_ids import enclosing_scopes, scope_of
from harness.results.causes import WRAPPERS, deepest_cause

WHOLE_COMMAND = ""  # a test id for the command's own result, which counts only where no test failed


@dataclass(frozen=True)
class SuiteAttempt:
    record: Record
    tests: Mapping[str, str]

    def result(self, test: str) -> str | None:
        """None for a test that did not run."""
        if test != WHOLE_COMMAND:
            return self.tests.get(test)
        if "failed" in self.tests.values():
            return None
        return {Status.PASS: "passed", Status.FAIL: "failed", Status.FLAKY: "flaky"}.get(self.record.status, "skipped")

    def result_or_renamed(self, test: str, steady: Collection[str]) -> str | None:
        """The test's result, allowing for ids whose parameters change between runs, such as a version or a time.

        If its id is missing, the ids of the same test function that are not in `steady` are used instead.
        """
        function, bracket, _ = test.partition("[")
        if test in self.tests or not bracket:
            return self.result(test)
        others = {self.tests[name] for name in self._by_function.get(function, ()) if name not in steady}
        return next((result for result in ("failed", "passed", "skipped") if result in others), None)

    @cached_property
    def _by_function(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for test in (test for test in self.tests if "[" in test):
            found.setdefault(test.partition("[")[0], []).append(test)
        return found

    @property
    def anything_passed(self) -> bool:
        return "passed" in (*self.tests.values(), self.result(WHOLE_COMMAND))

    @property
    def hung(self) -> bool:
        return bool(self.record.error and self.record.error.type == "Timeout")

    def failure(self, test: str) -> Failure | None:
        """The test's failure. For a command that only exited with an error, the exception behind that, if known."""
        failure = next((found for found in self.record.all_failures if (found.test or WHOLE_COMMAND) == test), None)
        cause = deepest_cause(self.record) if failure and failure.type in WRAPPERS and not failure.test else None
        return replace(cause, test=None) if cause else failure


@dataclass(frozen=True, kw_only=True)
class Differences:
    newly_failing: tuple[str, ...]
    newly_passing: tuple[str, ...]
    no_longer_run: tuple[str, ...]
    flaky: tuple[str, ...]


def differences(baseline: Sequence[SuiteAttempt], candidate: Sequence[SuiteAttempt]) -> Differences:
    """A difference counts only if every run of each side agrees on it."""
    failing, passing, gone, flaky = [], [], [], []
    tests = sorted({WHOLE_COMMAND, *(test for attempt in (*baseline, *candidate) for test in attempt.tests)})
    failed_before = {test for attempt in baseline for test, result in attempt.tests.items() if result == "failed"}
    steady = set(tests).intersection(*(attempt.tests for attempt in (*baseline, *candidate) if attempt.tests))
    for test in tests:
        before, after = (
            {attempt.result_or_renamed(test, steady) for attempt in side} for side in (baseline, candidate)
        )
        if len(before) > 1 or len(after) > 1 or "flaky" in before | after:
            if {"failed", "flaky"} & (before | after):
                flaky.append(test)
        elif after != {None} and candidate[0].result(test) is None:
            continue  # it has another id now, and is listed under that
        elif after == {"failed"} and before != after:
            if before != {None} or not _is_within(test, failed_before):
                failing.append(test)
        elif test != WHOLE_COMMAND and before == {"failed"} and after == {"passed"}:
            passing.append(test)
        elif test != WHOLE_COMMAND and before == {"passed"} and after != before:
            gone.append(test)
    return Differences(
        newly_failing=tuple(failing),
        newly_passing=tuple(passing),
        no_longer_run=tuple(gone),
        flaky=tuple(flaky),
    )


def _is_within(test: str, modules: set[str]) -> bool:
    """Whether the test is in one of these modules. One that fails to import is listed in place of its tests."""
    return not {scope_of(module) for module in modules}.isdisjoint(enclosing_scopes(test))
