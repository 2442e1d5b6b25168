"""Names the failures that a `known` entry describes. It is applied when viewing, so a new entry needs no new run."""

from collections.abc import Sequence
from dataclasses import replace

from harness.matrix.blocks import Known
from harness.matrix.selectors import matches
from harness.model.axes import package_of
from harness.model.record import Failure, Record
from harness.model.status import Status


def apply_known(record: Record, entries: Sequence[Known]) -> Record:
    if record.status is not Status.FAIL or record.error is None:
        return record
    names = [entry.name if (entry := entry_for(record, failure, entries)) else None for failure in record.all_failures]
    if all(names):
        return replace(record, status=Status.KNOWN, known=names[0])
    return replace(record, error=record.failures[names.index(None)]) if any(names) else record  # the one that is news


def entry_for(record: Record, failure: Failure, entries: Sequence[Known]) -> Known | None:
    """An entry may describe the failure itself, or the way in which the command ended because of it."""
    described = (entry for seen in (failure, record.exit) if seen for entry in entries if describes(entry, seen))
    return next((entry for entry in described if covers(entry, record)), None)


def describes(entry: Known, failure: Failure) -> bool:
    return entry.error in (None, failure.type) and entry.match.strip() in failure.message


def covers(entry: Known, record: Record) -> bool:
    """Whether the cell is one that the entry is about, whatever became of it."""
    if entry.scenarios and record.scenario not in entry.scenarios:
        return False
    versions = record.versions
    return all(matches((test,), versions) or _as_written(test.name, test.alternatives, record) for test in entry.where)


def _as_written(name: str, alternatives: Sequence[str], record: Record) -> bool:
    """`where: {thinc: pre}` is about the axis as written."""
    return any(package_of(axis) == name and value in alternatives for axis, value in record.axes.items())
