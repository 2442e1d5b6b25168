"""Writes a Dockerfile's instructions, and breaks long ones into lines."""

import re
from collections.abc import Iterable, Sequence

from compatgrid.backends.docker.quoting import for_copy
from compatgrid.base.text import dumps

WIDTH = 108
NEXT_LINE = " \\\n    "
AND_THEN = " \\\n && "
PLAIN_PATH = re.compile(r"[\w.][\w./-]*|/[\w./-]*", re.ASCII)


def wrap(start: str, words: Iterable[str]) -> str:
    """Returns the start and the words, on as many lines as they need. No word is split."""
    lines = [start]
    for word in words:
        if len(lines[-1]) + len(word) < WIDTH - len(NEXT_LINE):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return NEXT_LINE.join(lines)


def run(*commands: str) -> str:
    """Returns a RUN of shell commands, each on a line of its own."""
    return "RUN " + AND_THEN.join(commands)


def without_shell(instruction: str, words: Sequence[str]) -> str:
    """Returns an instruction in its JSON form, such as `CMD ["python", "repro.py"]`."""
    items = [dumps(word) + "," for word in words]
    items[-1] = items[-1].removesuffix(",") + "]"
    return wrap(f"{instruction} [{items[0]}", items[1:])


def copy(sources: Sequence[str], destination: str) -> str:
    """Returns a COPY of the project's files."""
    paths = [*sources, destination]
    if all(PLAIN_PATH.fullmatch(path) for path in paths):
        return wrap("COPY", paths)
    escaped = [for_copy(source, is_source=True) for source in sources]
    return without_shell("COPY", [*escaped, for_copy(destination, is_source=False)])
