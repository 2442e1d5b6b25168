"""Reads the failures among the cases that the in-cell runner lists."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

# `ValueError: text`, or `pkg.errors.Oops`, at the start of a message or on one of pytest's `E` lines.
RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z_]\w*|gaierror|timeout)(?::\s?(.*))?", re.DOTALL)
MOST_MESSAGE = 1000


def read_failure(kind: str, message: str, text: str) -> tuple[str, str, str]:
    """The type, the message and the phase of a failed case."""
    kind = kind.rpartition(".")[2]
    collecting = message == "collection failure"
    wrapped = re.fullmatch(r'failed on \w+ with "(.*)"', message, re.DOTALL)
    if collecting:
        raised = re.findall(r"^E {1,3}([\w.]+: .*(?:\nE .*)*)", text, re.MULTILINE)
        message = re.sub(r"^E +", "", raised[-1], flags=re.MULTILINE) if raised else (text or message).strip()
    elif wrapped:
        message = wrapped[1]
    elif message.startswith("Failed to import test module"):  # unittest's, which holds a whole traceback
        collecting, kind = True, ""
        raised = re.findall(r"^[\w.]+: .*", message, re.MULTILINE)
        message = raised[-1] if raised else message
    found = RAISED.fullmatch(message)
    if found and kind in ("", found[1]):
        kind, message = found[1], found[2] or ""
    kind = kind or ("AssertionError" if message.startswith("assert") else "Failure")
    return kind, message[:MOST_MESSAGE], "import" if collecting else "run"


def watched_cases(answer: Mapping[str, Any], *, is_script: bool) -> dict[str, list[list[str]]]:
    """The cases that were seen as they ran: the job's own `suite`, and the `child_suite` that a script started."""
    suites: dict[str, list[list[str]]] = {}
    for run in answer.get("test_runs", ()):
        name = "suite" if run["in_main_process"] or not is_script else "child_suite"
        suites.setdefault(name, []).extend(run["cases"])
    return suites


def junit_counts(answer: Mapping[str, Any], watched: list[list[str]]) -> bool:
    """A JUnit file has the last word, unless it leaves out that tests failed, as when a second run overwrote it."""
    return "junit" in answer and len(_failed_tests(answer["junit"] or [])) >= len(_failed_tests(watched))


def _failed_tests(cases: list[list[str]]) -> set[str]:
    return {case[0] for case in cases if case[1] == "failed"}
