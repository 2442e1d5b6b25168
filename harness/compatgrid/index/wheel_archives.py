"""Looks into a wheel on an index without installing it."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from compatgrid.base.errors import HarnessError
from compatgrid.index.client import Index
from compatgrid.index.http import RemoteFile, local_path
from compatgrid.index.metadata import TINY
from compatgrid.model.releases import File

LARGEST_DOWNLOAD = 30 * 1024**2  # where an index serves no ranges


class UnreadableWheel(HarnessError):
    """The wheel is damaged, or too large to download for one look."""


@contextmanager
def open_wheel(index: Index, file: File) -> Iterator[zipfile.ZipFile]:
    """Opens a wheel. Of a large one, only the parts that are read are fetched. Raises HarnessError."""
    try:
        size = _size_if_served_in_parts(index, file)
        if size:
            remote = io.BufferedReader(RemoteFile(index.http, file.url, file.filename, size), 1 << 16)
            with zipfile.ZipFile(remote) as archive:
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


def _size_if_served_in_parts(index: Index, file: File) -> int | None:
    if local_path(file.url) or (file.size or TINY) < TINY:
        return None
    headers = index.http.get(file.url, file.filename, method="HEAD", headers={"Accept-Encoding": "identity"}).headers
    length = headers.get("Content-Length", "")
    if headers.get("Accept-Ranges") != "bytes" or not length.isdecimal():
        return None
    return int(length)
