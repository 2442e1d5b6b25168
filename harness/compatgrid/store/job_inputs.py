"""Where this host has the files and folders that jobs name by digest."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from compatgrid.base.cache import Cache, touch
from compatgrid.base.digests import file_digest, folder_digest
from compatgrid.base.errors import InputLost
from compatgrid.index.http import local_path
from compatgrid.model.lock import Artifact, Lock
from compatgrid.store.sealed import SealedFolder, read_sealed, sealed


class Inputs:
    def __init__(self, cache: Cache, *, refresh: bool = False) -> None:
        self._cache = cache
        self._paths: dict[str, Path] = {}
        self._refresh, self._refreshed = refresh, set[str]()

    def add(self, path: Path, digest: str | None = None) -> str:
        """Returns its digest. It must stay as it is until the run ends."""
        digest = digest or (folder_digest(path) if path.is_dir() else file_digest(path))
        self._paths[digest] = path.absolute()
        return digest

    def add_wheels(self, lock: Lock) -> Lock:
        """The lock as a job holds it: each file of this host becomes an input, and loses its path."""

        def portable(package: Artifact) -> Artifact:
            if not (path := local_path(package.file.url)):
                return package
            return replace(package, file=package.file._replace(url="", sha256=self.add(path, package.file.sha256)))

        return replace(lock, packages=tuple(map(portable, lock.packages)))

    def path(self, digest: str) -> Path:
        return self._paths.get(digest) or self.sealed(digest).files

    def sealed(self, digest: str) -> SealedFolder:
        """A folder in the store, which is put there if this run has it elsewhere."""

        def fill(folder: Path) -> None:
            if digest not in self._paths:
                raise InputLost
            shutil.copytree(self._paths[digest], folder, symlinks=True, dirs_exist_ok=True)

        return sealed(self._cache, "outputs", digest, fill)

    def keep_output(self, folder: Path) -> str:
        """Stores what a job has left, as an input for later jobs. Returns its digest."""
        copy = partial(shutil.copytree, folder, symlinks=True, dirs_exist_ok=True)
        return sealed(self._cache, "outputs", folder_digest(folder), copy).path.name

    def output_of(self, key: str, run: Callable[[], str]) -> str:
        """The digest that `run` returns. It runs if the cache has no sound output for the key, and once to refresh."""
        with self._cache.guard(f"steps-{key}"):
            if not (digest := self.known_output(key)):
                self.forget_output(key)  # if it fails now, the old output must not stand
                self._cache.write("steps", key, (digest := run()).encode())
                self._refreshed.add(key)
        return digest

    def known_output(self, key: str) -> str | None:
        """What `output_of` would return without running anything."""
        digest = (self._cache.read("steps", key) or b"none").decode(errors="replace")
        return digest if (not self._refresh or key in self._refreshed) and self.has_output(digest) else None

    def has_output(self, digest: str) -> bool:
        kept = read_sealed(self._cache.root / "outputs" / digest)
        return bool(kept and touch(kept.path) and kept.is_intact())

    def forget_output(self, key: str) -> None:
        self._cache.write("steps", key, b"")
