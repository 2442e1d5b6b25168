"""Reads a list of installed packages, as pip, uv or conda prints it."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.errors import UsageError
from harness.matrix.document import decode
from harness.model.axes import is_version
from harness.studies.explain.listings import ListedPackage, is_noise, read_json_row, read_line
from harness.text import without_credentials

log = logging.getLogger(__name__)

MOST_BYTES = 8 * 1024**2  # a lock with every digest of a large project is about 1 MiB
FORMATS = "give the output of `pip freeze`, `pip list` or `conda list`"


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


def read_freeze(path: Path) -> Freeze:
    return parse_freeze(read_text(path), str(path))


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


def parse_freeze(text: str, source: str = "the list", *, pasted: bool = False) -> Freeze:
    """A line that names no installed package is refused, unless the text is `pasted` and so may hold anything."""
    entries: dict[str, ListedPackage] = {}
    for place, entry in _entries(text, source, pasted):
        name: str = canonicalize_name(entry.name)
        other = entries.setdefault(name, entry)
        if other.by_conda and not entry.by_conda:
            entries[name] = entry  # pip installed over it
        elif not entry.by_conda and not _agree(entry, other):
            raise UsageError(f"{place}: {name} is listed twice, as {_shown(other)} and {_shown(entry)}; keep one")
    python = entries.pop("python", None)
    if not entries and not pasted:
        raise UsageError(f"{source} names no package; {FORMATS}")
    freeze = Freeze(python=python.version if python and is_version(python.version) else None)
    for name, entry in entries.items():
        if entry.address:
            freeze.direct[name] = entry.address
        elif not is_version(entry.version):
            log.warning(
                "%s: %s is no version that an index could serve, so %s cannot be compared", source, entry.version, name
            )
        if entry.version:
            is_release = is_version(entry.version) and not entry.address
            (freeze.versions if is_release else freeze.labels)[name] = entry.version
    return freeze


def _entries(text: str, source: str, pasted: bool) -> Iterator[tuple[str, ListedPackage]]:
    if re.match(r'\s*(\[\s*[{\]]|\{\s*")', text):
        yield from ((source, entry) for entry in _json_entries(text, source))
        return
    previous = ""
    for number, line in _logical_lines(text):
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
