"""The archives in a bundle: each wheel, runtime and folder once. They lie before the zip that Python reads."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PLACEHOLDER = "/compatgrid_placeholder" * 9  # a runtime is packed as if it were here; its real path may be no longer


class Unpacked:
    """A part's files, which cells share through hard links."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stats = self._file_stats()

    def is_intact(self) -> bool:
        return self._file_stats() == self._stats

    def _file_stats(self) -> dict[str, tuple[int, int, int]]:
        folders = (found for found in os.walk(self.folder) if not found[0].endswith("/__pycache__"))
        files = {path: os.lstat(path) for parent, _, names in folders for path in (f"{parent}/{n}" for n in names)}
        return {path: (found.st_size, found.st_mtime_ns, found.st_mode) for path, found in files.items()}


class Parts:
    def __init__(self, bundle: Path, index: Mapping[str, Mapping[str, Any]], work: Path) -> None:
        self._bundle, self._index, self._work = bundle, index, work
        self._locks = {name: threading.Lock() for name in index}
        self._unpacked: dict[str, Unpacked] = {}

    def digests_match(self) -> bool:
        with self._bundle.open("rb") as stream:
            for part in self._index.values():
                stream.seek(part["offset"])
                found = hashlib.sha256()
                for start in range(0, part["size"], 1 << 20):
                    found.update(stream.read(min(1 << 20, part["size"] - start)))
                if found.hexdigest() != part["sha256"]:
                    return False
        return True

    def get(self, name: str) -> Unpacked:
        """Unpacked when it is first needed, and again, elsewhere, once a cell has written to it."""
        with self._locks[name]:
            if name not in self._unpacked or not self._unpacked[name].is_intact():
                self._unpacked[name] = Unpacked(self._unpack(self._index[name]))
            return self._unpacked[name]

    def _unpack(self, part: Mapping[str, Any]) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="part", dir=self._work))
        with self._bundle.open("rb") as stream:
            stream.seek(part["offset"])
            with tarfile.open(fileobj=stream, mode="r|*") as archive:
                archive.extraction_filter = lambda member, _: member  # it is as trusted as this code
                archive.extractall(folder)
        if part["prefix_files"]:
            _relocate_runtime(folder, part["prefix_files"])
        return folder


def merge_into(source: Path, target: Path, *, copy: bool, renames: tuple[str, str] = ("", "")) -> None:
    """Links or copies a folder's files into `target`, replacing those that are there."""
    for parent, folders, names in os.walk(source):
        place = target / os.path.relpath(parent, source).replace(*renames, 1)
        place.mkdir(parents=True, exist_ok=True)
        for name in [*names, *(name for name in folders if os.path.islink(f"{parent}/{name}"))]:
            (place / name).unlink(missing_ok=True)
            if copy or not _link(f"{parent}/{name}", place / name):
                shutil.copy2(f"{parent}/{name}", place / name, follow_symlinks=False)


def _link(source: str, target: Path) -> bool:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # a file system without hard links
        return False
    return True


def _relocate_runtime(prefix: Path, names: list[str]) -> None:
    """As conda does: in a binary, each string keeps its length, and is padded with zeros."""
    old, new = PLACEHOLDER.encode(), os.fsencode(prefix)
    if len(new) > len(old):
        raise OSError(f"the path {prefix} is too long for a runtime; name a shorter one with --work")
    for path in (prefix / name for name in names):
        data = path.read_bytes()
        if b"\0" in data:
            data = re.sub(old + rb"[^\0]*", lambda found: found[0].replace(old, new).ljust(len(found[0]), b"\0"), data)
        mode = path.stat().st_mode
        path.unlink()
        path.write_bytes(data.replace(old, new))
        path.chmod(mode)
    if (python := prefix / "bin/python").exists():  # or every cell would compile the standard library for itself
        unused = "/(test|tests|idlelib|lib2to3|turtledemo|site-packages)/"
        library = str(next(prefix.glob("lib/python3*/os.py")).parent)
        subprocess.run([python, "-IBm", "compileall", "-qq", "-j0", "-x", unused, library], capture_output=True, env={})
