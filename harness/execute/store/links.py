"""Folders of hard links into the store, and their reuse by later cells."""

import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from harness.execute.store.sealed import SealedFolder, seal_from, seal_of
from harness.execute.store.wheels import SITE
from harness.standalone.launch import remove_tree

ENVIRONMENT = "cell"


class LinkTree:
    """Entries laid over each other in one folder. Where two hold the same path, the later wins."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.entries: set[SealedFolder] = set()
        self._files: dict[str, tuple[SealedFolder, str]] = {}
        self._copied: set[SealedFolder] = set()
        self._inodes: dict[str, int] = {}  # of the places that are known to hold the store's own file
        self._folders: set[str] = set()  # those that its files need
        self._made: set[str] = set()  # and those of them that are known to exist

    def add(self, entry: SealedFolder, folder: str, *, site: str = SITE, copy: bool = False) -> None:
        """`site` is what a wheel's site-packages is called there."""
        files, folders = _places(entry, folder, site)
        self.entries.add(entry)
        self._copied |= {entry} if copy else set()
        self._files |= files
        self._folders |= folders

    def take_over(self, spare: "LinkTree") -> None:
        """Moves a spare environment here, and keeps the links that this tree needs too."""
        root = str(self.root)
        os.rename(spare.root / ENVIRONMENT, f"{root}/{ENVIRONMENT}")
        for place, inode in spare._inodes.items():
            if self._files.get(place) == spare._files[place]:
                self._inodes[place] = inode
            else:
                os.unlink(f"{root}/{place}")
        for folder in sorted(spare._made - self._folders - {ENVIRONMENT}, reverse=True):
            os.rmdir(f"{root}/{folder}")
        self._made = spare._made & self._folders

    def write(self, *, private: bool) -> set[SealedFolder]:
        """Links every file, or copies it if the tree is private. Returns the entries that turn out to be damaged."""
        damaged, root = set(), str(self.root)
        make_folders(self.root, self._folders - self._made)
        for place, (entry, name) in self._files.items():
            if place in self._inodes:
                continue
            source, target = f"{entry.files}/{name}", f"{root}/{place}"
            try:
                if seal_from(found := os.lstat(source)) != entry.manifest[name]:
                    damaged.add(entry)
                elif private or entry in self._copied or not try_link(source, target):
                    _copy(source, target, found.st_mode)
                else:
                    self._inodes[place] = found.st_ino
            except (FileNotFoundError, NotADirectoryError):
                damaged.add(entry)
        return damaged

    def changed(self) -> set[SealedFolder]:
        """The entries that were written to through their links, by this cell or by one beside it.

        To delete or replace a link, as pip does, harms no other cell.
        """
        changed, root, linked, self._inodes = set(), str(self.root), self._inodes, {}
        for place, inode in linked.items():
            entry, name = self._files[place]
            try:
                found = os.lstat(f"{root}/{place}")
                is_untouched = found.st_ino == inode and seal_from(found) == entry.manifest[name]
            except OSError:
                is_untouched = False
            if is_untouched:
                self._inodes[place] = inode
            elif not _is_sound(entry, name):
                changed.add(entry)
        return changed

    def strip(self) -> None:
        """Removes from the environment all but the store's own files, so that nothing of a cell's making is left."""
        found = list(_keep_only(str(self.root), ENVIRONMENT, self._inodes, self._folders))
        self._inodes = {place: self._inodes[place] for place in found if place in self._inodes}
        self._made = set(found) - self._inodes.keys()


class SpareTrees:
    """The environments of finished cells. Neighbouring cells differ in few packages, so most links can stay."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._trees: list[LinkTree] = []

    def add(self, tree: LinkTree) -> None:
        """Call `tree.changed` first, once the cell's processes have ended."""
        with suppress(OSError):  # it only saves time, and a container's user may have left what we cannot remove
            if not (tree.root / ENVIRONMENT).is_symlink():
                tree.strip()
                root = Path(tempfile.mkdtemp(dir=self._folder))
                (tree.root / ENVIRONMENT).rename(root / ENVIRONMENT)
                tree.root = root
                with self._lock:
                    self._trees.append(tree)

    def hand_to(self, tree: LinkTree) -> None:
        with self._lock:
            if not self._trees:
                return
            best = max(self._trees, key=lambda spare: sum(len(e.manifest) for e in spare.entries & tree.entries))
            self._trees.remove(best)
        tree.take_over(best)
        best.root.rmdir()


@lru_cache(256)
def _places(entry: SealedFolder, top: str, site: str) -> tuple[dict[str, tuple[SealedFolder, str]], set[str]]:
    """Where each of the entry's files goes, and all the folders above those places."""
    files = {f"{top}/{name.replace(SITE, site, 1)}": (entry, name) for name in entry.manifest}
    folders = new = {place.rpartition("/")[0] for place in files}
    while new := {folder.rpartition("/")[0] for folder in new} - folders:
        folders = folders | new
    return files, folders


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


def _keep_only(root: str, top: str, files: Container[str], folders: Container[str]) -> Iterable[str]:
    """Yields the files and folders that stay. No link is followed."""
    waiting = [top]
    for folder in waiting:
        yield folder
        os.chmod(f"{root}/{folder}", 0o755)
        for item in list(os.scandir(f"{root}/{folder}")):
            place = f"{folder}/{item.name}"
            if place in files:
                yield place
            elif not item.is_dir(follow_symlinks=False):
                os.unlink(item)
            elif place in folders:
                waiting.append(place)
            else:
                remove_tree(Path(item))
                if os.path.lexists(item):
                    raise PermissionError(item.path)


def _is_sound(entry: SealedFolder, name: str) -> bool:
    """A damaged entry may have been made again since, and then it is another one."""
    with suppress(OSError):
        return seal_of(f"{entry.files}/{name}") == entry.manifest[name] and entry.is_current()
    return False


def try_link(source: str, target: str) -> bool:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # a file system without hard links, or too many of them
        return False
    return True


def _copy(source: str, target: str, mode: int) -> None:
    shutil.copy2(source, target, follow_symlinks=False)
    if not stat.S_ISLNK(mode):
        os.chmod(target, stat.S_IMODE(mode))
