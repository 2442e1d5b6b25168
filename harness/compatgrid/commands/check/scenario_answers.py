"""What one scenario's records say of an environment, and the notes that qualify it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from compatgrid.commands.check.compare import as_advice, changes, tested_packages
from compatgrid.commands.check.conditions import evaluate
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.hits import Hit, blamed, failed_here, hit, may_affect, outside_tried_versions
from compatgrid.commands.check.remedy import Remedy, nearest
from compatgrid.model.axes import is_version
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.causes import first_line
from compatgrid.results.counted_records import latest_verdicts
from compatgrid.rules.findings import Finding
from compatgrid.rules.seen_versions import by_family, has_failed, has_passed, is_probe
from compatgrid.rules.shortest import Rule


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
    """Judges the environment by the records and findings of one scenario."""
    scenario = records[0].scenario
    cells = latest_verdicts(records)
    missing = min((_missing(environment, record) for record in cells or records), key=len)
    if missing:
        return ScenarioAnswer(scenario=scenario, answer=Answer.UNRELATED, notes=(note_on_missing(missing),))

    passing = [cell for cell in cells if has_passed(cell) and _ran_on_same_device(environment, cell)]
    matching = [cell for cell in passing if not changes(environment, cell)]
    relevant = _relevant(environment, findings, has_real_pass=bool(matching))

    hits = _best_hits(environment, relevant)
    if hits:
        return _affected(environment, hits, passing)

    doubts = [finding for finding in relevant if may_affect(finding, environment)]
    if matching and not doubts and not _was_flaky(environment, cells):
        return _passes(environment, matching)

    remedy = _nearest_pass(environment, passing, doubts)
    notes = dict.fromkeys(_notes_on_untested(environment, records, findings))
    return ScenarioAnswer(scenario=scenario, answer=Answer.UNTESTED, remedy=remedy, notes=tuple(notes))


def note_on_missing(packages: Sequence[str]) -> str:
    return f"it needs {', '.join(packages)}, which this environment lacks"


def _ran_on_same_device(environment: Environment, cell: Record) -> bool:
    return not is_probe(cell) and cell.device == environment.device


def _relevant(environment: Environment, findings: Sequence[Finding], *, has_real_pass: bool) -> list[Finding]:
    """Returns the findings for the environment's device. A real pass with its versions outweighs a probe."""
    relevant = [finding for finding in findings if failed_here(finding, environment)]
    if has_real_pass:
        return [finding for finding in relevant if not finding.probe]
    return relevant


def _best_hits(environment: Environment, findings: Sequence[Finding]) -> list[Hit]:
    """Returns the hits that were seen with these very versions, or if there is none, those that rules predict."""
    hits = []
    for finding in findings:
        found = hit(finding, environment)
        if found:
            hits.append(found)
    seen = [found for found in hits if found.seen]
    return seen or hits


def _was_flaky(environment: Environment, cells: Sequence[Record]) -> bool:
    """Whether a cell with the environment's versions both passed and failed."""
    flaky = [cell for cell in cells if cell.status is Status.FLAKY and cell.device == environment.device]
    return any(not changes(environment, cell) for cell in flaky)


def _passes(environment: Environment, matching: Sequence[Record]) -> ScenarioAnswer:
    """Answers with the passing cell that is most alike in its other packages too."""
    cell = min(matching, key=lambda cell: len(_all_changes(environment, cell)))
    notes = tuple(_notes_on_matching_cell(environment, cell))
    return ScenarioAnswer(scenario=cell.scenario, answer=Answer.PASSES, cell=cell, notes=notes)


def _all_changes(environment: Environment, cell: Record) -> list[VersionChange]:
    return changes(environment, cell, also=by_family(cell.installed))


def _nearest_pass(environment: Environment, passing: Sequence[Record], doubts: Sequence[Finding]) -> Remedy | None:
    """Suggests a change for an environment that was never tested."""
    remedy = nearest(environment, passing, blamed(*doubts))
    if remedy and any(change.old != "none" and not is_version(change.old) for change in remedy.changes):
        return None  # a version that the listing does not give may be the right one already
    return remedy


def _affected(environment: Environment, hits: Sequence[Hit], passing: Sequence[Record]) -> ScenarioAnswer:
    first = hits[0]
    findings = [found.finding for found in hits]
    remedy = nearest(environment, passing, blamed(*findings), like=first.cell)
    notes: list[str] = []
    if first.seen:
        notes.extend(_notes_on_matching_cell(environment, first.cell))
    if not remedy and first.finding.probe:
        notes.extend(_notes_on_passing_probe(environment, first))
    return ScenarioAnswer(
        scenario=first.cell.scenario,
        answer=Answer.AFFECTED if first.seen else Answer.LIKELY,
        cell=first.cell if first.seen else None,
        hits=tuple(hits),
        remedy=remedy,
        notes=tuple(notes),
    )


def _missing(environment: Environment, record: Record) -> list[str]:
    """Lists the tested packages that the cell had, and the environment lacks."""
    cell_versions = by_family(record.versions)
    absent = tested_packages(record) - environment.versions.keys()
    return sorted(name for name in absent if cell_versions.get(name) != "none")


def _notes_on_matching_cell(environment: Environment, cell: Record) -> Iterator[str]:
    """Ways in which the environment may still differ from the cell that has its versions."""
    if not environment.python:
        yield (
            f"that cell had Python {cell.versions.get('python')};"
            " your package list does not say which Python you have, so give it with --python"
        )
    for name in sorted(environment.direct & tested_packages(cell)):
        yield f"your {name} came from a path or a URL, so its code may differ from that cell's"
    others = [change.package for change in _all_changes(environment, cell) if change.old != "none"]
    if others:
        yield f"other packages differ from that cell's: {', '.join(others)}"


def _notes_on_passing_probe(environment: Environment, hit: Hit) -> Iterator[str]:
    """The change after which a probe passed, for where no real cell did."""
    near = nearest(environment, hit.finding.passing, blamed(hit.finding), like=hit.cell)
    if near:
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
        if environment.lacks_version_of(name):
            yield f"the package list gives no version for {name}; use the output of `pip list`, which does"
    for finding in findings:
        if note := _note_on_finding(environment, finding):
            yield note
    for record in reversed(records):  # the newest first, an order that pruning keeps
        if record.inferred:
            continue
        if note := _note_on_cell(environment, record):
            yield note


def _note_on_finding(environment: Environment, finding: Finding) -> str | None:
    """Says how a finding comes close to the environment, though it is no hit."""
    fit = finding.narrowest
    is_on_this_device = bool(failed_here(finding, environment))
    if fit and _may_hold_on_some_device(fit.rule, environment):
        if not is_on_this_device:
            other = "cpu" if environment.device == "cuda" else "cuda"
            return f"{finding.name} may affect these versions on {other}; check again with --device {other}"
        outside = outside_tried_versions(finding, environment)
        if outside:
            return f"{finding.name} occurs where {fit.rule}, but was never tried with {', '.join(outside)}"
        return None
    if not is_on_this_device:
        return None
    if finding.rule and _may_hold_on_some_device(finding.rule, environment):
        return f"cells fail with several different errors where {finding.rule}"
    if may_affect(finding, environment):
        return (
            f"these versions are untested, and lie between a passing cell and {finding.name},"
            f" which occurs where {finding.rule}"
        )
    return None


def _may_hold_on_some_device(rule: Rule, environment: Environment) -> bool:
    return evaluate(rule.selectors, environment, ignore_device=True).is_possible


def _note_on_cell(environment: Environment, record: Record) -> str | None:
    """Says why a cell with the environment's packages gives no answer."""
    differences = changes(environment, record)
    is_on_this_device = _ran_on_same_device(environment, record)
    if differences:
        differs_only_in_python = [change.package for change in differences] == ["python"]
        if differs_only_in_python and is_on_this_device and has_failed(record):
            return f"these packages failed on Python {differences[0].new}"
        return None
    if not is_on_this_device:
        return _note_on_other_device(environment, record)
    if record.forced:
        return "a cell with these versions ran with its declared bounds ignored, so it does not count"
    if record.status is Status.PASS or has_failed(record):
        return None
    return f"a cell with these versions is recorded as {record.status}: {first_line(record.reason or '')}".rstrip(": ")


def _note_on_other_device(environment: Environment, record: Record) -> str | None:
    if has_passed(record):
        ended = "passed"
    elif has_failed(record):
        ended = "failed"
    else:
        return None
    kind = "a probe" if is_probe(record) else f"a {record.device} cell"
    return f"{kind} {ended} with these versions, which says nothing about {environment.device}"
