"""Asks a system's Python what it has."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from packaging.version import Version
from pydantic import TypeAdapter

from harness.digests import digest
from harness.errors import Skipped
from harness.incell.system import read_facts
from harness.model.axes import OLDEST_PYTHON
from harness.model.system import SystemPython

SURVEY_SECONDS = 120


def read_survey(output: str, stderr: str, title: str) -> dict[str, Any]:
    """All that the command said, with the paths that only an executor may keep. Raises Skipped."""
    if not (facts := read_facts(output)):
        reason, said = f"{title} does not start, or is not Python 3.6 or later", stderr.strip().rpartition("\n")[2]
        raise Skipped(f"{reason}: {said}" if said else reason)
    return facts


def files_digest(facts: Mapping[str, Any]) -> str:
    """Of a Python on this host. A file that is edited by hand changes no version, nor does a library of conda's."""
    stamps = []
    for top in (*facts["sites"], facts["prefix"] + "/conda-meta"):
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for path in (f"{folder}/{name}" for name in sorted(names)):
                with suppress(OSError):
                    stamps.append((path, (stat := os.stat(path)).st_size, stat.st_mtime_ns))
    return digest(ascii(stamps))


def system_of(facts: Mapping[str, Any]) -> SystemPython:
    """Raises Skipped for a Python on which no cell runs."""
    if facts["implementation"] != "cpython" or Version(facts["version"]).release < OLDEST_PYTHON:
        raise Skipped(f"python3 is {facts['implementation']} {facts['version']}; cells need CPython 3.6 or later")
    return TypeAdapter(SystemPython).validate_python(facts)
