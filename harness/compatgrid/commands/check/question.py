"""Works out what `check` was asked about, from a paste, a traceback and an interpreter."""

import io
import logging
import os
import re
import select
import stat
import sys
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


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    environment: Environment
    interpreter: Path | None  # None for a listing
    traceback: str | None


def read_request(listing: str | None, traceback: str | None, python: str | None, device: str) -> CheckRequest:
    """Either file may be `-`. One paste may hold both a traceback and a list of packages."""
    texts = {source: _read(source) for source in dict.fromkeys((listing, traceback)) if source}
    trace = texts[traceback] if traceback else next(filter(has_traceback, texts.values()), None)
    if traceback and not texts[traceback].strip():
        raise UsageError(f"{_name(traceback)} is empty; give the traceback, or at least its last line")
    source = listing or traceback or ""
    text, name = texts.get(source, ""), _name(source)
    version = python if python and re.fullmatch(r"\d+\.\d+(\.\d+)?", python) else None
    listed = parse_listing(without_frames(text), name, pasted=True)
    meant = version or listed.python or python_in(trace or "")
    freeze = listed.freeze(meant)
    is_listing = any("." in v for v in freeze.versions.values()) if text == trace else bool(freeze.installed)
    if is_listing and (version or not python):
        direct = frozenset(map(family, freeze.direct))
        environment = Environment(source=name, installed=freeze.installed, python=meant, device=device, direct=direct)
        return CheckRequest(environment=environment, interpreter=None, traceback=trace)
    if is_listing and listing:
        raise UsageError(f"{name} is a list of packages, so --python must be a version such as 3.9, not an interpreter")
    if listing and not has_traceback(text):
        raise UsageError(f"{name} contains neither a list of packages nor a traceback; {FORMATS}")
    interpreter = find_interpreter(f"python{version}" if version else python)
    return CheckRequest(environment=of_interpreter(interpreter, device), interpreter=interpreter, traceback=trace)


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
    return to_text(sys.stdin.buffer.read(MOST_BYTES + 1), _name(source)) if source == "-" else read_text(Path(source))


def _name(source: str) -> str:
    return "standard input" if source == "-" else source
