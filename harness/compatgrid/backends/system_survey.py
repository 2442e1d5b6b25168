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
    """All that the command said, with the paths that only an executor may keep. Raises Skipped."""
    if not (facts := read_facts(output)):
        reason, said = f"{title} does not start, or is not Python 3.6 or later", stderr.strip().rpartition("\n")[2]
        raise Skipped(f"{reason}: {said}" if said else reason)
    return facts


def system_of(facts: Mapping[str, Any]) -> SystemPython:
    """Raises Skipped for a Python on which no cell runs."""
    if facts["implementation"] != "cpython" or Version(facts["version"]).release < OLDEST_PYTHON:
        raise Skipped(f"python3 is {facts['implementation']} {facts['version']}; cells need CPython 3.6 or later")
    return TypeAdapter(SystemPython).validate_python(facts)
