"""What one scenario's records say of an environment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from packaging.version import Version

from harness.explain.check.compare import changes, provided, same_version, subjects, with_gaps
from harness.explain.check.environment import Environment
from harness.explain.check.remedy import Remedy, nearest
from harness.explain.evidence import by_family, has_failed, has_passed, is_probe, measured
from harness.explain.findings import Finding
from harness.matrix.selectors import Condition
from harness.matrix.values import is_distribution, is_version
from harness.records.record import Record
from harness.status import Status


class Answer(StrEnum):
    """The gravest first."""

    AFFECTED = "affected"  # a cell with these versions failed
    LIKELY = "likely"  # none was run, but a rule takes them in, or a probe failed
    UNTESTED = "untested"
    PASSES = "passes"
    UNRELATED = "unrelated"  # the scenario is about packages that are not installed


@dataclass(frozen=True, kw_only=True)
class Hit:
    finding: Finding
    cell: Record  # the failing cell that is most like the environment
    seen: bool
    provided: tuple[Condition, ...] = ()  # what must hold too, and a listing cannot show


@dataclass(frozen=True, kw_only=True)
class Verdict:
    scenario: str
    answer: Answer
    cell: Record | None = None  # the one that has the environment's versions
    hits: tuple[Hit, ...] = ()
    remedy: Remedy | None = None
    notes: tuple[str, ...] = ()


def judge(environment: Environment, records: Sequence[Record], findings: Sequence[Finding]) -> Verdict:
    """The records and findings are one scenario's."""
    scenario, cells = records[0].scenario, measured(records)
    if missing := min((_missing(environment, record) for record in cells or records), key=len):
        return Verdict(scenario=scenario, answer=Answer.UNRELATED, notes=(f"it needs {', '.join(missing)}",))
    passing = [cell for cell in cells if has_passed(cell) and not is_probe(cell) and cell.device == environment.device]
    bearing = [finding for finding in findings if _failed_here(finding, environment)]
    hits = [hit for finding in bearing if (hit := _hit(finding, environment))]
    twins = [cell for cell in passing if not changes(environment, cell)]
    if twins:  # a real pass outweighs a probe, or a rule's guess that leaves nothing open
        hits = [hit for hit in hits if hit.seen or not hit.finding.probe]
    doubts = [finding for finding in bearing if _may_hold(finding, environment) and not (twins and finding.probe)]
    hits = [hit for hit in hits if hit.seen] or hits
    if twins and not hits and not doubts:
        cell = min(twins, key=lambda twin: len(changes(environment, twin, by_family(twin.installed))))
        return Verdict(scenario=scenario, answer=Answer.PASSES, cell=cell, notes=tuple(_caveats(environment, cell)))
    names = {name for finding in [hit.finding for hit in hits] or doubts for name in _blamed(finding)}
    remedy = nearest(environment, passing, names, hits[0].cell if hits else None)
    notes = _near_misses(environment, records, findings) if not hits else _probe_remedy(environment, hits[0], remedy)
    return Verdict(
        scenario=scenario,
        answer=Answer.UNTESTED if not hits else Answer.AFFECTED if hits[0].seen else Answer.LIKELY,
        cell=hits[0].cell if hits and hits[0].seen else None,
        hits=tuple(hits),
        remedy=remedy,
        notes=tuple(dict.fromkeys(notes)),
    )


def _missing(environment: Environment, record: Record) -> list[str]:
    held = by_family(record.versions)
    return sorted(name for name in subjects(record) - environment.versions.keys() if held.get(name) != "none")


def _failed_here(finding: Finding, environment: Environment) -> list[Record]:
    """Its failures on this device. A probe stands in for a GPU: its failure is a warning, and its pass is nothing."""
    return [cell for cell in finding.failing if ("cuda" if finding.probe else cell.device) == environment.device]


def _blamed(finding: Finding) -> set[str]:
    fit = finding.fit
    return {name for rule in (fit.rule, *fit.peers) for name in rule.names} if fit else set()


def _may_hold(finding: Finding, environment: Environment) -> bool:
    """Whether the environment is anywhere short of the versions that were seen to cure it."""
    rules = (finding.fit.rule, *finding.fit.peers) if finding.fit else ()
    return any(provided(with_gaps(rule), environment, ["device"] * finding.probe) is not None for rule in rules)


def _hit(finding: Finding, environment: Environment) -> Hit | None:
    fit, ignore = finding.sharpest, ["device"] * finding.probe
    holds = [provided(rule.selectors, environment, ignore) for rule in (fit.rule, *fit.peers)] if fit else [[]]
    if all(held is None for held in holds):
        return None
    left_open = tuple(next(held for held in holds if held is not None))
    cell = min(_failed_here(finding, environment), key=lambda cell: len(changes(environment, cell)))
    is_twin = not changes(environment, cell)
    unknown = [condition.name for condition in left_open if not condition.name.startswith("env.")]
    if not is_twin and (
        not fit or None in holds or any(map(is_distribution, unknown)) or _beyond(finding, environment)
    ):
        return None
    seen = is_twin and None not in holds and not unknown and not finding.probe
    return Hit(finding=finding, cell=cell, seen=seen, provided=left_open)


def _beyond(finding: Finding, environment: Environment) -> list[str]:
    """Subjects that the rule leaves out, but that are here outside the versions that were seen to fail."""
    found, fit = [], finding.sharpest
    rows = [by_family(cell.versions) for cell in finding.failing]
    for name in sorted(set.intersection(*map(subjects, finding.failing)) - set(fit.rule.names if fit else ())):
        ours, tried = environment.versions.get(name, "none"), {row.get(name, "none") for row in rows}
        ends = sorted(map(Version, filter(is_version, tried)))
        if not any(same_version(ours, t) for t in tried) and not (
            ends and is_version(ours) and ends[0] < Version(ours) < ends[-1]
        ):
            found.append(f"{name} {ours}")
    return found


def _caveats(environment: Environment, cell: Record) -> Iterator[str]:
    if not environment.python:
        yield f"that cell had Python {cell.versions.get('python')}; the listing does not name yours (see --python)"
    for name in sorted(environment.direct & subjects(cell)):
        yield f"your {name} came from a path or an address, so its code may differ from that cell's"
    if others := [c.package for c in changes(environment, cell, by_family(cell.installed)) if c.have != "none"]:
        yield f"other packages differ from that cell's: {', '.join(others)}"


def _probe_remedy(environment: Environment, hit: Hit, remedy: Remedy | None) -> Iterator[str]:
    if (
        hit.finding.probe
        and not remedy
        and (near := nearest(environment, hit.finding.passing, _blamed(hit.finding), hit.cell))
    ):
        yield f"a probe passed after this change, which is no proof for a GPU: {', '.join(map(str, near.changes))}"


def _near_misses(environment: Environment, records: Sequence[Record], findings: Sequence[Finding]) -> Iterator[str]:
    """Why what is recorded does not settle it."""
    for name in sorted(set().union(*map(subjects, records))):
        if not is_version(environment.versions.get(name, "0")):
            yield f"the listing gives no version for {name}; `pip list` would"
    for finding in findings:
        if (fit := finding.sharpest) and provided(fit.rule.selectors, environment, ["device"]) is not None:
            if not _failed_here(finding, environment):
                other = "cpu" if environment.device == "cuda" else "cuda"
                yield f"{finding.name} may strike these versions on {other}; see --device {other}"
            elif beyond := _beyond(finding, environment):
                yield f"{finding.name} strikes where {fit.rule}, but was never tried with {', '.join(beyond)}"
        elif _failed_here(finding, environment) and _may_hold(finding, environment):
            yield f"these versions lie between a pass and {finding.name}, which strikes where {finding.rule}"
    for record in (record for record in records if not has_failed(record) and not changes(environment, record)):
        if record.inferred:
            continue
        if is_probe(record) or record.device != environment.device:
            kind = "a probe" if is_probe(record) else f"a {record.device} cell"
            yield from [
                f"{kind} passed with these versions, which is no evidence for {environment.device}"
            ] * has_passed(record)
        elif record.forced:
            yield "a cell with these versions was forced past its declared bounds, which is no evidence"
        elif record.status is not Status.PASS:
            yield f"a cell with these versions is recorded as {record.status}" + (
                f": {record.reason.splitlines()[0]}" if record.reason else ""
            )
