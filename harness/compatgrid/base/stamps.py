"""Tells compatgrid's own output from a user's file.

A file that compatgrid writes ends with a stamp, which holds a digest of the file's name and content. The evidence is
in the file itself, so it holds in a fresh clone on another machine. An edit voids it, and so does another name.
"""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from compatgrid.standalone.outcomes_file import DAMAGE, MANIFEST

LABEL = "compatgrid-stamp:"
DIGITS = 16
BLANK_STAMP = LABEL + "0" * DIGITS  # it keeps the stamp's place until the rest is written
TAIL_BYTES = 512  # a stamp lies within this many bytes of the end
_BLOCK_BYTES = 1 << 20
_STAMP = re.compile(f"{LABEL}[0-9a-f]{{{DIGITS}}}".encode())

# Python reads a bundle that was cut short as a script, and shows the first line that it cannot parse.
PROGRAM_HEAD = b"#!/usr/bin/env python3\nThis file isn't whole: it was cut short or damaged. Copy it again.\n"
_ZIP_HEAD = b"PK\x03\x04"
_FIRST_NAME_IN_ZIP = 30  # the offset of the first member's name


class Syntax(Enum):
    """How a stamp must be written, so that the file still reads as its format."""

    TEXT = auto()
    MARKUP = auto()  # Markdown, HTML and XML
    RST = auto()
    DOCKERFILE = auto()
    JSON = auto()
    CSV = auto()


def with_blank_stamp(pieces: Sequence[str], syntax: Syntax) -> list[str]:
    """Adds a blank stamp to a text that ends in a newline. JSON must be an object, and CSV a piece for each row."""
    if syntax is Syntax.JSON:
        unclosed = pieces[-1].removesuffix("}\n").rstrip()
        return [*pieces[:-1], f'{unclosed},\n"stamp": "{BLANK_STAMP}"}}\n']
    if syntax is Syntax.CSV:
        # CSV has no comments, and a row of its own would be counted as a cell.
        middle_rows = [""] * (len(pieces) - 2)
        column = ["stamp", *middle_rows, BLANK_STAMP]
        return [f"{row[:-1]},{value}\n" for row, value in zip(pieces, column, strict=True)]
    if syntax is Syntax.MARKUP:
        return [*pieces, f"\n<!-- {BLANK_STAMP} -->\n"]
    if syntax is Syntax.RST:
        return [*pieces, f"\n.. {BLANK_STAMP}\n"]
    if syntax is Syntax.DOCKERFILE:
        return [*pieces, f"# {BLANK_STAMP}\n"]
    return [*pieces, f"\n{BLANK_STAMP}\n"]


def stamp_for(name: str, blocks: Iterable[bytes]) -> str:
    """Makes the stamp for a name and a content. Line endings do not enter it, since git may change them."""
    digest = hashlib.sha256(name.encode(errors="surrogateescape") + b"\0")
    for block in blocks:
        with_plain_endings = block.replace(b"\r\n", b"\n")
        digest.update(_STAMP.sub(BLANK_STAMP.encode(), with_plain_endings))
    return LABEL + digest.hexdigest()[:DIGITS]


def stamped_name(path: Path) -> str:
    """Returns the name that a stamp covers. `render` removes Dockerfiles unasked, so theirs includes the folder's."""
    if path.suffix == ".Dockerfile":
        return f"{path.resolve().parent.name}/{path.name}"
    return path.name


def fill_in_stamp(draft: Path, name: str) -> None:
    """Replaces the blank stamp at the end of a file that is about to get this name."""
    with draft.open("r+b") as stream:
        stamp = stamp_for(name, _blocks(stream))
        start, tail = _tail(stream)
        stream.seek(start + tail.rindex(BLANK_STAMP.encode()))
        stream.write(stamp.encode())


def is_unedited(path: Path) -> bool:
    """Whether compatgrid wrote this file under this name, and nobody has changed it. It writes no links."""
    try:
        if path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as stream:
            _, tail = _tail(stream)
            stamps = _STAMP.findall(tail)
            if not stamps:
                return False
            expected = stamp_for(stamped_name(path), _blocks(stream))
            return expected.encode() in stamps
    except OSError:
        return False


def holds(path: Path, pieces: Sequence[str], syntax: Syntax) -> bool:
    """Whether the file has this text, with any stamp or with none."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        found = stamp_for("", _blocks(stream))
    if found == stamp_for("", encoded(with_blank_stamp(pieces, syntax))):
        return True
    return found == stamp_for("", encoded(pieces))


def encoded(pieces: Iterable[str]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece.encode(errors="surrogateescape")


def is_bundle_file(path: Path) -> bool:
    """Whether the file is a survey, a bundle or a bundle's outcomes, whatever its name."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            head = stream.read(len(PROGRAM_HEAD))
        if head == PROGRAM_HEAD:
            return True
        if head.startswith(_ZIP_HEAD) and head.startswith(MANIFEST.encode(), _FIRST_NAME_IN_ZIP):
            return _has_our_manifest(path)
    except (OSError, ValueError, KeyError, *DAMAGE):
        return False
    return False


def _has_our_manifest(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read(MANIFEST))
    return isinstance(manifest, dict) and {"label", "packed", "target", "cells", "parts"} <= manifest.keys()


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Reads a file from its start. Each block ends with a line, so none splits a stamp or a line ending."""
    stream.seek(0)
    while block := stream.read(_BLOCK_BYTES):
        yield block + stream.readline()


def _tail(stream: BinaryIO) -> tuple[int, bytes]:
    """Returns where the last bytes of a file start, and those bytes."""
    size = stream.seek(0, os.SEEK_END)
    start = stream.seek(max(0, size - TAIL_BYTES))
    return start, stream.read()
