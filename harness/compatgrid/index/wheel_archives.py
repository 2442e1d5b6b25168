"""Looks into a wheel on an index without installing it."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from compatgrid.base.errors import HarnessError
from compatgrid.index.client import Index
from compatgrid.index.http import RemoteFile, local_path
from compatgrid.index.metadata import TINY
from compatgrid.model.releases import File

LARGEST_DOWNLOAD = 30 * 1024**2  # where an index serves no ranges
BLOCK = 4096  # a file takes whole blocks of the disk


class WheelSize(NamedTuple):
    packed: int
    unpacked: int


class UnreadableWheel(HarnessError):
    """The wheel is damaged, or too large to download for one look."""


@contextmanager
def open_wheel(index: Index, file: File) -> Iterator[zipfile.ZipFile]:
    """Opens a wheel. Of a large one, only the parts that are read are fetched. Raises HarnessError."""
    try:
        size = _size_if_served_in_parts(index, file)
        if size:
            with _open_remote(index, file, size) as archive:
                yield archive
            return
        if (file.size or 0) > LARGEST_DOWNLOAD:
            raise UnreadableWheel(f"{file.filename} is large, and the index does not serve parts of it")
        download = index.download(file)
        try:
            with zipfile.ZipFile(download.path) as archive:
                yield archive
        finally:
            index.discard(file, download)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UnreadableWheel(f"{file.filename} is not a valid wheel") from None


def measure_wheel(index: Index, file: File) -> WheelSize:
    """Returns a wheel's sizes without downloading it. A size that the index does not tell is 0."""
    packed = file.size or 0
    unpacked = 0
    with suppress(HarnessError, OSError, zipfile.BadZipFile):  # the download meets the same trouble, and reports it
        if path := local_path(file.url):
            packed = path.stat().st_size
            unpacked = _unpacked_size(zipfile.ZipFile(path))
        elif (file.size or TINY) >= TINY:
            length, serves_parts = _ask_length(index, file)
            packed = length or packed
            if serves_parts and length and length >= TINY:
                unpacked = _unpacked_size(_open_remote(index, file, length))
    return WheelSize(packed, unpacked)


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    with archive:
        return sum(math.ceil(member.file_size / BLOCK) * BLOCK for member in archive.infolist())


def _open_remote(index: Index, file: File, size: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BufferedReader(RemoteFile(index.http, file.url, file.filename, size), 1 << 16))


def _size_if_served_in_parts(index: Index, file: File) -> int | None:
    if local_path(file.url) or (file.size or TINY) < TINY:
        return None
    length, serves_parts = _ask_length(index, file)
    return length if serves_parts else None


def _ask_length(index: Index, file: File) -> tuple[int | None, bool]:
    """Returns the file's length if the index tells it, and whether the index serves parts of it."""
    headers = index.http.get(file.url, file.filename, method="HEAD", headers={"Accept-Encoding": "identity"}).headers
    length = headers.get("Content-Length", "")
    return int(length) if length.isdecimal() else None, headers.get("Accept-Ranges") == "bytes"
