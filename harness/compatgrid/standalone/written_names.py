"""Tells a name that somebody wrote, such as `test_postgres`, from one that was made of a secret as the cell ran."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path


class WrittenNames:
    """Looks names up in a cell's Python files and their paths. It reads nothing until it is asked."""

    def __init__(self, own: Sequence[Path] = (), packages: Sequence[Path] = ()) -> None:
        self._own = own
        self._packages = packages
        self._known: dict[tuple[str, str], bool] = {}

    def in_own_code(self, word: str) -> bool:
        return _is_written(self._own, [word])

    def holds(self, word: str, function: str) -> bool:
        """Whether the word is written in the cell's own code, or in a package's file beside this function's name.

        Some file of some package holds almost any word, so there the word alone shows nothing.
        """
        if (word, function) not in self._known:
            is_written = self.in_own_code(word) or _is_written(self._packages, [word, function])
            self._known[word, function] = is_written
        return self._known[word, function]


def _is_written(folders: Sequence[Path], words: Sequence[str]) -> bool:
    """Whether one file holds all these words."""
    return any(_has_words(source, words) for source in _sources(folders))


def _has_words(source: str, words: Sequence[str]) -> bool:
    for word in words:
        if word not in source:  # which is much faster to learn
            return False
        if not re.search(rf"(?<!\w){re.escape(word)}(?!\w)", source):
            return False
    return True


def _sources(folders: Sequence[Path]) -> Iterator[str]:
    """Yields each Python file's path and text. Any other file, such as `.env`, may hold the secret itself."""
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                path = Path(parent, name)
                if name.endswith(".py") and path.is_file():
                    with suppress(OSError):
                        yield f"{path.relative_to(folder)}\n{path.read_bytes().decode(errors='replace')}"
