"""The archives in a bundle: each wheel, runtime and folder once. They lie before the zip that Python reads."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compatgrid.standalone.relocate import relocate

PLACEHOLDER = "/compatgrid_placeholder" * 9  # a runtime is packed as if it were here; its real path may be no longer
BLOCK_BYTES = 1 << 20


class Parts:
    """Unpacks a bundle's parts into the folder `work`. `index` gives each part's offset, size and digest."""

    def __init__(self, bundle: Path, index: Mapping[str, Mapping[str, Any]], work: Path) -> None:
        self._bundle = bundle
        self._index = index
        self._work = work
        self._locks = {name: threading.Lock() for name in index}
        self._unpacked: dict[str, Path] = {}

    def digests_match(self) -> bool:
        """Whether every part is as it was packed."""
        with self._bundle.open("rb") as stream:
            for part in self._index.values():
                stream.seek(part["offset"])
                found = hashlib.sha256()
                for start in range(0, part["size"], BLOCK_BYTES):
                    bytes_left = part["size"] - start
                    found.update(stream.read(min(BLOCK_BYTES, bytes_left)))
                if found.hexdigest() != part["sha256"]:
                    return False
        return True

    def get(self, name: str) -> Path:
        """Returns the part's folder, which is unpacked when it is first needed."""
        with self._locks[name]:
            if name not in self._unpacked:
                self._unpacked[name] = self._unpack(self._index[name])
            return self._unpacked[name]

    def _unpack(self, part: Mapping[str, Any]) -> Path:
        # Longer than the path of a cell's own copy of a runtime, which replaces it within binaries.
        folder = Path(tempfile.mkdtemp(prefix="unpacked-part-", dir=self._work))
        with self._bundle.open("rb") as stream:
            stream.seek(part["offset"])
            with tarfile.open(fileobj=stream, mode="r|*") as archive:
                archive.extraction_filter = lambda member, _: member  # it is as trusted as this code
                archive.extractall(folder)
        if part["prefix_files"]:
            if len(os.fsencode(folder)) > len(PLACEHOLDER):
                raise OSError(f"the path {folder} is too long for a runtime; name a shorter one with --work")
            relocate(folder, PLACEHOLDER, part["prefix_files"])
            _compile_standard_library(folder)
        return folder


def _compile_standard_library(runtime: Path) -> None:
    """Compiles it once, so that no cell has to."""
    python = runtime / "bin/python"
    if python.exists():
        unused = "/(test|tests|idlelib|lib2to3|turtledemo|site-packages)/"
        library = str(next(runtime.glob("lib/python3*/os.py")).parent)
        subprocess.run([python, "-IBm", "compileall", "-qq", "-j0", "-x", unused, library], capture_output=True, env={})
