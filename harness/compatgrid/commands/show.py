"""`compatgrid show`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.options import CellId, File, Json, Results
from compatgrid.commands.shared.printing import print_json, say

if TYPE_CHECKING:
    from compatgrid.matrix.blocks import Matrix
    from compatgrid.model.cell import Cell
    from compatgrid.model.record import Record
    from compatgrid.results.definition import CurrentDefinitions
    from compatgrid.results.history import History


def command(cell: CellId, file: File = None, results: Results = None, as_json: Json = False) -> None:
    """Show a recorded cell: its lock, log and error, and the command that runs it again.

    You can give just the last part of the id, after the dash.

    \b
    Examples:
      compatgrid show import-3f9a1c2e
      compatgrid show 3f9a1c2e --json | jq -r .lock
    """
    from compatgrid.backends.kept_folders import kept_paths
    from compatgrid.commands.shared.workplace import optional_matrix, results_folder
    from compatgrid.judge.known import apply_known
    from compatgrid.model.record import FORMAT_VERSION
    from compatgrid.output.cell_details import cell_text
    from compatgrid.output.entries import ReportCell
    from compatgrid.output.json_report import attempt_json
    from compatgrid.output.public import public
    from compatgrid.output.rerun import rerun_command
    from compatgrid.results.definition import CurrentDefinitions
    from compatgrid.results.test_results import read_test_results

    matrix = optional_matrix(file)
    folder = results_folder(file, results)
    definitions = CurrentDefinitions(folder)
    (history, *others), defined = _find_cell(cell, folder, matrix, definitions)
    known = matrix.known if matrix else ()
    record = apply_known(history.current, known)
    shown = public(record)
    record = replace(record, notes=shown.notes, cause=shown.cause, host_suspicions=shown.host_suspicions)
    elsewhere = [apply_known(other.current, known) for other in others]

    rerun = rerun_command(record, defined, viewing.given_options(file, results))
    edited = definitions.changes(record, defined)

    if as_json:
        extra = {
            "stale": bool(edited),
            "attempt": attempt_json(history.attempt),
            "rerun": rerun,
            "kept_paths": kept_paths(record.kept),
            "test_outcomes": read_test_results(folder, record),
            "elsewhere": [_elsewhere_json(other) for other in elsewhere],
        }
        print_json({"version": FORMAT_VERSION, **record.to_json(), **extra})
    else:
        entry = ReportCell(record=record, attempt=history.attempt, edited=edited)
        print(cell_text(entry, known, rerun, viewing.screen(), kept_paths(record.kept)))
    for other in elsewhere:
        host = None if other.ran_like(record) else other.host_title
        place = ", ".join(filter(None, [other.platform, host, other.card]))
        say(f"On {place} it is {other.status}, as of run {other.run}.")


def _find_cell(
    given: str, folder: Path, matrix: "Matrix | None", definitions: "CurrentDefinitions"
) -> "tuple[list[History], Cell | None]":
    """The cell's whole history on each platform, and the cell as the matrix file has it now, if it does."""
    from compatgrid.output.selected import SelectedCells, defined_cells, with_todays_inputs
    from compatgrid.results.history import find_histories, histories
    from compatgrid.results.record_reader import read_records

    # All records are read without their locks and logs, and then only this cell's are read again, whole.
    slim = viewing.read_histories(folder, partial=True)
    cell_id = find_histories(slim, given)[0].current.id
    records = read_records(folder, cells={cell_id}, partial=True)
    whole = find_histories(histories(records), cell_id)

    current = whole[0].current
    defined = None
    if not current.is_partial:
        of_scenario = [history.current for history in slim if history.current.scenario == current.scenario]
        defined = defined_cells(of_scenario, matrix).get(cell_id)
    selected = SelectedCells(recorded=[(history, defined) for history in whole], missing=[])
    selected = with_todays_inputs(selected, definitions, slim=lambda record: record)
    return [history for history, _ in selected.recorded], defined


def _elsewhere_json(record: "Record") -> dict[str, object]:
    return {
        "platform": record.platform,
        "backend": record.backend,
        "gpu": record.gpu,
        "status": record.status,
        "run": record.run,
    }
