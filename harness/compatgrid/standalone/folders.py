"""Copies, links and removes folders. Links stay links and are never followed, and empty folders are kept."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

STORED_SITE = "lib/python/site-packages"  # where an unpacked wheel has its modules, whatever the Python


def merge_into(source: Path, target: Path, *, copy: bool, site: str = STORED_SITE) -> None:
    """Copies or hard-links all that is in `source` into `target`, replacing the files that are there.

    `site` is what a wheel's site-packages is called in the target.
    """
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        place = f"{target}/{_renamed(folder, site)}"
        make_folder(place)
        with os.scandir(f"{source}/{folder}") as items:
            for item in items:
                if item.is_dir(follow_symlinks=False):
                    waiting.append(f"{folder}{item.name}/")
                else:
                    _put_file(item.path, place + item.name, copy=copy)


def _renamed(folder: str, site: str) -> str:
    """Returns the name that a stored wheel's folder has in an environment whose site-packages is `site`."""
    stored_library = os.path.dirname(STORED_SITE) + "/"
    if folder.startswith(stored_library):
        return f"{os.path.dirname(site)}/{folder[len(stored_library) :]}"
    return folder


def _put_file(source: str, target: str, *, copy: bool) -> None:
    """Copies or links one file, in place of any that has its name. One that cannot be linked is copied."""
    if not copy and try_link(source, target):
        return
    if os.path.lexists(target):
        os.unlink(target)  # to write into it would change the file that it is linked to
    if copy or not try_link(source, target):
        shutil.copy2(source, target, follow_symlinks=False)


def try_link(source: str, target: str) -> bool:
    """Makes a hard link. False if the name is taken, or the file system has no such links, or too many."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        return False
    return True


def make_folder(path: str | Path) -> None:
    """Makes the folder and those above it, open to a container's user whatever the umask."""
    try:
        os.mkdir(path)
    except FileExistsError:
        return
    except FileNotFoundError:
        make_folder(Path(path).parent)
        os.mkdir(path)
    os.chmod(path, 0o755)


def remove_tree(folder: Path) -> None:
    """Removes all of the folder that this user may remove."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    # A scenario, or the kernel for an overlay, has left a folder that cannot be entered.
    for parent, names, _ in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
            with suppress(OSError):
                path.rmdir()  # which works on an empty one of another user's too
    shutil.rmtree(folder, ignore_errors=True)
