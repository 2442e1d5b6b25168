"""What a project declares, whichever file says it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compatgrid.base.text import decode


@dataclass(frozen=True, kw_only=True)
class Declared:
    """None is "this file does not say"."""

    name: str | None = None
    python: str | None = None
    classifiers: Sequence[str] | None = None
    dependencies: Sequence[str] | None = None
    extras: Mapping[str, Sequence[str]] = field(default_factory=dict)
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for developers; no install can ask for them


def read_text(path: Path) -> str:
    """Nothing, for a file that is not there."""
    if not path.is_file():
        return ""
    data = path.read_bytes()
    try:
        return decode(data)
    except UnicodeDecodeError:
        return data.decode("latin-1")


def lines_of(text: str) -> list[str]:
    """Without comments, hashes and blank lines."""
    lines = (re.sub(r"(^|\s)(#|--hash).*", "", line).strip() for line in re.sub(r"\\\r?\n", " ", text).splitlines())
    return [line for line in lines if line]


def requirements_in(paths: Iterable[Path], seen: frozenset[Path] = frozenset()) -> list[str]:
    """The lines of requirements files, and of those that they include."""
    found = []
    for path in (path for path in map(Path.resolve, paths) if path not in seen):
        for line in lines_of(read_text(path)):
            if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
                found += requirements_in([path.parent / included[1]], seen | {path})
            elif not line.startswith("-"):
                found.append(line)
    return found
