"""Reads the failures among the cases that the in-cell runner lists."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

# `ValueError: text`, or `pkg.errors.Oops`, at the start of a message or on one of pytest's `E` lines.
RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z_]\w*|gaierror|timeout)(?::\s?(.*))?", re.DOTALL)
MOST_MESSAGE = 1000


def read_failure(kind: str, message: str, text: str) -> tuple[str, str, str]:
    """Returns the type, the message and the phase of a failed case, without the test runner's words around them."""
    kind = kind.rpartition(".")[2]
    phase = "run"
    in_fixture = re.fullmatch(r'failed on \w+ with "(.*)"', message, re.DOTALL)
    if message == "collection failure":
        phase = "import"
        message = _last_error_of_pytest(text or message)
    elif in_fixture:
        message = in_fixture[1]
    elif message.startswith("Failed to import test module"):  # unittest's, which holds a whole traceback
        phase = "import"
        kind = ""
        message = _last_error_of_traceback(message)

    raised = RAISED.fullmatch(message)
    if raised and kind in ("", raised[1]):
        kind = raised[1]
        message = raised[2] or ""
    if not kind:
        kind = "AssertionError" if message.startswith("assert") else "Failure"
    return kind, message[:MOST_MESSAGE], phase


def _last_error_of_pytest(report: str) -> str:
    """Returns the last exception on the report's `E` lines, or else the whole report."""
    errors = re.findall(r"^E {1,3}([\w.]+: .*(?:\nE .*)*)", report, re.MULTILINE)
    if not errors:
        return report.strip()
    return re.sub(r"^E +", "", errors[-1], flags=re.MULTILINE)


def _last_error_of_traceback(traceback: str) -> str:
    """Returns the last line of the form `Type: message`, or else the whole traceback."""
    errors = re.findall(r"^[\w.]+: .*", traceback, re.MULTILINE)
    return errors[-1] if errors else traceback


def watched_cases(answer: Mapping[str, Any], *, is_script: bool) -> dict[str, list[list[str]]]:
    """Returns the cases that were seen as they ran: the job's own `suite`, and the `child_suite` of a script."""
    suites: dict[str, list[list[str]]] = {}
    for run in answer.get("test_runs", ()):
        name = "suite" if run["in_main_process"] or not is_script else "child_suite"
        suites.setdefault(name, []).extend(run["cases"])
    return suites


def junit_counts(answer: Mapping[str, Any], watched: list[list[str]]) -> bool:
    """Whether the JUnit file counts in place of the cases that were watched.

    It does unless it leaves out that tests failed, as when a second run overwrote it.
    """
    if "junit" not in answer:
        return False
    junit_cases = answer["junit"] or []  # None stands for a file that cannot be read
    return len(_failed_tests(junit_cases)) >= len(_failed_tests(watched))


def _failed_tests(cases: list[list[str]]) -> set[str]:
    return {test for test, result, *_ in cases if result == "failed"}
