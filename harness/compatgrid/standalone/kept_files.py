"""Masks the files that a cell leaves behind, and removes those in which a secret cannot be masked."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from compatgrid.incell.kept import FILES, JUNIT, LOG, MOST_BYTES
from compatgrid.standalone.masking import Masker
from compatgrid.standalone.outcomes_file import DAMAGE

MOST_NESTED = 5
CHUNK = 1 << 12
# Where compressed data may start: zlib's, as in a PNG or a PDF, and that of gzip, bzip2 and xz.
_STREAM = re.compile(rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\x00")
# Zstandard, LZ4, 7-Zip, RAR and Parquet, which the standard library cannot open.
_OPAQUE = (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"PAR1")


class _CannotSearch(Exception):
    """The file is packed in a way that hides what it holds."""


def mask_kept_folder(folder: Path, masker: Masker, clean: Callable[[str], str]) -> list[str]:
    """Masks a cell's kept folder in place, and returns a note on each file that had to go.

    The log and the JUnit file go through `clean`. The files of `keep` change only where they hold a secret.
    """
    for path in (folder / LOG, folder / JUNIT):
        if path.is_file() and not (path.name == JUNIT and _clean_junit(path, masker, clean)):
            path.write_bytes(clean(path.read_bytes().decode(errors="replace")).encode())
    if not masker:
        return []
    notes = []
    files = folder / FILES
    for path in sorted(files.rglob("*"), reverse=True):  # a folder is renamed after all that is in it
        problem = _mask_file(path, masker) if path.is_file() else None
        if problem:
            path.unlink()
            notes.append(f"`keep` left out {masker.name(str(path.relative_to(files)))}: {problem}.")
        else:
            path.rename(path.with_name(masker.name(path.name)))
    return notes[::-1]


def _clean_junit(path: Path, masker: Masker, clean: Callable[[str], str]) -> bool:
    """Returns False if it is no XML. It is parsed, since masking it as text could break the markup."""
    try:
        tree = ElementTree.parse(path)
        for element in tree.iter():
            element.text = element.text and clean(element.text)
            element.tail = element.tail and clean(element.tail)
            for name, value in element.items():
                is_name = name in ("name", "classname", "type")
                element.set(name, masker.name(value) if is_name else clean(value))
        data = ElementTree.tostring(tree.getroot(), encoding="utf-8", xml_declaration=True)
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError):
        return False
    path.write_bytes(data)
    return True


def _mask_file(path: Path, masker: Masker) -> str | None:
    """Masks a text file. Of any other, which masking would damage, it returns the reason why it may not be kept."""
    data = path.read_bytes()
    text = _as_text(data)
    if text is not None:
        path.write_bytes(masker.text(text).encode())
        return None
    try:
        if any(_holds_secret(content, masker) for content in _Unpacker().contents(data)):
            return "it holds a secret, which can be masked only in UTF-8 text"
    except _CannotSearch:
        if masker.has_variables:
            return "it cannot be unpacked to look for the secrets of `pass_env`"
    return None


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _holds_secret(data: bytes, masker: Masker) -> bool:
    """Without its zeros, UTF-16 reads as plain text, and so do numpy's strings."""
    return masker.finds(data.replace(b"\0", b"").decode("latin-1"))


class _Unpacker:
    """Unpacks one file, up to a limit on the size of all that is in it."""

    def __init__(self) -> None:
        self._room = MOST_BYTES

    def contents(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        """The data, and all that is compressed within it."""
        if depth > MOST_NESTED or data.startswith(_OPAQUE):
            raise _CannotSearch
        yield data
        is_zip = data.startswith(b"PK\x03\x04") or zipfile.is_zipfile(io.BytesIO(data))
        for inner in self._members(data) if is_zip else self._streams(data):
            yield from self.contents(inner, depth + 1)

    def _members(self, data: bytes) -> Iterator[bytes]:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for member in archive.infolist():
                    self._take(member.file_size)
                    yield archive.read(member)
        except (*DAMAGE, OSError, ValueError):  # it is cut short, or has a password
            raise _CannotSearch from None

    def _streams(self, data: bytes) -> Iterator[bytes]:
        for found in _STREAM.finditer(data):
            decompressor, errors = _decompressor(found[0])
            parts = []
            for start in range(found.start(), len(data), CHUNK):
                try:
                    parts.append(decompressor.decompress(data[start : start + CHUNK], self._room + 1))
                except errors:  # other bytes happened to start as a stream does
                    break
                self._take(len(parts[-1]))
                if decompressor.eof:
                    break
            if any(parts):
                yield b"".join(parts)

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _CannotSearch


def _decompressor(start: bytes) -> tuple[Any, type[Exception]]:
    """The one for a stream that starts so, and the error that it raises."""
    try:
        if start.startswith(b"BZh"):
            return import_module("bz2").BZ2Decompressor(), OSError
        if start.startswith(b"\xfd"):
            lzma = import_module("lzma")
            return lzma.LZMADecompressor(), lzma.LZMAError
    except ImportError:  # a bundle's Python may have been built without them
        raise _CannotSearch from None
    return zlib.decompressobj(32 + zlib.MAX_WBITS), zlib.error
