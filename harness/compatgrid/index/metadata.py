"""A wheel's METADATA, from the cheapest source that can be verified."""

import hashlib
import io
import re
import zipfile
import zlib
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
    """Fetches the `.metadata` file beside a wheel, which mirrors often serve without saying so."""
    parts = urlsplit(file.url)
    url = parts._replace(path=f"{parts.path}.metadata").geturl()
    try:
        text = http.get(url, f"the metadata of {file.filename}").content
    except (NotFound, Refused):
        return None
    if file.metadata_sha256:
        is_whole = hashlib.sha256(text).hexdigest() == file.metadata_sha256
    else:  # only the headers are used, and an empty line shows that they all came
        is_whole = bool(re.search(rb"\n\r?\n", text))
    return text if is_whole and _describes(text, file.filename) else None


def metadata_by_ranges(http: Http, file: File) -> bytes | None:
    """Fetches only the few parts of a large wheel that hold its metadata. The archive's own checksum verifies it."""
    if file.size and file.size < SMALL:
        return None
    try:
        headers = http.get(file.url, file.filename, method="HEAD", headers={"Accept-Encoding": "identity"}).headers
        length = headers.get("Content-Length", "")
        size = int(length) if length.isdecimal() else 0
        if headers.get("Accept-Ranges") != "bytes" or size < SMALL or file.size not in (None, size):
            return None
        remote = io.BufferedReader(RemoteFile(http, file.url, file.filename, size), 1 << 16)
        text = wheel_metadata(remote, file.filename)
    except (NotFound, Refused, DamagedWheel):
        return None
    return text if _describes(text, file.filename) else None


def wheel_metadata(wheel: Path | IO[bytes], filename: str) -> bytes:
    """Reads a wheel's METADATA. Of several, it takes the one that fits the file's name, or else the first."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            members = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
            texts = [archive.read(member) for member in members]
    except (zipfile.BadZipFile, zlib.error, EOFError):
        texts = []
    if not texts:
        raise DamagedWheel(f"{filename} is not a valid wheel")
    for text in texts:
        if _describes(text, filename):
            return text
    return texts[0]


def read_headers(metadata: bytes) -> Message:
    """Parses the metadata without its description, which is most of the file.

    `packaging.metadata.parse_email` would set every requirement aside if one line were not UTF-8.
    """
    return message_from_bytes(metadata.partition(b"\n\n")[0])


def _describes(text: bytes, filename: str) -> bool:
    """Whether the metadata has the name and version that the wheel's file name has."""
    headers = read_headers(text)
    stated_name = str(headers.get("Name", "")).strip()
    stated_version = str(headers.get("Version", "")).strip()
    name, version = filename.split("-")[:2]
    return canonicalize_name(stated_name) == canonicalize_name(name) and _public(stated_version) == _public(version)


def _public(version: str) -> str:
    """Drops a local version, such as +cpu, which some builds have only in the file's name."""
    return canonicalize_version(version.partition("+")[0])
