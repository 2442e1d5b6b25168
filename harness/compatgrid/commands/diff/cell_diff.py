"""Two cells side by side, for `diff CELL CELL`."""

import sys

from compatgrid.base.text import shorten
from compatgrid.model.record import Record
from compatgrid.output.changes import CellChange, ChangeGroup, ChangeKind, Diff
from compatgrid.output.diffs import TESTS_LISTED, tests_markdown, tests_terminal
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.markup import code, prose, table
from compatgrid.output.screen import BOLD, Screen, one_line
from compatgrid.output.suite_words import full_count
from compatgrid.results.causes import cause_of, headline

SUMMARIES = {
    ChangeKind.REGRESSION: "The second cell is a regression from the first.",
    ChangeKind.FIX: "The second cell passes where the first does not.",
}


def cells_diff(change: CellChange) -> Diff:
    differ = not _ends_alike(change) or change.moves or change.edited or change.relocations
    return Diff(changes=[change] if differ else [], unchanged=int(not differ))


def cells_terminal(change: CellChange, screen: Screen) -> str:
    sides = []
    for record in filter(None, (change.old, change.record)):
        facts = (f"{label:8}{text}" for label, text in _facts(record).items() if text)
        lines = [line for fact in facts for line in screen.wrap(one_line(fact), indent=2, hang=8)]
        sides.append(screen.wrap(one_line(record.id), style=BOLD) + lines)
    moves = screen.unwrapped(list(map(str, change.moves)), indent=2)
    paragraphs = [
        *sides,
        ["Packages:", *moves] if moves else [],
        tests_terminal(ChangeGroup(changes=[change]), sys.maxsize, screen, indent=0),
        screen.wrap(_summary(change), style=BOLD),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def cells_markdown(change: CellChange) -> str:
    records = list(filter(None, (change.old, change.record)))
    first, second = map(_facts, records)
    rows = [
        [label, *(text and code(shorten(text, 1000)) for text in (first[label], second[label]))]
        for label in first
        if first[label] or second[label]
    ]
    parts = [
        f"**{prose(_summary(change))}**",
        table(["", *(code(record.id) for record in records)], rows, padded=False),
        f"Packages: {prose(shorten(', '.join(map(str, change.moves)), 3000))}" if change.moves else "",
        *tests_markdown(ChangeGroup(changes=[change]), TESTS_LISTED),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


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
