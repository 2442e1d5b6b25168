"""Unpacks each wheel once, laid out as a prefix that suits any Python and any path."""

import io
import os
import re
import threading
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.records import Hash, RecordEntry
from installer.sources import WheelFile
from installer.utils import Scheme, copyfileobj_with_hashing

from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import Once
from compatgrid.incell.checkout_scan import INCIDENTAL
from compatgrid.incell.venvs import SHEBANG
from compatgrid.index.client import Index
from compatgrid.model.lock import Artifact
from compatgrid.standalone.folders import STORED_SITE
from compatgrid.store.job_inputs import Inputs
from compatgrid.store.room import Room
from compatgrid.store.sealed import SealedFolder, sealed

SITE = STORED_SITE
DOWNLOADS = 6
MODULE_FILE = re.compile(rf"{SITE}/(?P<path>(?P<top>\w+)(/.*|\.[^/]*)?\.(py|so))$")


class Wheels:
    """The unpacked wheels in the cache."""

    def __init__(self, cache: Cache, index: Index, inputs: Inputs, room: Room) -> None:
        self._cache = cache
        self._index = index
        self._inputs = inputs
        self._room = room
        self._entries: Once[SealedFolder] = Once()
        self._pool = ThreadPoolExecutor(DOWNLOADS, "download")
        # With more threads than cores, handing the interpreter from one to the next doubles what unpacking costs.
        self._unpacking = threading.Semaphore(os.cpu_count() or 1)

    def has(self, artifact: Artifact) -> bool:
        return os.path.exists(f"{self._cache.root}/wheels/{artifact.key}")

    def get(self, artifacts: Iterable[Artifact]) -> list[SealedFolder]:
        """Returns each wheel unpacked. Those that are missing are downloaded side by side."""
        artifacts = list(artifacts)
        downloads = {}
        for artifact in artifacts:
            if not self.has(artifact):
                downloads[artifact.key] = self._pool.submit(self._entry, artifact)
        entries = []
        for artifact in artifacts:
            if artifact.key in downloads:
                entries.append(downloads[artifact.key].result())
            else:
                entries.append(self._entry(artifact))
        return entries

    def forget(self, entry: Path) -> None:
        """Has this entry of the cache checked or unpacked again when it is next asked for."""
        self._entries.forget(entry.name)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _entry(self, artifact: Artifact) -> SealedFolder:
        def fill(folder: Path) -> None:
            file = artifact.file
            if not file.url:
                file = file._replace(url=self._inputs.path(str(file.sha256)).as_uri())
            with self._room.downloading(artifact):
                download = self._index.download(file)
                try:
                    with self._unpacking:
                        unpack(download.path, folder)
                finally:
                    self._index.discard(file, download)

        return self._entries.get(artifact.key, lambda: sealed(self._cache, "wheels", artifact.key, fill))


def unpack(wheel: Path, prefix: Path) -> None:
    """Installs a wheel into an empty folder. Raises HarnessError if it is not valid."""
    places = {"purelib": SITE, "platlib": SITE, "scripts": "bin", "headers": "include", "data": ""}
    scheme = {name: os.path.abspath(prefix / place) for name, place in places.items()}
    warnings.filterwarnings("ignore", "Skip installing", RuntimeWarning)  # bytecode that a wheel should not hold
    try:
        with WheelFile.open(wheel) as source:
            destination = _Relocatable(scheme, interpreter="python", script_kind="posix", overwrite_existing=True)
            installer.install(source, destination, {"INSTALLER": b"compatgrid\n"})
    except (ValueError, KeyError, AssertionError, InstallerError, zipfile.BadZipFile, zlib.error) as error:
        raise HarnessError(f"{wheel.name} is not a valid wheel, and was not installed: {error}") from None


@cache
def module_files(entry: SealedFolder) -> frozenset[str]:
    """Returns the modules that a wheel provides, as paths within site-packages."""
    paths = set()
    for name in entry.manifest:
        found = MODULE_FILE.match(name)
        if found and found["top"] not in INCIDENTAL:
            paths.add(found["path"])
    return frozenset(paths)


@cache
def module_names(entry: SealedFolder) -> frozenset[str]:
    """Returns a wheel's top-level modules."""
    return frozenset(path.partition("/")[0].partition(".")[0] for path in module_files(entry))


class _Relocatable(SchemeDictionaryDestination):
    """Writes a wheel's files so that no script names an interpreter's path."""

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        if scheme == "scripts":
            if stream.readline(64).rstrip() == b"#!python":
                stream = io.BytesIO(SHEBANG + stream.read())
            else:
                stream.seek(0)
        # installer's own method spends as long in pathlib as in writing.
        folder = self.scheme_dict[scheme]
        target = os.path.normpath(os.path.join(folder, path))
        if not target.startswith(f"{folder}/"):
            raise ValueError(f"{path} would be written outside its folder")
        parent = os.path.dirname(target)
        if not os.path.isdir(parent):
            os.makedirs(parent)
        with open(target, "wb") as file:
            hashed, size = copyfileobj_with_hashing(stream, file, self.hash_algorithm)
            if is_executable or scheme == "scripts":
                os.fchmod(file.fileno(), 0o755)
        return RecordEntry(path, Hash(self.hash_algorithm, hashed), size)
