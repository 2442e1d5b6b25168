"""Appends a run's records to its file, and finds the earlier ones that it may reuse."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from compatgrid.base.errors import HarnessError
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.clock import RecordDates, age_order, just_after, newer, sortable
from compatgrid.results.folder import RunFile, new_run_name, read_records, record_dates
from compatgrid.results.test_results import SuiteResultStore

log = logging.getLogger(__name__)


class ReusableRecords:
    """The newest record for each set of inputs."""

    def __init__(self) -> None:
        self._by_key: dict[str, Record] = {}
        self._unrepeatable: dict[str, Record] = {}  # each cell's last timeout, or the like

    def add(self, record: Record) -> None:
        # Only the verdict is ever reused, and a results folder may hold 100,000 records.
        light = replace(record, installed={}, writer=None, lock="", locked=(), runtime="", declared={}, recipe={})
        if record.key:
            self._by_key[record.key] = newer(self._by_key.get(record.key), light)
        elif record.status in (Status.FAIL, Status.FLAKY):
            self._unrepeatable[record.id] = newer(self._unrepeatable.get(record.id), light)

    def find(self, key: str | None, cell_id: str) -> Record | None:
        """The record with this key, unless it would hide the cell's newer timeout."""
        found = self._by_key.get(key or "")
        timeout = self._unrepeatable.get(cell_id)
        if found and timeout and age_order(timeout) >= age_order(found):
            return None
        return found


class RecordWriter:
    def __init__(self, results: Path) -> None:
        self.run = new_run_name()
        self.unrecorded = 0
        self._file = RunFile(results, self.run)
        self._tests = SuiteResultStore(results)  # before reading, so that `prune` keeps what may be reused
        dates = record_dates(results)
        self._read(results, dates)
        if dates.note_future_runs(results, self.run):
            self._read(results, record_dates(results))

    def write(self, record: Record, test_results: Mapping[str, str] | None = None) -> Record:
        """`test_results` says for each test's id whether it passed, failed or was skipped."""
        record = replace(record, run=self.run, not_before=self._not_before)
        if test_results is not None:
            try:
                record = replace(record, test_results=self._tests.write(test_results))
            except HarnessError as error:
                log.warning("%s", error)
        self._add(record)
        try:
            self._file.append(record)
        except HarnessError as error:  # the grid is still worth printing
            if not self.unrecorded:
                log.error("%s", error)
            self.unrecorded += 1
        return record

    def reusable(self, key: str | None, cell_id: str) -> Record | None:
        """The newest record with these inputs."""
        return self._reusable.find(key, cell_id)

    def has_record(self, cell_id: str) -> bool:
        return cell_id in self._seconds

    def duration(self, cell_id: str) -> float:
        """How long the cell has taken before, in seconds."""
        return self._seconds.get(cell_id, 0)

    def _read(self, results: Path, dates: RecordDates) -> None:
        self._reusable = ReusableRecords()
        self._seconds: dict[str, float] = {}
        newest = ""
        for record in read_records(results, partial=True, dates=dates):
            self._add(record)
            newest = max(newest, sortable(record.recorded))
        self._not_before = just_after(newest)

    def _add(self, record: Record) -> None:
        self._seconds[record.id] = max(record.seconds, self.duration(record.id))
        self._reusable.add(record)
