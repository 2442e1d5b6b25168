"""What became of each cell between two verdicts, and which packages moved."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from harness.model.record import Record
from harness.model.status import Status
from harness.report.causes import cause_of, headline
from harness.report.public import BUILT_FROM
from harness.text import plural

NO_EVIDENCE = (Status.SKIPPED, Status.ERROR)


class ChangeKind(StrEnum):
    """In the order of a diff. Each value is its key in JSON."""

    REGRESSION = "regressions"
    FIX = "fixes"
    CHANGED = "changed"
    NEW = "new"
    GONE = "gone"


NOUNS = {
    ChangeKind.REGRESSION: ("regression", "regressions"),
    ChangeKind.FIX: ("fix", "fixes"),
    ChangeKind.CHANGED: ("other change", "other changes"),
    ChangeKind.NEW: ("new cell", "new cells"),
    ChangeKind.GONE: ("cell not run again", "cells not run again"),
}


@dataclass(frozen=True)
class Move:
    package: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.package} {self.old} → {self.new}"
        return f"{self.package} {self.new} (added)" if self.new else f"{self.package} {self.old} (removed)"


@dataclass(frozen=True, kw_only=True)
class Change:
    kind: ChangeKind
    record: Record  # the new one, or the old one of a cell that is gone
    old: Record | None = None
    options: Sequence[str] = ()  # what `bisect` needs to find the matrix file and the records

    @property
    def compares_locks(self) -> bool:
        """A cell that did not resolve has no lock."""
        return bool(self.old and all(record.installed or record.executed for record in (self.old, self.record)))

    @cached_property
    def moves(self) -> list[Move]:
        if not (self.old and self.compares_locks):
            return []
        old, new = _pins(self.old, self.record), _pins(self.record, self.old)
        return [
            Move(name, old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)
        ]

    @property
    def bisect(self) -> str | None:
        words = ["compatgrid", "bisect", self.record.id, *self.options]
        return shlex.join(words) if self.kind is ChangeKind.REGRESSION else None

    @property
    def cause(self) -> Record:
        """The record that says why: of a fix, the failure that has gone."""
        return self.old if self.old and self.kind is ChangeKind.FIX else self.record


@dataclass(frozen=True, kw_only=True)
class Group:
    """Changes of one kind, with one cause."""

    changes: list[Change]

    @property
    def title(self) -> str:
        first = self.changes[0]
        steps = " → ".join(_named(record) for record in (first.old, first.record) if record)
        return f"{steps}, {plural(len(self.changes), 'cell')}"

    @property
    def headline(self) -> str:
        first = self.changes[0]
        text = headline(first.cause)
        return f"was {text}" if text and first.kind is ChangeKind.FIX else text

    @cached_property
    def shared(self) -> list[str]:
        """The packages that moved in every cell: the suspects."""
        moves = [{move.package: move for move in change.moves} for change in self.changes if change.compares_locks]
        suspects = []
        for name in moves[0] if moves else ():
            if all(name in moved for moved in moves):
                alike, ends = {moved[name] for moved in moves}, {moved[name].new for moved in moves}
                end = ends.pop() if len(ends) == 1 else None
                suspects.append(str(alike.pop()) if len(alike) == 1 else f"{name} → {end}" if end else name)
        return suspects

    @property
    def blame(self) -> str:
        """What the locks say, in a line."""
        compared = [change for change in self.changes if change.compares_locks]
        if self.shared:
            return f"Changed{' in every cell' if len(self.changes) > 1 else ''}: {', '.join(self.shared)}"
        if any(change.moves for change in compared):
            return "No one package changed in every cell."
        return "No package changed." if compared else ""

    def others(self, change: Change) -> list[str]:
        """The cell's moves that `blame` does not give in full."""
        return [text for move in change.moves if (text := str(move)) not in self.shared]


@dataclass(frozen=True, kw_only=True)
class Diff:
    changes: list[Change]
    unchanged: int

    def of(self, kind: ChangeKind) -> list[Change]:
        return [change for change in self.changes if change.kind is kind]

    def groups(self, kind: ChangeKind) -> list[Group]:
        found: dict[object, list[Change]] = {}
        for change in self.of(kind):
            key = (change.old and _named(change.old), _named(change.record), cause_of(change.cause))
            found.setdefault(key, []).append(change)
        return [Group(changes=changes) for changes in sorted(found.values(), key=len, reverse=True)]

    def count(self, kind: ChangeKind) -> str:
        number = len(self.of(kind))
        return f"{number:,} {NOUNS[kind][number != 1]}"

    @property
    def kinds(self) -> list[ChangeKind]:
        return [kind for kind in ChangeKind if self.of(kind)]

    @property
    def summary(self) -> str:
        if not self.changes:
            return f"No change in {plural(self.unchanged, 'cell')}."
        return f"{', '.join(map(self.count, self.kinds))}; {plural(self.unchanged, 'cell')} unchanged."


def compare(pairs: Iterable[tuple[Record | None, Record | None]], options: Sequence[str] = ()) -> Diff:
    """Each pair is a cell's old and new record, with `known` applied."""
    changes, unchanged = [], 0
    for old, new in pairs:
        if old and new:
            if kind := _kind(old, new):
                changes.append(Change(kind=kind, record=new, old=old, options=options))
            else:
                unchanged += 1
        elif only := old or new:
            changes.append(Change(kind=ChangeKind.NEW if new else ChangeKind.GONE, record=only))
    return Diff(changes=changes, unchanged=unchanged)


def _kind(old: Record, new: Record) -> ChangeKind | None:
    if old.status is new.status:
        failed_otherwise = new.status in (Status.FAIL, Status.KNOWN) and cause_of(old) != cause_of(new)
        return ChangeKind.CHANGED if failed_otherwise else None
    if old.status in NO_EVIDENCE or new.status in NO_EVIDENCE:
        return ChangeKind.CHANGED
    return (
        ChangeKind.REGRESSION
        if old.status is Status.PASS
        else ChangeKind.FIX
        if new.status is Status.PASS
        else ChangeKind.CHANGED
    )


def _named(record: Record) -> str:
    text = f"{record.status} {record.known}" if record.known else record.status.value
    return f"{text} (probe)" if record.probe else f"{text} (forced)" if record.forced else text


def _pins(record: Record, other: Record) -> dict[str, str]:
    """A package from git or a path may change and keep its version; then its commit or digest tells."""
    pins = {"python": record.python or "", **record.installed}
    sources, others = _sources(record), _sources(other)
    for pin in sources.keys() & others.keys():
        name, _, version = pin.partition("==")
        pins[name] = f"{version} ({sources[pin][:8]})"
    return pins


def _sources(record: Record) -> dict[str, str]:
    parts = (line.partition(BUILT_FROM) for line in record.lock.split("\n"))
    return {pin: source for pin, _, source in parts if source}
