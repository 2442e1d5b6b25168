"""What one scenario's records say of an environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.model.axes import is_version
from harness.model.record import Record
from harness.model.status import Status
from harness.results.history import measured
from harness.studies.check.compare import changes, subjects
from harness.studies.check.environment import Environment
from harness.studies.check.hits import Hit, blamed, failed_here, hit, may_affect
from harness.studies.check.notes import on_matching_cell, on_no_remedy, on_untested
from harness.studies.check.remedy import Remedy, nearest
from harness.studies.explain.evidence import by_family, has_passed, is_probe
from harness.studies.explain.findings import Finding


class Answer(StrEnum):
    """The worst first."""

    AFFECTED = "affected"  # a cell with these versions failed
    LIKELY = "likely"  # none was run, but a rule takes them in, or a probe failed
    UNTESTED = "untested"
    PASSES = "passes"
    UNRELATED = "unrelated"  # the scenario is about packages that are not installed


@dataclass(frozen=True, kw_only=True)
class ScenarioAnswer:
    scenario: str
    answer: Answer
    cell: Record | None = None  # the one that has the environment's versions
    hits: tuple[Hit, ...] = ()
    remedy: Remedy | None = None
    notes: tuple[str, ...] = ()


def answer_for(environment: Environment, records: Sequence[Record], findings: Sequence[Finding]) -> ScenarioAnswer:
    """The records and findings are one scenario's."""
    scenario, cells = records[0].scenario, measured(records)
    if missing := min((_missing(environment, record) for record in cells or records), key=len):
        return ScenarioAnswer(scenario=scenario, answer=Answer.UNRELATED, notes=(f"it needs {', '.join(missing)}",))
    passing = [cell for cell in cells if has_passed(cell) and not is_probe(cell) and cell.device == environment.device]
    matching = [cell for cell in passing if not changes(environment, cell)]
    # A real pass outweighs a probe.
    relevant = [
        finding for finding in findings if failed_here(finding, environment) and not (matching and finding.probe)
    ]
    if hits := list(filter(None, (hit(finding, environment) for finding in relevant))):
        return _affected(environment, [found for found in hits if found.seen] or hits, passing)
    doubts = [finding for finding in relevant if may_affect(finding, environment)]
    flaky = (cell for cell in cells if cell.status is Status.FLAKY and cell.device == environment.device)
    if matching and not doubts and all(changes(environment, cell) for cell in flaky):
        cell = min(matching, key=lambda cell: len(changes(environment, cell, by_family(cell.installed))))
        return ScenarioAnswer(
            scenario=scenario, answer=Answer.PASSES, cell=cell, notes=tuple(on_matching_cell(environment, cell))
        )
    remedy = nearest(environment, passing, set().union(*map(blamed, doubts)))
    if remedy and any(change.old != "none" and not is_version(change.old) for change in remedy.changes):
        remedy = None  # a version that the listing does not give may be the right one already
    return ScenarioAnswer(
        scenario=scenario,
        answer=Answer.UNTESTED,
        remedy=remedy,
        notes=tuple(dict.fromkeys(on_untested(environment, records, findings))),
    )


def _affected(environment: Environment, hits: Sequence[Hit], passing: Sequence[Record]) -> ScenarioAnswer:
    first = hits[0]
    remedy = nearest(environment, passing, set().union(*(blamed(found.finding) for found in hits)), first.cell)
    notes = [
        *(on_matching_cell(environment, first.cell) if first.seen else ()),
        *(() if remedy else on_no_remedy(environment, first)),
    ]
    return ScenarioAnswer(
        scenario=first.cell.scenario,
        answer=Answer.AFFECTED if first.seen else Answer.LIKELY,
        cell=first.cell if first.seen else None,
        hits=tuple(hits),
        remedy=remedy,
        notes=tuple(notes),
    )


def _missing(environment: Environment, record: Record) -> list[str]:
    held = by_family(record.versions)
    return sorted(name for name in subjects(record) - environment.versions.keys() if held.get(name) != "none")
