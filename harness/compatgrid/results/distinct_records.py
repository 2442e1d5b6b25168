"""Reads each distinct result once, however many nights have repeated it, for `explain` and `check`."""

import hashlib
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec

from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.clock import age_order, newer
from compatgrid.results.record_reader import RecordReader

# The fields in which one run of a cell differs from the next, though nothing has changed.
INCIDENTAL = ("run", "time", "recorded", "not_before", "seconds", "cached", "kept", "log")
_UNUSED = ("key", "lock", "runtime")  # no rule reads these
_DATES = ("run", "time", "recorded")
_COMPARED = ("version", *(spec.name for spec in fields(Record) if spec.name not in INCIDENTAL + _UNUSED))
_SHARED = ("axes", "recipe", "declared", "locked", "input_digests")  # many records have the same value of each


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
    newest: dict[bytes, Record] = {}  # by a digest of the result
    shared: dict[tuple[str, bytes], Any] = {}
    undecoded = []
    for line in reader.lines():
        sketch = line.decode(decoder)
        if sketch is None:
            undecoded.append(reader.parse(line))
            continue
        result = _digest_of_result(sketch)
        held = newest.get(result)
        if held and age_order(held) > age_order(sketch):
            continue
        record = reader.parse(line)
        if record:
            newest[result] = newer(held, _light(record, sketch, shared))
    return [*newest.values(), *filter(None, undecoded)]


def _digest_of_result(sketch: Any) -> bytes:
    texts = msgspec.structs.astuple(sketch)[len(_DATES) :]
    return hashlib.sha256(b"\n".join(texts)).digest()


def _light(record: Record, sketch: Any, shared: dict[tuple[str, bytes], Any]) -> Record:
    """Drops what no rule needs. A value that is written just like an earlier record's becomes that same object."""
    values = {}
    for name in _SHARED:
        text = bytes(getattr(sketch, name))
        if text:  # an older record lacks the field, and its upgrade has made the value
            values[name] = shared.setdefault((name, text), getattr(record, name))
    installed = {sys.intern(name): sys.intern(version) for name, version in record.installed.items()}
    log = "" if record.status is Status.PASS else record.log
    return replace(record, installed=installed, key=None, lock="", runtime="", log=log, **values)
