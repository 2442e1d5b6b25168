"""What a report shows of `bounds` and `downstream`. These classes are also the format in which that is stored."""

from collections.abc import Collection, Container
from dataclasses import dataclass, replace
from pathlib import Path

from compatgrid.results.stored_studies import read_studies, write_study

RANGE_HEADS = ("Dependency", "Python", "Oldest that works", "Newest that works", "Declared", "Holds", "Suggested")
ABOUT_DEPENDENTS = "Each dependent's own tests are run with both releases. It is broken if only the new one fails."


@dataclass(frozen=True, kw_only=True)
class RangeRow:
    name: str
    pythons: str
    declared: str
    holds: str  # yes, no or unknown
    oldest: str
    newest: str
    suggested: str

    @property
    def state(self) -> str:
        """The status whose colour it takes."""
        return {"yes": "pass", "no": "fail"}.get(self.holds, "missing")


@dataclass(frozen=True, kw_only=True)
class BoundsSummary:
    project: str  # its name and extras
    scenario: str
    only: tuple[str, ...]  # the dependencies that `--only` named
    time: str
    title: str
    rows: tuple[RangeRow, ...]
    notes: tuple[tuple[str, str], ...]  # each with the dependency that it is about, if it is about one

    @property
    def conclusion(self) -> str:
        wrong = dict.fromkeys(row.name for row in self.rows if row.holds == "no")
        if wrong:
            return f"The declared range is wrong for {', '.join(wrong)}."
        unknown = dict.fromkeys(row.name for row in self.rows if row.holds == "unknown")
        if unknown:
            return f"It is not known whether the declared range holds for {', '.join(unknown)}."
        return "No declared range was found wrong."

    def save(self, results: Path) -> None:
        write_study(results, "bounds", (self.project, self.scenario, self.only), self)


@dataclass(frozen=True, kw_only=True)
class DependentRow:
    name: str
    state: str  # the status whose colour it takes
    outcome: str
    details: str


@dataclass(frozen=True, kw_only=True)
class DownstreamSummary:
    package: str
    time: str
    title: str
    conclusion: str
    rows: tuple[DependentRow, ...]
    causes: tuple[tuple[str, str], ...]  # where each struck, and its error

    def save(self, results: Path) -> None:
        write_study(results, "downstream", self.package, self)


def stored_bounds(results: Path, scenarios: Container[str]) -> list[BoundsSummary]:
    """The newest answer for each dependency. A run with `--only` leaves the other rows of an older run in place."""
    shown = []
    answered: dict[tuple[str, str], set[str]] = {}  # for a project and scenario, the dependencies of newer runs
    complete = set()
    for study in sorted(read_studies(results, "bounds", BoundsSummary), key=lambda study: study.time, reverse=True):
        subject = (study.project, study.scenario)
        if subject in complete or study.scenario not in scenarios:
            continue
        newer = answered.setdefault(subject, set())
        rows = tuple(row for row in study.rows if row.name not in newer)
        notes = tuple((name, note) for name, note in study.notes if name not in newer)
        if rows:
            shown.append(replace(study, rows=rows, notes=notes))
        newer.update(row.name for row in rows)
        if not study.only:
            complete.add(subject)
    return shown


def stored_downstream(results: Path, packages: Collection[str]) -> list[DownstreamSummary]:
    """The newest for each of these packages. With none given, for every package."""
    oldest_first = sorted(read_studies(results, "downstream", DownstreamSummary), key=lambda one: one.time)
    return list({one.package: one for one in oldest_first if not packages or one.package in packages}.values())
