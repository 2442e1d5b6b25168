"""A wheel's METADATA, from the cheapest source that can be verified."""

import hashlib
import io
import re
import zipfile
import zlib
from contextlib import suppress
from email import message_from_bytes
from email.message import Message
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name, canonicalize_version

from compatgrid.base.errors import HarnessError
from compatgrid.index.http import Http, NotFound, Refused, RemoteFile
from compatgrid.model.releases import File

SMALL = 2 * 1024**2  # cheaper to download than to read in parts
TINY = 512 * 1024  # it comes in about the time of one more request, and a cell is likely to need it


class DamagedWheel(HarnessError):
    pass


def served_metadata(http: Http, file: File) -> bytes | None:
    """The `.metadata` file beside a wheel, which mirrors often serve without saying so."""
    parts = urlsplit(file.url)
    try:
        text = http.get(parts._replace(path=f"{parts.path}.metadata").geturl(), f"the metadata of {file.filename}")
    except (NotFound, Refused):
        return None
    if file.metadata_sha256:
        whole = hashlib.sha256(text.content).hexdigest() == file.metadata_sha256
    else:  # only the headers are used, and an empty line shows that they all came
        whole = bool(re.search(rb"\n\r?\n", text.content))
    return text.content if whole and _describes(text.content, file.filename) else None


def metadata_by_ranges(http: Http, file: File) -> bytes | None:
    """From the few parts of a large wheel that hold it. The archive's own checksum verifies it."""
    if (file.size or SMALL) < SMALL:
        return None
    with suppress(NotFound, Refused, DamagedWheel):
        headers = http.get(file.url, file.filename, method="HEAD", headers={"Accept-Encoding": "identity"}).headers
        size = int(length) if (length := headers.get("Content-Length", "")).isdecimal() else 0
        if headers.get("Accept-Ranges") == "bytes" and size >= SMALL and file.size in (None, size):
            remote = io.BufferedReader(RemoteFile(http, file.url, file.filename, size), 1 << 16)
            text = wheel_metadata(remote, file.filename)
            return text if _describes(text, file.filename) else None
    return None


def wheel_metadata(wheel: Path | IO[bytes], filename: str) -> bytes:
    with suppress(zipfile.BadZipFile, zlib.error, EOFError, StopIteration), zipfile.ZipFile(wheel) as archive:
        texts = [archive.read(n) for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n)]
        return next((text for text in texts if _describes(text, filename)), None) or next(iter(texts))
    raise DamagedWheel(f"{filename} is not a valid wheel")


def read_headers(metadata: bytes) -> Message:
    """Without the description, which is most of the file."""
    return message_from_bytes(metadata.partition(b"\n\n")[0])


def _describes(text: bytes, filename: str) -> bool:
    """Some builds have their local version, such as +cpu, only in the file's name."""
    headers = read_headers(text)
    claims = ([str(headers.get(key, "")).strip() for key in ("Name", "Version")], filename.split("-")[:2])
    return len({(canonicalize_name(n), canonicalize_version(v.partition("+")[0])) for n, v in claims}) == 1
