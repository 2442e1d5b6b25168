"""`compatgrid show`"""

from harness.cli import viewing
from harness.cli.options import CellId, File, Json, Results
from harness.cli.output import print_json, say


def command(cell: CellId, file: File = None, results: Results = None, as_json: Json = False) -> None:
    """Show a recorded cell: its lock, log and error, and the command that runs it again.

    The digits that end an id are enough.

    \b
    Examples:
      compatgrid show import-3f9a1c2e
      compatgrid show 3f9a1c2e --json | jq -r .lock
    """
    from harness.cli.project import optional_matrix, results_folder
    from harness.judge.known import apply_known
    from harness.matrix.expand import Selection
    from harness.model.record import FORMAT_VERSION
    from harness.report.cell import cell_text
    from harness.report.entries import ReportCell
    from harness.report.json_report import attempt_json
    from harness.report.rerun import rerun_command
    from harness.report.standing import select
    from harness.results.folder import read_records
    from harness.results.history import histories
    from harness.results.recipes import find_record

    matrix, folder = optional_matrix(file), results_folder(file, results)
    found = viewing.read_histories(folder)
    if not found:
        raise viewing.no_records(folder)
    wanted = find_record((history.standing for history in found), cell)
    digits = wanted.id.rpartition("-")[2].encode()
    platforms = histories(r for r in read_records(folder, lambda line: digits in line) if r.id == wanted.id)
    [history] = (history for history in platforms if history.standing.platform == wanted.platform)
    known = matrix.known if matrix else ()
    record = apply_known(history.standing, known)

    cells = {}
    if matrix and record.scenario in matrix.scenarios:
        standing = select(found, matrix, Selection(scenarios=(record.scenario,), profiles=None))
        cells = {other.standing.id: defined for other, defined in standing.recorded}
    rerun = rerun_command(record, cells.get(record.id), viewing.given_options(file, results))

    if as_json:
        extra = {"attempt": attempt_json(history.attempt), "rerun": rerun}
        print_json({"version": FORMAT_VERSION, **record.to_json(), **extra})
    else:
        issue = next((issue for issue in known if issue.name == record.known), None)
        print(cell_text(ReportCell(record=record, attempt=history.attempt), issue, rerun, viewing.screen()))
    for other in (other.standing for other in platforms if other is not history):
        say(f"On {other.platform} it is {apply_known(other, known).status}, as of run {other.run}.")
