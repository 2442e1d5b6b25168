"""Appends a run's records to its file, and finds the earlier ones that it may reuse."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from compatgrid.base.errors import HarnessError
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.clock import Dated, age_order, just_after, newer, sortable
from compatgrid.results.folder import RunFile, from_line, new_run_name
from compatgrid.results.record_reader import RecordLabel, RecordReader, read_records
from compatgrid.results.test_results import SuiteResultStore

log = logging.getLogger(__name__)


class _StoredLine(NamedTuple):
    """A record that is still on disk: when it was made, and where its line starts."""

    run: str
    time: str
    recorded: str
    path: Path
    offset: int


class _EarlierRuns:
    """What a run needs to know of the records before it. Only a record that is reused is ever parsed."""

    def __init__(self, results: Path) -> None:
        self.seconds: dict[str, float] = {}  # the longest that each cell has taken
        self.newest_date = ""
        self._by_key: dict[str, Record | _StoredLine] = {}  # the newest for each set of inputs
        self._unrepeatable: dict[str, Dated] = {}  # each cell's last timeout, or the like
        reader = RecordReader(results, partial=True)
        self.dates = reader.dates
        for line in reader.lines():
            label = line.label()
            if label and self.dates.is_sound(label):
                self._add(label, _StoredLine(label.run, label.time, label.recorded, line.path, line.offset))
                continue
            record = reader.parse(line)
            if record:
                self.add(record)

    def add(self, record: Record) -> None:
        # Only the verdict is ever reused, and a run may write 100,000 records.
        light = replace(record, installed={}, writer=None, lock="", locked=(), runtime="", declared={}, recipe={})
        self._add(record, light)

    def _add(self, label: Record | RecordLabel, kept: Record | _StoredLine) -> None:
        self.seconds[label.id] = max(label.seconds, self.seconds.get(label.id, 0))
        self.newest_date = max(self.newest_date, sortable(label.recorded))
        if label.key:
            self._by_key[label.key] = newer(self._by_key.get(label.key), kept)
        elif label.status in (Status.FAIL, Status.FLAKY):
            self._unrepeatable[label.id] = newer(self._unrepeatable.get(label.id), kept)

    def find(self, key: str | None, cell_id: str) -> Record | None:
        """Returns the record with this key, unless it would hide the cell's newer timeout."""
        found = self._by_key.get(key or "")
        if not found:
            return None
        timeout = self._unrepeatable.get(cell_id)
        if timeout and age_order(timeout) >= age_order(found):
            return None
        if isinstance(found, Record):
            return found
        return _read_again(found, key)


def _read_again(stored: _StoredLine, key: str | None) -> Record | None:
    """Returns the line's record, or None if it is damaged or gone. Its cell then simply runs again."""

    def is_wanted(record: Record) -> bool:
        return record.key == key and age_order(record) == age_order(stored)

    with suppress(OSError):
        with stored.path.open("rb") as stream:
            stream.seek(stored.offset)
            record = from_line(stream.readline())
        if record and is_wanted(record):
            return record
    # `prune` may have removed earlier lines of the file in the meantime.
    return next(filter(is_wanted, read_records(stored.path, partial=True)), None)


class RecordWriter:
    def __init__(self, results: Path) -> None:
        self.run = new_run_name()
        self.unrecorded = 0
        self._file = RunFile(results, self.run)
        self._tests = SuiteResultStore(results)  # before reading, so that `prune` keeps what may be reused
        self._earlier = _EarlierRuns(results)
        if self._earlier.dates.note_future_runs(results, self.run):
            self._earlier = _EarlierRuns(results)
        self._not_before = just_after(self._earlier.newest_date)

    def write(self, record: Record, test_results: Mapping[str, str] | None = None) -> Record:
        """Stores the record as this run's. `test_results` says whether each test passed, failed or was skipped."""
        record = replace(record, run=self.run, not_before=self._not_before)
        if test_results is not None:
            try:
                record = replace(record, test_results=self._tests.write(test_results))
            except HarnessError as error:
                log.warning("%s", error)
        self._earlier.add(record)
        try:
            self._file.append(record)
        except HarnessError as error:  # the grid is still worth printing
            if not self.unrecorded:
                log.error("%s", error)
            self.unrecorded += 1
        return record

    def reusable(self, key: str | None, cell_id: str) -> Record | None:
        """Returns the newest record with these inputs."""
        return self._earlier.find(key, cell_id)

    def has_record(self, cell_id: str) -> bool:
        return cell_id in self._earlier.seconds

    def duration(self, cell_id: str) -> float:
        """Returns how long the cell has taken before, in seconds."""
        return self._earlier.seconds.get(cell_id, 0)
