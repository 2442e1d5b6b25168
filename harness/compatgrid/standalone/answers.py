"""Reads what the in-cell runner printed, and takes the secrets out of it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

TEXTS = {"problem", "log", "stacks", "exception", "child_exceptions", "outside", "keep_notes"}
SUITES = {"suite", "child_suite"}  # an answer has these once it has been read into an outcome, as on a cluster's worker
# A failure's type and phase are read from these words of pytest and unittest.
_RUNNERS_WORDS = re.compile(r"collection failure$|Failed to import test module|failed on \w+ with|assert\b|")


def read_answer(output: str, stderr: str) -> dict[str, Any]:
    try:
        return dict(json.loads(output.strip().rpartition("\n")[2]))
    except ValueError:
        cause = " ".join(stderr.split())[-400:]
        return {"problem": f"the cell's runner gave no outcome: {cause or 'it was killed'}"}


def clean_answer(answer: dict[str, Any], text: Callable[[str], str], name: Callable[[str], str]) -> dict[str, Any]:
    """Passes what a scenario said through `text`, and the names of its tests and exceptions through `name`."""
    cleaned = dict(answer)
    for key in answer.keys() & (TEXTS | SUITES):
        cleaned[key] = _clean_value(answer[key], text, name)
    if answer.get("junit"):
        cleaned["junit"] = [_clean_case(case, text, name) for case in answer["junit"]]
    if "test_runs" in answer:
        cleaned["test_runs"] = []
        for run in answer["test_runs"]:
            cases = [_clean_case(case, text, name) for case in run["cases"]]
            cleaned["test_runs"].append({**run, "cases": cases})
    return cleaned


def _clean_value(value: Any, text: Callable[[str], str], name: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_clean_value(item, text, name) for item in value]
    if isinstance(value, dict):
        cleaned = {}
        for key, item in value.items():
            if key == "tests" and isinstance(item, dict):
                cleaned[key] = {name(test): result for test, result in item.items()}
            elif key == "phase" and item in ("import", "run"):
                cleaned[key] = item
            else:
                cleaned[key] = _clean_value(item, name if key in ("test", "type") else text, name)
        return cleaned
    return text(value) if isinstance(value, str) else value


def _clean_case(case: list[str], text: Callable[[str], str], name: Callable[[str], str]) -> list[str]:
    test, result, kind, message, details = case
    start = _RUNNERS_WORDS.match(message)
    assert start
    return [name(test), result, name(kind), start[0] + text(message[start.end() :]), text(details)]
