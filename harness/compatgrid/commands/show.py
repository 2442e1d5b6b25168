"""`compatgrid show`"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.backends.kept_folders import kept_paths
from compatgrid.base.json_model import JsonModel
from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.options import CellId, File, Json, Results
from compatgrid.commands.shared.printing import print_json, say, write_line
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Matrix
from compatgrid.model.cell import Cell
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.model.status import Status
from compatgrid.output.cell_details import cell_document
from compatgrid.output.entries import ReportCell
from compatgrid.output.json_report import AttemptJson, RecordJson, attempt_json
from compatgrid.output.public import public
from compatgrid.output.rerun import rerun_command
from compatgrid.output.selected import SelectedCells, defined_cells, with_todays_inputs
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.history import History, find_histories, histories
from compatgrid.results.record_reader import read_records
from compatgrid.results.test_results import read_test_results


class ElsewhereJson(JsonModel):
    """The cell's result on another platform, kind of host or card."""

    platform: str
    backend: str
    gpu: Mapping[str, str] | None
    status: Status
    run: str


class ShowJson(RecordJson):
    version: int = FORMAT_VERSION
    stale: bool
    attempt: AttemptJson | None
    rerun: str
    kept_paths: Mapping[str, str | None] | None
    test_outcomes: Mapping[str, str] | None
    elsewhere: Sequence[ElsewhereJson]


def command(cell: CellId, file: File = None, results: Results = None, as_json: Json = False) -> None:
    """Show a recorded cell: its lock, log and error, and the command that runs it again.

    You can give just the last part of the id, after the dash.

    \b
    Examples:
      compatgrid show import-3f9a1c2e
      compatgrid show 3f9a1c2e --json | jq -r .lock
    """
    matrix = optional_matrix(file)
    known = matrix.known if matrix else ()
    folder = results_folder(file, results)
    definitions = CurrentDefinitions(folder)
    found, defined = _find_cell(cell, folder, matrix, definitions)
    history, *others = found
    record = _with_public_notes(apply_known(history.current, known))
    elsewhere = [apply_known(other.current, known) for other in others]
    entry = ReportCell(record=record, attempt=history.attempt, edited=definitions.changes(record, defined))
    rerun = rerun_command(record, defined, viewing.given_options(file, results))

    if as_json:
        print_json(_show_json(entry, rerun, elsewhere, folder))
    else:
        document = cell_document(entry, known, rerun, kept_paths(record.kept))
        write_line(to_terminal(document, viewing.screen()), sys.stdout)
    for other in elsewhere:
        say(_other_result(other, record))


def _find_cell(
    given: str, folder: Path, matrix: Matrix | None, definitions: CurrentDefinitions
) -> tuple[list[History], Cell | None]:
    """Returns the cell's whole history on each platform, and the cell as the matrix file has it now, if it does."""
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
    selected = with_todays_inputs(selected, definitions, keep_bulk=True)
    return [history for history, _ in selected.recorded], defined


def _with_public_notes(record: Record) -> Record:
    """Takes the secrets out of the notes. The axes and the recipe stay whole, since the cell is run again by them."""
    shown = public(record)
    return replace(record, notes=shown.notes, cause=shown.cause, host_suspicions=shown.host_suspicions)


def _show_json(entry: ReportCell, rerun: str, elsewhere: Sequence[Record], folder: Path) -> ShowJson:
    return ShowJson(
        record=entry.record,
        stale=entry.stale,
        attempt=attempt_json(entry.attempt),
        rerun=rerun,
        kept_paths=kept_paths(entry.record.kept),
        test_outcomes=read_test_results(folder, entry.record),
        elsewhere=[ElsewhereJson.model_validate(other, from_attributes=True) for other in elsewhere],
    )


def _other_result(other: Record, shown: Record) -> str:
    place = [other.platform]
    if not other.ran_like(shown):
        place.append(other.host_title)
    if other.card:
        place.append(other.card)
    return f"On {', '.join(filter(None, place))} it is {other.status}, as of run {other.run}."
