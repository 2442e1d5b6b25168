"""Content digests, which name everything that is cached."""

import hashlib
import json
import os
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    def describe(path: Path) -> object:
        if path.is_symlink():
            return os.readlink(path)
        return (bool(path.stat().st_mode & 0o100), file_digest(path)) if path.is_file() else None

    return digest({str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")})
