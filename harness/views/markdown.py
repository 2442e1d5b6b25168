"""The report in Markdown: a page for the docs, a section for a README, or a GitHub step summary."""

from collections.abc import Iterator, Sequence

from harness.text import plural, shorten
from harness.views.diffs import bullets, diff_markdown
from harness.views.entries import STATES, CellGroup, ReportCell, by_cause, by_scenario, note_lines, tally, used_marks
from harness.views.grid import Grid, grids
from harness.views.issues import Issue
from harness.views.markup import code, fenced, link, name, prose, table
from harness.views.report import Report
from harness.views.suites import count_text, failed_listing

SUMMARY_BYTES = 1_000_000  # GitHub drops a step summary of over 1 MiB
PADDED_SQUARES = 500
MOST_CAUSES = 50
COMPACT_ROWS = 12
TESTS_PER_CAUSE = 10
# GitHub has no colour but emoji, and each of these has a shape of its own.
EMOJI = {"pass": "✅", "known": "⚠️", "fail": "❌", "flaky": "🎲", "conflict": "🚫", "error": "🔧", "missing": "❔"}


def markdown(report: Report, *, under: int | None = None) -> str:
    """Inside another document, it has no title, and goes under a heading of that level."""
    title = [] if under else [f"# {prose(report.title)}"]
    inner = "#" * min((under or 1) + 1, 5)
    return _joined(
        [*title, *_opening(report), *_working(report, inner), *_grids(report, inner), *_failures(report, inner)]
    )


def compact(report: Report) -> str:
    """No headings, and no table that is too long for a README."""
    parts = []
    for scenario, entries in by_scenario(report.entries).items():
        for grid in grids(entries):
            lead = " · ".join([f"**{name(scenario)}**", *_fixed(grid)])
            fits = len(grid.rows) <= COMPACT_ROWS >= len(grid.columns)
            parts += [lead, _table(grid)] if fits else [f"{lead}: {tally(entry for _, entry in grid.cells)}"]
        if (failed := failed_listing((entry.record for entry in entries), report.known, 3)).tests:
            parts += ["Failed tests:", bullets(failed)]
    lines = [
        f"- {EMOJI['known']} {code(shorten(issue.error, 120))}"
        + (f" when {code(issue.rule)}" if issue.rule else "")
        + f". {prose(issue.known.workaround or '')} {link(issue.link) if issue.link else ''}".rstrip()
        for issue in report.issues
        if issue.entries
    ]
    marks = [f"*{mark}*: {meaning}." for mark, meaning in used_marks(report.entries).items()]
    return _joined([*parts, "\n".join(lines), _notes(report.entries), " ".join([*_opening(report), *marks])])


def summary(report: Report) -> str:
    """What needs attention comes first, and whatever would pass GitHub's limit is left out."""
    head = [f"## {prose(report.title)}", *_opening(report), *map(prose, report.attempts)]
    if any(change.old for change in report.diff.changes):
        head += ["### What changed", diff_markdown(report.diff, level=4).rstrip()]
    sections = [head, list(_failures(report, "###")), list(_working(report, "###"))]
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
    when = f", measured {prose(report.measured)}" if report.measured else ""
    yield f"{plural(len(report.entries), 'cell')}{when}: {tally(report.entries)}."
    if report.gaps:
        yield f"**Incomplete: {report.gaps}.**"


def _working(report: Report, heading: str) -> Iterator[str]:
    rows = []
    for found in report.working:
        passed = ", ".join(map(name, found.passed))
        if found.untried:
            passed += f" (not shown to pass: {', '.join(map(name, found.untried))})"
        install = f"{code(found.pip) if found.pip else ''} {prose(found.caveat)}".strip()
        install = install if found.record else "No set was shown to pass."
        rows.append([", ".join(found.pythons), name(found.device), install, passed])
    if any(found.pip for found in report.working):
        yield f"{heading} Newest versions that work"
        yield table(["Python", "Device", "Install", "Passed"], rows, padded=False)


def _grids(report: Report, heading: str) -> Iterator[str]:
    yield f"{heading} Grids"
    yield _legend(report.entries)
    for scenario, entries in by_scenario(report.entries).items():
        yield from _scenario(scenario, entries, f"{heading}#")


def _scenario(scenario: str, entries: Sequence[ReportCell], heading: str) -> Iterator[str]:
    yield f"{heading} {name(scenario)}"
    for grid in grids(entries):
        yield " · ".join(_fixed(grid))
        yield _table(grid)


def _fixed(grid: Grid) -> list[str]:
    return [f"{name(axis)} {name(value)}" for axis, value in grid.fixed.items()]


def _table(grid: Grid) -> str:
    across = [f"{name(grid.column_axis)} {name(column)}" for column in grid.columns] if grid.column_axis else ["result"]
    rows = [[*map(name, row), *map(_square, line)] for row, line in zip(grid.rows, grid.squares, strict=True)]
    return table([*map(name, grid.row_axes), *across], rows, padded=len(rows) * len(across) <= PADDED_SQUARES)


def _symbol(state: str) -> str:
    return EMOJI.get(state, STATES[state][0])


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
    if others := [cause for cause in by_cause(report.entries, report.known) if cause.state != "known"]:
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
    tests = bullets(failed_listing((entry.record for entry in cause.entries), report.known, TESTS_PER_CAUSE), "  ")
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
        yield from ("Failed tests:", bullets(issue.tests))
