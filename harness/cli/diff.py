"""`compatgrid diff`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from harness.cli import viewing
from harness.cli.options import File, Json, Results, Where
from harness.errors import ExitCode, UsageError, did_you_mean
from harness.text import dumps

if TYPE_CHECKING:
    from harness.results.history import History


class DiffFormat(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    JSON = "json"


SUFFIXES = {".md": DiffFormat.MARKDOWN, ".json": DiffFormat.JSON}


def command(
    old: Annotated[str | None, Argument(metavar="OLD", help="A run's name, its file, or a results folder.")] = None,
    new: Annotated[str | None, Argument(metavar="NEW", help="The same.")] = None,
    form: Annotated[DiffFormat | None, Option("--format", help="[default: by -o's suffix, or terminal]")] = None,
    output: viewing.Output = None,
    file: File = None,
    results: Results = None,
    profiles: viewing.AllProfiles = None,
    where: Where = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Leave out cells not run or reused since then.")] = None,
    as_json: Json = False,
) -> None:
    """Show regressions, fixes and new cells, with the packages that changed. Exit 1 on a regression.

    With no arguments, it compares each cell's last two verdicts.

    \b
    Examples:
      compatgrid diff
      compatgrid diff last-night/results results
      compatgrid diff --format markdown -o issue.md
    """
    from harness.cli.project import optional_matrix, results_folder
    from harness.matrix.adhoc import read_selection
    from harness.views.changes import ChangeKind
    from harness.views.comparison import two_sides
    from harness.views.diffs import diff_json, diff_markdown, diff_terminal
    from harness.views.report import Report
    from harness.views.selected import NOTHING_SELECTED, select

    if old is not None and new is None:
        raise UsageError("give both OLD and NEW, or neither to compare each cell's last two verdicts")
    if as_json and form not in (None, DiffFormat.JSON):
        raise UsageError(f"--json and --format {form} ask for different things; keep one")
    if since and old:
        raise UsageError("--since goes with each cell's last two verdicts; drop it, or OLD and NEW")
    matrix, folder = optional_matrix(file), results_folder(file, results)
    selection = read_selection(None, profiles, where, {})
    form = DiffFormat.JSON if as_json else form or SUFFIXES.get(output.suffix if output else "", DiffFormat.TERMINAL)
    options = viewing.given_options(file, results) if form is DiffFormat.TERMINAL else viewing.published_options(file)
    if old is not None and new is not None:
        diff = two_sides(_side(old, folder), _side(new, folder), matrix, selection, options)
    else:  # as in a report, cells that have left the matrix file are left out
        found, fresh_after = viewing.read_histories(folder), viewing.read_time(since)
        if not (selected := select(found, matrix, selection)).recorded:
            raise UsageError(NOTHING_SELECTED)
        diff = Report(selected=selected, matrix=matrix, since=fresh_after, options=options).diff

    if form is DiffFormat.JSON:
        viewing.write(dumps(diff_json(diff)) + "\n", output)
    elif form is DiffFormat.MARKDOWN:
        viewing.write(diff_markdown(diff), output)
    else:
        viewing.write(diff_terminal(diff, viewing.screen(output)), output)
    if diff.of(ChangeKind.REGRESSION):
        raise Exit(ExitCode.NEWS)


def _side(given: str, folder: Path) -> "list[History]":
    from harness.results.folder import read_records
    from harness.results.history import histories
    from harness.views.public import without_bulk

    if given and Path(given).exists():
        if found := viewing.read_histories(Path(given), optional=True):
            return found
        raise UsageError(f"nothing is recorded in {given}; give a results folder, or a run's file or name")
    runs, wanted = set(), []
    for record in read_records(folder):
        runs.add(record.run)
        if record.run == given:
            wanted.append(without_bulk(record))
    if not wanted:
        raise UsageError(f"{given!r} is no file or folder, and no run in {folder}{did_you_mean(given, runs)}")
    return histories(wanted)
