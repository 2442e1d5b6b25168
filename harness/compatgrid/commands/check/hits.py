"""Whether one cause of failure affects an environment."""

from dataclasses import dataclass

from packaging.version import Version

from compatgrid.commands.check.compare import changes, same_version, tested_packages, unknown_conditions, with_gaps
from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.selectors import Condition
from compatgrid.model.axes import is_package, is_variable, is_version
from compatgrid.model.record import Record
from compatgrid.rules.findings import Finding
from compatgrid.rules.seen_versions import by_family


@dataclass(frozen=True, kw_only=True)
class Hit:
    finding: Finding
    cell: Record  # the failing cell that is most like the environment
    seen: bool  # that cell has the environment's versions, and is no probe
    provided: tuple[Condition, ...] = ()  # what must hold too, and a listing cannot show


def hit(finding: Finding, environment: Environment) -> Hit | None:
    """The hit, if the cause applies. With no cell of these versions, all the best-fitting rules must cover them."""
    fit, ignore = finding.narrowest, ["device"] if finding.probe else []
    holds = [unknown_conditions(rule.selectors, environment, ignore) for rule in fit.best_rules] if fit else [[]]
    left_open = next((tuple(held) for held in holds if held is not None), None)
    if left_open is None or unknown_conditions([finding.cause.entry.where], environment, ignore) is None:
        return None
    named = blamed(finding)
    cell = min(failed_here(finding, environment), key=lambda c: [len(changes(environment, c, n)) for n in ((), named)])
    unknown = [condition.name for condition in left_open if not is_variable(condition.name)]
    if not changes(environment, cell):
        seen = None not in holds and not unknown and not finding.probe
        return Hit(finding=finding, cell=cell, seen=seen, provided=left_open)
    if (
        fit
        and None not in holds
        and not any(map(is_package, unknown))
        and not outside_tried_versions(finding, environment)
    ):
        return Hit(finding=finding, cell=cell, seen=False, provided=left_open)
    return None


def failed_here(finding: Finding, environment: Environment) -> list[Record]:
    """Its failures on this device. A probe stands in for a GPU: its failure is a warning, and its pass is ignored."""
    return [cell for cell in finding.failing if ("cuda" if finding.probe else cell.device) == environment.device]


def may_affect(finding: Finding, environment: Environment) -> bool:
    """Whether the environment is within the rule, or among the untried versions next to it."""
    rules = finding.fit.best_rules if finding.fit else ()
    return any(
        unknown_conditions(with_gaps(rule), environment, ["device"] if finding.probe else []) is not None
        for rule in rules
    )


def blamed(finding: Finding) -> set[str]:
    fit = finding.fit or finding.among_failures
    return {name for rule in fit.best_rules for name in rule.names} if fit else set()


def outside_tried_versions(finding: Finding, environment: Environment) -> list[str]:
    """Tested packages that the rule does not name, and whose version here is outside those seen to fail."""
    fit, rows = finding.narrowest, [by_family(cell.versions) for cell in finding.failing]
    names = set.intersection(*map(tested_packages, finding.failing)) - set(fit.rule.names if fit else ())
    ours = {name: environment.versions.get(name, "none") for name in sorted(names)}
    return [f"{n} {version}" for n, version in ours.items() if not _among(version, {r.get(n, "none") for r in rows})]


def _among(version: str, tried: set[str]) -> bool:
    ends = sorted(map(Version, filter(is_version, tried)))
    is_between = bool(ends) and is_version(version) and ends[0] < Version(version) < ends[-1]
    return is_between or any(same_version(version, other) for other in tried)
