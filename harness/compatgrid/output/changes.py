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
        return {test: issue for test, name in found.items() if (issue := name or self.record.known)}

    @property
    def regressed_tests(self) -> list[str]:
        return [test for test in self.tests.newly_failing if test not in self.covered] if self.tests else []

    @property
    def counts(self) -> str:
        """`1 of 492 failed → 6 of 492 failed`"""
        texts = [count_text(record) for record in (self.old, self.record) if record]
        return " → ".join(dict.fromkeys(text or "no count" for text in texts)) if any(texts) else ""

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
        """Of the tools that both records have. A build that failed has them too, though its cell has no lock."""
        return [
            VersionChange(tool, old, new, builds=package)
            for package, tools in (self.old.build_tools.items() if self.old else ())
            for tool, old in tools.items()
            if (new := self.record.build_tools.get(package, {}).get(tool, old)) != old
        ]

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
        old, new = (_where_run(record) for record in (self.old or self.record, self.record))
        return {name: (old[name], new[name]) for name in old if name in new and old[name] != new[name]}

    @property
    def bisect(self) -> str | None:
        words = ["compatgrid", "bisect", self.record.id, *self.context.options]
        one_cell = self.old and self.old.id == self.record.id
        return shlex.join(words) if self.kind is ChangeKind.REGRESSION and one_cell else None

    @cached_property
    def cause(self) -> Record:
        """The record that says why: of a fix, the failure that has gone."""
        regressed = set(self.regressed_tests)
        if failure := next((failure for failure in self.record.failures if failure.test in regressed), None):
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
        compared = (change for change in self.changes if change.compares_locks or change.moves)
        moves = [{move.package + move.role: move for move in change.moves} for change in compared]
        suspects = []
        for name in moves[0] if moves else ():
            if all(name in moved for moved in moves):
                alike, ends = {moved[name] for moved in moves}, {moved[name].new for moved in moves}
                end = ends.pop() if len(ends) == 1 else None
                suspects.append(
                    str(alike.pop()) if len(alike) == 1 else f"{name} → {end}" if end not in (None, "none") else name
                )
        return suspects

    @property
    def blame(self) -> str:
        """What changed, in a line: the scenario, where it ran, and the packages."""
        first, compared = self.changes[0], [change for change in self.changes if change.compares_locks]
        sentences = [f"The scenario changed ({', '.join(first.edited)})."] if first.edited else []
        for name in first.relocations:
            steps = list(dict.fromkeys(" → ".join(change.relocations[name]) for change in self.changes))
            sentences.append(f"The {name} changed: {first_few(steps, 3)}.")
        if self.shared:
            sentences.append(f"Changed{' in every cell' if len(self.changes) > 1 else ''}: {', '.join(self.shared)}")
        elif compared:
            moved = any(change.moves for change in compared)
            sentences.append("No single package changed in all of these cells." if moved else "No package changed.")
        return " ".join(sentences)

    def tests(self, most: int) -> dict[str, ListedTests]:
        """The tests that changed, under their headings. A new cell has its failed ones."""
        found = {}
        for name, label in TEST_LABELS.items():
            if name == "newly_passing" and any(change.tests and change.tests.only_failures for change in self.changes):
                label = "No longer failing"
            cells = [[(test, c.covered.get(test)) for test in getattr(c.tests, name, ())] for c in self.changes]
            found[label] = listing(cells, most)
        if self.changes[0].kind is ChangeKind.NEW:
            found["Failing"] = failed_listing((c.record for c in self.changes), self.changes[0].context.known, most)
        return {f"{label} ({len(one.tests) + one.more:,})": one for label, one in found.items() if one.tests}

    @property
    def not_run(self) -> str:
        count = len({test for change in self.changes if change.tests for test in change.tests.not_run})
        return f"{plural(count, 'test')} that passed before did not run." if count else ""

    def others(self, change: CellChange) -> list[str]:
        """The cell's moves that `blame` does not give in full."""
        return [text for move in change.moves if (text := str(move)) not in self.shared]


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
        return f"{number:,} {NOUNS[kind][number != 1]}"

    @property
    def kinds(self) -> list[ChangeKind]:
        return [kind for kind in ChangeKind if self.of(kind)]

    @property
    def summary(self) -> str:
        if not self.changes:
            return f"No change in {plural(self.unchanged, 'cell')}."
        return f"{', '.join(map(self.count, self.kinds))}; {plural(self.unchanged, 'cell')} unchanged."


def compare(pairs: Iterable[tuple[Record | None, Record | None]], context: DiffContext) -> Diff:
    """Each pair is a cell's old and new record, with `known` applied. Cards that end alike count as one cell."""
    cells: dict[object, list[CellChange | None]] = {}  # None is unchanged
    for old, new in pairs:
        record = new or old
        assert record
        cells.setdefault((record.id, record.platform, cause_of(record)), []).append(change_between(old, new, context))
    chosen = [min(found, key=lambda change: _BY_IMPORTANCE.index(change and change.kind)) for found in cells.values()]
    return Diff(changes=list(filter(None, chosen)), unchanged=chosen.count(None))


def change_between(old: Record | None, new: Record | None, context: DiffContext) -> CellChange | None:
    record, kind = new or old, _kind(old, new)
    tests = compare_records(old, new, context.stored) if old and new else None
    if not (record and (kind or (tests and tests.differ))):
        return None
    change = CellChange(kind=kind or ChangeKind.CHANGED, record=record, old=new and old, context=context, tests=tests)
    return replace(change, kind=ChangeKind.REGRESSION) if _lost_tests(change) else change


def _lost_tests(change: CellChange) -> bool:
    """Whether tests newly fail with no known issue, or a suite in which some passed has stopped giving results."""
    new = change.record
    if not (change.tests and change.old) or new.status not in (Status.FAIL, Status.CONFLICT, Status.UNAVAILABLE):
        return False
    passed_before = (change.old.tests or {}).get("passed")
    has_no_results = not any((new.tests or {}).values()) and not new.failures
    return bool(change.regressed_tests or (passed_before and (has_no_results or change.tests.command_newly_fails)))


def _kind(old: Record | None, new: Record | None) -> ChangeKind | None:
    if not (old and new):
        return ChangeKind.NEW if new else ChangeKind.GONE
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
    return f"{text} (probe)" if record.probe else f"{text} (forced)" if record.forced else text


def _pins(record: Record, other: Record) -> dict[str, str]:
    """A package from git or a path may change and keep its version; then its commit or digest tells."""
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
