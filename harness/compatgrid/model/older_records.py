"""Upgrades a record that an earlier release wrote, as it is read.

Those releases kept some facts only in a sentence, or in the text of the lock. This file alone reads them back.
Its patterns are the words of those releases, and stay as they are when today's words change.
"""

import re
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Annotated, Any

from pydantic import WrapValidator

from compatgrid.model.cell import cell_id
from compatgrid.model.origin import Origin
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status

# A line of a results file that has this needs no upgrade. It is the start of the field that was added last,
# after the field before it, since a package or a variable may have the same name.
NEWEST_FIELD = b',"inferred":false,"origin":'

_CAUSE = re.compile(
    r"Caused by (?:an exception in a child process: |the test (?P<test>.+?): )?(?P<type>[\w.]+)(?:: (?P<message>.*))?"
)
_SUSPICION = re.compile(
    r"The disk had only|It reports a full disk|A connection failed|A port was in use|It ran out of memory|The library "
    r"|The cell has no .*If that is a program|Exit status 127|It was killed|This signal often"
)
_BEYOND_CARD = re.compile("the build has no code for this card|it is built for compute capability|needs driver")
_STOPPED_EARLY = re.compile(r"^!+ (?:.*: )?stopping after \d+ failures !+$", re.MULTILINE)
_LOCK_LINE = re.compile(r"^(?P<name>[^=\s]+)==\S+(?: +# built from (?P<source>.+))?", re.MULTILINE)


def upgrade(record: Record, stored_fields: Container[str]) -> Record:
    """Fills in each field that the record was stored without."""
    filled: dict[str, Any] = {}
    if "cause" not in stored_fields:
        filled["cause"] = _cause_in(record.notes)
    if "host_suspicions" not in stored_fields:
        filled["host_suspicions"] = tuple(filter(_SUSPICION.match, record.notes))
    if "beyond_card" not in stored_fields:
        filled["beyond_card"] = _was_beyond_card(record)
    if "stopped_early" not in stored_fields:
        filled["stopped_early"] = bool(_STOPPED_EARLY.search(record.log))
    if "locked" not in stored_fields and record.lock:  # a published report has neither
        filled |= _fields_from_lock(record.lock)
    if record.writer and record.writer.lock and not record.writer.locked:
        filled["writer"] = replace(record.writer, **_fields_from_lock(record.writer.lock))
    if "origin" not in stored_fields and has_id_of_search_step(record):
        filled["origin"] = Origin()
    return replace(record, **filled) if filled else record


def has_id_of_search_step(record: Record, indexes: object = None) -> bool:
    """Whether its id is one that a search gave. In the oldest records, the cell's `indexes` entered that id."""
    settings = {name: value for name, value in record.recipe.items() if name not in ("script", "command")}
    if indexes:
        settings["indexes"] = indexes
    return record.id == cell_id(record.scenario, record.axes, {"search": settings})


def _cause_in(notes: tuple[str, ...]) -> Failure | None:
    for note in notes:
        found = _CAUSE.fullmatch(note)
        if found:
            return Failure(type=found["type"], message=found["message"] or "", test=found["test"])
    return None


def _was_beyond_card(record: Record) -> bool:
    skipped_by_host = record.status is Status.SKIPPED and not record.executed
    return skipped_by_host and bool(_BEYOND_CARD.search(record.reason or ""))


def _fields_from_lock(lock: str) -> dict[str, Any]:
    names = []
    built_from = {}
    for line in _LOCK_LINE.finditer(lock):
        names.append(line["name"])
        if line["source"]:
            built_from[line["name"]] = line["source"]
    return {"locked": tuple(names), "built_from": built_from}


def _read_and_upgrade(data: Any, validate: Callable[[Any], Record]) -> Record:
    record = validate(data)
    if isinstance(data, Record):
        return record
    return upgrade(record, stored_fields=data)


# The type to give pydantic wherever a record comes from a file: results, a published report, or a bundle.
StoredRecord = Annotated[Record, WrapValidator(_read_and_upgrade)]
