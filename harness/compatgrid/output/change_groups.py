"""Groups a diff's changes by their cause, and finds what the cells of each group have in common."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from compatgrid.base.text import first_few, plural
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.output.changes import CellChange, ChangeKind, Diff
from compatgrid.output.suite_words import ListedTests, failed_listing, listing
from compatgrid.results.causes import cause_of, headline

TEST_LABELS = {  # by the name of a list in `SuiteChanges`
    "newly_failing": "Newly failing",
    "not_comparable": "Failing, with no earlier result to compare",
    "newly_passing": "Newly passing",
    "now_skipped": "Now skipped",
    "vanished": "Vanished",
}


@dataclass(frozen=True, kw_only=True)
class ChangeGroup:
    """Changes of one kind, with one cause."""

    changes: list[CellChange]

    @property
    def title(self) -> str:
        """Such as `pass → fail, 3 cells`."""
        return f"{_transition(self.changes[0])}, {plural(len(self.changes), 'cell')}"

    @property
    def headline(self) -> str:
        """The error, on one line."""
        first = self.changes[0]
        text = headline(first.cause)
        if text and first.kind is ChangeKind.FIX:
            return f"was {text}"
        return text

    @cached_property
    def suspects(self) -> dict[str, set[VersionChange]]:
        """The packages that moved in every cell, each with the different moves that it made."""
        moves_by_cell = []
        for change in self.changes:
            if change.compares_locks or change.moves:
                moves_by_cell.append({_mover(move): move for move in change.moves})
        if not moves_by_cell:
            return {}
        suspects = {}
        for name in moves_by_cell[0]:
            if all(name in moves for moves in moves_by_cell):
                suspects[name] = {moves[name] for moves in moves_by_cell}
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
        if self.suspects:
            label = "Changed in every cell" if len(self.changes) > 1 else "Changed"
            listed = ", ".join(_common_move(name, moves) for name, moves in self.suspects.items())
            sentences.append(f"{label}: {listed}")
        elif any(change.moves for change in compared):
            sentences.append("No single package changed in all of these cells.")
        elif compared:
            sentences.append("No package changed.")
        return " ".join(sentences)

    def others(self, change: CellChange) -> list[str]:
        """Returns the cell's moves that `blame` does not give in full."""
        return [str(move) for move in change.moves if self.suspects.get(_mover(move)) != {move}]

    def tests(self, most: int) -> dict[str, ListedTests]:
        """Returns the tests that changed, under their headings. A new cell has its failed ones."""
        labels = dict(TEST_LABELS)
        if any(change.tests and change.tests.only_failures for change in self.changes):
            labels["newly_passing"] = "No longer failing"
        by_label = {}
        for name, label in labels.items():
            by_label[label] = listing([_tests_with_issues(change, name) for change in self.changes], most)
        first = self.changes[0]
        if first.kind is ChangeKind.NEW:
            by_label["Failing"] = failed_listing((change.record for change in self.changes), first.context.known, most)

        by_heading = {}
        for label, listed in by_label.items():
            if listed.tests:
                by_heading[f"{label} ({len(listed.tests) + listed.more:,})"] = listed
        return by_heading

    @property
    def not_run(self) -> str:
        """A sentence on the tests that the suites did not get to, if there are any."""
        tests: set[str] = set()
        for change in self.changes:
            if change.tests:
                tests.update(change.tests.not_run)
        if not tests:
            return ""
        return f"{plural(len(tests), 'test')} that passed before did not run."


def groups_of(diff: Diff, kind: ChangeKind) -> list[ChangeGroup]:
    """Returns the changes of one kind by their cause, with the largest group first."""
    by_cause: dict[object, list[CellChange]] = defaultdict(list)
    for change in diff.of(kind):
        key = (_transition(change), cause_of(change.cause), *change.edited, *change.relocations)
        by_cause[key].append(change)
    largest_first = sorted(by_cause.values(), key=len, reverse=True)
    return [ChangeGroup(changes=changes) for changes in largest_first]


def _transition(change: CellChange) -> str:
    if not change.old:
        return _result(change.record)
    return f"{_result(change.old)} → {_result(change.record)}"


def _result(record: Record) -> str:
    """Returns the status, with the known issue and the most telling mark."""
    text = record.status.value
    if record.known:
        text += f" {record.known}"
    if record.probe:
        return f"{text} (probe)"
    if record.forced:
        return f"{text} (forced)"
    return text


def _mover(move: VersionChange) -> str:
    """Names the package that moved. The same tool counts separately for each package that it builds."""
    return move.package + move.role


def _common_move(name: str, moves: set[VersionChange]) -> str:
    """Says what a package's moves in several cells have in common: both versions, the new one, or only the name."""
    example, *others = moves
    if not others:
        return str(example)
    if example.new != "none" and all(move.new == example.new for move in others):
        return f"{name} → {example.new}"
    return name


def _tests_with_issues(change: CellChange, name: str) -> list[tuple[str, str | None]]:
    """Returns the tests in one of the lists of `SuiteChanges`, each with its known issue."""
    if not change.tests:
        return []
    return [(test, change.covered.get(test)) for test in getattr(change.tests, name)]
