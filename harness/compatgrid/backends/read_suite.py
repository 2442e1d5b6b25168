"""Turns the cases that the in-cell runner lists, from JUnit or from watching a test runner, into a suite's results."""

from collections.abc import Iterable, Sequence

from compatgrid.model.outcome import SuiteResults
from compatgrid.model.record import Failure
from compatgrid.standalone.failures import read_failure

SEVERITY = ("skipped", "passed", "failed")  # a test that is listed twice gets the later of these


def read_suite(cases: Iterable[Sequence[str]], *, from_junit: bool = False) -> SuiteResults:
    tests: dict[str, str] = {}
    failures = []
    for test, result, kind, message, text in cases:
        tests[test] = max(result, tests.get(test, result), key=SEVERITY.index)
        if result == "failed":
            kind, message, phase = read_failure(kind, message, text)
            failures.append(Failure(type=kind, message=message, phase=phase, test=test))
    return SuiteResults(tests=tests, failures=tuple(failures), from_junit=from_junit)
