"""`compatgrid diff`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from compatgrid.base.errors import ExitCode, UsageError, did_you_mean
from compatgrid.base.text import dumps
from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.formats import Format, choose_format, format_option, write_output
from compatgrid.commands.shared.options import AllProfiles, File, Force, Json, Output, Results, Where

if TYPE_CHECKING:
    from compatgrid.matrix.blocks import Matrix
    from compatgrid.matrix.expand import Selection
    from compatgrid.model.record import Record
    from compatgrid.output.changes import CellChange, Diff, DiffContext
    from compatgrid.results.history import History


FORMATS = (Format.TERMINAL, Format.MARKDOWN, Format.JSON)


def command(
    old: Annotated[
        str | None, Argument(metavar="OLD", help="The earlier side: a run's name or file, a results folder, or a cell.")
    ] = None,
    new: Annotated[str | None, Argument(metavar="NEW", help="The later side, given in the same way.")] = None,
    form: Annotated[
        Format | None, format_option(FORMATS, "The output format.  [default: by -o's suffix, or terminal]")
    ] = None,
    output: Output = None,
    force: Force = False,
    file: File = None,
    results: Results = None,
    profiles: AllProfiles = None,
    where: Where = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Leave out cells not run or reused since then.")] = None,
    as_json: Json = False,
) -> None:
    """Show regressions, fixes and new cells, with the packages that changed. Exit 1 on a regression.

    With no arguments, it compares each cell's last two verdicts. A test that newly fails is a regression,
    also in a cell that was failing already.

    \b
    Examples:
      compatgrid diff
      compatgrid diff last-night/results results
      compatgrid diff tests-3f9a1c2e tests-b06919f6
      compatgrid diff --format markdown -o issue.md
    """
    from compatgrid.commands.shared.workplace import optional_matrix, results_folder
    from compatgrid.matrix.adhoc import read_selection
    from compatgrid.output.changes import ChangeKind, DiffContext
    from compatgrid.results.test_results import SuiteResultReader

    if old is not None and new is None:
        raise UsageError("give both OLD and NEW, or neither to compare each cell's last two verdicts")
    form = choose_format(FORMATS, form, as_json=as_json, output=output)
    if since and old:
        raise UsageError("--since cannot be used with OLD and NEW; drop one or the other")

    matrix = optional_matrix(file)
    folder = results_folder(file, results)
    selection = read_selection(None, profiles, where, {})
    given_paths = [Path(side) for side in (old, new) if side and Path(side).exists()]
    options = viewing.given_options(file, results) if form is Format.TERMINAL else viewing.published_options(file)
    context = DiffContext(
        known=matrix.known if matrix else (), stored=SuiteResultReader(*given_paths, folder), options=options
    )
    if old is None or new is None:
        diff = _last_two_verdicts(folder, matrix, selection, since, context)
        cells = None
    else:
        diff, cells = _compare_sides(old, new, folder, selection, context, selects=bool(where or profiles))

    write_output(_render(diff, cells, form, output), output, form, force=force)
    if diff.of(ChangeKind.REGRESSION):
        raise Exit(ExitCode.NEWS)


def _last_two_verdicts(
    folder: Path, matrix: "Matrix | None", selection: "Selection", since: str | None, context: "DiffContext"
) -> "Diff":
    """Compares each cell with its earlier self. As in a report, cells that have left the matrix file are left out."""
    from compatgrid.output.report_content import Report
    from compatgrid.output.selected import NOTHING_SELECTED, select, with_todays_inputs
    from compatgrid.results.definition import CurrentDefinitions

    found = viewing.read_histories(folder)
    fresh_after = viewing.read_time(since)
    selected = select(found, matrix, selection)
    if not selected.recorded:
        raise UsageError(NOTHING_SELECTED)
    selected = with_todays_inputs(selected, CurrentDefinitions(folder))
    report = Report(selected=selected, matrix=matrix, since=fresh_after, stored=context.stored, options=context.options)
    return report.diff


def _compare_sides(
    old: str, new: str, folder: Path, selection: "Selection", context: "DiffContext", *, selects: bool
) -> "tuple[Diff, CellChange | None]":
    """Compares OLD with NEW. If these are two cells, it also returns the change from the one to the other."""
    from compatgrid.commands.diff.cell_diff import cells_diff
    from compatgrid.commands.diff.comparison import two_cells, two_sides

    first = _side(old, folder)
    second = _side(new, folder)
    if isinstance(first, list) and isinstance(second, list):
        return two_sides(first, second, selection, context), None
    if isinstance(first, list) or isinstance(second, list):
        raise UsageError(f"only one of {old!r} and {new!r} is a cell; give two cells, or two runs or folders")
    if selects:
        raise UsageError("--where and --profile select among many cells; drop them to compare these two")
    change = two_cells(first, second, context)
    return cells_diff(change), change


def _render(diff: "Diff", cells: "CellChange | None", form: Format, output: Path | None) -> str:
    from compatgrid.commands.diff.cell_diff import cells_document
    from compatgrid.output.diffs import diff_json, diff_markdown, diff_terminal
    from compatgrid.output.markdown_renderer import to_markdown
    from compatgrid.output.terminal_renderer import to_terminal

    if form is Format.JSON:
        return dumps(diff_json(diff)) + "\n"
    if form is Format.MARKDOWN:
        return to_markdown(cells_document(cells)) + "\n" if cells else diff_markdown(diff)
    screen = viewing.screen(output)
    return to_terminal(cells_document(cells), screen) + "\n" if cells else diff_terminal(diff, screen)


def _side(given: str, folder: Path) -> "list[History] | Record":
    """The cells of a folder or a run, or one cell's newest verdict."""
    from compatgrid.output.public import without_bulk
    from compatgrid.results.folder import record_files
    from compatgrid.results.history import find_histories, histories
    from compatgrid.results.record_reader import read_records

    if given and Path(given).exists():
        if Path(given).is_file():
            _check_whole(Path(given))
        if found := viewing.read_histories(Path(given), optional=True):
            return found
        raise UsageError(f"nothing is recorded in {given}; give a results folder, or a run's file or name")
    for path in record_files(folder):
        if path.stem == given:
            _check_whole(path)
    names = set[str]()
    of_run = []
    of_cell = []
    for record in read_records(folder):
        names |= {record.run, record.id}
        if record.run == given:
            of_run.append(without_bulk(record))
        elif given in (record.id, record.id.rpartition("-")[2]):
            of_cell.append(without_bulk(record))
    if not (of_run or of_cell):
        raise UsageError(
            f"{given!r} is neither a file or folder, nor a run or cell in {folder}{did_you_mean(given, names)}"
        )
    return histories(of_run) or find_histories(histories(of_cell), given)[0].current


def _check_whole(run_file: Path) -> None:
    """Refuses a thinned run: a cell that it has lost would be called new, though it may have regressed."""
    from compatgrid.results.incomplete_runs import is_thinned

    if is_thinned(run_file):
        raise UsageError(
            f"`prune --records` has removed some records of the run {run_file.stem}, so it cannot be compared;"
            " give a later run, or a copy of the results folder from before"
        )
