"""A diff as a document, and cut to fit a GitHub issue."""

from dataclasses import replace

from compatgrid.output.change_groups import ChangeGroup, groups_of
from compatgrid.output.changes import CellChange, ChangeKind, Diff
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Document,
    DocumentBlock,
    Heading,
    Indented,
    Paragraph,
    Text,
    TextTable,
    Together,
)

ISSUE_LENGTH = 58_000  # GitHub takes 65,536 characters, and a workflow adds some of its own
TESTS_LISTED = 30
STATES = {ChangeKind.REGRESSION: "fail", ChangeKind.FIX: "pass"}  # whose colours the headings take


def diff_document(diff: Diff, *, most: int = 50, level: int = 2) -> Document:
    """Returns the summary, and then a block for each cause, with at most so many cells."""
    blocks: Document = [Paragraph(diff.summary, strong=True, is_conclusion=True)]
    for kind in diff.kinds:
        heading = Heading(diff.count(kind), level, state=STATES.get(kind, ""))
        first, *others = [_cause(group, most) for group in groups_of(diff, kind)]
        blocks += [Together(heading, first), *others]  # so that no cut leaves a heading alone
    return blocks


def diff_for_issue(diff: Diff, *, level: int = 2) -> str:
    """Returns Markdown that fits in an issue. To fit, it lists fewer cells of each cause, and then fewer causes."""
    for most in (200, 20, 3, 1):
        parts = [to_markdown([block]) for block in diff_document(diff, most=most, level=level)]
        if _length(parts) <= ISSUE_LENGTH:
            return "\n\n".join(parts)
    total = _length(parts)
    while total > ISSUE_LENGTH:
        total -= _length([parts.pop()])
    return "\n\n".join([*parts, "The rest does not fit here; `compatgrid diff` prints it."])


def _length(parts: list[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _cause(group: ChangeGroup, most: int) -> DocumentBlock:
    # Every regression matters; of other kinds, a few show what is meant.
    is_regression = group.changes[0].kind is ChangeKind.REGRESSION
    cells_listed = most if is_regression else min(most, 5)
    return Indented(
        Paragraph(Clipped(group.title, 300), strong=True),
        Indented(
            CodeBlock(group.headline),
            Paragraph(Clipped(group.blame, 3000), hang=2),
            changed_tests(group, min(most, TESTS_LISTED)),
            _cells(group, cells_listed),
        ),
    )


def changed_tests(group: ChangeGroup, most: int, *, clip_after: int | None = None) -> DocumentBlock:
    """Lists the tests that changed, with at most so many under each label."""
    blocks: Document = []
    for label, listed in group.tests(most).items():
        items = replace(listed.as_items(), clip_after=clip_after)
        blocks += [Paragraph(f"{label}:"), Indented(items)]
    return Together(*blocks, Paragraph(group.not_run))


def _cells(group: ChangeGroup, most: int) -> DocumentBlock:
    listed = group.changes[:most]
    blocks: Document = [_table_of_cells(group, listed)]
    left_out = len(group.changes) - len(listed)
    if left_out:
        blocks.append(Paragraph(f"and {left_out:,} more", faint=True))
    if group.tests(1):  # without a label, the cells would look like further tests
        return Together(Paragraph("Cells:"), Indented(*blocks))
    return Indented(*blocks)


def _table_of_cells(group: ChangeGroup, listed: list[CellChange]) -> TextTable:
    """Returns a table with a row for each cell, and no empty column."""
    about_packages = "Its other changes" if group.suspects else "Changed"
    rows = []  # each has its texts by their heads
    for change in listed:
        row = {
            "Cell": change.record.id,
            "Axes": spell(axes_and_card(change.record)),
            "Tests": change.counts,
            about_packages: ", ".join(group.others(change)),
            "To find the culprit": change.bisect or "",
        }
        rows.append(row)
    heads = _heads_in_use(rows)
    shown: list[list[Text]] = []
    for row in rows:
        shown.append([Clipped(Code(row[head]), 1000) for head in heads])
    has_axes = any(axes_and_card(change.record) for change in listed)
    naming_columns = 2 if has_axes else 1  # the id, and the axes
    return TextTable(heads, shown, padded=False, stack_after=naming_columns)


def _heads_in_use(rows: list[dict[str, str]]) -> list[str]:
    """Returns the heads of the columns in which some row has a text."""
    if not rows:
        return []
    return [head for head in rows[0] if any(row[head] for row in rows)]
