"""Reads the modules of a release, from a wheel or from its source, without installing or building it."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from compatgrid.base.errors import HarnessError
from compatgrid.index.client import Index
from compatgrid.index.wheel_archives import UnreadableWheel, open_wheel
from compatgrid.model.releases import File

LARGEST_SOURCE = 10 * 1024**2  # a source archive must be fetched whole
SOURCE_FOLDERS = ("", "src/", "lib/", "lib3/")  # where a project keeps its modules


class UnreadableRelease(HarnessError):
    """The file is damaged, or too large to download for one look."""


class _Archive(NamedTuple):
    members: dict[str, str]  # the name of each file in the archive, by the path at which it would be installed
    read: Callable[[str], bytes]


def has_module(index: Index, file: File, module: str) -> bool:
    """Whether the file holds this top-level module. Raises UnreadableRelease or HarnessError."""
    with _open(index, file) as archive:
        return any(path.startswith((f"{module}/", f"{module}.")) for path in archive.members)


def read_modules(index: Index, file: File, paths: Collection[str]) -> dict[str, str]:
    """Returns the text at each of these paths, such as `yaml/loader.py`, that the file has."""
    with _open(index, file) as archive:
        present = [path for path in archive.members if path in paths]
        return {path: archive.read(archive.members[path]).decode(errors="replace") for path in present}


@contextmanager
def _open(index: Index, file: File) -> Iterator[_Archive]:
    try:
        if file.is_wheel:
            with open_wheel(index, file) as wheel:
                yield _Archive({name: name for name in wheel.namelist()}, wheel.read)
        else:
            with _open_source(index, file) as source:
                yield source
    except (UnreadableWheel, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UnreadableRelease(f"{file.filename} cannot be read: {error}") from None


@contextmanager
def _open_source(index: Index, file: File) -> Iterator[_Archive]:
    if (file.size or 0) > LARGEST_SOURCE:
        raise UnreadableRelease(f"{file.filename} is too large to look into")
    download = index.download(file)
    try:
        if file.filename.endswith(".zip"):
            with zipfile.ZipFile(download.path) as zipped:
                yield _Archive(_by_installed_path(zipped.namelist()), zipped.read)
        else:
            with tarfile.open(download.path) as tar:
                names = [member.name for member in tar if member.isfile()]
                yield _Archive(_by_installed_path(names), lambda name: _read_member(tar, name))
    finally:
        index.discard(file, download)


def _read_member(tar: tarfile.TarFile, name: str) -> bytes:
    stream = tar.extractfile(name)
    return stream.read() if stream else b""


def _by_installed_path(names: Collection[str]) -> dict[str, str]:
    """A source archive holds one folder, NAME-VERSION."""
    members = {}
    for folder in SOURCE_FOLDERS:
        for name in names:
            path = name.removeprefix("./").partition("/")[2]
            if path.startswith(folder) and path.endswith(".py"):
                members[path.removeprefix(folder)] = name
    return members
