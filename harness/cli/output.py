"""Standard output is for the answer; everything else goes to standard error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from harness.text import dumps, printable


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    """A reader such as `head` that has seen enough changes neither the work nor the exit code."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write_line(text: str, stream: TextIO) -> None:
    with reader_may_leave(stream):
        print(text, file=stream, flush=True)


def say(message: str) -> None:
    write_line(printable(message), sys.stderr)


def print_json(data: object) -> None:
    write_line(dumps(data), sys.stdout)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_log_messages() -> None:
    logger = logging.getLogger("harness")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Say())
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
