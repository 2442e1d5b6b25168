"""Reads what the in-cell runner printed, and takes the secrets out of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, Callable, Mapping

TEXTS = {"problem", "log", "stacks", "exception", "child_exceptions", "outside", "keep_notes"}
SUITES = {"suite", "child_suite"}  # an answer has these once it has been read into an outcome, as on a cluster's worker
# A failure's type and phase are read from these words of pytest and unittest.
_RUNNERS_WORDS = re.compile(r"collection failure$|Failed to import test module|failed on \w+ with|assert\b")
OnLive = Callable[[Mapping[str, str]], None]  # gets each message in which the runner passes on the job's output


def without_live_output(lines: Iterable[str], on_live: OnLive) -> str:
    """Reads what a runner with --live prints, and hands on each piece of the job's output. Returns all the rest."""
    others = []
    for line in lines:
        if line.startswith('{"live": ') and line.endswith("}\n"):  # or else the runner was killed as it wrote
            on_live(json.loads(line))
        else:
            others.append(line)
    return "".join(others)


def read_answer(output: str, stderr: str) -> dict[str, Any]:
    """Parses the runner's last line. If that is no answer, returns one whose `problem` says why."""
    last_line = output.strip().rpartition("\n")[2]
    try:
        return dict(json.loads(last_line))
    except ValueError:
        cause = " ".join(stderr.split())[-400:] or "it was killed"
        return {"problem": f"the cell's runner gave no outcome: {cause}"}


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
    """Cleans each string in a JSON value, however deep it lies."""
    if isinstance(value, str):
        return text(value)
    if isinstance(value, list):
        return [_clean_value(item, text, name) for item in value]
    if not isinstance(value, dict):
        return value
    cleaned = {}
    for key, item in value.items():
        if key == "tests" and isinstance(item, dict):
            cleaned[key] = {name(test): result for test, result in item.items()}
        elif key == "phase" and item in ("import", "run"):
            cleaned[key] = item
        elif key in ("test", "type"):
            cleaned[key] = _clean_value(item, name, name)
        else:
            cleaned[key] = _clean_value(item, text, name)
    return cleaned


def _clean_case(case: list[str], text: Callable[[str], str], name: Callable[[str], str]) -> list[str]:
    """Cleans one test's result, but for the test runner's own words at the start of its message."""
    test, result, kind, message, details = case
    found = _RUNNERS_WORDS.match(message)
    runners_words = found[0] if found else ""
    rest = message[len(runners_words) :]
    return [name(test), result, name(kind), runners_words + text(rest), text(details)]
