"""A lab with one recorded cell in it, for `shell` and `repro`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.cli.project import optional_matrix, results_folder
from harness.errors import Unrunnable, UsageError
from harness.locks.catalog import open_catalog
from harness.matrix.expand import Selection, expand
from harness.matrix.model import Cell
from harness.pipeline.lab import Lab
from harness.pipeline.opening import open_lab
from harness.pipeline.ready import Ready
from harness.pipeline.replay import as_recorded
from harness.records.folder import read_records
from harness.records.recipes import cell_of, find_record
from harness.records.record import Record


@contextmanager
def open_cell(
    wanted: str, file: Path | None, results: Path | None, *, backend: str, bake: bool = False, here: bool = True
) -> Iterator[tuple[Lab, Cell, Ready]]:
    """One cell as it is defined, and locked as it was recorded. One that has never run is locked as of now."""
    folder = results_folder(file, results)
    cell, record = _find_cell(wanted, file, folder)
    with open_lab(folder, backend=backend, bake=bake, base_images=[cell.settings.base_image]) as lab:
        pinned = as_recorded(cell, record) if record else cell
        try:
            if here:
                lab.gpus.screen(pinned)
            ready = lab.ready(pinned, lab.lock(pinned), here=here)
        except Unrunnable as error:
            raise UsageError(f"{cell.id} has no environment here: {error}") from None
        yield lab, cell, ready


def _find_cell(wanted: str, file: Path | None, folder: Path) -> tuple[Cell, Record | None]:
    matrix, record, absent = optional_matrix(file), None, None
    try:
        record = find_record(read_records(folder), wanted)
    except UsageError as error:
        absent = error
    if matrix:
        with suppress(UsageError), open_catalog() as catalog:
            return expand(matrix, Selection(profiles=None, ids=(record.id if record else wanted,)), catalog)[0], record
    if record is None:
        raise UsageError(str(absent))
    return cell_of(record, matrix.root if matrix else Path.cwd()), record
