"""Turns the cases that the in-cell runner lists, from JUnit or from watching a test runner, into a suite's results."""

import re
from collections.abc import Iterable, Sequence

from harness.model.outcome import SuiteResults
from harness.model.record import Failure

# `ValueError: text`, or `pkg.errors.Oops`, at the start of a message or on one of pytest's `E` lines.
RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z_]\w*|gaierror|timeout)(?::\s?(.*))?", re.DOTALL)
MOST_MESSAGE = 1000
SEVERITY = ("skipped", "passed", "failed")  # a test that is listed twice gets the later of these


def read_suite(cases: Iterable[Sequence[str]], *, from_junit: bool = False) -> SuiteResults:
    tests: dict[str, str] = {}
    failures = []
    for test, result, kind, message, text in cases:
        tests[test] = max(result, tests.get(test, result), key=SEVERITY.index)
        if result == "failed":
            failures.append(_failure(test, kind.rpartition(".")[2], message, text))
    return SuiteResults(tests=tests, failures=tuple(failures), from_junit=from_junit)


def _failure(test: str, kind: str, message: str, text: str) -> Failure:
    collecting = message == "collection failure"
    if collecting:
        raised = re.findall(r"^E {1,3}([\w.]+: .*(?:\nE .*)*)", text, re.MULTILINE)
        message = re.sub(r"^E +", "", raised[-1], flags=re.MULTILINE) if raised else (text or message).strip()
    elif wrapped := re.fullmatch(r'failed on \w+ with "(.*)"', message, re.DOTALL):
        message = wrapped[1]
    elif message.startswith("Failed to import test module"):  # unittest's, which holds a whole traceback
        collecting, kind = True, ""
        message = next(iter(re.findall(r"^[\w.]+: .*", message, re.MULTILINE)[-1:]), message)
    if (found := RAISED.fullmatch(message)) and kind in ("", found[1]):
        kind, message = found[1], found[2] or ""
    kind = kind or ("AssertionError" if message.startswith("assert") else "Failure")
    return Failure(type=kind, message=message[:MOST_MESSAGE], phase="import" if collecting else "run", test=test)
