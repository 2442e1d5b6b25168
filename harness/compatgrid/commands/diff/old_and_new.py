"""Reads what OLD or NEW names: a results folder, a run's file, a run, or one cell."""

from pathlib import Path

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.commands.shared import viewing
from compatgrid.model.record import Record
from compatgrid.output.public import without_bulk
from compatgrid.results.folder import record_files
from compatgrid.results.history import History, find_histories, histories, is_name_of_cell
from compatgrid.results.incomplete_runs import is_thinned
from compatgrid.results.record_reader import RecordReader


def is_path(given: str) -> bool:
    return bool(given) and Path(given).exists()


def read_side(given: str, results: Path) -> list[History] | Record:
    """Returns the cells of a folder or a run, or one cell's newest verdict."""
    if is_path(given):
        return _read_path(Path(given))
    for path in record_files(results):
        if path.stem == given:
            _check_whole(path)
    records = _records_of_run_or_cell(given, results)
    of_run = [record for record in records if record.run == given]
    if of_run:
        return histories(of_run)
    newest, *_ = find_histories(histories(records), given)
    return newest.current


def _read_path(path: Path) -> list[History]:
    if path.is_file():
        _check_whole(path)
    found = viewing.read_histories(path, optional=True)
    if not found:
        raise UsageError(f"nothing is recorded in {path}; give a results folder, or a run's file or name")
    return found


def _records_of_run_or_cell(given: str, results: Path) -> list[Record]:
    reader = RecordReader(results)
    other_names: set[str] = set()
    records = []
    for line in reader.lines():
        label = line.label() or reader.parse(line)
        if not label:
            continue
        if label.run != given and not is_name_of_cell(given, label.id):
            other_names.update((label.run, label.id))
            continue
        record = reader.parse(line)
        if record:
            records.append(without_bulk(record))
    if not records:
        hint = did_you_mean(given, other_names)
        raise UsageError(f"{given!r} is neither a file or folder, nor a run or cell in {results}{hint}")
    return records


def _check_whole(run_file: Path) -> None:
    """Refuses a thinned run: a cell that it has lost would be called new, though it may have regressed."""
    if is_thinned(run_file):
        raise UsageError(
            f"`prune --records` has removed some records of the run {run_file.stem}, so it cannot be compared;"
            " give a later run, or a copy of the results folder from before"
        )
