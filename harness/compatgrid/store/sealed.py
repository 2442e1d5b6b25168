"""Sealed folders: files with a manifest, by which any change to them shows."""

import json
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError

Seal = tuple[int, int, int]  # size, mtime and mode


@dataclass(frozen=True, eq=False)
class SealedFolder:
    path: Path
    manifest: Mapping[str, Seal]

    @cached_property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def size(self) -> int:
        return sum(seal[0] for seal in self.manifest.values())

    def is_intact(self) -> bool:
        files = str(self.files)
        try:
            # Read-only files were sealed by an older release.
            return all(seal_of(f"{files}/{n}") == seal and seal[2] & 0o200 for n, seal in self.manifest.items())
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
        return SealedFolder(path, {name: (size, mtime, mode) for name, (size, mtime, mode) in manifest.items()})
    return None


def set_plain_modes(root: Path) -> list[str]:
    """As pip leaves them, whatever the umask. Returns the paths of the files and links."""
    paths = []
    for parent, folders, names in os.walk(root):
        os.chmod(parent, 0o755)  # `rm -r` of the cache would stop at a read-only folder
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        paths += [f"{parent}/{name}" for name in names + links]
    for path in paths:
        mode = os.lstat(path).st_mode
        if not stat.S_ISLNK(mode) and stat.S_IMODE(mode) not in (0o644, 0o755):
            os.chmod(path, 0o755 if mode & 0o100 else 0o644)
    return paths


def _seal(root: Path, mtime: int) -> dict[str, Seal]:
    manifest, top = {}, f"{root}/"
    for path in set_plain_modes(root):
        os.utime(path, (mtime, mtime), follow_symlinks=False)
        manifest[path.removeprefix(top)] = seal_of(path)
    return manifest
