"""Whether one cause of failure affects an environment."""

from dataclasses import dataclass

from packaging.version import Version

from harness.matrix.selectors import Condition
from harness.model.axes import is_package, is_variable, is_version
from harness.model.record import Record
from harness.studies.check.compare import changes, provided, same_version, subjects, with_gaps
from harness.studies.check.environment import Environment
from harness.studies.explain.evidence import by_family
from harness.studies.explain.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Hit:
    finding: Finding
    cell: Record  # the failing cell that is most like the environment
    seen: bool  # that cell has the environment's versions, and is no probe
    provided: tuple[Condition, ...] = ()  # what must hold too, and a listing cannot show


def hit(finding: Finding, environment: Environment) -> Hit | None:
    """Without a cell that has the environment's versions, every rule that fits equally well must take it in."""
    fit, ignore = finding.narrowest, ["device"] * finding.probe
    holds = [provided(rule.selectors, environment, ignore) for rule in fit.equals] if fit else [[]]
    left_open = next((tuple(held) for held in holds if held is not None), None)
    if left_open is None or provided([finding.cause.entry.where], environment, ignore) is None:
        return None
    named = blamed(finding)
    cell = min(failed_here(finding, environment), key=lambda c: [len(changes(environment, c, n)) for n in ((), named)])
    unknown = [condition.name for condition in left_open if not is_variable(condition.name)]
    if not changes(environment, cell):
        seen = None not in holds and not unknown and not finding.probe
        return Hit(finding=finding, cell=cell, seen=seen, provided=left_open)
    if fit and None not in holds and not any(map(is_package, unknown)) and not beyond(finding, environment):
        return Hit(finding=finding, cell=cell, seen=False, provided=left_open)
    return None


def failed_here(finding: Finding, environment: Environment) -> list[Record]:
    """Its failures on this device. A probe stands in for a GPU: its failure is a warning, and its pass is nothing."""
    return [cell for cell in finding.failing if ("cuda" if finding.probe else cell.device) == environment.device]


def may_affect(finding: Finding, environment: Environment) -> bool:
    """Whether the environment is within the rule, or among the untried versions next to it."""
    rules = finding.fit.equals if finding.fit else ()
    return any(provided(with_gaps(rule), environment, ["device"] * finding.probe) is not None for rule in rules)


def blamed(finding: Finding) -> set[str]:
    fit = finding.fit or finding.apart
    return {name for rule in fit.equals for name in rule.names} if fit else set()


def beyond(finding: Finding, environment: Environment) -> list[str]:
    """Subjects that the rule leaves out, but that are here outside the versions that were seen to fail."""
    fit, rows = finding.narrowest, [by_family(cell.versions) for cell in finding.failing]
    names = set.intersection(*map(subjects, finding.failing)) - set(fit.rule.names if fit else ())
    ours = {name: environment.versions.get(name, "none") for name in sorted(names)}
    return [f"{n} {version}" for n, version in ours.items() if not _among(version, {r.get(n, "none") for r in rows})]


def _among(version: str, tried: set[str]) -> bool:
    ends = sorted(map(Version, filter(is_version, tried)))
    is_between = bool(ends) and is_version(version) and ends[0] < Version(version) < ends[-1]
    return is_between or any(same_version(version, other) for other in tried)
