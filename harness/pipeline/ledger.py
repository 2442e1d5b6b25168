"""Turns verdicts into records, and appends them to the run's file."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.backends.job import Backend
from harness.errors import HarnessError
from harness.locks.model import Lock
from harness.locks.target import host_platform
from harness.matrix.model import Cell
from harness.pipeline.ready import Ready
from harness.pipeline.reuse import History
from harness.pipeline.verdict import Verdict
from harness.records.folder import RunFile, new_run_name, read_records
from harness.records.recipes import recipe_of
from harness.records.record import Record, timestamp
from harness.text import without_credentials

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, results: Path, backend: Backend) -> None:
        self.run = new_run_name()
        self.history = History(read_records(results))
        self.unrecorded = 0
        self._file, self._backend = RunFile(results, self.run), backend

    def write(
        self,
        cell: Cell,
        verdict: Verdict,
        *,
        lock: Lock | None,
        ready: Ready | None,
        measured: str | None,
    ) -> Record:
        """`measured` is the time of a result that is reused."""
        record = replace(
            to_record(cell, verdict),
            run=self.run,
            time=measured or timestamp(),
            backend=self._backend.name,
            platform=self._platform(cell),
            cached=measured is not None,
        )
        if lock:
            record = replace(record, installed=lock.versions, lock=lock.text, declared=lock.declared)
            record = replace(record, python=lock.runtime.python, runtime=lock.runtime.text)
        if ready:
            key = ready.key if verdict.reusable else None
            record = replace(record, key=key, gpu=ready.gpu, script_digest=ready.work.script_digest)
        self.history.add(record)
        try:
            self._file.append(record)
        except HarnessError as error:  # the grid is still worth printing
            if not self.unrecorded:
                log.error("%s", error)
            self.unrecorded += 1
        return record

    def _platform(self, cell: Cell) -> str:
        with suppress(HarnessError, OSError):
            return str(self._backend.host(cell.settings.base_image).platform)
        return str(host_platform())


def to_record(cell: Cell, verdict: Verdict) -> Record:
    return Record(
        id=cell.id,
        scenario=cell.scenario.name,
        axes={axis: without_credentials(value) for axis, value in cell.axes.items()},
        status=verdict.status,
        reason=verdict.reason,
        error=verdict.error,
        failures=verdict.failures,
        log=verdict.log,
        seconds=round(verdict.seconds, 2),
        executed=verdict.executed,
        time=timestamp(),
        recorded=timestamp("microseconds"),
        probe=cell.probe,
        forced=bool(cell.settings.override),
        recipe=recipe_of(cell),
    )
