"""`compatgrid diff`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.commands.diff.cell_diff import cells_diff, cells_document
from compatgrid.commands.diff.comparison import two_cells, two_sides
from compatgrid.commands.diff.diff_json import diff_json
from compatgrid.commands.diff.old_and_new import is_path, read_side
from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.formats import Format, choose_format, format_option, write_output
from compatgrid.commands.shared.options import AllProfiles, File, Force, Json, Output, Results, Where
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.adhoc import read_selection
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Selection
from compatgrid.model.record import Record
from compatgrid.output.changes import CellChange, ChangeKind, Diff, DiffContext
from compatgrid.output.diffs import diff_document, diff_for_issue
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.report_content import Report
from compatgrid.output.screen import Screen
from compatgrid.output.selected import NOTHING_SELECTED, select, with_todays_inputs
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.test_results import SuiteResultReader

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
    if old is not None and new is None:
        raise UsageError("give both OLD and NEW, or neither to compare each cell's last two verdicts")
    form = choose_format(FORMATS, form, as_json=as_json, output=output)
    if since and old:
        raise UsageError("--since cannot be used with OLD and NEW; drop one or the other")

    matrix = optional_matrix(file)
    folder = results_folder(file, results)
    selection = read_selection(None, profiles, where, {})
    given_paths = [Path(side) for side in (old, new) if side and is_path(side)]
    options = viewing.published_options(file)
    if form is Format.TERMINAL:
        options = viewing.given_options(file, results)
    context = DiffContext(
        known=matrix.known if matrix else (), stored=SuiteResultReader(*given_paths, folder), options=options
    )

    if old is None or new is None:
        comparison: Diff | CellChange = _last_two_verdicts(folder, matrix, selection, since, context)
    else:
        comparison = _compare_sides(old, new, folder, selection, context)
    text = _render(comparison, form, viewing.screen(output))
    write_output(text + "\n", output, form, force=force)
    if _as_diff(comparison).of(ChangeKind.REGRESSION):
        raise Exit(ExitCode.NEWS)


def _last_two_verdicts(
    folder: Path, matrix: Matrix | None, selection: Selection, since: str | None, context: DiffContext
) -> Diff:
    """Compares each cell with its earlier self. As in a report, cells that have left the matrix file are left out."""
    found = viewing.read_histories(folder)
    fresh_after = viewing.read_time(since)
    selected = select(found, matrix, selection)
    if not selected.recorded:
        raise UsageError(NOTHING_SELECTED)
    selected = with_todays_inputs(selected, CurrentDefinitions(folder))
    report = Report(selected=selected, matrix=matrix, since=fresh_after, stored=context.stored, options=context.options)
    return report.diff


def _compare_sides(old: str, new: str, folder: Path, selection: Selection, context: DiffContext) -> Diff | CellChange:
    """Compares OLD with NEW. If these are two cells, it returns the change from the one to the other."""
    first = read_side(old, folder)
    second = read_side(new, folder)
    if isinstance(first, list) and isinstance(second, list):
        return two_sides(first, second, selection, context)
    if not (isinstance(first, Record) and isinstance(second, Record)):
        raise UsageError(f"only one of {old!r} and {new!r} is a cell; give two cells, or two runs or folders")
    if selection.where or selection.profiles:
        raise UsageError("--where and --profile select among many cells; drop them to compare these two")
    return two_cells(first, second, context)


def _as_diff(comparison: Diff | CellChange) -> Diff:
    return comparison if isinstance(comparison, Diff) else cells_diff(comparison)


def _render(comparison: Diff | CellChange, form: Format, screen: Screen) -> str:
    if form is Format.JSON:
        return diff_json(_as_diff(comparison)).to_text()
    if isinstance(comparison, CellChange):
        document = cells_document(comparison)
        return to_markdown(document) if form is Format.MARKDOWN else to_terminal(document, screen)
    if form is Format.MARKDOWN:
        return diff_for_issue(comparison)
    return to_terminal(diff_document(comparison), screen)
