"""Asks a system's Python what it has."""

import os
from collections.abc import Mapping
from typing import Any

from packaging.version import Version
from pydantic import TypeAdapter

from harness.digests import digest
from harness.errors import Skipped
from harness.incell.system import read_facts
from harness.model.axes import OLDEST_PYTHON
from harness.model.system import SystemPython
from harness.standalone.host import file_stamps, folder_stamps

SURVEY_SECONDS = 120


def read_survey(output: str, stderr: str, title: str) -> dict[str, Any]:
    """All that the command said, with the paths that only an executor may keep. Raises Skipped."""
    if not (facts := read_facts(output)):
        reason, said = f"{title} does not start, or is not Python 3.6 or later", stderr.strip().rpartition("\n")[2]
        raise Skipped(f"{reason}: {said}" if said else reason)
    return facts


def files_digest(facts: Mapping[str, Any]) -> str:
    """A digest of the state of a Python's files on this host, and of the programs and libraries that it can reach.

    Versions would not do: a file that is edited by hand changes none, nor does a library of conda's.
    """
    paths: list[str] = []
    for top in (*facts["sites"], facts["prefix"] + "/conda-meta"):
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            paths += (f"{folder}/{name}" for name in sorted(names))
    # Its cells get the user's own search paths. A relative folder would be the cell's, and not ours.
    searched = os.get_exec_path() + os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return digest(ascii(file_stamps(paths) + folder_stamps(filter(os.path.isabs, searched))))


def system_of(facts: Mapping[str, Any]) -> SystemPython:
    """Raises Skipped for a Python on which no cell runs."""
    if facts["implementation"] != "cpython" or Version(facts["version"]).release < OLDEST_PYTHON:
        raise Skipped(f"python3 is {facts['implementation']} {facts['version']}; cells need CPython 3.6 or later")
    return TypeAdapter(SystemPython).validate_python(facts)
