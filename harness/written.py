"""Tells compatgrid's own output from a user's file.

A text file that compatgrid writes ends with a stamp, which holds a digest of the rest. The evidence is in the file
itself, so it holds in a fresh clone on another machine, and any edit voids it.
"""

import hashlib
import json
import re
import zipfile
from pathlib import Path

from harness.standalone.outcomes import DAMAGE, MANIFEST

LABEL = "compatgrid-stamp:"
DIGITS = 16
TAIL_BYTES = 512  # a stamp lies within this many bytes of the end
_STAMP = re.compile(f"{LABEL}([0-9a-f]{{{DIGITS}}})".encode())

# Python reads a bundle that was cut short as a script, and shows the first line that it cannot parse.
PROGRAM_HEAD = b"#!/usr/bin/env python3\nThis file isn't whole: it was cut short or damaged. Copy it again.\n"
_ZIP_HEAD = b"PK\x03\x04"
_FIRST_NAME_IN_ZIP = 30  # the offset of the first member's name


def is_unedited(path: Path) -> bool:
    """Whether the file has a stamp, and is still as compatgrid wrote it. Its line endings may have changed."""
    try:
        if not path.is_file() or not _STAMP.search(_tail(path)):
            return False
        content = path.read_bytes()
    except OSError:
        return False
    stamp = list(_STAMP.finditer(content))[-1]
    rest = content[: stamp.start(1)] + content[stamp.end(1) :]
    return stamp[1].decode() == _digest(rest)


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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:DIGITS]


def _tail(path: Path) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return stream.read()
