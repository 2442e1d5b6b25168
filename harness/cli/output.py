"""Standard output is for the answer; everything else goes to standard error."""

import logging
import sys

from harness.text import dumps, printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(data: object) -> None:
    print(dumps(data))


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
