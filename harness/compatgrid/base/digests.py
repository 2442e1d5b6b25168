"""Content digests, which name everything that is cached."""

import hashlib
import json
import os
import stat
from pathlib import Path


def digest(*parts: object) -> str:
    """Returns the SHA-256 of these values as JSON. A value that JSON cannot hold counts by its `str`."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """Returns a digest of the folder's names, contents and links, and of which files are executable."""
    entries = {str(path.relative_to(folder)): _describe(path) for path in folder.rglob("*")}
    return digest(entries)


def _describe(path: Path) -> object:
    if path.is_symlink():
        return os.readlink(path)
    if not path.is_file():
        return None
    is_executable = bool(path.stat().st_mode & stat.S_IXUSR)
    return is_executable, file_digest(path)
