"""Works out what `check` was asked about: a text, an interpreter, or a traceback from an interpreter."""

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
from compatgrid.commands.check.environment import Environment, find_interpreter, of_interpreter, of_reading
from compatgrid.commands.check.recorded_names import RecordedCatalogue
from compatgrid.project.pasted.reader import load_text, parse_text, source_name
from compatgrid.project.pasted.reading import Reading, Standing

log = logging.getLogger(__name__)

PIPE_SECONDS = 3
WHAT_TO_GIVE = "give a bug report, a traceback, a lock file, or the output of `pip freeze`, `pip list` or `conda list`"
_PYTHON_VERSION = re.compile(r"\d+\.\d+(\.\d+)?")


@dataclass(frozen=True, kw_only=True)
class CheckInputs:
    """What the command line names. Each file may be `-`."""

    text: str | None = None
    traceback: str | None = None
    python: str | None = None  # a version, or an interpreter
    device: str = "cpu"
    run: bool = False

    @property
    def python_version(self) -> str | None:
        """The value of --python, if it is a version."""
        return self.python if self.python and _PYTHON_VERSION.fullmatch(self.python) else None

    @property
    def names_interpreter(self) -> bool:
        return bool(self.python) and not self.python_version


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    environment: Environment
    interpreter: Path | None = None  # None if the environment is a text's
    readings: tuple[Reading, ...] = ()  # the first describes the environment, unless an interpreter does
    reports_failure: bool = False  # a file was given as a traceback, whatever it holds


def load_texts(inputs: CheckInputs) -> dict[str, str]:
    """Returns the text of each file that was named. Standard input may be named twice, but is read only once."""
    texts = {}
    for source in (inputs.text, inputs.traceback):
        if source and source not in texts:
            texts[source] = load_text(source)
            if not texts[source].strip():
                raise UsageError(f"{source_name(source)} is empty; {WHAT_TO_GIVE}")
    return texts


def read_request(inputs: CheckInputs, texts: dict[str, str], catalogue: RecordedCatalogue) -> CheckRequest:
    """Takes the environment from the text. An interpreter is looked at only if there is no text, or if asked to."""
    version = inputs.python_version
    readings = tuple(parse_text(text, source_name(name), catalogue, python=version) for name, text in texts.items())
    reports_failure = inputs.traceback is not None
    has_list = bool(inputs.text) and any(mention.standing is Standing.LISTED for mention in readings[0].mentions)
    if inputs.names_interpreter and has_list:
        raise UsageError(
            f"{readings[0].source} is a list of packages, so --python must be a version such as 3.9, not an interpreter"
        )

    wants_interpreter = inputs.names_interpreter or (inputs.run and not has_list)
    if readings and not wants_interpreter:
        if not readings[0].python:
            version = readings[-1].python  # the traceback's paths may tell
        environment = of_reading(readings[0], catalogue, inputs.device, python=version)
        return CheckRequest(environment=environment, readings=readings, reports_failure=reports_failure)

    interpreter = find_interpreter(f"python{version}" if version else inputs.python)
    return CheckRequest(
        environment=of_interpreter(interpreter, inputs.device),
        interpreter=interpreter,
        readings=readings,
        reports_failure=reports_failure,
    )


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
