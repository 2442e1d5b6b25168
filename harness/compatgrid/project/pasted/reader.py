"""Reads what any text states: Python's version, packages with their versions, and tracebacks."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.base.text import decode
from compatgrid.model.axes import is_version
from compatgrid.project.pasted.cleaning import clean
from compatgrid.project.pasted.list_rows import RowReader
from compatgrid.project.pasted.reading import Catalogue, Mention, Reading, Standing
from compatgrid.project.pasted.report_text import Statements, read_report_text
from compatgrid.project.pasted.structured import read_document

MOST_MEGABYTES = 25
MOST_VERSIONS = 20  # of one package; a log may hold any number


def load_text(source: str | Path) -> str:
    """Returns the text of a file, or of standard input for `-`."""
    name = source_name(source)
    limit = MOST_MEGABYTES * 1_000_000
    try:
        if str(source) == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with open(source, "rb") as stream:
                data = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(
            f"{name} is over the limit of {MOST_MEGABYTES} MB; keep only the traceback and the versions of the packages"
        )
    try:
        return decode(data)
    except UnicodeDecodeError:
        if b"\0" in data or data.startswith(b"\x89PNG"):
            raise UsageError(f"{name} is not text; give the traceback and the versions as text") from None
        return data.decode(errors="replace")  # a console's own encoding, in which versions are ASCII all the same


def source_name(source: str | Path) -> str:
    """Returns what messages call a source."""
    return "standard input" if str(source) == "-" else str(source)


def parse_text(
    text: str, source: str, catalogue: Catalogue, *, python: str | None = None, python_flag: str = "--python"
) -> Reading:
    """Reads any text. It raises UsageError only for a lock or a JSON list that is damaged or ambiguous.

    `python` is the version that the user chose with `python_flag`. It wins over the text's, and picks among a lock's.
    """
    rows = RowReader(source=source, python=python, python_flag=python_flag)
    document = read_document(text.removeprefix("\ufeff"), source, python)
    if document:
        mentions = rows.mentions(
            [(1, row) for row in document.rows],
            Standing.LISTED,
            requires_python=document.requires_python,
            is_lock=document.is_lock,
        )
        found = Statements(mentions=mentions, complete=True, tool=document.tool)
        return replace(_choose_versions(found, source, "", python), requires_python=document.requires_python)
    text = clean(text)
    return _choose_versions(read_report_text(text, catalogue, rows), source, text, python)


def _choose_versions(found: Statements, source: str, text: str, python: str | None) -> Reading:
    """Takes the best attested version of each package, and notes where the text gives others too."""
    by_name: dict[str, list[Mention]] = {}
    for mention in sorted(found.mentions, key=lambda mention: mention.standing):
        _add_if_new(by_name.setdefault(mention.name, []), mention)

    chosen: dict[str, Mention] = {}
    disagreements = {}
    for name, mentions in by_name.items():
        stated = [mention for mention in mentions if not mention.is_cure]
        if not stated:
            continue
        chosen[name] = stated[0]
        versions = _distinct_versions(stated)
        if len(versions) > 1:
            disagreements[name] = versions
    if "python" in chosen:
        stated_python = _distinct_versions([mention for mention in by_name["python"] if not mention.is_cure])
        del chosen["python"]
        python = python or next(filter(is_version, stated_python), None)

    versions_of_releases, direct, labels = _by_kind(chosen)
    return Reading(
        source=source,
        text=text,
        python=python,
        versions=versions_of_releases,
        direct=direct,
        labels=labels,
        absent=frozenset(found.absent - chosen.keys()),
        complete=found.complete,
        frozen=found.frozen,
        tool=found.tool,
        mentions=tuple(mention for mentions in by_name.values() for mention in mentions),
        disagreements=disagreements,
        unused=tuple(found.unused),
        tracebacks=tuple(found.tracebacks),
        tells_of_failure=found.tells_of_failure,
    )


def _add_if_new(mentions: list[Mention], mention: Mention) -> None:
    for other in mentions:
        if (other.version, other.is_cure) == (mention.version, mention.is_cure):
            return
    if len(mentions) < MOST_VERSIONS:
        mentions.append(mention)


def _distinct_versions(mentions: Sequence[Mention]) -> tuple[str, ...]:
    """Returns the versions in their order. Of two that agree, such as 3.11 and 3.11.9, the fuller one stays."""
    versions: list[str] = []
    for mention in mentions:
        for position, other in enumerate(versions):
            if _is_short_for(other, mention.version):
                versions[position] = mention.version
                break
            if _is_short_for(mention.version, other):
                break
        else:
            versions.append(mention.version)
    return tuple(filter(None, versions))


def _is_short_for(short: str, full: str) -> bool:
    if full.startswith((f"{short}.", f"{short}+")):
        return True
    return is_version(short) and is_version(full) and Version(short) == Version(full)


def _by_kind(chosen: dict[str, Mention]) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """Sorts the packages into the `versions`, `direct` and `labels` of a reading."""
    versions = {}
    direct = {}
    labels = {}
    for name, mention in chosen.items():
        if mention.address:
            direct[name] = mention.address
        if is_version(mention.version) and not mention.address:
            versions[name] = mention.version
        elif mention.version:
            labels[name] = mention.version
    return versions, direct, labels
