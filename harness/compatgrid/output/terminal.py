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
    times = [entry.record.time for entry in report.entries if entry.record.time]
    oldest, newest = (age(min(times)), age(max(times))) if times else ("", "")
    ages = oldest and (f"Measured {oldest}." if oldest == newest else f"Oldest verdict: {oldest}. Newest: {newest}.")
    rules = {issue.known.name: issue.rule for issue in report.issues if issue.rule}
    project = report.project
    title = [*screen.wrap(one_line(str(project.newest)), style=BOLD), ""] if project else []
    bounds = (one_line(f"Bounds of {found.title}: {found.conclusion}") for found in report.bounds)
    dependents = (one_line(f"Dependents of {found.title}: {found.conclusion}") for found in report.dependents)
    notes = [*bounds, *dependents, project.warning if project else "", *report.attempts, ages]
    return "\n".join([*title, _terminal(report.entries, report.known, screen, rules, notes), ""])


def _terminal(
    entries: Sequence[ReportCell],
    known: Sequence[Known],
    screen: Screen,
    rules: Mapping[str, str],
    notes: Sequence[str],
) -> str:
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
    if lines := [line for note in note_lines(entries) for line in screen.wrap(one_line(note), indent=2, hang=2)]:
        paragraphs.append(screen.wrap("Notes", style=BOLD) + lines)
    notes = [*(f"{mark}: {meaning}" for mark, meaning in used_marks(entries).items()), *notes]
    if any(entry.state == "known" for entry in entries):
        notes.insert(0, f"known: {STATES['known'][1]}")
    if any(entry.state != "pass" and not entry.missing for entry in entries):
        notes.append("To see a cell's log and packages: compatgrid show CELL")
    footer = [line for note in notes for line in screen.wrap(note, hang=2, style=FAINT)]
    paragraphs.append(footer + screen.wrap(f"{plural(len(entries), 'cell')}: {tally(entries)}", style=BOLD))
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _causes(
    entries: Sequence[ReportCell],
    known: Sequence[Known],
    shown_axes: Mapping[str, list[str]],
    rules: Mapping[str, str],
    screen: Screen,
) -> Iterator[list[str]]:
    found = by_cause(entries, known)
    for state in dict.fromkeys(cause.state for cause in found):
        alike = [cause for cause in found if cause.state == state]
        shown = alike if state == "known" or len(alike) == CAUSES_PER_STATE + 1 else alike[:CAUSES_PER_STATE]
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
    title = f"{cause.state}{f' {one_line(name)}' if name else ''}, {plural(len(cause.entries), 'cell')}"
    lines = screen.wrap(title, style=COLOURS.get(cause.state, BOLD)) + screen.wrap(cause.headline, indent=2)
    if issue := cause.known:
        facts = {"Fails when": rules.get(issue.name), "Workaround": issue.workaround, "See": issue.link}
        for label, text in facts.items():
            lines += screen.wrap(f"{label}: {text}", indent=2, hang=2) if text else []
    return lines


def _cells(cause: CellGroup, shown_axes: Mapping[str, list[str]], screen: Screen) -> list[str]:
    # An inferred cell has no record to show.
    shown = [entry.record for entry in cause.entries if not entry.record.inferred][
        : CELLS_PER_CAUSE.get(cause.state, 3)
    ]
    lines = []
    for record in shown:
        place = {axis: value for axis, value in axes_and_card(record).items() if axis in shown_axes[record.scenario]}
        lines += screen.wrap(
            one_line("  ".join(filter(None, [record.id, spell(place), count_text(record)]))), indent=4, hang=2
        )
    if shown and (more := len(cause.entries) - len(shown)):
        lines += screen.wrap(f"and {more:,} more", indent=4, style=FAINT)
    return lines
