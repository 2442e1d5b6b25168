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
    if (folder / LOG).is_file():
        _clean_text(folder / LOG, clean)
    if (folder / JUNIT).is_file():
        _clean_junit(folder / JUNIT, masker, clean)
    if not masker:
        return []

    notes = []
    files = folder / FILES
    for path in sorted(files.rglob("*"), reverse=True):  # a folder is renamed after all that is in it
        problem = _mask_file(path, masker) if path.is_file() else None
        if problem:
            path.unlink()
            name = masker.name(str(path.relative_to(files)))
            notes.append(f"`keep` left out {name}: {problem}.")
        else:
            path.rename(path.with_name(masker.name(path.name)))
    notes.reverse()
    return notes


def _clean_text(path: Path, clean: Callable[[str], str]) -> None:
    text = path.read_bytes().decode(errors="replace")
    path.write_bytes(clean(text).encode())


def _clean_junit(path: Path, masker: Masker, clean: Callable[[str], str]) -> None:
    """Cleans the file element by element, since masking it as text could break the markup."""
    try:
        tree = ElementTree.parse(path)
        for element in tree.iter():
            _clean_element(element, masker, clean)
        data = ElementTree.tostring(tree.getroot(), encoding="utf-8", xml_declaration=True)
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError):  # it is no XML
        _clean_text(path, clean)
    else:
        path.write_bytes(data)


def _clean_element(element: ElementTree.Element, masker: Masker, clean: Callable[[str], str]) -> None:
    if element.text:
        element.text = clean(element.text)
    if element.tail:
        element.tail = clean(element.tail)
    for attribute, value in element.items():
        if attribute in ("name", "classname", "type"):
            element.set(attribute, masker.name(value))
        else:
            element.set(attribute, clean(value))


def _mask_file(path: Path, masker: Masker) -> str | None:
    """Masks a text file, and only searches any other. Returns the reason why the file may not be kept, if any."""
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
    """Decodes UTF-8 text. Returns None for any other data."""
    if b"\0" in data:
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _holds_secret(data: bytes, masker: Masker) -> bool:
    # Without its zeros, UTF-16 reads as plain text, and so do numpy's strings.
    text = data.replace(b"\0", b"").decode("latin-1")
    return masker.finds(text)


class _Unpacker:
    """Unpacks one file, up to a limit on the size of all that is in it."""

    def __init__(self) -> None:
        self._room = MOST_BYTES

    def contents(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        """Yields the data, and all that is compressed within it."""
        if depth > MOST_NESTED or data.startswith(_OPAQUE):
            raise _CannotSearch
        yield data
        is_zip = data.startswith(b"PK\x03\x04") or zipfile.is_zipfile(io.BytesIO(data))
        packed = self._members(data) if is_zip else self._streams(data)
        for inner in packed:
            yield from self.contents(inner, depth + 1)

    def _members(self, data: bytes) -> Iterator[bytes]:
        """Yields each file of a zip."""
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for member in archive.infolist():
                    self._use_room(member.file_size)
                    yield archive.read(member)
        except (*DAMAGE, OSError, ValueError):  # it is cut short, or has a password
            raise _CannotSearch from None

    def _streams(self, data: bytes) -> Iterator[bytes]:
        """Yields the content of each compressed stream, wherever in the data it starts."""
        for found in _STREAM.finditer(data):
            decompressor, errors = _decompressor(found[0])
            parts = []
            for start in range(found.start(), len(data), CHUNK):
                try:
                    parts.append(decompressor.decompress(data[start : start + CHUNK], self._room + 1))
                except errors:  # other bytes happened to start as a stream does
                    break
                self._use_room(len(parts[-1]))
                if decompressor.eof:
                    break
            if any(parts):
                yield b"".join(parts)

    def _use_room(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _CannotSearch


def _decompressor(start: bytes) -> tuple[Any, type[Exception]]:
    """Returns the decompressor for a stream that starts so, and the error that it raises."""
    try:
        if start.startswith(b"BZh"):
            return import_module("bz2").BZ2Decompressor(), OSError
        if start.startswith(b"\xfd"):
            lzma = import_module("lzma")
            return lzma.LZMADecompressor(), lzma.LZMAError
    except ImportError:  # a bundle's Python may have been built without them
        raise _CannotSearch from None
    return zlib.decompressobj(32 + zlib.MAX_WBITS), zlib.error
