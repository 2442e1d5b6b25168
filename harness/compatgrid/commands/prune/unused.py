"""Frees what has not been used lately: entries of the cache, and the images that it has a note of."""

import json
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compatgrid.backends.docker.engine import Engine
from compatgrid.base.cache import Cache, cache_root, is_cache
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.store.cache_entries import RATTLERS, entry_size, list_entries, others_may_use, remove_entry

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
    "coverage",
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
    for path in list_entries(cache, (*KINDS, *RATTLERS)):
        with suppress(OSError, ValueError, TypeError):  # another process removed it, or it is damaged
            items.append(_read_item(path))
    return items


def _read_item(path: Path) -> _Item:
    used = path.stat().st_mtime
    if path.parent.name == "images":  # the entry is only a note of the image's tag and size
        tag, size = json.loads(path.read_bytes())
        return _Item(path=path, used=used, size=size, image=tag)
    return _Item(path=path, used=used, size=entry_size(path))


def _remove(item: _Item, cache: Cache, engine: Engine, *, dry_run: bool) -> bool:
    """Removes the item, unless a living run has used it. Returns whether it went, or would go."""
    if dry_run:
        with suppress(FileNotFoundError):
            return not others_may_use(cache, item.path)
        return False
    if item.image:
        return remove_entry(cache, item.path, only_if=partial(_remove_image, item.image, engine))
    return remove_entry(cache, item.path)


def _remove_image(tag: str, engine: Engine) -> bool:
    try:
        with engine.doing(f"removing {tag}"):
            if engine.client.api.images(tag, quiet=True):
                engine.client.api.remove_image(tag)
    except HarnessError as error:
        log.warning("The image %s could not be removed: %s", tag, error)
        return False
    return True
