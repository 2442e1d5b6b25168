"""Reads a list of installed packages, as pip, uv or conda prints it, or a lock."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.base.text import decode, without_credentials
from compatgrid.model.axes import is_version
from compatgrid.project.file_contents import Table
from compatgrid.project.listings import ListedPackage, is_noise, read_json_row, read_line
from compatgrid.project.lockfiles import MALFORMED, is_lock, locked_packages, parse_lock, required_python
from compatgrid.project.markers import Pythons

log = logging.getLogger(__name__)

MOST_BYTES = 8 * 1024**2  # a lock with every digest of a large project is about 1 MiB
FORMATS = "give the output of `pip freeze`, `pip list` or `conda list`, or a lock file"


@dataclass(frozen=True, kw_only=True)
class Freeze:
    versions: dict[str, str] = field(default_factory=dict)  # releases, each a valid version, by canonical name
    direct: dict[str, str] = field(default_factory=dict)  # what came from a URL or a path; never also in `versions`
    python: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # the version that a package claims, where it is no release

    @property
    def installed(self) -> dict[str, str]:
        """Every package with its version, or failing that its address."""
        return self.direct | self.labels | self.versions


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A file as it was read. A lock may be for many Pythons, and becomes a freeze for one of them."""

    source: str
    lines: tuple[tuple[str, ListedPackage], ...] = ()  # each with its place
    lock: Table | None = None

    @property
    def python(self) -> str | None:
        """The one that it names. A `python` that pip lists wins over conda's, like any package."""
        named = [entry for _, entry in self.entries(Pythons()) if entry.name.lower() == "python"]
        version = min(named, key=lambda entry: entry.by_conda).version if named else ""
        return version if is_version(version) else None

    def freeze(self, python: str | None = None, *, hint: str = "--python") -> Freeze:
        """With no Python given or named, it holds what any Python would get, provided that they agree."""
        own = self.python
        pythons = Pythons(python or own, required_python(self.lock or {}))
        if not pythons.examples():
            raise UsageError(f"{self.source} is for Python {pythons.requires}, not {pythons.version}; change {hint}")
        entries: dict[str, ListedPackage] = {}
        for place, entry in self.entries(pythons):
            name: str = canonicalize_name(entry.name)
            other = entries.setdefault(name, entry)
            if other.by_conda and not entry.by_conda:
                entries[name] = entry  # pip installed over it
            elif not entry.by_conda and not _agree(entry, other):
                way_out = self._way_out(pythons, hint) if self.lock or entry.marker or other.marker else "keep one"
                raise UsageError(f"{place}: {name} is listed twice, as {_shown(other)} and {_shown(entry)}; {way_out}")
        entries.pop("python", None)
        return _as_freeze(entries, own, self.source)

    def entries(self, pythons: Pythons) -> list[tuple[str, ListedPackage]]:
        try:
            locked = [(self.source, entry) for entry in locked_packages(self.lock, pythons)] if self.lock else []
        except MALFORMED as error:
            raise _bad_lock(self.source, error) from None
        return [(place, entry) for place, entry in (*self.lines, *locked) if pythons.may_meet(entry.marker)]

    def _way_out(self, pythons: Pythons, hint: str) -> str:
        export = "export the lock with the extras that you use, or give the output of `pip freeze`"
        if pythons.version is None:
            return f"the lock is for several environments, so name the Python's version with {hint}"
        if pythons.version.count(".") == 1:
            return (
                f"both can apply on Python {pythons.version}, so give the full version with its patch number, {export}"
            )
        return f"both can apply on Python {pythons.version}, so {export}"


def read_listing(path: Path) -> Listing:
    return parse_listing(read_text(path), str(path))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return to_text(stream.read(MOST_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def to_text(data: bytes, source: str) -> str:
    if len(data) > MOST_BYTES:
        raise UsageError(f"{source} is over the limit of 8 MiB; {FORMATS}")
    try:
        return decode(data)
    except UnicodeDecodeError:
        raise UsageError(f"{source} is neither UTF-8 nor UTF-16; save it as UTF-8") from None


def parse_listing(text: str, source: str = "the list", *, pasted: bool = False) -> Listing:
    """A line that names no installed package is refused, unless the text is `pasted` and so may hold anything."""
    if is_lock(text):
        text = re.sub(r"(?m)^(```|~~~).*", "", text)
        try:
            listing = Listing(source=source, lock=parse_lock(text))
            required_python(listing.lock or {})
        except MALFORMED as error:
            raise _bad_lock(source, error) from None
    else:
        listing = Listing(source=source, lines=tuple(_entries(text, source, pasted)))
    if not pasted and all(entry.name.lower() == "python" for _, entry in listing.entries(Pythons())):
        raise UsageError(f"{source} lists no packages; {FORMATS}")
    return listing


def _bad_lock(source: str, error: Exception) -> UsageError:
    cause = f" ({without_credentials(str(error))[:120]})" if isinstance(error, ValueError) else ""
    return UsageError(
        f"{source} cannot be read as a lock file of uv, Poetry, PDM, Pipenv or pip{cause};"
        " give the complete, unedited file"
    )


def _as_freeze(entries: dict[str, ListedPackage], python: str | None, source: str) -> Freeze:
    freeze = Freeze(python=python)
    for name, entry in entries.items():
        if entry.address:
            freeze.direct[name] = entry.address
        elif not is_version(entry.version):
            log.warning("%s: %s is not a valid version, so %s cannot be compared", source, entry.version, name)
        if is_version(entry.version) and not entry.address:
            freeze.versions[name] = entry.version
        elif entry.version:
            freeze.labels[name] = entry.version
    return freeze


def _entries(text: str, source: str, pasted: bool) -> Iterator[tuple[str, ListedPackage]]:
    if re.match(r'\s*(\[\s*[{\]]|\{\s*")', text):
        yield from ((source, entry) for entry in _json_entries(text, source))
        return
    previous = ""
    lines = list(_logical_lines(text))
    for number, line in lines:
        if line in ("-e .", ".") and len(lines) > 1:
            continue  # the project that the lock was exported from
        try:
            entry = None if is_noise(line) else read_line(line, previous)
        except ValueError as error:
            entry = None
            if not pasted:
                raise UsageError(f"{source}:{number}: {without_credentials(line)[:80]!r} {error}; {FORMATS}") from None
        if entry:
            yield f"{source}:{number}", entry
        previous = line


def _json_entries(text: str, source: str) -> list[ListedPackage]:
    try:
        rows, _ = json.JSONDecoder().raw_decode(text.lstrip())  # pip's notices may follow it
        rows = rows["packages"] if isinstance(rows, dict) else rows  # as mamba has it
        return [entry for row in rows if (entry := read_json_row(row))]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(
            f"{source} is not the JSON of `pip list` or `conda list`, or is cut short; {FORMATS}"
        ) from None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. A backslash continues one only after a space, unlike a Windows path's."""
    start, parts = 1, []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text.replace("\ufeff", "")), ""], 1):
        line = line.strip()
        continued = line.endswith((" \\", "\t\\")) and not line.startswith("#")
        parts.append(line[:-1] if continued else line)
        if not continued:
            if whole := " ".join(parts).strip():
                yield start, whole
            start, parts = number + 1, []


def _agree(one: ListedPackage, other: ListedPackage) -> bool:
    if is_version(one.version) and is_version(other.version):
        return Version(one.version) == Version(other.version)
    return (one.version, one.address) == (other.version, other.address)


def _shown(entry: ListedPackage) -> str:
    return entry.version or without_credentials(entry.address)
