"""Asks a system's Python what it has."""

import json
import re
from collections.abc import Mapping
from typing import Any

from packaging.version import Version
from pydantic import TypeAdapter

from harness.errors import Skipped
from harness.execute.cell_folder import INCELL
from harness.model.axes import OLDEST_PYTHON
from harness.model.system import SystemPython

SURVEY_SECONDS = 120


def survey_command(python: str = "python3") -> list[str]:
    return [python, "-B", "-c", (INCELL / "system.py").read_text()]


def read_survey(output: str, complaints: str, title: str) -> dict[str, Any]:
    """All that the command said, with the paths that only an executor may keep. Raises Skipped."""
    if not (found := re.search(r"^compatgrid:(\{.*)", output, re.MULTILINE)):
        said = complaints.strip().rpartition("\n")[2]
        raise Skipped(f"{title} does not answer as a Python of 3.6 or later does{said and ': '}{said}")
    return dict(json.loads(found[1]))


def system_of(facts: Mapping[str, Any]) -> SystemPython:
    """Raises Skipped for a Python on which no cell runs."""
    if facts["implementation"] != "cpython" or Version(facts["version"]).release < OLDEST_PYTHON:
        raise Skipped(f"python3 is {facts['implementation']} {facts['version']}; cells need CPython 3.6 or later")
    return TypeAdapter(SystemPython).validate_python(facts)
