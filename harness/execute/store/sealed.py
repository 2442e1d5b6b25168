"""Sealed folders: files with a manifest, by which any change to them shows."""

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
    made: int  # when, in nanoseconds

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def size(self) -> int:
        return sum(seal[0] for seal in self.manifest.values())

    def is_current(self) -> bool:
        """False once it has been evicted, even if it was then made again."""
        return (self.path / "manifest.json").stat().st_mtime_ns == self.made

    def is_intact(self) -> bool:
        try:
            # Read-only files were sealed by an older release.
            return all(seal_of(f"{self.files}/{n}") == seal and seal[2] & 0o200 for n, seal in self.manifest.items())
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
    raise HarnessError(
        "files in the cache were damaged right after they were written; check the disk, or set COMPATGRID_CACHE"
    )


def read_sealed(path: Path) -> SealedFolder | None:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        manifest = json.loads((path / "manifest.json").read_bytes())
        return SealedFolder(
            path,
            {name: (size, mtime, mode) for name, (size, mtime, mode) in manifest.items()},
            (path / "manifest.json").stat().st_mtime_ns,
        )
    return None


def _seal(root: Path, mtime: int) -> dict[str, Seal]:
    manifest = {}
    for parent, folders, names in os.walk(root):
        os.chmod(parent, 0o755)  # `rm -r` of the cache would stop at a read-only folder
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        for path in (f"{parent}/{name}" for name in names + links):
            mode = os.lstat(path).st_mode
            if not stat.S_ISLNK(mode):
                os.chmod(path, 0o755 if mode & 0o100 else 0o644)  # as pip leaves them, since copies keep their mode
            os.utime(path, (mtime, mtime), follow_symlinks=False)
            manifest[path[len(str(root)) + 1 :]] = seal_of(path)
    return manifest


class LinkTree:
    """Entries laid over each other in one folder. Where two hold the same path, the later wins."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, tuple[SealedFolder, str]] = {}
        self._copied: set[SealedFolder] = set()

    def add(self, entry: SealedFolder, place: Callable[[str], str], *, copy: bool = False) -> None:
        self._copied |= {entry} if copy else set()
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
                elif private or entry in self._copied:
                    _copy(source, target, entry.manifest[name][2])
                else:
                    _link(source, target, entry.manifest[name][2])
            except (FileNotFoundError, NotADirectoryError):
                damaged.add(entry)
        return damaged

    def changed(self) -> set[SealedFolder]:
        """The entries that were written to through their links, by this cell or by one beside it.

        To delete or replace a link, as pip does, harms no other cell. Such a file has a new time and no other link.
        """
        changed, root = set(), str(self.root)
        for place, (entry, name) in self._files.items():
            if entry in self._copied:
                continue
            with suppress(OSError):
                if seal_of(f"{root}/{place}") != entry.manifest[name] and not _is_own(f"{root}/{place}", entry, name):
                    changed.add(entry)
        return changed


def _is_own(path: str, entry: SealedFolder, name: str) -> bool:
    """Whether the cell has put a file of its own there. A damaged entry may have been made again since."""
    with suppress(OSError):
        return (
            os.lstat(path).st_nlink == 1
            and seal_of(f"{entry.files}/{name}") == entry.manifest[name]
            and entry.is_current()
        )
    return False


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


def _link(source: str, target: str, mode: int) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # a file system without hard links, or too many of them
        _copy(source, target, mode)


def _copy(source: str, target: str, mode: int) -> None:
    shutil.copy2(source, target, follow_symlinks=False)
    if not stat.S_ISLNK(mode):
        os.chmod(target, stat.S_IMODE(mode))
