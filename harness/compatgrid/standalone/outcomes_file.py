"""The file that a bundle writes: its manifest, an entry for each attempt at a cell, and the kept files."""

from __future__ import annotations

import json
import os
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

from compatgrid.incell.kept import MOST_BYTES
from compatgrid.standalone.folders import remove_tree, try_link

MANIFEST = "manifest.json"
SALT = "salt"  # in a bundle, and never in its outcomes
PRIVATE = "private.json"  # likewise: the part of each launch that may hold a password
KEPT = "kept"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_outcomes(path: Path) -> tuple[bytes, dict[str, dict[str, Any]]]:
    """Returns the manifest, and each cell's last entry. Raises ValueError for a damaged file, or any other."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                names = [name for name in archive.namelist() if name != MANIFEST and not name.startswith(f"{KEPT}/")]
                entries = [json.loads(archive.read(name)) for name in names]
                return archive.read(MANIFEST), _last_entries(entries)
        except (*DAMAGE, KeyError, TypeError, OSError) as error:
            raise ValueError(error) from None


def _last_entries(entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Returns each cell's last entry. A host that could not run a cell does not undo what another host found."""
    last: dict[str, dict[str, Any]] = {}
    for entry in entries:
        earlier = last.get(entry["cell"])
        if earlier is None or _has_run(entry) or not _has_run(earlier):
            last[entry["cell"]] = entry
    return last


def _has_run(entry: dict[str, Any]) -> bool:
    return "answers" in entry and "problem" not in entry


def extract_kept(path: Path, name: str, target: Path) -> None:
    """Puts one answer's kept folder at `target`, in a folder of its own. Raises ValueError if it is damaged."""
    unpacked = target.parent / "unpacked"
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.startswith(f"{KEPT}/{name}/")]
            size = sum(member.file_size for member in members)
            if not members or not name.isalnum() or size > 2 * MOST_BYTES:
                raise ValueError("no bundle wrote these kept files")
            archive.extractall(unpacked, members)  # which makes no link, and drops each `..`
    except DAMAGE as error:
        raise ValueError(error) from None
    (unpacked / KEPT / name).rename(target)


class OutcomesFile:
    """Adds entries to the file, which is whole whenever the bundle is stopped or killed.

    A zip is broken while something is appended to it. So an entry is appended to a spare copy, and the two files then
    swap names. The new spare gets that entry along with the next.
    """

    def __init__(self, path: Path, manifest: bytes, work: Path) -> None:
        """The entries' kept folders lie in the bundle's `work` folder, and are removed from it once they are stored."""
        self._path = path
        self._work = work
        self._spare = path.with_name(f".{path.name}.part")
        self._swapping = path.with_name(f".{path.name}.old")
        self._spare_lacks: list[dict[str, Any]] = []
        self.close()  # for what a killed run left
        if not path.exists():
            with zipfile.ZipFile(self._spare, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(MANIFEST, manifest)
            self._publish_spare()

    def add(self, entry: dict[str, Any]) -> None:
        """Stores the entry and its kept folders."""
        if not self._spare.exists():
            shutil.copyfile(self._path, self._spare)
        appended = [*self._spare_lacks, entry]
        with zipfile.ZipFile(self._spare, "a", zipfile.ZIP_DEFLATED) as archive:
            for one in appended:
                self._append(archive, one)

        if try_link(str(self._path), str(self._swapping)):
            self._publish_spare()
            os.replace(self._swapping, self._spare)
            self._spare_lacks = [entry]
        else:  # on a file system without hard links, the next entry starts from a new copy
            self._publish_spare()
            self._spare_lacks = []

        for one in appended:
            if one not in self._spare_lacks:
                for folder in self._kept_folders(one):
                    remove_tree(folder)

    def close(self) -> None:
        """Removes the spare copy."""
        self._spare.unlink(missing_ok=True)
        self._swapping.unlink(missing_ok=True)

    def _publish_spare(self) -> None:
        with self._spare.open("rb") as stream:
            os.fsync(stream.fileno())  # or a host that loses power could leave the name on half a file
        os.replace(self._spare, self._path)

    def _append(self, archive: zipfile.ZipFile, entry: dict[str, Any]) -> None:
        archive.writestr(f"outcomes/{len(archive.infolist()):06}.json", json.dumps(entry))
        for folder in self._kept_folders(entry):
            for parent, _, names in os.walk(folder):
                for name in names:
                    file = Path(parent, name)
                    if not file.is_symlink():
                        member_name = os.fsencode(file.relative_to(self._work)).decode(errors="replace")
                        archive.write(file, member_name)

    def _kept_folders(self, entry: dict[str, Any]) -> list[Path]:
        answers = entry.get("answers", ())
        return [self._work / KEPT / answer["kept_folder"] for answer in answers if "kept_folder" in answer]
