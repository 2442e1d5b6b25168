"""Makes a conda runtime work at another path than the one that it was installed for."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path


def files_naming(runtime: Path, prefix: str) -> list[str]:
    """Returns the files of the runtime that hold this path, by their names within it."""
    names = []
    for parent, folders, files in os.walk(runtime):
        if "__pycache__" in folders:
            folders.remove("__pycache__")  # Python corrects the paths in bytecode as it loads that
        for name in files:
            path = Path(parent, name)
            if not path.is_symlink() and _holds(path, os.fsencode(prefix)):
                names.append(str(path.relative_to(runtime)))
    return names


def _holds(path: Path, text: bytes) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


def relocate(runtime: Path, prefix: str, names: Iterable[str]) -> None:
    """Replaces `prefix` in these files with the runtime's own path, which must be no longer."""
    old = os.fsencode(prefix)
    new = os.fsencode(runtime)
    if len(new) > len(old):
        raise OSError(f"the path {runtime} is too long for a runtime; choose a folder with a shorter one")

    def padded(string: re.Match[bytes]) -> bytes:
        return string[0].replace(old, new).ljust(len(string[0]), b"\0")

    for name in names:
        path = runtime / name
        data = path.read_bytes()
        mode = path.stat().st_mode
        if b"\0" in data:  # as conda does: in a binary, each string keeps its length
            data = re.sub(re.escape(old) + rb"[^\0]*", padded, data)
        data = data.replace(old, new)
        path.unlink()  # it may be a hard link
        path.write_bytes(data)
        path.chmod(mode)
