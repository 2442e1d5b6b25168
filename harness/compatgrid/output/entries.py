"""A cell as every view shows it, and the words, symbols and times that they share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import compress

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
        record = self.record
        return tuple(compress(MARKS, (record.probe, record.forced, record.inferred, self.stale)))

    @property
    def label(self) -> str:
        return f"{self.state} ({', '.join(marks)})" if (marks := self.marks) else self.state

    @property
    def word(self) -> str:
        return f"{STATES[self.state][0]} {self.label}"

    @property
    def count(self) -> str:
        """What follows the word in a grid, for a suite: `, 1 of 492`."""
        return f", {text}" if (text := short_count(self.record)) else ""

    @property
    def is_expected(self) -> bool:
        return self.state in (
            self.cell.settings.expect if self.cell else self.record.recipe.get("expect", EXPECTED_BY_DEFAULT)
        )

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
        """Of the first cell. The others' may differ in a version or a number."""
        return headline(self.entries[0].record) or STATES[self.state][1]


def by_cause(entries: Iterable[ReportCell], known: Sequence[Known]) -> list[CellGroup]:
    """The most urgent first, and of those the commonest."""
    groups: dict[object, list[ReportCell]] = {}
    for entry in entries:
        if entry.state != "pass":
            groups.setdefault(entry.missing or cause_of(entry.record), []).append(entry)
    issues = {issue.name: issue for issue in known}
    found = []
    for group in groups.values():
        group.sort(key=lambda entry: entry.record.inferred)  # the first stands for all, so it should be one that ran
        found.append(CellGroup(entries=group, known=issues.get(group[0].record.known or "")))
    return sorted(found, key=lambda group: (BY_URGENCY.index(group.state), -len(group.entries)))


def note_lines(entries: Iterable[ReportCell]) -> list[str]:
    """Each note once, with the cells that have it. The commonest come first."""
    cells: dict[str, list[str]] = {}
    for entry in entries:
        for note in entry.record.notes:
            cells.setdefault(note, []).append(entry.record.id)
    lines = [
        f"{first_few(ids, 3)}: {shorten(note, 1000)}"
        for note, ids in sorted(cells.items(), key=lambda item: -len(item[1]))
    ]
    if len(lines) <= MOST_NOTES:
        return lines
    return [*lines[:MOST_NOTES], f"And {plural(len(lines) - MOST_NOTES, 'other note')}; the JSON has them all."]


def used_marks(entries: Iterable[ReportCell]) -> dict[str, str]:
    """The marks that any of these cells has, each with its meaning."""
    used: set[str] = set()
    for entry in entries:
        used.update(entry.marks)
    return {mark: meaning for mark, meaning in MARKS.items() if mark in used}


def glossary(entries: Sequence[ReportCell]) -> dict[str, str]:
    """The words in a tally that a visitor cannot guess, each with the rest of a sentence that explains it."""
    words = {}
    if any(entry.state == "known" for entry in entries):
        words["Known"] = "means broken, with a known cause."
    if any(entry.record.probe for entry in entries):
        words["Probe"] = "means run without a real GPU: it can show a bug, but not that GPU code works."
    return words


def counts(entries: Iterable[ReportCell]) -> list[tuple[str, str, int]]:
    """State, label and number, in the order of a legend. Passes with a mark are counted separately."""
    numbers: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        label = entry.label if entry.state == "pass" else entry.state
        numbers[entry.state, label] += 1
    found = [(state, label, number) for (state, label), number in sorted(numbers.items())]
    return sorted(found, key=lambda count: list(STATES).index(count[0]))


def tally(entries: Iterable[ReportCell]) -> str:
    """`12 pass, 2 pass (probe), 4 known`"""
    return ", ".join(f"{number:,} {label}" for _, label, number in counts(entries))


def by_scenario(entries: Iterable[ReportCell]) -> dict[str, list[ReportCell]]:
    groups: dict[str, list[ReportCell]] = {}
    for entry in entries:
        groups.setdefault(entry.record.scenario, []).append(entry)
    return groups


def in_reading_order(entries: Iterable[ReportCell]) -> dict[str, list[ReportCell]]:
    """By scenario. Those with today's packages come before those of a past date, and those with a writer last."""

    def rank(item: tuple[str, list[ReportCell]]) -> tuple[bool, bool]:
        return has_writer(item[1]), all("as_of" in e.record.recipe for e in item[1] if e.record.executed)

    return dict(sorted(by_scenario(entries).items(), key=rank))


def has_writer(entries: Sequence[ReportCell]) -> bool:
    return any("writer" in entry.record.recipe for entry in entries)


def parse_time(text: str) -> datetime:
    """A time with no zone is in UTC. One that cannot be read is long ago."""
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        when = datetime.min
    return when if when.tzinfo else when.replace(tzinfo=UTC)


def age(time: str) -> str:
    """`2026-01-05 06:00 UTC, 3 days ago`"""
    when = parse_time(time)
    seconds = (datetime.now(UTC) - when).total_seconds()
    return f"{when:%Y-%m-%d %H:%M} UTC, {_ago(seconds)}"


def _ago(seconds: float) -> str:
    for length, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now"
