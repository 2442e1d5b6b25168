"""What one scenario's records say of an environment, and the notes that qualify it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from compatgrid.commands.check.compare import as_advice, changes, tested_packages, unknown_conditions
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.hits import Hit, blamed, failed_here, hit, may_affect, outside_tried_versions
from compatgrid.commands.check.remedy import Remedy, nearest
from compatgrid.model.axes import is_version
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.causes import first_line
from compatgrid.results.history import latest_verdicts
from compatgrid.rules.findings import Finding
from compatgrid.rules.seen_versions import by_family, has_failed, has_passed, is_probe


class Answer(StrEnum):
    """The worst first."""

    AFFECTED = "affected"  # a cell with these versions failed
    LIKELY = "likely"  # none was run, but a rule covers them, or a probe failed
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
    scenario, cells = records[0].scenario, latest_verdicts(records)
    if missing := min((_missing(environment, record) for record in cells or records), key=len):
        return ScenarioAnswer(
            scenario=scenario,
            answer=Answer.UNRELATED,
            notes=(f"it needs {', '.join(missing)}, which this environment lacks",),
        )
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
            scenario=scenario, answer=Answer.PASSES, cell=cell, notes=tuple(_notes_on_matching_cell(environment, cell))
        )
    remedy = nearest(environment, passing, set().union(*map(blamed, doubts)))
    if remedy and any(change.old != "none" and not is_version(change.old) for change in remedy.changes):
        remedy = None  # a version that the listing does not give may be the right one already
    return ScenarioAnswer(
        scenario=scenario,
        answer=Answer.UNTESTED,
        remedy=remedy,
        notes=tuple(dict.fromkeys(_notes_on_untested(environment, records, findings))),
    )


def _affected(environment: Environment, hits: Sequence[Hit], passing: Sequence[Record]) -> ScenarioAnswer:
    first = hits[0]
    remedy = nearest(environment, passing, set().union(*(blamed(found.finding) for found in hits)), first.cell)
    notes = [
        *(_notes_on_matching_cell(environment, first.cell) if first.seen else ()),
        *(() if remedy else _notes_on_no_remedy(environment, first)),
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
    return sorted(name for name in tested_packages(record) - environment.versions.keys() if held.get(name) != "none")


def _notes_on_matching_cell(environment: Environment, cell: Record) -> Iterator[str]:
    """Ways in which the environment may still differ from the cell that has its versions."""
    if not environment.python:
        yield (
            f"that cell had Python {cell.versions.get('python')};"
            " your package list does not say which Python you have, so give it with --python"
        )
    for name in sorted(environment.direct & tested_packages(cell)):
        yield f"your {name} came from a path or a URL, so its code may differ from that cell's"
    if others := [c.package for c in changes(environment, cell, by_family(cell.installed)) if c.old != "none"]:
        yield f"other packages differ from that cell's: {', '.join(others)}"


def _notes_on_no_remedy(environment: Environment, hit: Hit) -> Iterator[str]:
    finding = hit.finding
    if near := nearest(environment, finding.passing if finding.probe else (), blamed(finding), hit.cell):
        steps = ", ".join(map(as_advice, near.changes))
        yield (
            "a probe (a test without a GPU) passed after this change, which does not prove that it works on a GPU:"
            f" {steps}"
        )


def _notes_on_untested(
    environment: Environment, records: Sequence[Record], findings: Sequence[Finding]
) -> Iterator[str]:
    """Reasons why the records give no answer for this environment."""
    for name in sorted(set().union(*map(tested_packages, records))):
        if not is_version(environment.versions.get(name, "0")):
            yield f"the package list gives no version for {name}; use the output of `pip list`, which does"
    yield from filter(None, (_near_finding(environment, finding) for finding in findings))
    newest_first = (record for record in reversed(records) if not record.inferred)  # an order that pruning keeps
    yield from filter(None, (_near_cell(environment, record) for record in newest_first))


def _near_finding(environment: Environment, finding: Finding) -> str | None:
    fit, is_here = finding.narrowest, bool(failed_here(finding, environment))
    if fit and unknown_conditions(fit.rule.selectors, environment, ["device"]) is not None:
        if not is_here:
            other = "cpu" if environment.device == "cuda" else "cuda"
            return f"{finding.name} may affect these versions on {other}; check again with --device {other}"
        if outside := outside_tried_versions(finding, environment):
            return f"{finding.name} occurs where {fit.rule}, but was never tried with {', '.join(outside)}"
    elif is_here and finding.rule and unknown_conditions(finding.rule.selectors, environment, ["device"]) is not None:
        return f"cells fail with several different errors where {finding.rule}"
    elif is_here and may_affect(finding, environment):
        return (
            f"these versions are untested, and lie between a passing cell and {finding.name},"
            f" which occurs where {finding.rule}"
        )
    return None


def _near_cell(environment: Environment, record: Record) -> str | None:
    differences = changes(environment, record)
    is_here = not is_probe(record) and record.device == environment.device
    if differences:
        only_python = [change.package for change in differences] == ["python"] and is_here and has_failed(record)
        return f"these packages failed on Python {differences[0].new}" if only_python else None
    if not is_here:
        kind = "a probe" if is_probe(record) else f"a {record.device} cell"
        ended = "passed" if has_passed(record) else "failed" if has_failed(record) else None
        return ended and f"{kind} {ended} with these versions, which says nothing about {environment.device}"
    if record.forced:
        return "a cell with these versions ran with its declared bounds ignored, so it does not count"
    if record.status is Status.PASS or has_failed(record):
        return None
    return f"a cell with these versions is recorded as {record.status}: {first_line(record.reason or '')}".rstrip(": ")
