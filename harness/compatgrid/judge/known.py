"""Names the failures that a `known` entry describes. It is applied when viewing, so a new entry needs no new run."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from compatgrid.base.text import without_credentials
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selector_index import SelectorIndex
from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import package_of
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.model.test_ids import matches_test


def apply_known(record: Record, entries: Sequence[Known]) -> Record:
    """Gives a failed record the status `known` if entries describe all of its failures."""
    if record.status is not Status.FAIL or record.error is None:
        return record
    names = []
    for failure in record.all_failures:
        entry = entry_for(record, failure, entries)
        names.append(entry.name if entry else None)
    if all(names):
        return replace(record, status=Status.KNOWN, known=names[0])
    if any(names):  # its error is then the first failure that is news
        return replace(record, error=record.failures[names.index(None)])
    return record


def failed_tests(record: Record, entries: Sequence[Known]) -> dict[str, str | None]:
    """Each failed test, with the name of its entry. A test that failed twice, as in teardown, needs both covered."""
    found: dict[str, str | None] = {}
    for failure in record.failures:
        if failure.test:
            entry = entry_for(record, failure, entries)
            found[failure.test] = found.get(failure.test, entry.name) if entry else None
    return found


def entry_for(record: Record, failure: Failure, entries: Sequence[Known]) -> Known | None:
    """An entry may describe the failure itself, or the way in which the command ended because of it."""
    ending = record.exit and replace(record.exit, test=failure.test)
    entries = _candidates(record, entries)
    for seen in filter(None, (failure, ending)):
        for entry in entries:
            if describes(entry, seen) and covers(entry, record):
                return entry
    return None


def describes(entry: Known, failure: Failure) -> bool:
    message = without_credentials(failure.message)  # an older record may hold more of an address than an entry does
    if entry.error not in (None, failure.type) or entry.match.strip() not in message:
        return False
    return not entry.test or bool(failure.test and matches_test(entry.test, failure.test))


def covers(entry: Known, record: Record) -> bool:
    """Whether the cell is one that the entry is about, whatever became of it."""
    if entry.scenarios and record.scenario not in entry.scenarios:
        return False
    versions = record.versions
    return all(matches((test,), versions) or _as_written(test.name, test.alternatives, record) for test in entry.where)


class _KnownIndex:
    def __init__(self, entries: Sequence[Known]) -> None:
        self.entries, self.selectors = tuple(entries), SelectorIndex([entry.where for entry in entries])
        self.naming: dict[tuple[str, str], int] = defaultdict(int)
        for n, entry in enumerate(entries):
            for pair in ((test.name, value) for test in entry.where for value in test.alternatives):
                self.naming[pair] |= 1 << n


_last_index = [_KnownIndex(())]  # a command has one list of entries, which takes too long to hash for each record


def _candidates(record: Record, entries: Sequence[Known]) -> list[Known]:
    """In their order, the few that may cover the record."""
    if (index := _last_index[0]).entries != tuple(entries):
        index = _last_index[0] = _KnownIndex(entries)
    found = index.selectors.matching(versions := record.versions, versions.get)
    for axis, value in record.axes.items():
        found |= index.naming.get((package_of(axis), without_credentials(value)), 0)
    return [entries[bit.start()] for bit in re.finditer("1", f"{found:b}"[::-1])]


def _as_written(name: str, alternatives: Sequence[str], record: Record) -> bool:
    """`where: {thinc: pre}` is about the axis as written."""
    values = [value for axis, value in record.axes.items() if package_of(axis) == name]
    return any(without_credentials(value) in alternatives for value in values)
