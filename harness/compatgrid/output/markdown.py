"""The report in Markdown: a page for the docs, a section for a README, or a GitHub step summary."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from compatgrid.base.text import plural, shorten
from compatgrid.output.dependencies import HEADS, DependencyTable, tables_of
from compatgrid.output.diffs import diff_markdown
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
from compatgrid.output.known_issues import Issue
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.markup import code, fenced, link, name, prose, table
from compatgrid.output.report_content import Report
from compatgrid.output.study_sections import ABOUT_DEPENDENTS, RANGE_HEADS
from compatgrid.output.suite_words import about_counts, count_text, failed_listing
from compatgrid.output.working import WorkingSet

SUMMARY_BYTES = 1_000_000  # GitHub drops a step summary of over 1 MiB
PADDED_SQUARES = 500
MOST_CAUSES = 50
COMPACT_ROWS = 12
TESTS_PER_CAUSE = 10
# GitHub has no colour but emoji, and each of these has a shape of its own.
EMOJI = {"pass": "✅", "known": "⚠️", "fail": "❌", "flaky": "🎲", "conflict": "🚫", "error": "🔧", "missing": "❔"}


def markdown(report: Report, *, under: int | None = None) -> str:
    """Inside another document, it has no title, and goes under a heading of that level."""
    title = [] if under else [f"# {prose(report.heading)}"]
    inner = "#" * min((under or 1) + 1, 5)
    sections = (section(report, inner) for section in (_grids, _working, _bounds, _dependents, _failures))
    return _joined([*title, *_opening(report), *_install(report), *chain.from_iterable(sections)])


def compact(report: Report) -> str:
    """No headings, and no table that is too long for a README."""
    parts = []
    for scenario, entries in by_scenario(report.entries).items():
        for grid in tables_of(entries):
            lead = " · ".join([f"**{name(scenario)}**", *_fixed(grid)])
            if isinstance(grid, DependencyTable):
                parts += [lead, *_dependencies(grid)]
            elif len(grid.rows) <= COMPACT_ROWS >= len(grid.columns):
                parts += [lead, _table(grid)]
            else:
                parts.append(f"{lead}: {tally(entry for _, entry in grid.cells)}")
        if (failed := failed_listing((entry.record for entry in entries), report.known, 3)).tests:
            parts += ["Failed tests:", to_markdown([failed.as_items()])]
    lines = [
        f"- {EMOJI['known']} {code(shorten(issue.error, 120))}"
        + (f" when {code(issue.rule)}" if issue.rule else "")
        + f". {prose(issue.known.workaround or '')} {link(issue.link) if issue.link else ''}".rstrip()
        for issue in report.issues
        if issue.entries
    ]
    marks = [f"*{mark}*: {meaning}." for mark, meaning in used_marks(report.entries).items() if mark != "probe"]
    return _joined([*parts, "\n".join(lines), _notes(report.entries), " ".join([*_opening(report), *marks])])


def summary(report: Report) -> str:
    """What needs attention comes first, and whatever would pass GitHub's limit is left out."""
    head = [f"## {prose(report.heading)}", *_opening(report), *map(prose, report.attempts)]
    if any(change.old for change in report.diff.changes):
        head += ["### What changed", diff_markdown(report.diff, level=4).rstrip()]
    sections = [head, list(_failures(report, "###")), list(_working(report, "###", least=1))]
    sections += [list(_bounds(report, "###")), list(_dependents(report, "###"))]
    sections += [list(_scenario(*item, "###")) for item in by_scenario(report.entries).items()]
    sections.append([_legend(report.entries)])
    parts, room, left_out = [], SUMMARY_BYTES - 200, 0
    for text in map(_joined, sections):
        if (size := len(text.encode()) + 1) <= room:
            parts.append(text.strip())
            room -= size
        else:
            left_out += 1
    note = f"{plural(left_out, 'section')} did not fit in a step summary; the HTML report has everything."
    return _joined([*parts, note if left_out else ""])


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def _opening(report: Report) -> Iterator[str]:
    signs = {"Known": f" ({EMOJI['known']})"}  # a square has the issue's name in place of the word
    words = (f"*{word}*{signs.get(word, '')} {meaning}" for word, meaning in glossary(report.entries).items())
    yield " ".join([f"{prose(report.provenance)}: {tally(report.entries)}.", *words])
    if failure := report.main_failure:
        yield f"{failure[0]} {code(failure[1])}."
    yield from (f"**{prose(warning)}**" for warning in report.warnings)


def _install(report: Report) -> Iterator[str]:
    """Only the line for the newest Python, so that a grid fits on the first screen."""
    if found := next((found for found in report.working if found.pip), None):
        yield f"The newest versions that work on {prose(found.where)}:"
        yield fenced(found.pip or "", "sh")
        yield f"They passed {_passed(found)}. {prose(found.caveat)}".strip()


def _passed(found: WorkingSet) -> str:
    untried = f" (not shown to pass: {', '.join(map(name, found.untried))})" if found.untried else ""
    return ", ".join(map(name, found.passed)) + untried


def _working(report: Report, heading: str, least: int = 2) -> Iterator[str]:
    caveats = {found.caveat for found in report.working if found.record}
    shared = caveats.pop() if len(caveats) == 1 else ""
    rows = []
    for found in report.working:
        install = f"{code(found.pip) if found.pip else ''} {'' if shared else prose(found.caveat)}".strip()
        install = install if found.record else "No set of versions was shown to pass."
        rows.append([", ".join(found.pythons), name(found.device), install, _passed(found)])
    if len(rows) >= least and any(found.pip for found in report.working):
        yield f"{heading} Newest versions that work"
        yield table(["Python", "Device", "Install", "Passed"], rows, padded=False)
        yield prose(shared)


def _grids(report: Report, heading: str) -> Iterator[str]:
    scenarios = in_reading_order(report.entries).items()
    for writes, group in groupby(scenarios, lambda item: has_writer(item[1])):
        yield from (f"{heading} Data across versions", ABOUT_WRITERS) if writes else (f"{heading} Grids",)
        for scenario, entries in group:
            yield from _scenario(scenario, entries, f"{heading}#")
    yield f"{heading} What the symbols mean"
    counted = about_counts(entry.record for entry in report.entries)
    yield f"A cell is one scenario, run with one combination of versions. {counted}".rstrip()
    yield _legend(report.entries)


def _scenario(scenario: str, entries: Sequence[ReportCell], heading: str) -> Iterator[str]:
    yield f"{heading} {name(scenario)}"
    for grid in tables_of(entries):
        yield " · ".join(_fixed(grid))
        yield from _dependencies(grid) if isinstance(grid, DependencyTable) else [_table(grid)]


def _fixed(grid: Grid | DependencyTable) -> list[str]:
    return [f"{name(axis)} {name(value)}" for axis, value in grid.fixed.items()]


def _dependencies(found: DependencyTable) -> Iterator[str]:
    def square(value: str, entry: ReportCell) -> str:
        if entry.is_plain_pass:
            return f"{EMOJI['pass']}&nbsp;{name(value)}"
        symbol, _, words = _square(entry).partition(" ")
        return f"{symbol}&nbsp;{name(value)}: {words}"

    rows = []
    for row in found.rows:
        oldest, newest = (prose(str(end or row.blank)) for end in (row.oldest, row.newest))
        lines = (
            (f"{prose(python)}: " if python else "") + " · ".join(square(*cell) for cell in cells)
            for python, cells in row.cells.items()
        )
        declared = f" {code(row.declared)}" if row.declared else ""
        exceptions = f", **but {prose(row.exceptions)}**" if row.exceptions else ""
        rows.append([name(row.name) + declared, oldest, newest + exceptions, "; ".join(lines)])
    yield table(HEADS, rows, padded=False)
    yield prose(" ".join(found.remarks))


def _bounds(report: Report, heading: str) -> Iterator[str]:
    yield f"{heading} Declared ranges" if report.bounds else ""
    for found in report.bounds:
        yield f"**{prose(found.title)}**, measured on {prose(found.time[:10])}. {prose(found.conclusion)}"
        rows = [
            [
                name(row.name),
                prose(row.pythons),
                *(prose(end or "none found") for end in (row.oldest, row.newest)),
                code(row.declared),
                f"{_symbol(row.state)} {prose(row.holds)}",
                row.suggested and code(row.suggested),
            ]
            for row in found.rows
        ]
        yield table(RANGE_HEADS, rows)
        yield "\n".join(f"- {prose(note)}" for _, note in found.notes)


def _dependents(report: Report, heading: str) -> Iterator[str]:
    yield f"{heading} Dependents" if report.dependents else ""
    for found in report.dependents:
        yield f"**{prose(found.title)}**, measured on {prose(found.time[:10])}: {prose(found.conclusion)}"
        yield ABOUT_DEPENDENTS
        rows = [[name(r.name), f"{_symbol(r.state)} {prose(r.outcome)}", prose(r.details)] for r in found.rows]
        yield table(["Dependent", "Outcome", "Details"], rows, padded=False)
        yield "\n".join(f"- {prose(where)}: {code(error)}" for where, error in found.causes)


def _table(grid: Grid) -> str:
    across = [f"{name(grid.column_axis)} {name(column)}" for column in grid.columns] if grid.column_axis else ["result"]
    rows = [[*map(name, row), *map(_square, line)] for row, line in zip(grid.rows, grid.squares, strict=True)]
    return table([*map(name, grid.row_axes), *across], rows, padded=len(rows) * len(across) <= PADDED_SQUARES)


def _symbol(state: str) -> str:
    return EMOJI.get(state, STATES.get(state, STATES["missing"])[0])


def _square(entry: ReportCell | None) -> str:
    if not entry:
        return ""
    if entry.record.known:
        return (
            " ".join([EMOJI["known"], name(entry.record.known), *(f"({mark})" for mark in entry.marks)]) + entry.count
        )
    # A pass with a mark, such as a probe's, is not shown in green.
    weak = entry.state == "pass" and not entry.is_plain_pass
    return (entry.word if weak else f"{_symbol(entry.state)} {entry.label}") + entry.count


def _notes(entries: Sequence[ReportCell]) -> str:
    return "\n".join(f"- {prose(line)}" for line in note_lines(entries))


def _legend(entries: Sequence[ReportCell]) -> str:
    used = {entry.state for entry in entries}
    lines = [f"- {_symbol(state)} **{state}**: {meaning}" for state, (_, meaning) in STATES.items() if state in used]
    return "\n".join(lines + [f"- **({mark})**: {meaning}" for mark, meaning in used_marks(entries).items()])


def _failures(report: Report, heading: str) -> Iterator[str]:
    if others := report.causes:
        yield f"{heading} Cells that did not pass, by cause"
        yield "\n".join(_cause(cause, report) for cause in others[:MOST_CAUSES])
        yield f"And {plural(len(others) - MOST_CAUSES, 'other cause')}." if others[MOST_CAUSES:] else ""
    if notes := _notes(report.entries):
        yield f"{heading} Notes"
        yield notes
    if report.issues:
        yield f"{heading} Known issues"
        for issue in report.issues:
            yield from _issue(issue, f"{heading}#")


def _cause(cause: CellGroup, report: Report) -> str:
    count, example = len(cause.entries), code(cause.entries[0].record.id)
    cells = f"{count:,} cells such as {example}" if count > 1 else example
    cells += f" ({counted})" if (counted := count_text(cause.entries[0].record)) else ""
    failed = failed_listing((entry.record for entry in cause.entries), report.known, TESTS_PER_CAUSE)
    tests = textwrap.indent(to_markdown([failed.as_items()]), "  ")
    return f"- {_symbol(cause.state)} **{cause.state}**, {cells}: {code(cause.headline)}\n{tests}".rstrip()


def _issue(issue: Issue, heading: str) -> Iterator[str]:
    known = issue.known
    seen = "; ".join(f"{name(axis)} {name(values)}" for axis, values in issue.seen_with.items())
    facts = {
        "Tests": known.test and code(known.test),
        "Fails when": issue.rule and f"{code(issue.rule)}, among the versions that were run",
        "Seen in": ": ".join(filter(None, [plural(len(issue.entries), "cell"), seen])),
        "Workaround": known.workaround and prose(known.workaround),
        "Report": link(issue.link) if issue.link else known.link and code(known.link),
    }
    yield f"{heading} {name(known.name)}"
    yield fenced(issue.error)
    yield "\n".join(f"- **{label}:** {text}" for label, text in facts.items() if text)
    if issue.tests.tests:
        yield from ("Failed tests:", to_markdown([issue.tests.as_items()]))
