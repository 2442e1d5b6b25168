"""Reads what the in-cell runner printed, and masks the secrets in it."""

from __future__ import annotations

import heapq
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harness.incell.kept import JUNIT, LOG

TEXTS = ("problem", "log", "stacks", "exception", "child_exceptions", "outside", "junit", "test_runs", "keep_notes")
SHORTEST_SECRET = 4  # to mask every "1" would hide nothing, and spoil the log
PIECE = 8


def read_answer(output: str, stderr: str) -> dict[str, Any]:
    try:
        return dict(json.loads(output.strip().rpartition("\n")[2]))
    except ValueError:
        cause = " ".join(stderr.split())[-400:]
        return {"problem": f"the cell's runner gave no outcome: {cause or 'it was killed'}"}


def with_clean_texts(answer: dict[str, Any], clean: Callable[[str], str]) -> dict[str, Any]:
    def each(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: each(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(each, value))
        return clean(value) if isinstance(value, str) and value not in ("passed", "failed", "skipped") else value

    return {name: each(value) if name in TEXTS else value for name, value in answer.items()}


def clean_kept_folder(folder: Path, clean: Callable[[str], str]) -> None:
    """Cleans the log and the JUnit file. What `keep` names may be of any format, and stays as it is."""
    for path in (folder / LOG, folder / JUNIT):
        if path.is_file() and not (path.name == JUNIT and _clean_xml(path, clean)):
            path.write_bytes(clean(path.read_bytes().decode(errors="replace")).encode())


def _clean_xml(path: Path, clean: Callable[[str], str]) -> bool:
    """As plain text, XML's escapes would hide a secret, and masking one could break the markup."""
    from xml.etree import ElementTree

    try:
        tree = ElementTree.parse(path)
        for element in tree.iter():
            element.text, element.tail = (text and clean(text) for text in (element.text, element.tail))
            element.attrib = {name: clean(value) for name, value in element.attrib.items()}
        data = ElementTree.tostring(tree.getroot(), encoding="utf-8", xml_declaration=True)
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError):
        return False
    path.write_bytes(data)
    return True


def secret_masker(secrets: Iterable[str]) -> Callable[[str], str]:
    """Returns a function that puts *** for each run of eight characters of a secret, or for all of a shorter one.

    Pieces count because test runners shorten long values, and logs are cut.
    """
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, ascii(secret)[1:-1], repr(secret)[1:-1], quote(secret, "", errors="replace"))
        if len(secret) >= SHORTEST_SECRET
    }
    pieces = {text[start : start + PIECE] for text in spellings for start in range(max(len(text) - PIECE + 1, 1))}
    lengths = {len(piece) for piece in pieces}

    def spans(text: str, size: int) -> Iterator[tuple[int, int]]:
        return ((n, n + size) for n in range(len(text)) if text[n : n + size] in pieces)

    def mask(text: str) -> str:
        parts: list[str] = []
        done = 0
        for start, end in heapq.merge(*(spans(text, size) for size in lengths)):
            if start > done or not parts:
                parts += [text[done:start], "***"]
            done = max(done, end)
        return "".join(parts) + text[done:]

    return mask if pieces else str
