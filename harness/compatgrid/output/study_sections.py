"""What a report shows of `bounds` and `downstream`, made from the facts that they stored.

Earlier releases stored no facts, but these summaries themselves. So their fields must keep their names.
"""

from collections.abc import Collection, Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from compatgrid.base.text import first_few, shorten
from compatgrid.output import downstream_words
from compatgrid.output.bounds_words import RangeRow, bounds_title, notes_for_report, range_rows
from compatgrid.output.public import without_secrets
from compatgrid.results.stored_studies import StoredBounds, StoredDownstream, read_studies

RANGE_HEADS = ("Dependency", "Python", "Oldest that works", "Newest that works", "Declared", "Holds", "Suggested")
ABOUT_DEPENDENTS = "Each dependent's own tests are run with both releases. It is broken if only the new one fails."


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


@dataclass(frozen=True, kw_only=True)
class DependentRow:
    name: str
    state: str  # the status whose colour it takes
    outcome: str
    details: str
    is_weak: bool = False  # it passed, but that shows little


@dataclass(frozen=True, kw_only=True)
class DownstreamSummary:
    package: str
    time: str
    title: str
    conclusion: str
    rows: tuple[DependentRow, ...]
    causes: tuple[tuple[str, str], ...]  # where each struck, and its error


def stored_bounds(results: Path, scenarios: Container[str]) -> list[BoundsSummary]:
    """Returns the newest answer for each dependency. A run with `--only` leaves an older run's other rows in place."""
    studies = read_studies(results, "bounds", _bounds_summary)
    studies.sort(key=lambda study: study.time, reverse=True)
    shown = []
    answered: dict[tuple[str, str], set[str]] = {}  # for a project and scenario, the dependencies of newer runs
    complete = set()
    for study in studies:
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
    """Returns the newest answer for each of these packages. With none given, it does so for every package."""
    studies = read_studies(results, "downstream", _downstream_summary)
    newest = {}
    for study in sorted(studies, key=lambda study: study.time):
        if not packages or study.package in packages:
            newest[study.package] = study
    return list(newest.values())


def _is_of_earlier_release(stored: Any) -> bool:
    return isinstance(stored, dict) and "rows" in stored


def _bounds_summary(stored: Any) -> BoundsSummary:
    if _is_of_earlier_release(stored):
        return TypeAdapter(BoundsSummary).validate_python(stored)
    study = StoredBounds.model_validate(stored)
    return BoundsSummary(
        project=study.project,
        scenario=study.scenario,
        only=study.only,
        time=study.time,
        title=bounds_title(study.facts, with_revision=True),
        rows=tuple(range_rows(study.facts)),
        notes=tuple(notes_for_report(study.facts)),
    )


def _downstream_summary(stored: Any) -> DownstreamSummary:
    if _is_of_earlier_release(stored):
        return TypeAdapter(DownstreamSummary).validate_python(stored)
    study = StoredDownstream.model_validate(stored)
    facts = study.facts
    rows = []
    for dependent in downstream_words.worst_first(facts):
        row = DependentRow(
            name=downstream_words.label(dependent, facts),
            state=downstream_words.STATES[dependent.outcome],
            outcome=downstream_words.outcome(dependent),
            details=downstream_words.details(dependent),
            is_weak=downstream_words.is_weak(dependent),
        )
        rows.append(row)
    causes = []
    for cause in facts.causes[: downstream_words.MOST_CAUSES]:
        where = f"{downstream_words.reach(cause)} ({first_few(cause.tests, 5)})"
        error = shorten(downstream_words.headline(cause), 300)
        causes.append((where, without_secrets(error)))
    return DownstreamSummary(
        package=facts.package,
        time=study.time,
        title=downstream_words.title(facts),
        conclusion=downstream_words.conclusion(facts),
        rows=tuple(rows),
        causes=tuple(causes),
    )
