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
    """Finds inputs by their digests, and stores the outputs of `setup`, writers and builds for later jobs."""

    def __init__(self, cache: Cache, *, refresh: bool = False) -> None:
        self._cache = cache
        self._paths: dict[str, Path] = {}
        self._refresh = refresh
        self._refreshed = set[str]()

    def add(self, path: Path, digest: str | None = None) -> str:
        """Makes a file or a folder an input, and returns its digest. It must stay as it is until the run ends."""
        if not digest:
            digest = folder_digest(path) if path.is_dir() else file_digest(path)
        self._paths[digest] = path.absolute()
        return digest

    def add_wheels(self, lock: Lock) -> Lock:
        """Returns the lock as a job holds it: each file of this host becomes an input, and loses its path."""
        packages = tuple(self._portable(package) for package in lock.packages)
        return replace(lock, packages=packages)

    def _portable(self, package: Artifact) -> Artifact:
        path = local_path(package.file.url)
        if not path:
            return package
        digest = self.add(path, package.file.sha256)
        return replace(package, file=package.file._replace(url="", sha256=digest))

    def path(self, digest: str) -> Path:
        return self._paths.get(digest) or self.sealed(digest).files

    def sealed(self, digest: str) -> SealedFolder:
        """Returns an input's folder in the store. It is put there if this run has it elsewhere."""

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
        """Returns the digest of a step's output. `run` makes it if the cache has no sound one, and once to refresh."""
        with self._cache.guard(f"steps-{key}"):
            digest = self.known_output(key)
            if not digest:
                self.forget_output(key)  # if it fails now, the old output must not stand
                digest = run()
                self._cache.write("steps", key, digest.encode())
                self._refreshed.add(key)
        return digest

    def known_output(self, key: str) -> str | None:
        """Returns the digest of a step's output, or None if the step must run."""
        stored = self._cache.read("steps", key)
        if not stored:
            return None
        if self._refresh and key not in self._refreshed:
            return None
        digest = stored.decode(errors="replace")
        return digest if self.has_output(digest) else None

    def has_output(self, digest: str) -> bool:
        """Whether the store has this output undamaged. Asking counts as a use, which keeps `prune` from it."""
        output = read_sealed(self._cache.root / "outputs" / digest)
        if not output:
            return False
        return touch(output.path) and output.is_intact()

    def forget_output(self, key: str) -> None:
        self._cache.write("steps", key, b"")
