"""Sealed folders: read-only files with a manifest, by which any change to them shows."""

import json
import os
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.cache import Cache
from harness.errors import HarnessError

Seal = tuple[int, int, int]  # size, mtime and mode


@dataclass(frozen=True, eq=False)
class SealedFolder:
    path: Path
    manifest: Mapping[str, Seal]

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def size(self) -> int:
        return sum(seal[0] for seal in self.manifest.values())

    def is_intact(self) -> bool:
        try:
            return all(seal_of(f"{self.files}/{name}") == seal for name, seal in self.manifest.items())
        except OSError:
            return False


def seal_of(path: str) -> Seal:
    found = os.lstat(path)
    return found.st_size, found.st_mtime_ns, found.st_mode


def sealed(cache: Cache, kind: str, key: str, fill: Callable[[Path], object]) -> SealedFolder:
    """The entry with this key, whose files `fill` writes unless there is a sound one."""

    def make(draft: Path) -> None:
        (draft / "files").mkdir()
        fill(draft / "files")
        # Bytecode is trusted by its source's size and mtime, so no two entries share an mtime.
        mtime = 1_000_000_000 + int(key[-7:], 16)
        (draft / "manifest.json").write_text(json.dumps(_seal(draft / "files", mtime)))

    for _ in range(2):
        entry = read_sealed(path := cache.folder(kind, key, make))
        if entry and entry.is_intact():
            return entry
        cache.evict(path)
    raise HarnessError("the cache loses what is written to it; check the disk, or set COMPATGRID_CACHE")


def read_sealed(path: Path) -> SealedFolder | None:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        manifest = json.loads((path / "manifest.json").read_bytes())
        return SealedFolder(path, {name: (size, mtime, mode) for name, (size, mtime, mode) in manifest.items()})
    return None


def _seal(root: Path, mtime: int) -> dict[str, Seal]:
    manifest = {}
    for parent, folders, names in os.walk(root):
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        for path in (f"{parent}/{name}" for name in names + links):
            mode = os.lstat(path).st_mode
            if not stat.S_ISLNK(mode):
                os.chmod(path, 0o555 if mode & 0o100 else 0o444)
            os.utime(path, (mtime, mtime), follow_symlinks=False)
            manifest[path[len(str(root)) + 1 :]] = seal_of(path)
    return manifest


class LinkTree:
    """Entries laid over each other in one folder. Where two hold the same path, the later wins."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, tuple[SealedFolder, str]] = {}

    def add(self, entry: SealedFolder, place: Callable[[str], str]) -> None:
        self._files |= {place(name): (entry, name) for name in entry.manifest}

    def write(self, *, private: bool) -> set[SealedFolder]:
        """Links every file, or copies it if the tree is private. Returns the entries that turn out to be damaged."""
        damaged, root = set(), str(self.root)
        make_folders(self.root, {place.rpartition("/")[0] for place in self._files})
        for place, (entry, name) in self._files.items():
            source, target = f"{entry.path}/files/{name}", f"{root}/{place}"
            try:
                if seal_of(source) != entry.manifest[name]:
                    damaged.add(entry)
                elif private:
                    _copy(source, target, entry.manifest[name][2] | 0o222)
                else:
                    _link(source, target, entry.manifest[name][2])
            except (FileNotFoundError, NotADirectoryError):
                damaged.add(entry)
        return damaged

    def changed(self) -> set[SealedFolder]:
        """The entries whose files were written to through their links, by this cell or by one beside it."""
        changed, root = set(), str(self.root)
        for place, (entry, name) in self._files.items():
            with suppress(OSError):  # to delete its own link harms nobody
                if seal_of(f"{root}/{place}") != entry.manifest[name] and not _was_recompiled(f"{root}/{place}"):
                    changed.add(entry)
        return changed


def make_folders(root: Path, folders: set[str]) -> None:
    """Open to the container's user whatever the umask."""
    made = {""}

    def make(folder: str) -> None:
        if folder not in made:
            make(folder.rpartition("/")[0])
            made.add(folder)
            with suppress(FileExistsError):
                os.mkdir(f"{root}/{folder}")
                os.chmod(f"{root}/{folder}", 0o755)

    for folder in folders:
        make(folder)


def _was_recompiled(path: str) -> bool:
    """Python replaces bytecode that it cannot use with a file of its own."""
    return path.endswith(".pyc") and os.lstat(path).st_nlink == 1


def _link(source: str, target: str, mode: int) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # a file system without hard links, or too many of them
        _copy(source, target, mode)


def _copy(source: str, target: str, mode: int) -> None:
    shutil.copy2(source, target, follow_symlinks=False)
    if not stat.S_ISLNK(mode):
        os.chmod(target, stat.S_IMODE(mode))
