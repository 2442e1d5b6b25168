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
        """Whether each file of the manifest is as it was sealed."""
        files = str(self.files)
        try:
            for name, seal in self.manifest.items():
                _, _, mode = seal
                is_read_only = not mode & stat.S_IWUSR  # an older release sealed files so, and they are made again
                if is_read_only or seal_of(f"{files}/{name}") != seal:
                    return False
        except OSError:
            return False
        return True


def seal_of(path: str) -> Seal:
    found = os.lstat(path)
    return found.st_size, found.st_mtime_ns, found.st_mode


def sealed(cache: Cache, kind: str, key: str, fill: Callable[[Path], object]) -> SealedFolder:
    """Returns the entry with this key. `fill` writes its files, unless the cache has them undamaged."""

    def make(draft: Path) -> None:
        (draft / "files").mkdir()
        fill(draft / "files")
        # Bytecode is trusted by its source's size and mtime, so no two entries share an mtime.
        mtime = 1_000_000_000 + int(key[-7:], 16)
        (draft / "manifest.json").write_text(json.dumps(_seal(draft / "files", mtime)))

    for _ in range(2):
        path = cache.folder(kind, key, make)
        entry = read_sealed(path)
        if entry and entry.is_intact():
            return entry
        cache.evict(path)
    raise HarnessError(
        "files in the cache were damaged right after they were written; check the disk, or set COMPATGRID_CACHE"
    )


def read_sealed(path: Path) -> SealedFolder | None:
    """Returns the entry at this path, or None if its manifest is missing or damaged."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        manifest = json.loads((path / "manifest.json").read_bytes())
        return SealedFolder(path, {name: (size, mtime, mode) for name, (size, mtime, mode) in manifest.items()})
    return None


def set_plain_modes(root: Path) -> list[str]:
    """Sets modes as pip leaves them, whatever the umask. Returns the paths of the files and links."""
    paths = []
    for parent, folders, names in os.walk(root):
        os.chmod(parent, 0o755)  # `rm -r` of the cache would stop at a read-only folder
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        paths += [f"{parent}/{name}" for name in names + links]
    for path in paths:
        mode = os.lstat(path).st_mode
        if not stat.S_ISLNK(mode) and stat.S_IMODE(mode) not in (0o644, 0o755):
            os.chmod(path, plain_mode(mode))
    return paths


def plain_mode(mode: int) -> int:
    """Returns the mode that is readable for all, and executable if this one is."""
    return 0o755 if mode & stat.S_IXUSR else 0o644


def _seal(root: Path, mtime: int) -> dict[str, Seal]:
    """Gives each file this time and a plain mode, and returns the manifest."""
    manifest = {}
    top = f"{root}/"
    for path in set_plain_modes(root):
        os.utime(path, (mtime, mtime), follow_symlinks=False)
        manifest[path.removeprefix(top)] = seal_of(path)
    return manifest
