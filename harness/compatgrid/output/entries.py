"""A cell as every view shows it, and the words and symbols that they share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from compatgrid.base.text import first_few, plural, shorten
from compatgrid.matrix.blocks import Known
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.settings import EXPECTED_BY_DEFAULT
from compatgrid.output.suite_words import short_count
from compatgrid.results.causes import cause_of, headline

MISSING = "missing"
MOST_NOTES = 50
ABOUT_WRITERS = "Each cell saves data with the writer's versions, and then loads it with the other versions."

# In the order of a legend: word -> (symbol, meaning).
STATES = {
    "pass": ("✓", "it ran and succeeded"),
    "known": ("!", "broken: it failed, and a known issue describes why"),
    "fail": ("✗", "broken: it failed, and no known issue describes why"),
    "flaky": ("≈", "it passed in one run and failed in another, with the same inputs"),
    "conflict": ("⊘", "these versions cannot be installed together, because their metadata forbids it"),
    "unavailable": ("○", "a package has no release for this Python and platform"),
    "skipped": ("»", "the host could not run it, or the scenario skipped itself"),
    "error": ("E", "compatgrid or its host failed, which says nothing about compatibility"),
    MISSING: ("?", "it is in the matrix, but has not been run"),
}
MARKS = {
    "probe": "it ran without a real GPU, so it can show a bug, but not that GPU code works",
    "forced": "some of the version ranges that the packages declare were ignored",
    "inferred": "it was not run, and its result is deduced from the cells around it",
    "stale": "its inputs have changed since, or the latest run did not include it",
}
NOT_WORKING = ("known", "fail", "flaky", "conflict")
# What needs attention comes first.
BY_URGENCY = ("fail", "flaky", "error", MISSING, "known", "conflict", "unavailable", "skipped", "pass")


@dataclass(frozen=True, kw_only=True, slots=True)
class ReportCell:
    """A cell's current record, and what a view knows of it beside that."""

    record: Record  # of a missing cell: only what the matrix says of it
    missing: bool = False
    overdue: bool = False  # not run or reused since `--since`
    edited: Sequence[str] = ()  # the inputs that have changed since
    attempt: Record | None = None  # a newer error or host's skip, which did not replace the verdict
    cell: Cell | None = None  # as the matrix file has it now

    @property
    def stale(self) -> bool:
        return self.overdue or bool(self.edited)

    @property
    def state(self) -> str:
        return MISSING if self.missing else self.record.status.value

    @property
    def marks(self) -> tuple[str, ...]:
        """Those of `MARKS` that the cell has."""
        marks = []
        if self.record.probe:
            marks.append("probe")
        if self.record.forced:
            marks.append("forced")
        if self.record.inferred:
            marks.append("inferred")
        if self.stale:
            marks.append("stale")
        return tuple(marks)

    @property
    def label(self) -> str:
        """Such as `pass (probe)`."""
        if not self.marks:
            return self.state
        return f"{self.state} ({', '.join(self.marks)})"

    @property
    def symbol(self) -> str:
        symbol, _ = STATES[self.state]
        return symbol

    @property
    def word(self) -> str:
        """Such as `✓ pass (probe)`."""
        return f"{self.symbol} {self.label}"

    @property
    def count(self) -> str:
        """What follows the word in a grid, for a suite: `, 1 of 492`."""
        text = short_count(self.record)
        return f", {text}" if text else ""

    @property
    def is_expected(self) -> bool:
        """Whether `expect` allows its state: as the matrix file has it now, or else as it was recorded."""
        if self.cell:
            return self.state in self.cell.settings.expect
        return self.state in self.record.recipe.get("expect", EXPECTED_BY_DEFAULT)

    @property
    def is_unmeasured(self) -> bool:
        """Whether nothing is known of the cell as it is defined now."""
        return self.missing or self.stale or self.state == "error"

    @property
    def is_plain_pass(self) -> bool:
        """Whether it shows that these versions install and work. A pass with any mark does not."""
        return self.state == "pass" and not self.marks


@dataclass(frozen=True, kw_only=True)
class CellGroup:
    """Cells that did not pass, for one cause."""

    entries: list[ReportCell]
    known: Known | None

    @property
    def state(self) -> str:
        return self.entries[0].state

    @property
    def headline(self) -> str:
        """What stopped the first cell. The others' errors may differ in a version or a number."""
        _, meaning = STATES[self.state]
        return headline(self.entries[0].record) or meaning


def by_cause(entries: Iterable[ReportCell], known: Sequence[Known]) -> list[CellGroup]:
    """Groups the cells that did not pass. The most urgent come first, and of those the commonest."""
    groups: dict[object, list[ReportCell]] = {}
    for entry in entries:
        if entry.state != "pass":
            cause = MISSING if entry.missing else cause_of(entry.record)
            groups.setdefault(cause, []).append(entry)
    issues = {issue.name: issue for issue in known}
    found = []
    for group in groups.values():
        group.sort(key=lambda entry: entry.record.inferred)  # the first stands for all, so it should be one that ran
        found.append(CellGroup(entries=group, known=issues.get(group[0].record.known or "")))
    return sorted(found, key=lambda group: (BY_URGENCY.index(group.state), -len(group.entries)))


def note_lines(entries: Iterable[ReportCell]) -> list[str]:
    """Returns each note once, with the cells that have it. The commonest come first."""
    cells: dict[str, list[str]] = {}
    for entry in entries:
        for note in entry.record.notes:
            cells.setdefault(note, []).append(entry.record.id)
    commonest_first = sorted(cells, key=lambda note: -len(cells[note]))
    lines = [f"{first_few(cells[note], 3)}: {shorten(note, 1000)}" for note in commonest_first[:MOST_NOTES]]
    left_out = len(cells) - len(lines)
    if left_out:
        lines.append(f"And {plural(left_out, 'other note')}; the JSON has them all.")
    return lines


def used_marks(entries: Iterable[ReportCell]) -> dict[str, str]:
    """Returns the marks that any of these cells has, each with its meaning."""
    used: set[str] = set()
    for entry in entries:
        used.update(entry.marks)
    return {mark: meaning for mark, meaning in MARKS.items() if mark in used}


def glossary(entries: Sequence[ReportCell]) -> dict[str, str]:
    """Returns the states and marks in a tally that a visitor cannot guess, each with the rest of a sentence on it."""
    words = {}
    if any(entry.state == "known" for entry in entries):
        words["known"] = "means broken, with a known cause."
    if any(entry.record.probe for entry in entries):
        words["probe"] = "means run without a real GPU: it can show a bug, but not that GPU code works."
    return words


def counts(entries: Iterable[ReportCell]) -> list[tuple[str, str, int]]:
    """Returns each state, its label and its number, in a legend's order. Passes with a mark are counted separately."""
    by_state: dict[str, Counter[str]] = {state: Counter() for state in STATES}
    for entry in entries:
        label = entry.label if entry.state == "pass" else entry.state
        by_state[entry.state][label] += 1
    found = []
    for state, numbers in by_state.items():
        found += [(state, label, numbers[label]) for label in sorted(numbers)]
    return found


def tally(entries: Iterable[ReportCell]) -> str:
    """Returns such as `12 pass, 2 pass (probe), 4 known`."""
    return ", ".join(f"{number:,} {label}" for _, label, number in counts(entries))


def by_scenario(entries: Iterable[ReportCell]) -> dict[str, list[ReportCell]]:
    groups: dict[str, list[ReportCell]] = {}
    for entry in entries:
        groups.setdefault(entry.record.scenario, []).append(entry)
    return groups


def in_reading_order(entries: Iterable[ReportCell]) -> dict[str, list[ReportCell]]:
    """Groups cells by scenario: first those with today's packages, then those of a past date, then the writers."""
    scenarios = by_scenario(entries)

    def rank(name: str) -> tuple[bool, bool]:
        return has_writer(scenarios[name]), _is_of_past_date(scenarios[name])

    return {name: scenarios[name] for name in sorted(scenarios, key=rank)}


def _is_of_past_date(entries: Sequence[ReportCell]) -> bool:
    return all("as_of" in entry.record.recipe for entry in entries if entry.record.executed)


def has_writer(entries: Sequence[ReportCell]) -> bool:
    return any("writer" in entry.record.recipe for entry in entries)
