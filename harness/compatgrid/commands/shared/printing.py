"""Standard output is for the answer; everything else goes to standard error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from compatgrid.base.text import printable

if TYPE_CHECKING:  # `compatgrid --help` must not wait for pydantic
    from compatgrid.base.json_model import JsonModel


@contextmanager
def ignore_broken_pipe(stream: TextIO) -> Iterator[None]:
    """If a reader such as `head` closes the pipe, the work goes on and the exit code stays the same."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write_line(text: str, stream: TextIO) -> None:
    with ignore_broken_pipe(stream):
        print(f"{text}\n", end="", file=stream, flush=True)  # in one piece, since threads share the stream


def say(message: str) -> None:
    write_line(printable(message), sys.stderr)


def print_json(answer: "JsonModel") -> None:
    write_line(answer.to_text(), sys.stdout)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_log_messages() -> None:
    logger = logging.getLogger("compatgrid")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Say())
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Windows would write a file or a pipe in a code page, which lacks the grid's marks.
            utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if utf8 else None, errors="backslashreplace")
