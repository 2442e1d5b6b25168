"""Locks the cells that have no record to take a lock from. This needs the indexes, and builds what has no wheel."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.backends.choose import choose_executor
from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import plural
from compatgrid.judge.verdict import PENDING
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record, WriterRecord
from compatgrid.pipeline.jobs import JobMaker
from compatgrid.pipeline.records import to_record
from compatgrid.pipeline.refusals import judge_error
from compatgrid.store.store import open_store

log = logging.getLogger(__name__)


def fresh_locks(cells: Sequence[Cell], results: Path, backend: str) -> dict[str, Record]:
    """Returns an unsaved record for each cell, by id. One that does not resolve has its reason, and no lock.

    Raises HarnessError if the host or an index fails.
    """
    log.info("Resolving %s with no recorded lock", plural(len(cells), "cell"))
    base_images = {cell.settings.base_image for cell in cells}
    with open_store() as store:
        executor = choose_executor(store, backend, base_images)
        resolver = JobMaker(store, executor, results).resolver

        def lock(cell: Cell) -> Record:
            try:
                record = to_record(cell, PENDING, lock=resolver.lock(cell))
                if cell.writer:
                    writer = to_record(cell.writer, PENDING, lock=resolver.lock(cell.writer))
                    record = replace(record, writer=_as_writers_record(writer))
            except Unrunnable as error:
                return to_record(cell, judge_error(error, cell, store))
            except HarnessError as error:
                reason = judge_error(error, cell, store).reason  # which holds no secret
                raise HarnessError(f"{cell.id} cannot be resolved: {reason}") from None
            return replace(record, backend=executor.name)

        records = in_parallel(lock, cells, executor.capacity)
    return {record.id: record for record in records}


def _as_writers_record(record: Record) -> WriterRecord:
    return WriterRecord(
        python=record.python,
        installed=record.installed,
        build_tools=record.build_tools,
        conda=record.conda,
        locked=record.locked,
        built_from=record.built_from,
    )
