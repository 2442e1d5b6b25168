"""Asks a system's Python what it has."""

from collections.abc import Mapping
from typing import Any

from packaging.version import Version
from pydantic import TypeAdapter

from compatgrid.base.errors import Skipped
from compatgrid.incell.system import read_facts
from compatgrid.model.axes import OLDEST_PYTHON
from compatgrid.model.system_python import SystemPython

SURVEY_SECONDS = 120


def read_survey(output: str, stderr: str, title: str) -> dict[str, Any]:
    """Returns the survey that a Python printed, with the paths that only an executor may keep. Raises Skipped."""
    facts = read_facts(output)
    if facts:
        return facts
    reason = f"{title} does not start, or is not Python 3.6 or later"
    last_line = stderr.strip().rpartition("\n")[2]
    if last_line:
        reason += f": {last_line}"
    raise Skipped(reason)


def system_of(facts: Mapping[str, Any]) -> SystemPython:
    """Returns a survey as a value, without its paths. Raises Skipped for a Python on which no cell runs."""
    if facts["implementation"] != "cpython" or Version(facts["version"]).release < OLDEST_PYTHON:
        raise Skipped(f"python3 is {facts['implementation']} {facts['version']}; cells need CPython 3.6 or later")
    return TypeAdapter(SystemPython).validate_python(facts)
