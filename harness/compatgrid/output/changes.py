"""What became of each cell between two verdicts."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from compatgrid.base.text import plural
from compatgrid.judge.known import failed_tests
from compatgrid.matrix.blocks import Known
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.record_differences import build_tool_moves, host_changes, package_moves
from compatgrid.output.suite_words import count_text
from compatgrid.results.causes import cause_of
from compatgrid.results.definition import changed_inputs
from compatgrid.results.input_digests import CODE
from compatgrid.results.test_changes import SuiteChanges, compare_records
from compatgrid.results.test_results import SuiteResultReader

NO_EVIDENCE = (Status.SKIPPED, Status.ERROR)


class ChangeKind(StrEnum):
    """In the order of a diff. Each value is its key in JSON."""

    REGRESSION = "regressions"
    FIX = "fixes"
    CHANGED = "changed"
    NEW = "new"
    GONE = "gone"


# None stands for no change.
_BY_IMPORTANCE = (ChangeKind.REGRESSION, ChangeKind.FIX, ChangeKind.CHANGED, None, ChangeKind.NEW, ChangeKind.GONE)
NOUNS = {
    ChangeKind.REGRESSION: ("regression", "regressions"),
    ChangeKind.FIX: ("fix", "fixes"),
    ChangeKind.CHANGED: ("other change", "other changes"),
    ChangeKind.NEW: ("new cell", "new cells"),
    ChangeKind.GONE: ("cell not run again", "cells not run again"),
}


@dataclass(frozen=True, kw_only=True)
class DiffContext:
    """What a comparison needs beside the records."""

    known: Sequence[Known] = ()
    stored: SuiteResultReader = field(default_factory=SuiteResultReader)
    options: Sequence[str] = ()  # what `bisect` needs to find the matrix file and the records


@dataclass(frozen=True, kw_only=True)
class CellChange:
    """What became of one cell."""

    kind: ChangeKind
    record: Record  # the new one, or the old one of a cell that is gone
    old: Record | None = None
    context: DiffContext
    tests: SuiteChanges | None = None

    @cached_property
    def covered(self) -> dict[str, str]:
        """The failed tests that a known issue describes, with its name."""
        covered = {}
        for test, name in failed_tests(self.record, self.context.known).items():
            issue = name or self.record.known
            if issue:
                covered[test] = issue
        return covered

    @property
    def regressed_tests(self) -> list[str]:
        """The tests that newly fail, and that no known issue describes."""
        if not self.tests:
            return []
        return [test for test in self.tests.newly_failing if test not in self.covered]

    @property
    def counts(self) -> str:
        """`1 of 492 failed → 6 of 492 failed`, or one count if both are the same."""
        after = count_text(self.record)
        if not self.old:
            return after
        before = count_text(self.old)
        if before == after:
            return after
        return f"{before or 'no count'} → {after or 'no count'}"

    @property
    def compares_locks(self) -> bool:
        """Whether there are two records, and both have a lock. A cell that did not resolve has none."""
        if not self.old:
            return False
        return all(record.installed or record.executed for record in (self.old, self.record))

    @cached_property
    def moves(self) -> list[VersionChange]:
        """The packages and build tools whose versions differ."""
        if self.old and self.compares_locks:
            return package_moves(self.old, self.record) + self.tool_moves
        return self.tool_moves

    @cached_property
    def tool_moves(self) -> list[VersionChange]:
        return build_tool_moves(self.old, self.record) if self.old else []

    @cached_property
    def edited(self) -> list[str]:
        """The inputs that changed, but for those that show among the packages: its own code, and a flag's date."""
        if not self.old:
            return []
        shown_as_moves = {CODE}
        if "as_of" in self.old.from_flags or "as_of" in self.record.from_flags:
            shown_as_moves.add("as_of")
        return [name for name in changed_inputs(self.old, self.record) if name not in shown_as_moves]

    @cached_property
    def relocations(self) -> dict[str, tuple[str, str]]:
        """How the place where it ran changed: the old and the new back end, image, host or driver."""
        return host_changes(self.old, self.record) if self.old else {}

    @property
    def bisect(self) -> str | None:
        """The command that finds the culprit, if this is a regression of one cell."""
        if self.kind is not ChangeKind.REGRESSION or not self.old or self.old.id != self.record.id:
            return None
        return shlex.join(["compatgrid", "bisect", self.record.id, *self.context.options])

    @cached_property
    def cause(self) -> Record:
        """The record that says why: of a fix, the failure that has gone."""
        regressed = set(self.regressed_tests)
        for failure in self.record.failures:
            if failure.test in regressed:
                return replace(self.record, error=failure)
        if self.old and self.kind is ChangeKind.FIX:
            return self.old
        return self.record


@dataclass(frozen=True, kw_only=True)
class Diff:
    changes: list[CellChange]
    unchanged: int

    def of(self, kind: ChangeKind) -> list[CellChange]:
        return [change for change in self.changes if change.kind is kind]

    def count(self, kind: ChangeKind) -> str:
        """Returns the number with its noun, such as `2 fixes`."""
        number = len(self.of(kind))
        one, several = NOUNS[kind]
        return f"{number:,} {one if number == 1 else several}"

    @property
    def kinds(self) -> list[ChangeKind]:
        """The kinds of change that occur."""
        return [kind for kind in ChangeKind if self.of(kind)]

    @property
    def summary(self) -> str:
        """Such as `1 regression, 2 fixes; 9 cells unchanged.`"""
        if not self.changes:
            return f"No change in {plural(self.unchanged, 'cell')}."
        counts = ", ".join(self.count(kind) for kind in self.kinds)
        return f"{counts}; {plural(self.unchanged, 'cell')} unchanged."


def pairs_of(before: list[Record], after: list[Record]) -> list[tuple[Record | None, Record | None]]:
    """Pairs one cell's old and new verdicts. A verdict with no counterpart is paired with None."""
    pairs: list[tuple[Record | None, Record | None]] = []
    for new in after:
        counterparts = _counterparts(new, before, after)
        pairs += [(old, new) for old in counterparts]
        if not counterparts:
            pairs.append((None, new))
    paired = [old for old, _ in pairs]
    return pairs + [(old, None) for old in before if old not in paired]


def _counterparts(new: Record, before: list[Record], after: list[Record]) -> list[Record]:
    """Returns the old verdicts that a new one is compared with."""
    candidates = [old for old in before if old.ran_like(new)]
    if not candidates:
        # Two back ends or kinds of host are compared only if neither has a counterpart of its own kind.
        candidates = [old for old in before if not any(map(old.ran_like, after))]
    same_card = [old for old in candidates if not _differ_in_card(old, new)]
    if same_card:
        return same_card
    # Two models of card are compared only if they agree.
    return [old for old in candidates if cause_of(old) == cause_of(new)]


def _differ_in_card(old: Record, new: Record) -> bool:
    """Whether both ran on a card, and on different models."""
    return old.card is not None and new.card is not None and old.card != new.card


def compare(pairs: Iterable[tuple[Record | None, Record | None]], context: DiffContext) -> Diff:
    """Finds what changed. Each pair is a cell's old and new record, with `known` applied.

    Cards that end alike count as one cell, which shows the most important of their changes.
    """
    cells: dict[object, list[CellChange | None]] = {}  # None is unchanged
    for old, new in pairs:
        record = new or old
        assert record
        cell = (record.id, record.platform, cause_of(record))
        cells.setdefault(cell, []).append(change_between(old, new, context))
    chosen = [min(of_cards, key=_importance) for of_cards in cells.values()]
    changes = [change for change in chosen if change]
    return Diff(changes=changes, unchanged=len(chosen) - len(changes))


def _importance(change: CellChange | None) -> int:
    return _BY_IMPORTANCE.index(change.kind if change else None)


def change_between(old: Record | None, new: Record | None, context: DiffContext) -> CellChange | None:
    """Returns what became of one cell, or None if nothing did."""
    if not new:
        return CellChange(kind=ChangeKind.GONE, record=old, context=context) if old else None
    if not old:
        return CellChange(kind=ChangeKind.NEW, record=new, context=context)
    kind = _kind(old, new)
    tests = compare_records(old, new, context.stored)
    tests_differ = tests is not None and tests.differ
    if not kind and not tests_differ:
        return None
    change = CellChange(kind=kind or ChangeKind.CHANGED, record=new, old=old, context=context, tests=tests)
    if _lost_tests(change):
        return replace(change, kind=ChangeKind.REGRESSION)
    return change


def _lost_tests(change: CellChange) -> bool:
    """Returns whether tests newly fail with no known issue, or a suite in which some passed gives no results now."""
    old = change.old
    new = change.record
    if not old or not change.tests or new.status not in (Status.FAIL, Status.CONFLICT, Status.UNAVAILABLE):
        return False
    if change.regressed_tests:
        return True
    if not old.tests or not old.tests.get("passed"):
        return False
    has_results = bool(new.failures) or any((new.tests or {}).values())
    return not has_results or change.tests.command_newly_fails


def _kind(old: Record, new: Record) -> ChangeKind | None:
    """Returns how a cell's verdict changed, whatever its single tests did, or None if it is the same."""
    if old.status is new.status:
        fails_otherwise = new.status in (Status.FAIL, Status.KNOWN) and cause_of(old) != cause_of(new)
        return ChangeKind.CHANGED if fails_otherwise else None
    if old.status in NO_EVIDENCE or new.status in NO_EVIDENCE:
        return ChangeKind.CHANGED
    if old.status is Status.PASS:
        return ChangeKind.REGRESSION
    if new.status is Status.PASS and old.ran_like(new):  # after a pass elsewhere, it may still fail where it did
        return ChangeKind.FIX
    return ChangeKind.CHANGED
