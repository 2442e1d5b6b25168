"""What became of each cell between two verdicts, and which packages moved."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from compatgrid.base.text import first_few, plural
from compatgrid.judge.known import failed_tests
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import as_writers
from compatgrid.model.change import VersionChange, version_changes
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.suite_words import ListedTests, count_text, failed_listing, listing
from compatgrid.results.causes import cause_of, headline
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


_BY_IMPORTANCE = (ChangeKind.REGRESSION, ChangeKind.FIX, ChangeKind.CHANGED, None, ChangeKind.NEW, ChangeKind.GONE)
NOUNS = {
    ChangeKind.REGRESSION: ("regression", "regressions"),
    ChangeKind.FIX: ("fix", "fixes"),
    ChangeKind.CHANGED: ("other change", "other changes"),
    ChangeKind.NEW: ("new cell", "new cells"),
    ChangeKind.GONE: ("cell not run again", "cells not run again"),
}
TEST_LABELS = {
    "newly_failing": "Newly failing",
    "not_comparable": "Failing, with no earlier result to compare",
    "newly_passing": "Newly passing",
    "now_skipped": "Now skipped",
    "vanished": "Vanished",
}


@dataclass(frozen=True, kw_only=True)
class DiffContext:
    known: Sequence[Known] = ()
    stored: SuiteResultReader = field(default_factory=SuiteResultReader)
    options: Sequence[str] = ()  # what `bisect` needs to find the matrix file and the records


@dataclass(frozen=True, kw_only=True)
class CellChange:
    kind: ChangeKind
    record: Record  # the new one, or the old one of a cell that is gone
    old: Record | None = None
    context: DiffContext
    tests: SuiteChanges | None = None

    @cached_property
    def covered(self) -> dict[str, str]:
        """The failed tests that a known issue describes, with its name."""
        found = failed_tests(self.record, self.context.known)
        covered = {}
        for test, name in found.items():
            issue = name or self.record.known
            if issue:
                covered[test] = issue
        return covered

    @property
    def regressed_tests(self) -> list[str]:
        if not self.tests:
            return []
        return [test for test in self.tests.newly_failing if test not in self.covered]

    @property
    def counts(self) -> str:
        """`1 of 492 failed → 6 of 492 failed`, or one count if both are the same."""
        texts = [count_text(record) for record in (self.old, self.record) if record]
        if not any(texts):
            return ""
        return " → ".join(dict.fromkeys(text or "no count" for text in texts))

    @property
    def compares_locks(self) -> bool:
        """A cell that did not resolve has no lock."""
        return bool(self.old and all(record.installed or record.executed for record in (self.old, self.record)))

    @cached_property
    def moves(self) -> list[VersionChange]:
        if not (self.old and self.compares_locks):
            return self.tool_moves
        return version_changes(_pins(self.old, self.record), _pins(self.record, self.old)) + self.tool_moves

    @cached_property
    def tool_moves(self) -> list[VersionChange]:
        """The moves of the build tools that both records have. A failed build has them too, though it has no lock."""
        if not self.old:
            return []
        moves = []
        for package, old_tools in self.old.build_tools.items():
            new_tools = self.record.build_tools.get(package, {})
            for tool, old in old_tools.items():
                if tool in new_tools and new_tools[tool] != old:
                    moves.append(VersionChange(tool, old, new_tools[tool], builds=package))
        return moves

    @cached_property
    def edited(self) -> list[str]:
        """The inputs that changed, but for those that show among the packages: its own code, and a flag's date."""
        if not self.old:
            return []
        shown_as_moves = {CODE} | {"as_of"}.intersection([*self.old.from_flags, *self.record.from_flags])
        return [name for name in changed_inputs(self.old, self.record) if name not in shown_as_moves]

    @cached_property
    def relocations(self) -> dict[str, tuple[str, str]]:
        """How the place where it ran changed: the old and the new back end, image, host or driver."""
        if not self.old:
            return {}
        old = _where_run(self.old)
        new = _where_run(self.record)
        return {name: (old[name], new[name]) for name in old if name in new and old[name] != new[name]}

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
        return self.old if self.old and self.kind is ChangeKind.FIX else self.record


@dataclass(frozen=True, kw_only=True)
class ChangeGroup:
    """Changes of one kind, with one cause."""

    changes: list[CellChange]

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
        cells = []
        for change in self.changes:
            if change.compares_locks or change.moves:
                cells.append({move.package + move.role: move for move in change.moves})
        if not cells:
            return []
        suspects = []
        for name in cells[0]:
            if all(name in moves for moves in cells):
                suspects.append(_common_move(name, {moves[name] for moves in cells}))
        return suspects

    @property
    def blame(self) -> str:
        """What changed, in a line: the scenario, where it ran, and the packages."""
        first = self.changes[0]
        sentences = []
        if first.edited:
            sentences.append(f"The scenario changed ({', '.join(first.edited)}).")
        for name in first.relocations:
            steps = dict.fromkeys(" → ".join(change.relocations[name]) for change in self.changes)
            sentences.append(f"The {name} changed: {first_few(steps, 3)}.")
        compared = [change for change in self.changes if change.compares_locks]
        if self.shared:
            label = "Changed in every cell" if len(self.changes) > 1 else "Changed"
            sentences.append(f"{label}: {', '.join(self.shared)}")
        elif any(change.moves for change in compared):
            sentences.append("No single package changed in all of these cells.")
        elif compared:
            sentences.append("No package changed.")
        return " ".join(sentences)

    def tests(self, most: int) -> dict[str, ListedTests]:
        """The tests that changed, under their headings. A new cell has its failed ones."""
        labels = dict(TEST_LABELS)
        if any(change.tests and change.tests.only_failures for change in self.changes):
            labels["newly_passing"] = "No longer failing"
        found = {}
        for name, label in labels.items():
            found[label] = listing([_tests_with_issues(change, name) for change in self.changes], most)
        first = self.changes[0]
        if first.kind is ChangeKind.NEW:
            found["Failing"] = failed_listing((change.record for change in self.changes), first.context.known, most)
        return {f"{label} ({len(one.tests) + one.more:,})": one for label, one in found.items() if one.tests}

    @property
    def not_run(self) -> str:
        tests: set[str] = set()
        for change in self.changes:
            if change.tests:
                tests.update(change.tests.not_run)
        return f"{plural(len(tests), 'test')} that passed before did not run." if tests else ""

    def others(self, change: CellChange) -> list[str]:
        """The cell's moves that `blame` does not give in full."""
        return [str(move) for move in change.moves if str(move) not in self.shared]


def _common_move(name: str, moves: set[VersionChange]) -> str:
    """As much as a package's moves in several cells have in common: both versions, the new one, or only the name."""
    if len(moves) == 1:
        return str(next(iter(moves)))
    ends = {move.new for move in moves}
    if len(ends) == 1 and "none" not in ends:
        return f"{name} → {ends.pop()}"
    return name


def _tests_with_issues(change: CellChange, name: str) -> list[tuple[str, str | None]]:
    """The tests in one of the lists of `SuiteChanges`, each with its known issue."""
    if not change.tests:
        return []
    return [(test, change.covered.get(test)) for test in getattr(change.tests, name)]


@dataclass(frozen=True, kw_only=True)
class Diff:
    changes: list[CellChange]
    unchanged: int

    def of(self, kind: ChangeKind) -> list[CellChange]:
        return [change for change in self.changes if change.kind is kind]

    def groups(self, kind: ChangeKind) -> list[ChangeGroup]:
        found: dict[object, list[CellChange]] = {}
        for change in self.of(kind):
            key = (change.old and _named(change.old), _named(change.record), cause_of(change.cause))
            found.setdefault((*key, *change.edited, *change.relocations), []).append(change)
        return [ChangeGroup(changes=changes) for changes in sorted(found.values(), key=len, reverse=True)]

    def count(self, kind: ChangeKind) -> str:
        number = len(self.of(kind))
        one, several = NOUNS[kind]
        return f"{number:,} {one if number == 1 else several}"

    @property
    def kinds(self) -> list[ChangeKind]:
        return [kind for kind in ChangeKind if self.of(kind)]

    @property
    def summary(self) -> str:
        if not self.changes:
            return f"No change in {plural(self.unchanged, 'cell')}."
        return f"{', '.join(map(self.count, self.kinds))}; {plural(self.unchanged, 'cell')} unchanged."


def compare(pairs: Iterable[tuple[Record | None, Record | None]], context: DiffContext) -> Diff:
    """Finds what changed. Each pair is a cell's old and new record, with `known` applied.

    Cards that end alike count as one cell, which shows the most important of their changes.
    """
    cells: dict[object, list[CellChange | None]] = {}  # None is unchanged
    for old, new in pairs:
        record = new or old
        assert record
        cells.setdefault((record.id, record.platform, cause_of(record)), []).append(change_between(old, new, context))
    chosen = [min(found, key=_importance) for found in cells.values()]
    return Diff(changes=list(filter(None, chosen)), unchanged=chosen.count(None))


def _importance(change: CellChange | None) -> int:
    return _BY_IMPORTANCE.index(change.kind if change else None)


def change_between(old: Record | None, new: Record | None, context: DiffContext) -> CellChange | None:
    """What became of one cell, or None if nothing did."""
    if not new:
        return CellChange(kind=ChangeKind.GONE, record=old, context=context) if old else None
    if not old:
        return CellChange(kind=ChangeKind.NEW, record=new, context=context)
    kind = _kind(old, new)
    tests = compare_records(old, new, context.stored)
    if not kind and not (tests and tests.differ):
        return None
    change = CellChange(kind=kind or ChangeKind.CHANGED, record=new, old=old, context=context, tests=tests)
    return replace(change, kind=ChangeKind.REGRESSION) if _lost_tests(change) else change


def _lost_tests(change: CellChange) -> bool:
    """Whether tests newly fail with no known issue, or a suite in which some passed has stopped giving results."""
    new = change.record
    if not (change.tests and change.old) or new.status not in (Status.FAIL, Status.CONFLICT, Status.UNAVAILABLE):
        return False
    passed_before = (change.old.tests or {}).get("passed")
    has_no_results = not any((new.tests or {}).values()) and not new.failures
    return bool(change.regressed_tests or (passed_before and (has_no_results or change.tests.command_newly_fails)))


def _kind(old: Record, new: Record) -> ChangeKind | None:
    """How a cell's verdict changed, whatever its single tests did."""
    if old.status is new.status:
        failed_otherwise = new.status in (Status.FAIL, Status.KNOWN) and cause_of(old) != cause_of(new)
        return ChangeKind.CHANGED if failed_otherwise else None
    if old.status in NO_EVIDENCE or new.status in NO_EVIDENCE or Status.PASS not in (old.status, new.status):
        return ChangeKind.CHANGED
    if old.status is Status.PASS:
        return ChangeKind.REGRESSION
    return ChangeKind.FIX if old.ran_like(new) else ChangeKind.CHANGED  # it may still fail where it did


def _where_run(record: Record) -> dict[str, str]:
    """Only what is known. Older records name no image."""
    facts = {
        "back end": record.backend,
        "image": record.image and record.image.removeprefix("sha256:")[:12],
        "host": record.executed and (record.host or "this host"),
        "kind of host": record.host_kind,
        "system's software": record.software,
        "driver": record.gpu and record.gpu.get("driver"),
        "CUDA": record.gpu and record.gpu.get("cuda"),
    }
    return {name: value for name, value in facts.items() if isinstance(value, str) and value}


def _named(record: Record) -> str:
    text = f"{record.status} {record.known}" if record.known else record.status.value
    if record.probe:
        return f"{text} (probe)"
    if record.forced:
        return f"{text} (forced)"
    return text


def _pins(record: Record, other: Record) -> dict[str, str]:
    """What a record had installed, for a comparison with the other.

    A package from git or a path may change and keep its version; then its commit or digest tells.
    """
    pins = {"python": record.interpreter or "", **record.installed, **record.conda_versions}
    sources, others = _sources(record), _sources(other)
    for pin in sources.keys() & others.keys():
        name, _, version = pin.partition("==")
        pins[name] = f"{version} ({sources[pin][:8]})"
    ours, theirs = record.writers_view, other.writers_view
    if ours and theirs and ours.python and theirs.python:
        pins |= as_writers(_pins(ours, theirs))
    return pins


def _sources(record: Record) -> dict[str, str]:
    return {f"{name}=={record.installed.get(name)}": source for name, source in record.built_from.items()}
