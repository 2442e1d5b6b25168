"""The Python API: load a matrix, run it, and read what is recorded, as pandas DataFrames."""

import logging
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from compatgrid.base.errors import CompatgridError, UsageError
from compatgrid.base.text import printable, without_credentials
from compatgrid.grid_run.measuring import FailOn, GridRun, RunChoices
from compatgrid.judge.known import apply_known
from compatgrid.matrix.adhoc import read_selection
from compatgrid.matrix.blocks import Matrix, base_images
from compatgrid.matrix.expand import Selection, expand, select_blocks
from compatgrid.matrix.load import load_matrix
from compatgrid.output.entries import ReportCell
from compatgrid.output.public import without_bulk
from compatgrid.output.selected import select, with_todays_inputs
from compatgrid.pipeline.cell_runner import open_runner
from compatgrid.resolve.catalog import open_catalog
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.history import read_histories

__all__ = ["CompatgridError", "load", "report", "run"]

log = logging.getLogger(__name__)
Place = str | os.PathLike[str]
Names = str | Iterable[str]
BACKENDS = ("auto", "docker", "local")


class _Row(NamedTuple):
    """The columns that follow a cell's axes."""

    status: str
    expected: bool
    known: str | None
    error: str | None
    message: str | None
    failed_tests: list[str | None]
    installed: dict[str, str]
    time: pd.Timestamp
    seconds: float
    cached: bool
    probe: bool
    forced: bool
    tests: Mapping[str, int] | None
    notes: list[str]
    host: str | None
    stale: bool


def load(file: Place = "matrix.yaml") -> Matrix:
    """Reads a matrix file. Raises CompatgridError with all that is wrong with it."""
    return load_matrix(Path(file))


def run(
    matrix: Matrix | Place = "matrix.yaml",
    *,
    scenarios: Names = (),
    profile: Names = "default",
    where: Names = (),
    as_of: str | None = None,
    results: Place | None = None,
    backend: str | None = None,
    jobs: int | None = None,
    rerun: bool = False,
    cluster: Place | None = None,
    allow_unencrypted: bool = False,
    arguments: Names = (),
    failed: bool = False,
    exit_first: bool = False,
    verbose: bool = False,
    fail_on: str = "unexpected",
    baseline: Place | None = None,
) -> pd.DataFrame:
    """Runs and records cells, as `compatgrid run` does, whose exit code is in `attrs["exit_code"]`."""
    matrix = matrix if isinstance(matrix, Matrix) else load(matrix)
    selection = _selection(scenarios, profile, where, as_of)
    backend = backend or os.environ.get("COMPATGRID_BACKEND") or "auto"
    if backend not in BACKENDS:
        raise UsageError(f"backend must be one of {', '.join(BACKENDS)}")
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise UsageError("jobs must be a number from 1")
    if fail_on not in list(FailOn):
        raise UsageError(f"fail_on must be one of {', '.join(FailOn)}")
    choices = RunChoices(
        arguments=_listed(arguments),
        failed=failed,
        exit_first=exit_first,
        fail_on=FailOn(fail_on),
        baseline=None if baseline is None else Path(baseline),
    )
    images = base_images(select_blocks(matrix, selection))
    with open_runner(
        _folder(matrix, results),
        images,
        backend=backend,
        jobs=jobs,
        rerun=rerun,
        cluster=None if cluster is None else os.fspath(cluster),
        allow_unencrypted=allow_unencrypted,
    ) as runner:
        grid_run = GridRun(runner, expand(matrix, selection, runner.catalog), matrix.known, choices)
        for record in grid_run.measure(show=_show if verbose else None):
            log.info("%s: %s", record.id, record.status)
    for warning in grid_run.warnings():
        log.warning("%s", warning)
    cells = {cell.id: cell for cell in grid_run.cells}
    frame = _frame([ReportCell(record=record, cell=cells[record.id]) for record in grid_run.records])
    exit_code, _ = grid_run.conclude()
    frame.attrs["exit_code"] = int(exit_code)
    if choices.is_gated:
        frame.attrs["regressions"] = [change.record.id for change in grid_run.regressions]
    return frame


def _show(lines: str) -> None:
    print(printable(lines), file=sys.stderr, flush=True)


def report(
    matrix: Matrix | Place = "matrix.yaml",
    *,
    scenarios: Names = (),
    profile: Names = (),
    where: Names = (),
    as_of: str | None = None,
    results: Place | None = None,
) -> pd.DataFrame:
    """The newest verdict of each recorded cell of the matrix, in every profile unless one is named. Runs nothing."""
    matrix = matrix if isinstance(matrix, Matrix) else load(matrix)
    folder = _folder(matrix, results)
    selection = _selection(scenarios, profile, where, as_of)
    selected = select(read_histories(folder, without_bulk), matrix, selection, open_catalog=open_catalog)
    definitions = CurrentDefinitions(folder)
    selected = with_todays_inputs(selected, definitions)
    entries = []
    for history, cell in selected.recorded:
        if cell:
            record = apply_known(history.current, matrix.known)
            entries.append(ReportCell(record=record, cell=cell, edited=definitions.changes(record, cell)))
    return _frame(entries)


def _folder(matrix: Matrix, results: Place | None) -> Path:
    return Path(results) if results else matrix.root / "results"


def _selection(scenarios: Names, profile: Names, where: Names, as_of: str | None) -> Selection:
    settings = {"as_of": str(as_of) if as_of else None}  # a caller may give a date
    return read_selection(_listed(scenarios), _listed(profile), _listed(where), settings)


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _frame(entries: Sequence[ReportCell]) -> pd.DataFrame:
    """A row for each cell, and a column for each axis. An axis that is named like another column gets a prefix."""
    taken = ("id", "scenario", *_Row._fields)
    axis_columns: list[str] = []
    rows = []
    for entry in entries:
        row: dict[str, object] = {"id": entry.record.id, "scenario": entry.record.scenario}
        for axis, value in entry.record.axes.items():
            column = f"axis.{axis}" if axis in taken else axis
            if column not in axis_columns:
                axis_columns.append(column)
            row[column] = without_credentials(value)
        rows.append(row | _row(entry)._asdict())
    return pd.DataFrame(rows, columns=["id", "scenario", *axis_columns, *_Row._fields]).set_index("id")


def _row(entry: ReportCell) -> _Row:
    record = entry.record
    return _Row(
        status=entry.state,
        expected=entry.is_expected,
        known=record.known,
        error=record.error.type if record.error else None,
        message=record.error.message if record.error else record.reason,
        failed_tests=[failure.test for failure in record.failures],
        installed=dict(record.installed),
        time=pd.Timestamp(record.time),
        seconds=record.seconds,
        cached=record.cached,
        probe=record.probe,
        forced=record.forced,
        tests=record.tests,
        notes=list(record.notes),
        host=record.host,
        stale=entry.stale,
    )
