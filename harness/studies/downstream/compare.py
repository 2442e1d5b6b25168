"""Decides what the candidate did to one suite, from several runs of each side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.model.record import Failure, Record
from harness.model.status import Status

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

    @property
    def anything_passed(self) -> bool:
        return "passed" in (*self.tests.values(), self.result(WHOLE_COMMAND))

    @property
    def hung(self) -> bool:
        return bool(self.record.error and self.record.error.type == "Timeout")

    def failure(self, test: str) -> Failure | None:
        return next((found for found in self.record.all_failures if (found.test or WHOLE_COMMAND) == test), None)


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
    for test in tests:
        before, after = ({attempt.result(test) for attempt in side} for side in (baseline, candidate))
        if len(before) > 1 or len(after) > 1 or "flaky" in before | after:
            if {"failed", "flaky"} & (before | after):
                flaky.append(test)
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
    parts = test.partition("::")[0].split(".")
    return any(".".join(parts[:length]) in modules for length in range(1, len(parts) + 1)) and test not in modules
