"""Lists, measures and removes the cache's entries, for `prune` and for a run that is short of space."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from compatgrid.base.cache import Cache

RATTLERS = ("conda", "repodata")  # it locks these in its own way, so they go only when no other run is alive
_KEY = re.compile(r"[0-9a-f]{24,64}")
_REPODATA = re.compile(r"[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v\d+)|shards-v\d+")


def list_entries(cache: Cache, kinds: Iterable[str]) -> list[Path]:
    """Returns the entries of these kinds."""
    entries: list[Path] = []
    for kind in kinds:
        entries += filter(_is_entry, (cache.root / kind).glob("*"))
    return entries


def _is_entry(path: Path) -> bool:
    """Whether it has the form of an entry of its kind. Anything else in the cache's folders is somebody else's."""
    kind = path.parent.name
    if kind == "repodata":
        return bool(_REPODATA.fullmatch(path.name))
    if kind == "conda":  # rattler unpacks each package into a folder, with a lock beside it
        return path.is_dir() and path.with_name(f"{path.name}.lock").is_file()
    return bool(_KEY.fullmatch(path.name))


def entry_size(path: Path) -> int:
    """Adds up an entry's files. A file that several entries link to is shared out between them."""
    files = [path] if path.is_file() else []
    for parent, _, names in os.walk(path):
        files.extend(Path(parent, name) for name in names)
    stats = [file.lstat() for file in files]
    return sum(stat.st_size // stat.st_nlink for stat in stats)


def remove_entry(cache: Cache, path: Path, *, only_if: Callable[[], bool] = lambda: True) -> bool:
    """Removes an entry, unless another run may be using it. Returns whether it went.

    `only_if` is called last, while no run can take the entry up.
    """
    kind = path.parent.name
    with suppress(Timeout, FileNotFoundError), cache.guard(f"{kind}-{path.name}").acquire(blocking=False):
        if others_may_use(cache, path) or not only_if():
            return False
        cache.evict(path)
        if kind == "conda":
            path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
        return True
    return False


def others_may_use(cache: Cache, path: Path) -> bool:
    """Whether another living run may be using the entry."""
    other_runs = cache.living_owners() - {cache.owner}
    if other_runs and path.parent.name in RATTLERS:
        return True
    return any(cache.may_have_used(owner, path) for owner in other_runs)
