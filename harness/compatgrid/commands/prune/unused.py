"""Frees what has not been used lately: entries of the cache, and the images that it has a note of."""

import json
import logging
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from compatgrid.backends.docker.engine import Engine
from compatgrid.base.cache import Cache, cache_root, is_cache
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext

log = logging.getLogger(__name__)
KINDS = (
    "wheels",
    "bytecode",
    "assertions",
    "builds",
    "sources",
    "outputs",
    "steps",
    "kept",
    "runtimes",
    "images",
    "locks",
    "runtime-locks",
    "pages",
    "addresses",
    "metadata",
    "imports",
    "platforms",
    "stubs",
    "programs",
)
RATTLERS = ("conda", "repodata")  # it locks these in its own way, so they go only when no run is alive
_KEY = re.compile(r"[0-9a-f]{24,64}")
_REPODATA = re.compile(r"[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v\d+)|shards-v\d+")


@dataclass(frozen=True, kw_only=True)
class _Item:
    path: Path
    used: float
    size: int
    image: str | None = None


@dataclass(kw_only=True)
class Freed:
    size: int = 0
    entries: int = 0
    images: int = 0
    kept: int = 0  # the bytes that remain

    def count(self, removed: _Item) -> None:
        self.size += removed.size
        self.kept -= removed.size
        if removed.image:
            self.images += 1
        else:
            self.entries += 1


def prune(*, age: float | None, limit: int | None, dry_run: bool) -> Freed:
    """Removes what is unused for `age` seconds, and then the least recently used until `limit` bytes remain."""
    if not is_cache(cache_root()):
        return Freed()
    with Cache(cache_root()) as cache:
        engine = Engine(cache, RunContext())
        began = time.time()
        items = sorted(_items(cache), key=lambda item: item.used)
        freed = Freed(kept=sum(item.size for item in items))
        if any(item.image for item in items) and not dry_run:
            with suppress(HarnessError):
                engine.clear_orphans()
        for item in items:
            is_old = age is not None and item.used <= began - age
            is_over_limit = limit is not None and freed.kept > limit
            if (is_old or is_over_limit) and _remove(item, cache, engine, dry_run=dry_run):
                freed.count(item)
        return freed


def _items(cache: Cache) -> list[_Item]:
    items = []
    for kind in (*KINDS, *RATTLERS):
        for path in (cache.root / kind).glob("*"):
            if not _is_entry(path):
                continue
            with suppress(OSError, ValueError, TypeError):  # another process removed it, or it is damaged
                items.append(_read_item(path))
    return items


def _read_item(path: Path) -> _Item:
    used = path.stat().st_mtime
    if path.parent.name == "images":  # the entry is only a note of the image's tag and size
        tag, size = json.loads(path.read_bytes())
        return _Item(path=path, used=used, size=size, image=tag)
    return _Item(path=path, used=used, size=_size(path))


def _is_entry(path: Path) -> bool:
    """Whether it has the form of an entry of its kind. Anything else in the cache's folders is somebody else's."""
    kind = path.parent.name
    if kind == "repodata":
        return bool(_REPODATA.fullmatch(path.name))
    if kind == "conda":  # rattler unpacks each package into a folder, with a lock beside it
        return path.is_dir() and path.with_name(f"{path.name}.lock").is_file()
    return bool(_KEY.fullmatch(path.name))


def _size(path: Path) -> int:
    """Adds up an entry's files. A file that several entries link to is shared out between them."""
    files = [path] if path.is_file() else []
    for parent, _, names in os.walk(path):
        files.extend(Path(parent, name) for name in names)
    stats = [file.lstat() for file in files]
    return sum(stat.st_size // stat.st_nlink for stat in stats)


def _remove(item: _Item, cache: Cache, engine: Engine, *, dry_run: bool) -> bool:
    """Removes the item, unless a living run has used it. Returns whether it went, or would go."""
    kind = item.path.parent.name
    guard = cache.guard(f"{kind}-{item.path.name}")
    with suppress(Timeout, FileNotFoundError), guard.acquire(blocking=False):
        if _may_be_in_use(item, cache):
            return False
        if dry_run:
            return True
        if item.image and not _remove_image(item.image, engine):
            return False
        cache.evict(item.path)
        if kind == "conda":
            item.path.with_name(f"{item.path.name}.lock").unlink(missing_ok=True)
        return True
    return False


def _may_be_in_use(item: _Item, cache: Cache) -> bool:
    """Whether the item was used after the oldest of the other living runs began."""
    other_runs = cache.living_owners() - {cache.owner}
    if not other_runs:
        return False
    if item.path.parent.name in RATTLERS:
        return True
    earliest_start = min(cache.began(owner) for owner in other_runs)
    return item.path.stat().st_mtime >= earliest_start - 1  # a file's time may be rounded down to the second


def _remove_image(tag: str, engine: Engine) -> bool:
    try:
        with engine.doing(f"removing {tag}"):
            if engine.client.api.images(tag, quiet=True):
                engine.client.api.remove_image(tag)
    except HarnessError as error:
        log.warning("The image %s could not be removed: %s", tag, error)
        return False
    return True
