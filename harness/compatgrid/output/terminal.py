"""The grid in a terminal: a table for each scenario, then what did not pass, by cause."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from compatgrid.base.text import plural
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Record
from compatgrid.output.dependencies import DependencyTable, tables_of
from compatgrid.output.entries import (
    STATES,
    CellGroup,
    ReportCell,
    age,
    by_cause,
    by_scenario,
    note_lines,
    tally,
    used_marks,
)
from compatgrid.output.grid_axes import axes_and_card, spell, varying
from compatgrid.output.public import public
from compatgrid.output.report_content import Report
from compatgrid.output.screen import BOLD, COLOURS, FAINT, Screen, one_line
from compatgrid.output.suite_words import count_text, failed_listing
from compatgrid.output.tables import draw, draw_dependencies

CELLS_PER_CAUSE = {"fail": 8, "flaky": 8}  # others list three
CAUSES_PER_STATE = 10
TESTS_PER_CAUSE = 10


def terminal_grid(records: Iterable[Record], known: Sequence[Known], screen: Screen) -> str:
    """The records already have `known` applied. There is no newline at the end."""
    return terminal_entries([ReportCell(record=record) for record in records], known, screen)


def terminal_entries(entries: Iterable[ReportCell], known: Sequence[Known], screen: Screen) -> str:
    """The same, for cells that may have marks such as `stale`."""
    return _terminal([replace(entry, record=public(entry.record)) for entry in entries], known, screen, {}, ())


def terminal_report(report: Report, screen: Screen) -> str:
    """The grid, with the project's name above it and what else a report knows below."""
    notes = [one_line(f"Bounds of {found.title}: {found.conclusion}") for found in report.bounds]
    notes += [one_line(f"Dependents of {found.title}: {found.conclusion}") for found in report.dependents]
    title = []
    if report.project:
        title = [*screen.wrap(one_line(str(report.project.newest)), style=BOLD), ""]
        notes.append(report.project.warning)
    notes += [*report.attempts, _ages(report.entries)]
    rules = {issue.known.name: issue.rule for issue in report.issues if issue.rule}
    return "\n".join([*title, _terminal(report.entries, report.known, screen, rules, notes), ""])


def _ages(entries: Sequence[ReportCell]) -> str:
    times = [entry.record.time for entry in entries if entry.record.time]
    if not times:
        return ""
    oldest = age(min(times))
    newest = age(max(times))
    if oldest == newest:
        return f"Measured {oldest}."
    return f"Oldest verdict: {oldest}. Newest: {newest}."


def _terminal(
    entries: Sequence[ReportCell],
    known: Sequence[Known],
    screen: Screen,
    rules: Mapping[str, str],
    notes: Sequence[str],
) -> str:
    """`rules` has the rule of each known issue, and `notes` go into the footer."""
    if not entries:
        return "\n".join(screen.wrap("No cells."))
    paragraphs = []
    shown_axes = {}
    for scenario, group in by_scenario(entries).items():
        shown_axes[scenario] = varying([axes_and_card(entry.record) for entry in group])
        for grid in tables_of(group):
            title = screen.wrap(one_line(scenario), style=BOLD)
            body = draw_dependencies(grid, screen) if isinstance(grid, DependencyTable) else draw(grid, screen)
            paragraphs.append(title + screen.wrap(one_line(spell(grid.fixed))) + body)
    paragraphs += _causes(entries, known, shown_axes, rules, screen)
    if on_cells := note_lines(entries):
        lines = screen.wrap("Notes", style=BOLD)
        for note in on_cells:
            lines += screen.wrap(one_line(note), indent=2, hang=2)
        paragraphs.append(lines)
    paragraphs.append(_footer(entries, notes, screen))
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _footer(entries: Sequence[ReportCell], notes: Sequence[str], screen: Screen) -> list[str]:
    """What the words in the grid mean, the notes, and the tally."""
    remarks = []
    if any(entry.state == "known" for entry in entries):
        _, meaning = STATES["known"]
        remarks.append(f"known: {meaning}")
    remarks += [f"{mark}: {meaning}" for mark, meaning in used_marks(entries).items()]
    remarks += notes
    if any(entry.state != "pass" and not entry.missing for entry in entries):
        remarks.append("To see a cell's log and packages: compatgrid show CELL")
    lines = []
    for remark in remarks:
        lines += screen.wrap(remark, hang=2, style=FAINT)
    return lines + screen.wrap(f"{plural(len(entries), 'cell')}: {tally(entries)}", style=BOLD)


def _causes(
    entries: Sequence[ReportCell],
    known: Sequence[Known],
    shown_axes: Mapping[str, list[str]],
    rules: Mapping[str, str],
    screen: Screen,
) -> Iterator[list[str]]:
    """A paragraph for each cause. Beyond the commonest of each state, causes are only counted."""
    found = by_cause(entries, known)
    for state in dict.fromkeys(cause.state for cause in found):
        alike = [cause for cause in found if cause.state == state]
        shown = alike
        if state != "known" and len(alike) > CAUSES_PER_STATE + 1:  # just one more is shown, and not counted
            shown = alike[:CAUSES_PER_STATE]
        for cause in shown:
            lines = _heading(cause, rules, screen) + _cells(cause, shown_axes, screen)
            if tests := failed_listing((entry.record for entry in cause.entries), known, TESTS_PER_CAUSE).lines:
                lines += screen.wrap("Failed tests:", indent=2) + screen.unwrapped(tests, indent=4)
            yield lines
        if rest := alike[len(shown) :]:
            cells = plural(sum(len(cause.entries) for cause in rest), "cell")
            yield screen.wrap(f"{state}, {cells}: {plural(len(rest), 'other cause')}; --json has them all")


def _heading(cause: CellGroup, rules: Mapping[str, str], screen: Screen) -> list[str]:
    name = cause.entries[0].record.known
    subject = f"{cause.state} {one_line(name)}" if name else cause.state
    lines = screen.wrap(f"{subject}, {plural(len(cause.entries), 'cell')}", style=COLOURS.get(cause.state, BOLD))
    lines += screen.wrap(cause.headline, indent=2)
    if issue := cause.known:
        facts = {"Fails when": rules.get(issue.name), "Workaround": issue.workaround, "See": issue.link}
        for label, text in facts.items():
            if text:
                lines += screen.wrap(f"{label}: {text}", indent=2, hang=2)
    return lines


def _cells(cause: CellGroup, shown_axes: Mapping[str, list[str]], screen: Screen) -> list[str]:
    """A line for each of the first few cells. An inferred cell has no record to show."""
    measured = [entry.record for entry in cause.entries if not entry.record.inferred]
    shown = measured[: CELLS_PER_CAUSE.get(cause.state, 3)]
    lines = []
    for record in shown:
        place = {axis: value for axis, value in axes_and_card(record).items() if axis in shown_axes[record.scenario]}
        text = "  ".join(filter(None, [record.id, spell(place), count_text(record)]))
        lines += screen.wrap(one_line(text), indent=4, hang=2)
    more = len(cause.entries) - len(shown)
    if shown and more:
        lines += screen.wrap(f"and {more:,} more", indent=4, style=FAINT)
    return lines
