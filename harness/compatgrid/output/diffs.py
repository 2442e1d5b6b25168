"""A diff for a terminal, for a GitHub issue, and as JSON."""

from typing import Any

from compatgrid.base.text import shorten
from compatgrid.model.change import VersionChange
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.output.changes import CellChange, ChangeGroup, ChangeKind, Diff
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.screen import Screen
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Document,
    DocumentBlock,
    Heading,
    Indented,
    MarkdownOnly,
    Paragraph,
    TerminalOnly,
    TextTable,
    Together,
)
from compatgrid.results.causes import headline
from compatgrid.results.test_changes import SuiteChanges

ISSUE_LENGTH = 58_000  # GitHub takes 65,536 characters, and a workflow adds some of its own
SIDE_FIELDS = ("status", "known", "reason", "error", "run", "time", "probe", "forced", "backend", "gpu", "notes")
SIDE_IDENTITY = ("id", "axes", "tests")  # of two cells, each side has its own
TESTS_LISTED = 30
CELLS_IN_A_TERMINAL = 50
STATES = {ChangeKind.REGRESSION: "fail", ChangeKind.FIX: "pass"}  # whose colours the headings take


def diff_terminal(diff: Diff, screen: Screen) -> str:
    causes = _causes(diff, most=CELLS_IN_A_TERMINAL, level=2)
    return to_terminal([*causes, Paragraph(diff.summary, strong=True)], screen) + "\n"


def diff_markdown(diff: Diff, *, level: int = 2) -> str:
    """Renders a diff that fits in an issue. To fit, it lists fewer cells of each cause, and then fewer causes."""
    summary = Paragraph(diff.summary, strong=True)
    for most in (200, 20, 3, 1):
        parts = [to_markdown([block]) for block in [summary, *_causes(diff, most=most, level=level)]]
        if _length(parts) <= ISSUE_LENGTH:
            return "\n\n".join(parts) + "\n"
    total = _length(parts)
    while total > ISSUE_LENGTH:
        total -= _length([parts.pop()])
    return "\n\n".join([*parts, "The rest does not fit here; `compatgrid diff` prints it."]) + "\n"


def _length(parts: list[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _causes(diff: Diff, *, most: int, level: int) -> Document:
    """One block for each cause. A kind's heading is part of its first cause, so it never stands alone."""
    blocks: Document = []
    for kind in diff.kinds:
        heading = Heading(diff.count(kind), level, state=STATES.get(kind, ""))
        first, *others = [_cause(group, most) for group in diff.groups(kind)]
        blocks += [Together(heading, first), *others]
    return blocks


def _cause(group: ChangeGroup, most: int) -> DocumentBlock:
    # Every regression matters; of other kinds, a few show what is meant.
    is_regression = group.changes[0].kind is ChangeKind.REGRESSION
    listed = group.changes[: most if is_regression else min(most, 5)]
    return Indented(
        Paragraph(Clipped(group.title, 300), strong=True),
        Indented(
            CodeBlock(group.headline),
            Paragraph(Clipped(group.blame, 3000), hang=2),
            changed_tests(group, min(most, TESTS_LISTED)),
            TerminalOnly(*_cells_as_list(group, listed)),
            MarkdownOnly(*_cells_as_table(group, listed)),
        ),
    )


def changed_tests(group: ChangeGroup, most: int) -> DocumentBlock:
    """Lists the tests that changed, with at most so many under each label."""
    blocks: Document = []
    for label, listed in group.tests(most).items():
        blocks += [Paragraph(f"{label}:"), Indented(listed.as_items())]
    return Together(*blocks, Paragraph(group.not_run))


def _cells_as_list(group: ChangeGroup, listed: list[CellChange]) -> Document:
    cells: Document = []
    for change in listed:
        title = f"{change.record.id}  {spell(axes_and_card(change.record))}".rstrip()
        details = Indented(
            Paragraph(change.counts, hang=2),
            Paragraph(", ".join(group.others(change)), faint=True),
            Paragraph(change.bisect or "", hang=2),
        )
        cells += [Paragraph(Code(title), hang=4), details]
    if more := len(group.changes) - len(listed):
        cells.append(Paragraph(f"and {more:,} more", faint=True))
    if group.tests(1):  # without a label, the cells would look like further tests
        return [Paragraph("Cells:"), Indented(*cells)]
    return [Indented(*cells)]


def _cells_as_table(group: ChangeGroup, listed: list[CellChange]) -> Document:
    about_packages = "Its other changes" if group.shared else "Changed"
    columns = {
        "Cell": [change.bisect or change.record.id for change in listed],
        "Axes": [spell(axes_and_card(change.record)) for change in listed],
        "Tests": [change.counts for change in listed],
        about_packages: [", ".join(group.others(change)) for change in listed],
    }
    filled = {head: texts for head, texts in columns.items() if any(texts)}
    rows = []
    for texts in zip(*filled.values(), strict=True):
        rows.append([Code(shorten(text, 1000)) for text in texts])
    blocks: Document = [TextTable(list(filled), rows, padded=False)]
    if more := len(group.changes) - len(listed):
        blocks.append(Paragraph(f"And {more:,} more."))
    return blocks


def diff_json(diff: Diff) -> dict[str, Any]:
    lists = {}
    for kind in ChangeKind:
        lists[kind.value] = [_change_json(change) for change in diff.of(kind)]
    counts = {key: len(changes) for key, changes in lists.items()} | {"unchanged": diff.unchanged}
    return {"version": FORMAT_VERSION, "counts": counts, **lists}


def _change_json(change: CellChange) -> dict[str, Any]:
    record = change.record
    is_gone = change.kind is ChangeKind.GONE
    old = record if is_gone else change.old
    return {
        "id": record.id,
        "scenario": record.scenario,
        "axes": record.axes,
        "platform": record.platform,
        "old": _side_json(old) if old else None,
        "new": None if is_gone else _side_json(record),
        "cause": headline(change.cause) or None,
        "packages": [_package_json(move) for move in change.moves if not move.builds],
        "build_tools": [_tool_json(move) for move in change.tool_moves],
        "tests": _tests_json(change, change.tests) if change.tests else None,
        "scenario_changed": change.edited,
        "ran_on": [{"name": name, "old": was, "new": now} for name, (was, now) in change.relocations.items()],
        "bisect": change.bisect,
    }


def _package_json(move: VersionChange) -> dict[str, str | None]:
    old, new = move.installed
    return {"package": move.package, "old": old, "new": new}


def _tool_json(move: VersionChange) -> dict[str, str | None]:
    return {"package": move.package, "old": move.old, "new": move.new, "builds": move.builds}


def _tests_json(change: CellChange, tests: SuiteChanges) -> dict[str, Any]:
    return tests.to_json() | {
        "known": {test: change.covered[test] for test in tests.newly_failing if test in change.covered}
    }


def _side_json(record: Record) -> dict[str, Any]:
    data = record.to_json()
    return {name: data[name] for name in (*SIDE_FIELDS, *SIDE_IDENTITY)}
