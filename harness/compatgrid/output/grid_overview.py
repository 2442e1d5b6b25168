"""What `run` prints, and `report` in a terminal: a table for each scenario, then what did not pass, by cause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from compatgrid.base.text import plural
from compatgrid.matrix.blocks import Known
from compatgrid.output.dependencies import tables_of
from compatgrid.output.entries import (
    STATES,
    CellGroup,
    ReportCell,
    by_cause,
    by_scenario,
    note_lines,
    tally,
    used_marks,
)
from compatgrid.output.grid_axes import axes_and_card, spell, varying
from compatgrid.output.grid_figures import figure_of
from compatgrid.output.public import public
from compatgrid.output.report_content import Report
from compatgrid.output.screen import one_line
from compatgrid.output.suite_words import count_text, failed_listing
from compatgrid.output.text_blocks import Code, CodeBlock, Document, Heading, Indented, Items, Paragraph, Together
from compatgrid.output.times import age

CELLS_PER_CAUSE = {"fail": 8, "flaky": 8}  # others list three
CAUSES_PER_STATE = 10
TESTS_PER_CAUSE = 10


def cells_overview(entries: Iterable[ReportCell], known: Sequence[Known]) -> Document:
    """Returns the grid of these cells, whose records already have `known` applied."""
    shown = [replace(entry, record=public(entry.record)) for entry in entries]
    return _overview(shown, known, rules={}, remarks=())


def report_overview(report: Report) -> Document:
    """Returns the grid, with the project's name above it and what else a report knows below."""
    title: Document = []
    remarks = [one_line(f"Bounds of {found.title}: {found.conclusion}") for found in report.bounds]
    remarks += [one_line(f"Dependents of {found.title}: {found.conclusion}") for found in report.dependents]
    if report.project:
        title.append(Heading(str(report.project.newest), level=1))
        remarks.append(report.project.warning)
    remarks += report.attempts
    remarks.append(_ages(report.entries))
    rules = {issue.known.name: issue.rule for issue in report.issues if issue.rule}
    return title + _overview(report.entries, report.known, rules=rules, remarks=remarks)


def _ages(entries: Sequence[ReportCell]) -> str:
    times = [entry.record.time for entry in entries if entry.record.time]
    if not times:
        return ""
    oldest = age(min(times))
    newest = age(max(times))
    if oldest == newest:
        return f"Measured {oldest}."
    return f"Oldest verdict: {oldest}. Newest: {newest}."


def _overview(
    entries: Sequence[ReportCell], known: Sequence[Known], *, rules: Mapping[str, str], remarks: Sequence[str]
) -> Document:
    """Returns grids, causes, notes and a footer with the `remarks`. `rules` has the rule of each known issue."""
    if not entries:
        return [Paragraph("No cells.")]
    return [*_grids(entries), *_causes(entries, known, rules), _notes(entries), _footer(entries, remarks)]


def _grids(entries: Sequence[ReportCell]) -> Document:
    blocks: Document = []
    for scenario, group in by_scenario(entries).items():
        cell = group[0].cell
        heading = f"{cell.scenario.title} ({scenario})" if cell and cell.scenario.title else scenario
        for grid in tables_of(group):
            blocks.append(Together(Heading(heading, level=2), Paragraph(Code(spell(grid.fixed))), figure_of(grid)))
    return blocks


def _notes(entries: Sequence[ReportCell]) -> Together:
    notes = [one_line(note) for note in note_lines(entries)]
    if not notes:
        return Together()
    return Together(Heading("Notes", level=2), Indented(Items(notes)))


def _footer(entries: Sequence[ReportCell], remarks: Sequence[str]) -> Together:
    """Returns what the words in the grid mean, the remarks, and the tally."""
    lines = []
    if any(entry.state == "known" for entry in entries):
        _, meaning = STATES["known"]
        lines.append(f"known: {meaning}")
    lines += [f"{mark}: {meaning}" for mark, meaning in used_marks(entries).items()]
    lines += remarks
    if any(entry.state != "pass" and not entry.missing for entry in entries):
        lines.append("To see a cell's log and packages: compatgrid show CELL")
    small_print = [Paragraph(line, faint=True, hang=2) for line in lines]
    return Together(*small_print, Paragraph(f"{plural(len(entries), 'cell')}: {tally(entries)}", strong=True))


def _causes(entries: Sequence[ReportCell], known: Sequence[Known], rules: Mapping[str, str]) -> Document:
    """Returns a block for each cause. Beyond the commonest of each state, causes are only counted."""
    varying_axes = {}
    for scenario, group in by_scenario(entries).items():
        varying_axes[scenario] = varying([axes_and_card(entry.record) for entry in group])
    by_state: dict[str, list[CellGroup]] = {}
    for cause in by_cause(entries, known):
        by_state.setdefault(cause.state, []).append(cause)

    blocks: Document = []
    for state, causes in by_state.items():
        shown = causes
        if state != "known" and len(causes) > CAUSES_PER_STATE + 1:  # just one more is shown, and not counted
            shown = causes[:CAUSES_PER_STATE]
        for cause in shown:
            details = Indented(*_about_error(cause, rules), _cells(cause, varying_axes), _failed_tests(cause, known))
            blocks.append(Together(_heading(cause), details))
        others = causes[len(shown) :]
        if others:
            cells = plural(sum(len(cause.entries) for cause in others), "cell")
            blocks.append(Paragraph(f"{state}, {cells}: {plural(len(others), 'other cause')}; --json has them all"))
    return blocks


def _heading(cause: CellGroup) -> Heading:
    issue = cause.entries[0].record.known
    subject = f"{cause.state} {issue}" if issue else cause.state
    return Heading(f"{subject}, {plural(len(cause.entries), 'cell')}", level=2, state=cause.state)


def _about_error(cause: CellGroup, rules: Mapping[str, str]) -> Document:
    """Returns the error, and what its known issue says."""
    blocks: Document = [CodeBlock(cause.headline)]
    issue = cause.known
    if issue:
        facts = {"Fails when": rules.get(issue.name), "Workaround": issue.workaround, "See": issue.link}
        blocks += [Paragraph(f"{label}: {text}", hang=2) for label, text in facts.items() if text]
    return blocks


def _cells(cause: CellGroup, varying_axes: Mapping[str, list[str]]) -> Indented:
    """Returns a line for each of the first few cells. An inferred cell has no record to show."""
    measured = [entry.record for entry in cause.entries if not entry.record.inferred]
    shown = measured[: CELLS_PER_CAUSE.get(cause.state, 3)]
    lines = []
    for record in shown:
        axes = axes_and_card(record)
        place = {axis: axes[axis] for axis in axes if axis in varying_axes[record.scenario]}
        parts = [record.id, spell(place), count_text(record)]
        lines.append(Paragraph(Code("  ".join(filter(None, parts))), hang=2))
    left_out = len(cause.entries) - len(shown)
    if shown and left_out:
        lines.append(Paragraph(f"and {left_out:,} more", faint=True))
    return Indented(*lines)


def _failed_tests(cause: CellGroup, known: Sequence[Known]) -> Together:
    failed = failed_listing((entry.record for entry in cause.entries), known, TESTS_PER_CAUSE)
    if not failed.tests:
        return Together()
    return Together(Paragraph("Failed tests:"), Indented(failed.as_items()))
