"""Reads each distinct result once, however many nights have repeated it, for `explain` and `check`."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.clock import age_order, newer
from compatgrid.results.record_reader import RecordReader, with_shared_strings

# The fields in which one run of a cell differs from the next, though nothing has changed.
INCIDENTAL = ("run", "time", "recorded", "not_before", "seconds", "cached", "kept", "log")
# Of two records that differ only in these, `latest_verdicts` would take the newer anyway.
_NO_DIFFERENCE = ("key", "lock", "runtime", "host", "locked", "gated")
_DATES = ("run", "time", "recorded")
_COMPARED = ("version", *(spec.name for spec in fields(Record) if spec.name not in INCIDENTAL + _NO_DIFFERENCE))
_SHARED = ("axes", "recipe", "declared", "input_digests")  # many records have the same value of each


def _sketch_decoder() -> msgspec.json.Decoder[Any]:
    """Makes a decoder of sketches. A sketch has a line's dates, and then each compared field as its JSON text."""
    dates = [(name, str, "") for name in _DATES]
    compared = [(name, msgspec.Raw, msgspec.Raw()) for name in _COMPARED]
    return msgspec.json.Decoder(msgspec.defstruct("Sketch", [*dates, *compared], gc=False))


def read_distinct_records(folder: Path) -> list[Record]:
    """Returns the newest record of each result that a cell has had.

    They have no key, lock or runtime, and only those that did not pass have a log.
    """
    reader = RecordReader(folder)
    decoder = _sketch_decoder()
    shared = _SharedValues()
    newest: dict[int, Record] = {}  # by a hash of the result
    ages: dict[int, tuple[str, str, str]] = {}  # of those records
    without_sketch = []
    for line in reader.lines():
        sketch = line.decode(decoder)
        if sketch is None:
            without_sketch.append(reader.parse(line))
            continue
        result = _hash_of_result(sketch)
        if result in ages and ages[result] > age_order(sketch):
            continue
        record = reader.parse(line)
        if record:
            _lighten(record, sketch, shared)
            newest[result] = newer(newest.get(result), record)
            ages[result] = age_order(newest[result])
    return [*newest.values(), *filter(None, without_sketch)]


def _hash_of_result(sketch: Any) -> int:
    texts = msgspec.structs.astuple(sketch)[len(_DATES) :]
    return hash(b"\n".join(texts))


class _SharedValues:
    """Keeps one object for each value that many records have."""

    def __init__(self) -> None:
        self._by_text: dict[tuple[str, bytes], Any] = {}
        self._installed: dict[int, Mapping[str, str]] = {}  # by a hash, since nearly every record may have its own
        self._locked: dict[tuple[str, ...], tuple[str, ...]] = {}

    def of(self, record: Record, sketch: Any) -> dict[str, Any]:
        """Returns the shared object for each of the record's large fields."""
        values = {}
        for name in _SHARED:
            text = bytes(getattr(sketch, name))
            values[name] = self._by_text.setdefault((name, text), getattr(record, name))
        values["locked"] = self._locked.setdefault(record.locked, record.locked)
        packages = hash(bytes(sketch.installed))
        if packages not in self._installed:
            self._installed[packages] = with_shared_strings(record.installed)
        values["installed"] = self._installed[packages]
        return values


def _lighten(record: Record, sketch: Any, shared: _SharedValues) -> None:
    """Drops what no rule needs from a record that was just parsed, and shares the rest with earlier records."""
    values = shared.of(record, sketch) | {"key": None, "lock": "", "runtime": ""}
    if record.status is Status.PASS:
        values["log"] = ""
    for name, value in values.items():
        # It is frozen, but nobody else has it yet, and a copy would cost as much as parsing it did.
        object.__setattr__(record, name, value)
