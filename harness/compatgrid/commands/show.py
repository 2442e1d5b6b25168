"""`compatgrid show`"""

from dataclasses import replace

from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.options import CellId, File, Json, Results
from compatgrid.commands.shared.printing import print_json, say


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
    from compatgrid.output.selected import SelectedCells, defined_cells, with_todays_inputs
    from compatgrid.results.definition import CurrentDefinitions
    from compatgrid.results.folder import read_records
    from compatgrid.results.history import find_histories, histories
    from compatgrid.results.test_results import read_test_results

    matrix, folder = optional_matrix(file), results_folder(file, results)
    found = viewing.read_histories(folder, partial=True)
    wanted = find_histories(found, cell)[0].current.id
    digits = wanted.rpartition("-")[2].encode()
    whole = find_histories(histories(read_records(folder, lambda line: digits in line, partial=True)), wanted)
    defined = None
    if not whole[0].current.is_partial:
        defined = defined_cells(
            [one.current for one in found if one.current.scenario == whole[0].current.scenario], matrix
        ).get(wanted)
    definitions = CurrentDefinitions(folder)
    selected = SelectedCells(recorded=[(history, defined) for history in whole], missing=[])
    history, *others = (
        one for one, _ in with_todays_inputs(selected, definitions, slim=lambda record: record).recorded
    )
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
            "elsewhere": [
                {"platform": r.platform, "backend": r.backend, "gpu": r.gpu, "status": r.status, "run": r.run}
                for r in elsewhere
            ],
        }
        print_json({"version": FORMAT_VERSION, **record.to_json(), **extra})
    else:
        entry = ReportCell(record=record, attempt=history.attempt, edited=edited)
        print(cell_text(entry, known, rerun, viewing.screen(), kept_paths(record.kept)))
    for other in elsewhere:
        host = None if other.ran_like(record) else other.host_title
        place = ", ".join(filter(None, [other.platform, host, other.card]))
        say(f"On {place} it is {other.status}, as of run {other.run}.")
