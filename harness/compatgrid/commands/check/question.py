"""Works out what `check` was asked about, from a paste, a traceback and an interpreter."""

import io
import logging
import os
import re
import select
import stat
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from compatgrid.base.errors import UsageError
from compatgrid.commands.check.environment import Environment, find_interpreter, of_interpreter
from compatgrid.commands.check.tracebacks import has_traceback, python_in, without_frames
from compatgrid.model.axes import family
from compatgrid.project.freeze import FORMATS, MOST_BYTES, parse_listing, read_text, to_text

log = logging.getLogger(__name__)

PIPE_SECONDS = 3
_PYTHON_VERSION = re.compile(r"\d+\.\d+(\.\d+)?")


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    environment: Environment
    interpreter: Path | None  # None for a listing
    traceback: str | None


def read_request(listing: str | None, traceback: str | None, python: str | None, device: str) -> CheckRequest:
    """Reads the files that were named, and takes the environment from their list of packages or from an interpreter.

    Either file may be `-`. One paste may hold both a traceback and a list of packages.
    `python` is a version or an interpreter.
    """
    texts = _read_each_once(listing, traceback)
    trace = _find_traceback(texts, traceback)
    source = listing or traceback or ""
    text = texts.get(source, "")
    name = _name(source)
    version = python if python and _PYTHON_VERSION.fullmatch(python) else None
    names_interpreter = bool(python) and not version

    listed = _listed_environment(text, name, trace, version, device)
    if listed and not names_interpreter:
        return CheckRequest(environment=listed, interpreter=None, traceback=trace)
    if listing and listed:
        raise UsageError(f"{name} is a list of packages, so --python must be a version such as 3.9, not an interpreter")
    if listing and not has_traceback(text):
        raise UsageError(f"{name} contains neither a list of packages nor a traceback; {FORMATS}")
    interpreter = find_interpreter(f"python{version}" if version else python)
    return CheckRequest(environment=of_interpreter(interpreter, device), interpreter=interpreter, traceback=trace)


def _read_each_once(*sources: str | None) -> dict[str, str]:
    """Returns the text of each file that was named. Standard input may be named twice, but read only once."""
    return {source: _read(source) for source in dict.fromkeys(sources) if source}


def _find_traceback(texts: Mapping[str, str], named: str | None) -> str | None:
    """Returns the text that --traceback names, or else one that happens to hold a traceback."""
    if not named:
        return next(filter(has_traceback, texts.values()), None)
    if not texts[named].strip():
        raise UsageError(f"{_name(named)} is empty; give the traceback, or at least its last line")
    return texts[named]


def _listed_environment(
    text: str, name: str, trace: str | None, version: str | None, device: str
) -> Environment | None:
    """Returns the environment that the text lists, or None if it lists no packages."""
    listed = parse_listing(without_frames(text), name, pasted=True)
    python = version or listed.python or python_in(trace or "")
    freeze = listed.freeze(python)
    is_listing = bool(freeze.installed)
    if text == trace:  # where any two words may look like a package and a version, so a real version must be there
        is_listing = any("." in stated for stated in freeze.versions.values())
    if not is_listing:
        return None
    direct = frozenset(map(family, freeze.direct))
    return Environment(source=name, installed=freeze.installed, python=python, device=device, direct=direct)


def is_piped() -> bool:
    """Whether something is sent to standard input. A CI job's pipe may stay open and silent, so the wait is short."""
    try:
        kind = stat.S_IFMT(os.fstat(sys.stdin.fileno()).st_mode)
    except (OSError, ValueError, AttributeError):  # it is closed
        return False
    if kind not in (stat.S_IFIFO, stat.S_IFREG):
        return False
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], PIPE_SECONDS)[0]:  # there, only sockets
        log.warning(
            "Nothing came on standard input, so the active Python is checked. To wait for input, use `check -`."
        )
        return False
    return bool(cast(io.BufferedReader, sys.stdin.buffer).peek(1))


def _read(source: str) -> str:
    if source == "-":
        return to_text(sys.stdin.buffer.read(MOST_BYTES + 1), _name(source))
    return read_text(Path(source))


def _name(source: str) -> str:
    return "standard input" if source == "-" else source
