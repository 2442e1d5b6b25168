"""A cell as every view shows it, and the words and symbols that they share."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

from harness.model.cell import Cell
from harness.model.record import Record
from harness.model.settings import EXPECTED_BY_DEFAULT
from harness.model.status import Status

MISSING = "missing"

# In the order of a legend: word -> (symbol, meaning).
STATES = {
    "pass": ("✓", "ran and succeeded"),
    "known": ("!", "failed as a known issue describes"),
    "fail": ("✗", "failed in a way that no known issue describes"),
    "flaky": ("≈", "runs with identical inputs disagreed"),
    "conflict": ("⊘", "the packages' metadata forbids them together"),
    "unavailable": ("○", "no such release for this Python and platform"),
    "skipped": ("»", "the host could not run it, or the scenario declined"),
    "error": ("E", "the harness failed; says nothing of compatibility"),
    MISSING: ("?", "in the matrix, but never recorded"),
}
MARKS = {
    "probe": "ran without the real hardware; can prove a bug, but not that GPU code works",
    "forced": "some declared bounds were overridden",
    "inferred": "not run; deduced from its neighbours",
    "stale": "the latest run did not vouch for it",
}
# What needs attention comes first.
BY_URGENCY = ("fail", "flaky", "error", MISSING, "known", "conflict", "unavailable", "skipped", "pass")


@dataclass(frozen=True, kw_only=True, slots=True)
class ReportCell:
    record: Record  # of a missing cell: only what the matrix says of it
    missing: bool = False
    stale: bool = False
    attempt: Record | None = None  # a newer error or host's skip, which did not displace the verdict
    cell: Cell | None = None  # as the matrix file has it now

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
    def is_expected(self) -> bool:
        return self.state in (
            self.cell.settings.expect if self.cell else self.record.recipe.get("expect", EXPECTED_BY_DEFAULT)
        )

    @property
    def is_proof(self) -> bool:
        """Whether it shows that these versions install and work. A probe, a forced cell or a guess never does."""
        record = self.record
        return record.status is Status.PASS and not (record.probe or record.forced or record.inferred)


def counts(entries: Iterable[ReportCell]) -> list[tuple[str, str, int]]:
    """State, label and number, in the order of a legend. A pass that proves nothing is counted apart."""
    found = Counter((e.state, e.label if e.state == "pass" else e.state) for e in entries)
    return [(state, label, found[state, label]) for state in STATES for other, label in sorted(found) if other == state]


def tally(entries: Iterable[ReportCell]) -> str:
    """`12 pass, 2 pass (probe), 4 known`"""
    return ", ".join(f"{number:,} {label}" for _, label, number in counts(entries))


def by_scenario(entries: Iterable[ReportCell]) -> dict[str, list[ReportCell]]:
    groups: dict[str, list[ReportCell]] = {}
    for entry in entries:
        groups.setdefault(entry.record.scenario, []).append(entry)
    return groups
