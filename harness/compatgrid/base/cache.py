"""The cache folder. Entries appear by atomic rename, so that nothing half-made is ever seen."""

import os
import re
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from compatgrid.base.errors import HarnessError, Interrupted
from compatgrid.standalone.folders import remove_tree

_OWNER = re.compile(r"\d+-[0-9a-f]{12}")
# Each run notes which of these it uses. They are the large ones, which a run may have to evict while others live.
NOTED_KINDS = ("wheels", "runtimes")


def cache_root() -> Path:
    given = os.environ.get("COMPATGRID_CACHE")
    folder = Path(given).expanduser().resolve() if given else user_cache_path("compatgrid")
    return folder / "v1"


def is_cache(root: Path) -> bool:
    """Whether compatgrid has ever used this folder as its cache."""
    return (root / "guards").is_dir()


class Cache:
    """One run's handle on the cache.

    The run is known by its `owner` name. Half-made things live in its scratch folder, which is locked while it lives.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.owner = f"{int(time.time())}-{secrets.token_hex(6)}"
        self.scratch = root / "scratch" / self.owner
        self._alive = self._life_lock(self.owner)
        self._publishing = threading.Lock()
        self._closed = False

    def __enter__(self) -> "Cache":
        try:
            with self.guard("scratch"):
                self._alive.acquire()
                self._notes(self.owner).mkdir(parents=True)
            dead = self._owners() - self.living_owners()
        except OSError as error:
            raise HarnessError(
                f"cannot use the cache {self.root.parent}: {error.strerror}; fix that, or set COMPATGRID_CACHE"
            ) from None
        for owner in dead:
            self._clear(owner)
        return self

    def __exit__(self, *_: object) -> None:
        with self._publishing:
            self._closed = True  # a draft that some thread is still filling is about to lose files
        remove_tree(self.scratch)
        self._alive.release()  # before its file is removed, which Windows insists on
        self._clear(self.owner)

    def living_owners(self) -> set[str]:
        """Returns the runs that use this cache now."""
        with self.guard("scratch"):
            return {owner for owner in self._owners() if owner == self.owner or self._is_locked(owner)}

    def left_over(self) -> list[Path]:
        """Returns the scratch folders of runs that have ended, where they could not be removed."""
        ended = self._owners() - self.living_owners()
        folders = [self.scratch.with_name(owner) for owner in ended]
        return [folder for folder in folders if folder.exists()]

    @staticmethod
    def began(owner: str) -> float:
        """Returns the time at which that run began."""
        return int(owner.partition("-")[0])

    def may_have_used(self, owner: str, entry: Path) -> bool:
        """Whether that living run has noted the entry. Where it keeps no notes, whether any run has used it since."""
        if entry.parent.name in NOTED_KINDS and self._notes(owner).is_dir():
            return self._note(owner, entry).exists()
        return entry.stat().st_mtime >= self.began(owner) - 1  # a file's time may be rounded down to the second

    def disown(self, entry: Path) -> None:
        """Says that this run has done with an entry, so that another may remove it."""
        self._note(self.owner, entry).unlink(missing_ok=True)

    def guard(self, name: str) -> FileLock:
        """Returns the lock of this name, which all runs share."""
        return FileLock(self.root / "guards" / name)

    def folder(self, kind: str, key: str, fill: Callable[[Path], object]) -> Path:
        """Returns an entry that is a folder. `fill` makes it, unless some run has done so."""
        path = self.root / kind / key
        with self.guard(f"{kind}-{key}".replace("/", "-")):
            if kind in NOTED_KINDS:
                self._note(self.owner, path).touch()
            exists = touch(path)
            if not exists:
                self._make_folder(path, fill)
        return path

    def _make_folder(self, path: Path, fill: Callable[[Path], object]) -> None:
        with self.temporary() as temporary:
            draft = temporary / "draft"
            draft.mkdir()
            fill(draft)
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._publishing:
                if self._closed:
                    raise Interrupted
                draft.rename(path)
            touch(path)

    def evict(self, path: Path) -> None:
        """Removes an entry in one step, so that no run sees half of it."""
        with self.temporary() as temporary, suppress(FileNotFoundError):
            path.rename(temporary / "evicted")

    def read(self, kind: str, key: str) -> bytes | None:
        """Returns the content of an entry that is a file, or None if there is none."""
        path = self.root / kind / key
        try:
            touch(path)
            return path.read_bytes()
        except FileNotFoundError:
            return None

    def write(self, kind: str, key: str, data: bytes) -> None:
        draft = self.scratch / secrets.token_hex(8)
        draft.write_bytes(data)
        (self.root / kind).mkdir(exist_ok=True)
        draft.replace(self.root / kind / key)

    @contextmanager
    def temporary(self) -> Iterator[Path]:
        """Yields an empty folder on the cache's file system, and removes it afterwards."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield folder
        finally:
            remove_tree(folder)

    def _notes(self, owner: str) -> Path:
        return self.scratch.with_name(owner) / "uses"

    def _note(self, owner: str, entry: Path) -> Path:
        return self._notes(owner) / f"{entry.parent.name}-{entry.name}"

    def _owners(self) -> set[str]:
        return {path.stem for path in self.scratch.parent.glob("*.lock") if _OWNER.fullmatch(path.stem)}

    def _is_locked(self, owner: str) -> bool:
        try:
            with self._life_lock(owner).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _life_lock(self, owner: str) -> FileLock:
        return FileLock(self.scratch.with_name(f"{owner}.lock"), thread_local=False)

    def _clear(self, owner: str) -> None:
        """Removes a run's scratch folder. Its lock file stays until that has worked, so a later run tries again."""
        remove_tree(self.scratch.with_name(owner))
        if not self.scratch.with_name(owner).exists():
            self.scratch.with_name(f"{owner}.lock").unlink(missing_ok=True)


def touch(path: Path) -> bool:
    """Marks an entry as used now, which keeps `prune` from it. False if there is none."""
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True
