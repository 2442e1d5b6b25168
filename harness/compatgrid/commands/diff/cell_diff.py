"""Two cells side by side, for `diff CELL CELL`."""

import sys

from compatgrid.base.text import shorten
from compatgrid.model.record import Record
from compatgrid.output.changes import CellChange, ChangeGroup, ChangeKind, Diff
from compatgrid.output.diffs import TESTS_LISTED, changed_tests
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.suite_words import full_count
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    Document,
    Facts,
    Indented,
    Items,
    MarkdownOnly,
    Paragraph,
    TerminalOnly,
    Text,
    TextTable,
    Together,
    Wrap,
)
from compatgrid.results.causes import cause_of, headline

SUMMARIES = {
    ChangeKind.REGRESSION: "The second cell is a regression from the first.",
    ChangeKind.FIX: "The second cell passes where the first does not.",
}


def cells_diff(change: CellChange) -> Diff:
    """The comparison as a diff of one cell, for its JSON and its exit code."""
    if not _ends_alike(change) or change.moves or change.edited or change.relocations:
        return Diff(changes=[change], unchanged=0)
    return Diff(changes=[], unchanged=1)


def cells_document(change: CellChange) -> Document:
    assert change.old
    summary = Paragraph(_summary(change), strong=True)
    group = ChangeGroup(changes=[change])
    return [
        MarkdownOnly(summary, _side_by_side(change.old, change.record)),
        TerminalOnly(_one_cell(change.old), _one_cell(change.record)),
        *_packages(change),
        MarkdownOnly(changed_tests(group, TESTS_LISTED)),
        TerminalOnly(changed_tests(group, sys.maxsize), summary),
    ]


def _one_cell(record: Record) -> Together:
    facts = Facts(list(_facts(record).items()), wrap=Wrap.ANYWHERE)
    return Together(Paragraph(Code(record.id), strong=True), Indented(facts))


def _side_by_side(first: Record, second: Record) -> TextTable:
    left, right = _facts(first), _facts(second)
    rows: list[list[Text]] = []
    for label in left:
        if left[label] or right[label]:
            rows.append([label, Code(shorten(left[label], 1000)), Code(shorten(right[label], 1000))])
    return TextTable(["", Code(first.id), Code(second.id)], rows, padded=False)


def _packages(change: CellChange) -> Document:
    if not change.moves:
        return []
    moves = [str(move) for move in change.moves]
    one_to_a_line = Items([Code(move) for move in moves], wrap=Wrap.NEVER)
    return [
        MarkdownOnly(Paragraph(["Packages: ", Clipped(", ".join(moves), 3000)])),
        TerminalOnly(Together(Paragraph("Packages:"), Indented(one_to_a_line))),
    ]


def _facts(record: Record) -> dict[str, str]:
    return {
        "axes": spell(axes_and_card(record)),
        "status": " ".join(filter(None, [ReportCell(record=record).word, record.known])),
        "tests": full_count(record),
        "cause": headline(record),
    }


def _ends_alike(change: CellChange) -> bool:
    same_cause = change.old and cause_of(change.old) == cause_of(change.record)
    return bool(same_cause) and not (change.tests and change.tests.differ)


def _summary(change: CellChange) -> str:
    verdict = "Both have the same result." if _ends_alike(change) else "Their results differ."
    sentences = [SUMMARIES.get(change.kind, verdict)]
    if change.edited:
        sentences.append(f"Their scenarios differ ({', '.join(change.edited)}).")
    sentences += [f"The {name} differs: {old} → {new}." for name, (old, new) in change.relocations.items()]
    if change.compares_locks and not change.moves:
        sentences.append("No package differs.")
    return " ".join(sentences)
