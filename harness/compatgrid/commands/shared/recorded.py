"""The job of one recorded cell, for `shell` and `repro`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from compatgrid.backends.choose import choose_executor, for_strangers
from compatgrid.backends.docker.executor import DockerExecutor
from compatgrid.backends.local import LocalExecutor
from compatgrid.base.errors import Unrunnable, UsageError
from compatgrid.commands.downstream.dependent_suites import is_of_dependent
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.expand import Selection, expand
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.model.record import Record, WriterRecord
from compatgrid.pipeline.jobs import JobMaker
from compatgrid.pipeline.writers import Writers
from compatgrid.resolve.catalog import open_catalog
from compatgrid.resolve.replay import as_recorded
from compatgrid.results.history import find_histories, read_histories
from compatgrid.results.recipes import cell_of
from compatgrid.store.store import Store, open_store


@contextmanager
def open_cell(
    wanted: str, file: Path | None, results: Path | None, *, backend: str, bake: bool = False, here: bool = True
) -> Iterator[tuple[Cell, Job, Store, DockerExecutor | LocalExecutor]]:
    """The cell as it is defined, and locked as it was recorded. One that has never run is locked as of now."""
    folder = results_folder(file, results)
    cell, record = find_cell(wanted, file, folder)
    if is_of_dependent(cell.scenario.name, optional_matrix(file)):
        backend = for_strangers(backend)
    with open_store() as store:
        executor = choose_executor(store, backend, [cell.settings.base_image], bake=bake)
        maker = JobMaker(store, executor, folder)
        pinned = as_recorded(cell, record) if record else cell
        try:
            if here:
                maker.check_host(pinned)
            lock = maker.resolver.lock(pinned)
            writer = _writer_of(pinned, record, store, Writers(store, executor, maker))
            resolved = maker.resolve(pinned, lock, writer, for_this_host=here)
        except Unrunnable as error:
            raise UsageError(f"the environment of {cell.id} cannot be made on this host: {error}") from None
        yield cell, maker.complete(resolved), store, executor


def _writer_of(cell: Cell, record: Record | None, store: Store, writers: Writers) -> WriterRecord | None:
    """Returns the recorded writer if its data is still in the cache. Otherwise it runs the cell's writer, if any."""
    recorded = record.writer if record else None
    if recorded and recorded.output and store.inputs.has_output(recorded.output):
        return recorded
    writer, problem = writers.run(cell)
    if problem:
        raise problem
    return writer


def find_cell(wanted: str, file: Path | None, folder: Path) -> tuple[Cell, Record | None]:
    """Finds a cell and its current record. The matrix file defines the cell if it has it, and otherwise the record."""
    matrix = optional_matrix(file)
    record = None
    why_no_record = ""
    try:
        record = find_histories(read_histories(folder, partial=True), wanted)[0].current
    except UsageError as error:
        why_no_record = str(error)
    if matrix:
        with suppress(UsageError), open_catalog() as catalog:
            only = Selection(profiles=None, ids=(record.id if record else wanted,))
            return expand(matrix, only, catalog, to_run=False)[0], record
    if record is None:
        raise UsageError(why_no_record)
    return cell_of(record, matrix.root if matrix else Path.cwd()), record
