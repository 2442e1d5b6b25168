"""The report as a document: a page for the docs, a section for a README, or a GitHub step summary."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from compatgrid.base.text import plural, shorten
from compatgrid.output.bounds_words import RangeRow
from compatgrid.output.dependencies import DependencyTable, tables_of
from compatgrid.output.diffs import diff_for_issue
from compatgrid.output.entries import (
    ABOUT_WRITERS,
    STATES,
    CellGroup,
    ReportCell,
    by_scenario,
    glossary,
    has_writer,
    in_reading_order,
    note_lines,
    tally,
    used_marks,
)
from compatgrid.output.grid import Grid
from compatgrid.output.grid_figures import EMOJI, axis_and_value, figure_of, fixed_axes, symbol_of
from compatgrid.output.known_issues import Issue
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.report_content import Report
from compatgrid.output.study_sections import ABOUT_DEPENDENTS, RANGE_HEADS
from compatgrid.output.suite_words import about_counts, count_text, failed_listing
from compatgrid.output.text_blocks import (
    Code,
    CodeBlock,
    Document,
    DocumentBlock,
    Emphasis,
    Facts,
    Heading,
    Items,
    LineBreak,
    Name,
    Paragraph,
    Span,
    Strong,
    Text,
    TextTable,
    WebLink,
    join_texts,
)
from compatgrid.output.version_table import VersionSet
from compatgrid.output.working import WorkingSet

SUMMARY_BYTES = 1_000_000  # GitHub drops a step summary of over 1 MiB
MOST_CAUSES = 50
COMPACT_ROWS = 12
TESTS_PER_CAUSE = 10


def report_document(report: Report, *, under: int | None = None) -> Document:
    """Returns the whole report. Inside another document, it has no title, and goes `under` a heading of that level."""
    blocks: Document = []
    if not under:
        blocks.append(Heading(report.heading, level=1))
    blocks += [Paragraph(text) for text in _opening(report)]
    blocks += _versions(report)
    blocks += _install(report)
    title_level = under or 1
    level = min(title_level + 1, 5)  # a scenario's heading is one deeper still, and Markdown has six levels
    for section in (_grids, _working, _bounds, _dependents, _failures):
        blocks += section(report, level)
    return blocks


def compact_document(report: Report) -> Document:
    """Returns the report for a README, with no headings and no long table."""
    blocks: Document = []
    for scenario, entries in by_scenario(report.entries).items():
        for grid in tables_of(entries):
            blocks += _compact_grid(_scenario_title(report, scenario), grid)
        failed = failed_listing((entry.record for entry in entries), report.known, 3)
        if failed.tests:
            blocks += [Paragraph("Failed tests:"), failed.as_items()]
    blocks.append(Items([_issue_line(issue) for issue in report.issues if issue.entries]))
    blocks.append(Items(note_lines(report.entries)))
    ending = list(_opening(report))
    for mark, meaning in used_marks(report.entries).items():
        if mark != "probe":  # the opening explains that one
            ending.append([Emphasis(mark), f": {meaning}."])
    blocks.append(Paragraph(join_texts(" ", ending)))
    return blocks


def _scenario_title(report: Report, scenario: str) -> str | Name:
    title = report.title_of(scenario)
    return Name(scenario) if title == scenario else title


def _compact_grid(title: str | Name, grid: Grid | DependencyTable) -> Document:
    lead = join_texts(" · ", [Strong(title), *fixed_axes(grid)])
    if isinstance(grid, DependencyTable) or max(len(grid.rows), len(grid.columns)) <= COMPACT_ROWS:
        return [Paragraph(lead), figure_of(grid)]
    counted = tally(entry for _, entry in grid.cells)
    return [Paragraph([*lead, f": {counted}"])]


def _issue_line(issue: Issue) -> Text:
    line: list[Span] = [EMOJI["known"], " "]
    if issue.known.title:
        line += [Strong(issue.known.title), ": "]
    line.append(Code(shorten(issue.error, 120)))
    if issue.rule:
        line += [" when ", Code(issue.rule)]
    line += [". ", (issue.known.workaround or "").strip()]
    if issue.link:
        line += [" ", WebLink(issue.link)]
    return line


def step_summary(report: Report) -> str:
    """Returns the report in Markdown, with what needs attention first, and without what would pass GitHub's limit."""
    sections = [
        _summary_head(report),
        to_markdown(_failures(report, 3)),
        to_markdown(_working(report, 3, least=1)),
        to_markdown(_bounds(report, 3)),
        to_markdown(_dependents(report, 3)),
    ]
    for scenario, entries in by_scenario(report.entries).items():
        sections.append(to_markdown(_scenario(report, scenario, entries, 3)))
    sections.append(to_markdown([_legend(report.entries)]))
    return _within_limit(sections)


def _within_limit(sections: Sequence[str]) -> str:
    """Joins the sections that fit in a step summary, and counts the rest."""
    kept = []
    left_out = 0
    room = SUMMARY_BYTES - 200  # less what the last line needs
    for text in filter(None, sections):
        size = len(text.encode()) + 2
        if size <= room:
            kept.append(text)
            room -= size
        else:
            left_out += 1
    if left_out:
        kept.append(f"{plural(left_out, 'section')} did not fit in a step summary; the HTML report has everything.")
    return "\n\n".join(kept)


def _summary_head(report: Report) -> str:
    blocks: Document = [Heading(report.heading, level=2)]
    blocks += [Paragraph(text) for text in [*_opening(report), *report.attempts]]
    if not any(change.old for change in report.diff.changes):
        return to_markdown(blocks)
    blocks.append(Heading("What changed", level=3))
    return to_markdown(blocks) + "\n\n" + diff_for_issue(report.diff, level=4)


def _opening(report: Report) -> Iterator[Text]:
    """Yields the first paragraphs: what was measured and how it ended, the commonest failure, and any warnings."""
    overview: list[Span] = [report.provenance, f": {tally(report.entries)}."]
    for word, meaning in glossary(report.entries).items():
        overview += [" ", Emphasis(word.capitalize())]
        if word == "known":  # a square has the issue's name in place of the word
            overview.append(f" ({EMOJI['known']})")
        overview.append(f" {meaning}")
    yield overview
    if report.main_failure:
        start, error = report.main_failure
        yield [start, " ", Code(error), "."]
    for warning in report.warnings:
        yield Strong(warning)


def _versions(report: Report) -> Document:
    """Returns the table of what works with each release of the main package, and what is broken."""
    table = report.version_table
    if not table or _has_only_dependency_tables(report):
        return []
    rows: list[list[Text]] = []
    for row in table.rows:
        working = _set_lines(row.working, row.working_left_out)
        broken = _set_lines(row.broken, row.broken_left_out)
        rows.append([Name(row.version), working, broken])
    return [Paragraph(table.caption), TextTable(table.heads, rows, padded=False)]


def _has_only_dependency_tables(report: Report) -> bool:
    """Returns whether the matrix varies one dependency at a time. Then its own table is the better answer."""
    for entries in by_scenario(report.entries).values():
        if not all(isinstance(table, DependencyTable) for table in tables_of(entries)):
            return False
    return True


def _set_lines(sets: Sequence[VersionSet], left_out: int) -> Text:
    lines: list[Text] = []
    for found in sets:
        named: list[Text] = []
        for axis, values in found.parts:
            label = Name(axis) if named else Strong(Name(axis))  # the first is what the line is about
            named.append([label, " ", values])
        line: list[Span] = [symbol_of(found.state), " ", *join_texts(" · ", named)]
        if found.state != "pass":
            line += [": " if named else "", found.cause]
        elif found.but_for:
            line.append(found.reservation)
        lines.append(line)
    if left_out:
        lines.append(f"and {left_out:,} more, in the grids")
    return join_texts(LineBreak(), lines)


def _install(report: Report) -> Document:
    """Returns the pip command for the newest Python only. The others have a table further down."""
    for found in report.working:
        if found.pip:
            return [
                Paragraph(f"The newest versions that work on {found.where}:"),
                CodeBlock(found.pip, language="sh"),
                Paragraph(["They passed ", *_passed(report, found), ". ", found.caveat]),
            ]
    return []


def _passed(report: Report, found: WorkingSet) -> list[Span]:
    text = _scenario_list(report, found.passed)
    if found.untried:
        text += [" (not shown to pass: ", *_scenario_list(report, found.untried), ")"]
    return text


def _scenario_list(report: Report, scenarios: Sequence[str]) -> list[Span]:
    """Lists scenarios within a sentence, where a title needs quotation marks."""
    titles: list[Text] = []
    for scenario in scenarios:
        title = _scenario_title(report, scenario)
        titles.append(title if isinstance(title, Name) else f"“{title}”")
    return join_texts(", ", titles)


def _working(report: Report, level: int, least: int = 2) -> Document:
    """Returns the table of versions that work, if it has at least so many rows."""
    if len(report.working) < least or not any(found.pip for found in report.working):
        return []
    caveats = {found.caveat for found in report.working if found.record}
    shared_caveat = caveats.pop() if len(caveats) == 1 else ""
    rows: list[list[Text]] = []
    for found in report.working:
        install: Text = "No set of versions was shown to pass."
        if found.record:
            own_caveat = "" if shared_caveat else found.caveat
            install = [Code(found.pip or ""), " ", own_caveat]
        rows.append([", ".join(found.pythons), Name(found.device), install, _passed(report, found)])
    return [
        Heading("Newest versions that work", level),
        TextTable(["Python", "Device", "Install", "Passed"], rows, padded=False),
        Paragraph(shared_caveat),
    ]


def _grids(report: Report, level: int) -> Iterator[DocumentBlock]:
    scenarios = in_reading_order(report.entries)
    for writes, names in groupby(scenarios, lambda name: has_writer(scenarios[name])):
        if writes:
            yield Heading("Data across versions", level)
            yield Paragraph(ABOUT_WRITERS)
        else:
            yield Heading("Grids", level)
        for name in names:
            yield from _scenario(report, name, scenarios[name], level + 1)
    yield Heading("What the symbols mean", level)
    counted = about_counts(entry.record for entry in report.entries)
    yield Paragraph(f"A cell is one scenario, run with one combination of versions. {counted}")
    yield _legend(report.entries)


def _scenario(report: Report, scenario: str, entries: Sequence[ReportCell], level: int) -> Iterator[DocumentBlock]:
    yield Heading(_scenario_title(report, scenario), level)
    yield Paragraph(report.description_of(scenario))
    for grid in tables_of(entries):
        yield Paragraph(join_texts(" · ", fixed_axes(grid)))
        yield figure_of(grid)


def _bounds(report: Report, level: int) -> Iterator[DocumentBlock]:
    if report.bounds:
        yield Heading("Declared ranges", level)
    for found in report.bounds:
        yield Paragraph([Strong(found.title), f", measured on {found.time[:10]}. ", found.conclusion])
        yield TextTable(RANGE_HEADS, [_range_row(row) for row in found.rows])
        yield Items([note for _, note in found.notes])


def _range_row(row: RangeRow) -> list[Text]:
    return [
        Name(row.name),
        row.pythons,
        row.oldest or "none found",
        row.newest or "none found",
        Code(row.declared),
        f"{symbol_of(row.state)} {row.holds}",
        Code(row.suggested),
    ]


def _dependents(report: Report, level: int) -> Iterator[DocumentBlock]:
    if report.dependents:
        yield Heading("Dependents", level)
    for found in report.dependents:
        yield Paragraph([Strong(found.title), f", measured on {found.time[:10]}: ", found.conclusion])
        yield Paragraph(ABOUT_DEPENDENTS)
        rows: list[list[Text]] = []
        for row in found.rows:
            rows.append([Name(row.name), f"{symbol_of(row.state)} {row.outcome}", row.details])
        yield TextTable(["Dependent", "Outcome", "Details"], rows, padded=False)
        yield Items([[where, ": ", Code(error)] for where, error in found.causes])


def _legend(entries: Sequence[ReportCell]) -> Items:
    used = {entry.state for entry in entries}
    lines: list[Text] = []
    for state, (_, meaning) in STATES.items():
        if state in used:
            lines.append([symbol_of(state), " ", Strong(state), f": {meaning}"])
    for mark, meaning in used_marks(entries).items():
        lines.append([Strong(f"({mark})"), f": {meaning}"])
    return Items(lines)


def _failures(report: Report, level: int) -> Iterator[DocumentBlock]:
    if report.causes:
        yield Heading("Cells that did not pass, by cause", level)
        items: list[Text | Items] = []
        for cause in report.causes[:MOST_CAUSES]:
            failed = failed_listing((entry.record for entry in cause.entries), report.known, TESTS_PER_CAUSE)
            items += [_cause(cause), failed.as_items()]
        yield Items(items)
    if len(report.causes) > MOST_CAUSES:
        yield Paragraph(f"And {plural(len(report.causes) - MOST_CAUSES, 'other cause')}.")
    notes = note_lines(report.entries)
    if notes:
        yield Heading("Notes", level)
        yield Items(notes)
    if report.issues:
        yield Heading("Known issues", level)
    for issue in report.issues:
        yield from _issue(issue, level + 1)


def _cause(cause: CellGroup) -> Text:
    example = cause.entries[0].record
    line: list[Span] = [symbol_of(cause.state), " ", Strong(cause.state), ", "]
    if len(cause.entries) > 1:
        line.append(f"{len(cause.entries):,} cells such as ")
    line.append(Code(example.id))
    counted = count_text(example)
    if counted:
        line.append(f" ({counted})")
    return [*line, ": ", Code(cause.headline)]


def _issue(issue: Issue, level: int) -> Iterator[DocumentBlock]:
    yield Heading(issue.known.title or Name(issue.known.name), level)
    yield CodeBlock(issue.error)
    yield Facts(list(_issue_facts(issue)))
    if issue.tests.tests:
        yield Paragraph("Failed tests:")
        yield issue.tests.as_items()


def _issue_facts(issue: Issue) -> Iterator[tuple[str, Text]]:
    known = issue.known
    if known.title:  # the tables give only its name
        yield "Name", Name(known.name)
    if known.description:
        yield "Cause", known.description.strip()
    if known.test:
        yield "Tests", Code(known.test)
    if issue.where:
        yield "Applies to", Code(issue.where)
    if issue.rule:
        yield "Fails when", [Code(issue.rule), ", among the versions that were run"]
    seen_in: list[Span] = [plural(len(issue.entries), "cell")]
    versions = [axis_and_value(axis, values) for axis, values in issue.seen_with.items()]
    if versions:
        seen_in += [": ", *join_texts("; ", versions)]
    yield "Seen in", seen_in
    if known.workaround:
        yield "Workaround", known.workaround.strip()
    if issue.link:
        yield "Report", WebLink(issue.link)
    elif known.link:
        yield "Report", Code(known.link)
