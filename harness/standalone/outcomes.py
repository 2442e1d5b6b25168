"""The file that a bundle writes: its manifest, and an entry for each time that it came to a cell."""

from __future__ import annotations

import json
import os
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"


def read_outcomes(path: Path) -> tuple[bytes, dict[str, dict[str, Any]]]:
    """The manifest, and each cell's last entry. Raises ValueError for a file of another kind, or a damaged one."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                entries = [json.loads(archive.read(name)) for name in archive.namelist() if name != MANIFEST]
                return archive.read(MANIFEST), {entry["cell"]: entry for entry in entries}
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, OSError, RuntimeError) as error:
            raise ValueError(error) from None


def add_outcome(path: Path, manifest: bytes, entry: dict[str, Any] | None) -> None:
    """The file is replaced in one step, so that it is whole whenever the bundle is stopped."""
    draft = path.with_name(f".{path.name}.part")
    try:
        if path.exists():
            shutil.copyfile(path, draft)
        with zipfile.ZipFile(draft, "a" if path.exists() else "w", zipfile.ZIP_DEFLATED) as archive:
            if not (count := len(archive.namelist())):
                archive.writestr(MANIFEST, manifest)
            if entry:
                archive.writestr(f"outcomes/{count:06}.json", json.dumps(entry))
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
