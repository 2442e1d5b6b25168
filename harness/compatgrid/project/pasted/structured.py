"""Reads a text that is one document: a lock, or the JSON of `pip list` or `conda list`."""

import json
import re
from dataclasses import dataclass

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_credentials
from compatgrid.project.file_contents import Table
from compatgrid.project.listings import ListedPackage, read_json_row
from compatgrid.project.lockfiles import MALFORMED, is_lock, locked_packages, parse_lock, required_python
from compatgrid.project.markers import Pythons
from compatgrid.project.pasted.reading import Tool

_JSON_LIST = re.compile(r'\s*(?:\{\s*"packages"\s*:\s*)?\[\s*\{\s*"(?:name|base_url)"')
_START_OF_LOCK = re.compile(r"\s*+(?:(?:#|```|~~~).*+\s++)*+(?:\[|\{|[\w-]+ *= )")


@dataclass(frozen=True)
class ListDocument:
    rows: list[ListedPackage]
    tool: Tool | None
    requires_python: str = ""
    is_lock: bool = False


def read_document(text: str, source: str, python: str | None) -> ListDocument | None:
    """Returns the packages that a lock has for this Python, or that a JSON list has. None if the text is neither."""
    if _JSON_LIST.match(text):
        return _read_json_list(text, source)
    if not (is_lock(text) and _START_OF_LOCK.match(text, 0, 5000)):  # a report may quote a part of a lock
        return None
    try:
        lock = parse_lock(re.sub(r"(?m)^(```|~~~).*", "", text))
        requires = required_python(lock)
        rows = locked_packages(lock, Pythons(python, requires))
        return ListDocument(rows, _writer_of(lock), requires, is_lock=True)
    except MALFORMED as error:
        cause = f" ({without_credentials(str(error))[:120]})" if isinstance(error, ValueError) else ""
        raise UsageError(
            f"{source} cannot be read as a lock file of uv, Poetry, PDM, Pipenv or pip{cause};"
            " give the complete, unedited file"
        ) from None


def _writer_of(lock: Table) -> Tool:
    if "_meta" in lock:
        return Tool.PIPENV
    if "package" not in lock:
        return Tool.UV if lock.get("created-by") == "uv" else Tool.PIP
    if "version" in lock:
        return Tool.UV
    return Tool.PDM if "lock_version" in lock.get("metadata", {}) else Tool.POETRY


def _read_json_list(text: str, source: str) -> ListDocument:
    try:
        listed, _ = json.JSONDecoder().raw_decode(text.lstrip())  # pip's notices may follow it
        if isinstance(listed, dict):  # as mamba has it
            listed = listed["packages"]
        rows = list(filter(None, map(read_json_row, listed)))
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(
            f"{source} is not the JSON of `pip list` or `conda list`, or is cut short; give all of it"
        ) from None
    by_conda = any(row.by_conda for row in rows)
    return ListDocument(rows, Tool.CONDA if by_conda else Tool.PIP)
