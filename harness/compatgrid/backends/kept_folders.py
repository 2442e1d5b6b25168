"""The cache's folders of what came out of cells. A record holds only a folder's name, so none of it is committed."""

import re
import secrets
from collections.abc import Callable
from pathlib import Path

from compatgrid.base.cache import Cache, cache_root, touch
from compatgrid.incell.kept import FILES, JUNIT, LOG
from compatgrid.standalone.kept_files import mask_kept_folder
from compatgrid.standalone.masking import Masker

KIND = "kept"


def store_kept(
    cache: Cache, fetch: Callable[[Path], object] | None, log: str, masker: Masker, clean: Callable[[str], str]
) -> tuple[str, list[str]]:
    """Stores what a cell left, masked. Returns the new folder's name, and notes on the files that had to go.

    `fetch` makes a folder with what the cell left. Without it, `log` is all.
    """
    notes = []
    name = secrets.token_hex(12)
    with cache.temporary() as temporary:
        draft = temporary / "draft"
        if fetch:
            fetch(draft)
            notes = mask_kept_folder(draft, masker, clean)
        else:
            draft.mkdir()
            (draft / LOG).write_text(log, encoding="utf-8")
        (cache.root / KIND).mkdir(exist_ok=True)
        stored = draft.rename(cache.root / KIND / name)
        touch(stored)
    return name, notes


def kept_folder(name: str | None) -> Path | None:
    """Returns the folder, or None if it was pruned or is on another host. Asking keeps `prune` from it."""
    if not name or not re.fullmatch(r"[0-9a-f]{24}", name):
        return None
    folder = cache_root() / KIND / name
    try:
        exists = touch(folder)
    except OSError:  # another user's cache, or one that cannot be written
        exists = folder.is_dir()
    return folder if exists else None


def whole_log(name: str | None) -> str | None:
    """Returns the log in the folder of this name, or None if it is not on this host."""
    folder = kept_folder(name)
    if not folder or not (folder / LOG).is_file():
        return None
    return (folder / LOG).read_text("utf-8", "replace")


def kept_paths(name: str | None) -> dict[str, str | None] | None:
    """Returns the paths of the `log`, the `junit` file and the folder of `files`, with None for one that is missing."""
    folder = kept_folder(name)
    if not folder:
        return None
    paths = {"log": folder / LOG, "junit": folder / JUNIT, "files": folder / FILES}
    return {what: str(path) if path.exists() else None for what, path in paths.items()}
