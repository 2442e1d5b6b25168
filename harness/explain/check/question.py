"""Works out what `check` was asked about, from a paste, a traceback and an interpreter."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.explain.check.environment import Environment, find_interpreter, of_interpreter, of_listing
from harness.explain.check.tracebacks import has_traceback, python_in
from harness.explain.freeze import FORMATS, MOST_BYTES, Freeze, parse_freeze, read_text, to_text


@dataclass(frozen=True, kw_only=True)
class Question:
    environment: Environment
    interpreter: Path | None  # None for a listing
    traceback: str | None


def read_question(listing: str | None, traceback: str | None, python: str | None, device: str) -> Question:
    """Either file may be `-`. One paste may hold both a traceback and a list of packages."""
    texts = {source: _read(source) for source in dict.fromkeys((listing, traceback)) if source}
    trace = texts[traceback] if traceback else next(filter(has_traceback, texts.values()), None)
    if traceback and not texts[traceback].strip():
        raise UsageError(f"{_name(traceback)} is empty; give the traceback, or at least its last line")
    source = listing or traceback or ""
    freeze = parse_freeze(texts[source], _name(source), pasted=True) if source else Freeze()
    version = python if python and re.fullmatch(r"\d+\.\d+(\.\d+)?", python) else None
    # A traceback's own lines can look like a package or two.
    if len(freeze.installed) > (0 if listing else 2) and (listing or not python or version):
        if python and not version:
            raise UsageError(f"{_name(source)} lists packages, so --python takes its version, such as 3.9")
        version = version or freeze.python or python_in(trace or "")
        return Question(
            environment=of_listing(freeze, _name(source), version, device), interpreter=None, traceback=trace
        )
    if listing and not has_traceback(texts[listing]):
        raise UsageError(f"{_name(listing)} holds no installed package and no traceback; {FORMATS}")
    interpreter = find_interpreter(f"python{version}" if version else python)
    return Question(environment=of_interpreter(interpreter, device), interpreter=interpreter, traceback=trace)


def _read(source: str) -> str:
    return to_text(sys.stdin.buffer.read(MOST_BYTES + 1), _name(source)) if source == "-" else read_text(Path(source))


def _name(source: str) -> str:
    return "standard input" if source == "-" else source
