"""Reads the lines of a results folder, and makes records of only those that a command needs.

A year of nightly runs leaves a gigabyte of lines, nearly all of them outdated. Making a record of each would take
a minute. So a reader first decodes a line's label, which is a few of its fields, and most often goes no further.
"""

import logging
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from sys import intern
from typing import Literal, TypeVar

import msgspec

from compatgrid.base.text import plural
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.folder import READ_BUFFER, NewerFormat, from_line, record_dates, record_files

log = logging.getLogger(__name__)
T = TypeVar("T")


class RecordLabel(msgspec.Struct, kw_only=True, gc=False):
    """The fields that say which cell a record is of, where and when it ran, and how it ended. See `Record`."""

    version: Literal[1]  # a line in any other format has no label
    id: str
    status: Status
    executed: bool = False
    key: str | None = None
    run: str = ""
    time: str = ""
    recorded: str = ""
    seconds: float = 0
    backend: str = ""
    platform: str = ""
    host_kind: str | None = None
    gpu: dict[str, str] | None = None
    test_results: str | None = None

    @property
    def is_verdict(self) -> bool:
        return self.status.is_verdict(executed=self.executed)

    @property
    def card(self) -> str | None:
        return self.gpu.get("card") if self.gpu and self.is_verdict else None


_LABEL = msgspec.json.Decoder(RecordLabel)


class RecordLine(msgspec.Struct, gc=False):
    path: Path
    number: int
    offset: int  # in bytes, from the start of the file
    text: bytes

    def label(self) -> RecordLabel | None:
        return self.decode(_LABEL)

    def decode(self, decoder: msgspec.json.Decoder[T]) -> T | None:
        """Returns some of the line's fields, or None if it takes `RecordReader.parse` to tell what the line is."""
        try:
            return decoder.decode(self.text)
        except (ValueError, RecursionError):
            return None


class RecordReader:
    """Reads a results folder, or one run's file.

    The records of partial runs are no verdicts, and are left out unless `partial` asks for them too.
    """

    def __init__(self, folder: Path, *, partial: bool = False) -> None:
        self.dates = record_dates(folder)
        self._folder = folder
        self._partial = partial
        self._damaged: list[int] = []  # the numbers of such lines in the file that is being read

    def lines(self) -> Iterator[RecordLine]:
        """Yields every line. The newest runs usually come first, but only speed may depend on that."""
        for path in sorted(record_files(self._folder), key=lambda path: path.name, reverse=True):
            with suppress(FileNotFoundError):  # it was pruned since it was listed
                yield from _lines_of_file(path)
            self._warn_of_damage(path)

    def parse(self, line: RecordLine) -> Record | None:
        """Returns the line's record with its dates corrected, or None if it is damaged or left out."""
        try:
            record = from_line(line.text)
        except NewerFormat as error:
            raise NewerFormat(f"{line.path}:{line.number} {error}") from None
        if not record:
            if line.text.strip():
                self._damaged.append(line.number)
            return None
        if record.is_partial and not self._partial:
            return None
        return self.dates.correct(record)

    def _warn_of_damage(self, path: Path) -> None:
        if not self._damaged:
            return
        first, *others = self._damaged
        self._damaged = []
        also = f" with {plural(len(others), 'other line')}" if others else ""
        advice = "delete it, and run its cell again"
        log.warning("%s:%d is incomplete or damaged, and was skipped%s; %s", path, first, also, advice)


def with_shared_strings(versions: Mapping[str, str]) -> dict[str, str]:
    """Returns a copy in which each name and version is one object for all records, which saves most of their memory."""
    return dict(zip(map(intern, versions), map(intern, versions.values()), strict=True))


def _lines_of_file(path: Path) -> Iterator[RecordLine]:
    offset = 0
    with path.open("rb", buffering=READ_BUFFER) as stream:
        for number, text in enumerate(stream, 1):
            yield RecordLine(path, number, offset, text)
            offset += len(text)


def read_records(folder: Path, *, cells: Container[str] | None = None, partial: bool = False) -> Iterator[Record]:
    """Yields all the records under a folder, or only those of the `cells` with these ids, in no set order."""
    reader = RecordReader(folder, partial=partial)
    for line in reader.lines():
        if cells is not None:
            label = line.label()
            if label and label.id not in cells:
                continue
        record = reader.parse(line)
        if record and (cells is None or record.id in cells):
            yield record
