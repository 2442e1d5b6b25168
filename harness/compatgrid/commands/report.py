"""`compatgrid report`"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from compatgrid.base.destinations import WouldOverwrite, is_stream, replace_file
from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.base.marked_sections import MarkedSection, find_section, marker_line
from compatgrid.base.stamps import encoded, holds
from compatgrid.commands.shared import viewing
from compatgrid.commands.shared.formats import Format, choose_format, format_option, syntax_of, write_output
from compatgrid.commands.shared.night_share import read_share
from compatgrid.commands.shared.options import AllProfiles, File, Force, Json, NightFlags, Output, Results, Where
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.adhoc import read_selection
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Selection
from compatgrid.output.badge import badge
from compatgrid.output.csv_report import csv_report
from compatgrid.output.grid_overview import report_overview
from compatgrid.output.json_report import report_json
from compatgrid.output.junit_report import junit_report
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.report_content import Report
from compatgrid.output.report_document import compact_document, report_document, step_summary
from compatgrid.output.rst_renderer import to_rst
from compatgrid.output.screen import Screen
from compatgrid.output.selected import NOTHING_SELECTED, SelectedCells, own_packages, select, with_todays_inputs
from compatgrid.output.study_sections import stored_bounds, stored_downstream
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import Document
from compatgrid.results.card_use import card_use
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.test_results import SuiteResultReader
from compatgrid.shares.nights import Share

FORMATS = (
    Format.TERMINAL,
    Format.MARKDOWN,
    Format.RST,
    Format.HTML,
    Format.JSON,
    Format.CSV,
    Format.JUNIT,
    Format.BADGE,
    Format.SUMMARY,
)
DOCUMENTS = (Format.MARKDOWN, Format.RST)  # these may go into a marked section


def command(
    *,
    scenarios: Annotated[
        list[str] | None, Argument(metavar="SCENARIO", help="The scenarios to report.  [default: all]")
    ] = None,
    form: Annotated[
        Format | None, format_option(FORMATS, "The output format.  [default: by -o's suffix, or terminal]")
    ] = None,
    output: Output = None,
    force: Force = False,
    file: File = None,
    results: Results = None,
    profiles: AllProfiles = None,
    where: Where = None,
    since: Annotated[
        str | None,
        Option(
            metavar="TIME", help="Mark cells not run or reused since then as stale. Exit 3 if any is stale or missing."
        ),
    ] = None,
    night: NightFlags,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Expand ranges as `run --as-of` did.")] = None,
    offline: Annotated[bool, Option("--offline", help="Read ranges from the records, not from the index.")] = False,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The heading.  [default: names the project and its version]")
    ] = None,
    compact: Annotated[
        bool, Option("--compact", help="A short form: for a README, or in JSON only what `check` reads.")
    ] = False,
    section: Annotated[str | None, Option(metavar="NAME", help="Which marked section to replace.")] = None,
    check: Annotated[bool, Option("--check", help="Write nothing; exit 1 if the -o file is out of date.")] = False,
    as_json: Json = False,
) -> None:
    """Tabulate what is recorded, without cells that have left the matrix file.

    If the Markdown file that -o names has the lines <!-- compatgrid:start --> and <!-- compatgrid:end -->,
    only what lies between them is replaced. In reStructuredText they are `.. compatgrid:start` and `.. compatgrid:end`.
    Any other file is overwritten only if it is an unedited report.

    \b
    Examples:
      compatgrid report --where 'torch<2'
      compatgrid report -o site/index.html
      compatgrid report -o docs/compatibility.md --check
      compatgrid report -o README.md --compact --profile quick
      compatgrid report --format summary >> "$GITHUB_STEP_SUMMARY"
    """
    form = _choose_format(form, output, as_json=as_json, compact=compact, section=section)
    if (check or section) and not output:
        raise UsageError("--check and --section need a file; name it with -o")

    fresh_after = viewing.read_time(since)
    share = read_share(night)
    if night.night and not since:
        raise UsageError("--night says which cells --since applies to; add --since, or drop --night")
    selection = read_selection(scenarios, profiles, where, {"as_of": as_of})
    matrix = optional_matrix(file)
    folder = results_folder(file, results)
    found = viewing.read_histories(folder, optional=bool(matrix and since))
    selected = select(
        found, matrix, selection, open_catalog=None if offline else viewing.open_catalog, exact=bool(since)
    )
    if not (selected.recorded or selected.missing):
        raise UsageError(NOTHING_SELECTED)
    definitions = CurrentDefinitions(folder, scenarios or (), report=output)
    selected = with_todays_inputs(selected, definitions)
    report = Report(
        selected=selected,
        matrix=matrix,
        evidence=found,
        definitions=definitions,
        since=fresh_after,
        resting=_resting(share, matrix, selection, selected),
        stored=SuiteResultReader(folder),
        title=title,
        bounds=stored_bounds(folder, selected.scenarios),
        dependents=() if scenarios else stored_downstream(folder, own_packages(selected, matrix)),
        options=viewing.published_options(file),
    )

    marked = None
    if output and form in DOCUMENTS:
        marked = _find_section(output, section, form)
    text = _render(report, form, viewing.screen(output), compact=compact, marked=marked)
    if output and check:
        _check(output, text, form, marked)
    elif output and marked:
        _fill(output, "".join(text), marked, force=force)
    else:
        _write(output, text, form, force=force)
    if since:
        _check_night(report, share)


def _resting(share: Share, matrix: Matrix | None, selection: Selection, selected: SelectedCells) -> frozenset[str]:
    """Returns the ids of the selected cells that belong to other nights."""
    if not share.is_one_of_several:
        return frozenset()
    if not matrix:
        raise UsageError("--night needs the matrix file; name it with -f")
    share.check(matrix, selection)
    due = {cell.id for cell in share.among(matrix, selected.cells)}
    return frozenset(cell.id for cell in selected.cells if cell.id not in due)


def _check_night(report: Report, share: Share) -> None:
    """Exits with 3 if a cell is missing or stale, or if the card had to skip cells and ran none."""
    if not report.is_complete:
        say(f"The report is incomplete: {report.gaps}.")
        raise Exit(ExitCode.BROKEN)
    if share.is_one_of_several:  # it may be wholly beyond the card
        return
    use = card_use(entry.record for entry in report.entries if not entry.overdue)
    if use.is_idle and use.beyond:
        say(f"The report is incomplete. {use.sentence}")
        raise Exit(ExitCode.BROKEN)


def _choose_format(
    given: Format | None, output: Path | None, *, as_json: bool, compact: bool, section: str | None
) -> Format:
    """Returns the format that the flags ask for, or else the one that the file's suffix implies."""
    if not (compact or section):
        return choose_format(FORMATS, given, as_json=as_json, output=output)
    suffix = output.suffix if output else ""
    usual = {".rst": Format.RST, ".json": Format.JSON}.get(suffix, Format.MARKDOWN)
    form = choose_format([usual], given, as_json=as_json)
    if form in DOCUMENTS or (form is Format.JSON and not section):
        return form
    raise UsageError(f"--compact and --section go with --format markdown or rst, and --compact with json; not {form}")


def _render(
    report: Report, form: Format, screen: Screen, *, compact: bool, marked: MarkedSection | None
) -> Iterable[str]:
    """Returns the report's text, in pieces, since a large one is printed as it is made."""
    match form:
        case Format.TERMINAL:
            return [to_terminal(report_overview(report), screen), "\n"]
        case Format.MARKDOWN:
            return [to_markdown(_document(report, marked, compact=compact)), "\n"]
        case Format.RST:
            return [to_rst(_document(report, marked, compact=compact), marked.styles if marked else ()), "\n"]
        case Format.SUMMARY:
            return [step_summary(report), "\n"]
        case Format.HTML:
            from compatgrid.output.page import html  # Jinja is slow to import

            return [html(report)]
        case Format.JSON:
            return report_json(report).pieces(compact=compact)
        case Format.CSV:
            return csv_report(report)
        case Format.JUNIT:
            return [junit_report(report)]
        case Format.BADGE:
            return [badge(report)]
    raise AssertionError(f"{form} is among FORMATS, and has no case here")


def _document(report: Report, marked: MarkedSection | None, *, compact: bool) -> Document:
    if compact:
        return compact_document(report)
    return report_document(report, under=marked.level if marked else None)


def _find_section(output: Path, name: str | None, form: Format) -> MarkedSection | None:
    document = ""
    if output.is_file() and not is_stream(output):
        document = output.read_bytes().decode(errors="surrogateescape")
    return find_section(document, name, str(output), syntax_of(form))


def _check(output: Path, text: Iterable[str], form: Format, marked: MarkedSection | None) -> None:
    """Exits with 1 if the file, or its marked section, does not hold the text."""
    if marked:
        is_current = marked.holds("".join(text))
    else:
        is_current = holds(output, list(text), syntax_of(form))
    if not is_current:
        say(f"{output} is out of date; run this command without --check")
        raise Exit(ExitCode.NEWS)


def _fill(output: Path, text: str, marked: MarkedSection, *, force: bool) -> None:
    """Replaces the marked section of the file."""
    if marked.is_edited and not force:
        raise UsageError(
            f"the marked section of {output} was edited, and will not be overwritten;"
            " move your text outside the markers and empty the section, or give --force to replace it"
        )
    replace_file(output, encoded([marked.filled(text)]))


def _write(output: Path | None, text: Iterable[str], form: Format, *, force: bool) -> None:
    """Writes the whole file, or prints the text if there is none."""
    try:
        write_output(text, output, form, force=force)
    except WouldOverwrite:
        if not output or form not in DOCUMENTS:
            raise
        start = marker_line("start", syntax_of(form))
        end = marker_line("end", syntax_of(form))
        advice = f"mark the report's place with a line {start} and a line {end}"
        raise WouldOverwrite(output, advice=advice) from None
