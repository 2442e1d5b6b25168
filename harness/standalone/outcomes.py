"""The file that a bundle writes: its manifest, an entry for each attempt at a cell, and the kept files."""

from __future__ import annotations

import json
import os
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

from harness.incell.kept import MOST_BYTES
from harness.standalone.launch import remove_tree

MANIFEST = "manifest.json"
KEPT = "kept"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_outcomes(path: Path) -> tuple[bytes, dict[str, dict[str, Any]]]:
    """The manifest, and each cell's last entry. Raises ValueError for a file of another kind, or a damaged one."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                names = [name for name in archive.namelist() if name != MANIFEST and not name.startswith(f"{KEPT}/")]
                entries = [json.loads(archive.read(name)) for name in names]
                return archive.read(MANIFEST), {entry["cell"]: entry for entry in entries}
        except (*DAMAGE, KeyError, TypeError, OSError) as error:
            raise ValueError(error) from None


def extract_kept(path: Path, name: str, target: Path) -> None:
    """Puts one answer's kept folder at `target`, in a folder of its own. Raises ValueError if it is damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.startswith(f"{KEPT}/{name}/")]
            if not (members and name.isalnum()) or sum(member.file_size for member in members) > 2 * MOST_BYTES:
                raise ValueError("no bundle wrote these kept files")
            archive.extractall(target.parent / "unpacked", members)  # which makes no link, and drops each `..`
    except DAMAGE as error:
        raise ValueError(error) from None
    (target.parent / "unpacked" / KEPT / name).rename(target)


def add_outcome(path: Path, manifest: bytes, entry: dict[str, Any] | None, work: Path) -> None:
    """The file is replaced in one step, so that it is whole whenever the bundle is stopped.

    The entry's kept folders move into it from the bundle's `work` folder.
    """
    draft = path.with_name(f".{path.name}.part")
    try:
        if path.exists():
            shutil.copyfile(path, draft)
        with zipfile.ZipFile(draft, "a" if path.exists() else "w", zipfile.ZIP_DEFLATED) as archive:
            if not (count := len(archive.namelist())):
                archive.writestr(MANIFEST, manifest)
            if entry:
                archive.writestr(f"outcomes/{count:06}.json", json.dumps(entry))
                for name in filter(None, (answer.get("kept_folder") for answer in entry.get("answers", ()))):
                    for file in filter(Path.is_file, (work / KEPT / name).rglob("*")):
                        archive.write(file, os.fsencode(file.relative_to(work)).decode(errors="replace"))
                    remove_tree(work / KEPT / name)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
