"""What differs between two cells, for `diff CELL CELL`."""

import sys

from compatgrid.model.record import Record
from compatgrid.output.change_groups import ChangeGroup
from compatgrid.output.changes import CellChange, ChangeKind, Diff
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
    Paragraph,
    Text,
    Together,
    Wrap,
)
from compatgrid.results.causes import cause_of, headline

PACKAGES_LISTED = 100
SUMMARIES = {
    ChangeKind.REGRESSION: "The second cell is a regression from the first.",
    ChangeKind.FIX: "The second cell passes where the first does not.",
}


def cells_diff(change: CellChange) -> Diff:
    """Returns the comparison as a diff of one cell, for its JSON and its exit code."""
    if not _ends_alike(change) or change.moves or change.edited or change.relocations:
        return Diff(changes=[change], unchanged=0)
    return Diff(changes=[], unchanged=1)


def cells_document(change: CellChange) -> Document:
    """Describes each cell, and then the packages and tests that differ."""
    assert change.old
    return [
        Paragraph(_summary(change), strong=True, is_conclusion=True),
        _one_cell(change.old),
        _one_cell(change.record),
        _packages(change),
        changed_tests(ChangeGroup(changes=[change]), sys.maxsize, clip_after=TESTS_LISTED),
    ]


def _one_cell(record: Record) -> Together:
    status = ReportCell(record=record).word
    if record.known:
        status += f" {record.known}"
    facts: list[tuple[str, Text]] = [
        ("axes", Clipped(Code(spell(axes_and_card(record))), 1000)),
        ("status", status),
        ("tests", full_count(record)),
        ("cause", Clipped(Code(headline(record)), 1000)),
    ]
    return Together(Paragraph(Code(record.id), strong=True), Indented(Facts(facts, wrap=Wrap.ANYWHERE)))


def _packages(change: CellChange) -> Together:
    if not change.moves:
        return Together()
    moves = [Code(str(move)) for move in change.moves]
    return Together(Paragraph("Packages:"), Indented(Items(moves, wrap=Wrap.NEVER, clip_after=PACKAGES_LISTED)))


def _ends_alike(change: CellChange) -> bool:
    if change.tests and change.tests.differ:
        return False
    return change.old is not None and cause_of(change.old) == cause_of(change.record)


def _summary(change: CellChange) -> str:
    verdict = "Both have the same result." if _ends_alike(change) else "Their results differ."
    sentences = [SUMMARIES.get(change.kind, verdict)]
    if change.edited:
        sentences.append(f"Their scenarios differ ({', '.join(change.edited)}).")
    for name, (old, new) in change.relocations.items():
        sentences.append(f"The {name} differs: {old} → {new}.")
    if change.compares_locks and not change.moves:
        sentences.append("No package differs.")
    return " ".join(sentences)
