"""Whether one cause of failure affects an environment."""

from dataclasses import dataclass

from packaging.version import Version

from compatgrid.commands.check.compare import changes, same_version, tested_packages
from compatgrid.commands.check.conditions import Evaluation, Truth, evaluate, with_gaps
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
    """Returns how the finding affects the environment, or None if the records do not show that it does.

    Either a failing cell has the environment's versions, or all the best-fitting rules must cover them.
    """
    if not evaluate([finding.cause.entry.where], environment, ignore_device=finding.probe).is_possible:
        return None
    evaluations = _evaluate_best_rules(finding, environment)
    possible = [evaluation for evaluation in evaluations if evaluation.is_possible]
    if not possible:
        return None
    rules_agree = len(possible) == len(evaluations)
    provided = possible[0].unsettled
    unknown_names = [condition.name for condition in provided if not is_variable(condition.name)]

    cell = _most_alike_failure(finding, environment)
    if not changes(environment, cell):
        seen = rules_agree and not unknown_names and not finding.probe
        return Hit(finding=finding, cell=cell, seen=seen, provided=provided)

    # No cell had these versions, so only a rule can speak for them.
    if not finding.narrowest or not rules_agree:
        return None
    if any(map(is_package, unknown_names)) or outside_tried_versions(finding, environment):
        return None
    return Hit(finding=finding, cell=cell, seen=False, provided=provided)


def _evaluate_best_rules(finding: Finding, environment: Environment) -> list[Evaluation]:
    """Evaluates each rule that fits the records best. With no rule, nothing speaks against the finding."""
    if not finding.narrowest:
        return [Evaluation(Truth.YES)]
    rules = finding.narrowest.best_rules
    return [evaluate(rule.selectors, environment, ignore_device=finding.probe) for rule in rules]


def _most_alike_failure(finding: Finding, environment: Environment) -> Record:
    """Returns the failing cell that differs least in its tested packages, and then in those that are blamed."""
    suspects = blamed(finding)

    def distance(cell: Record) -> tuple[int, int]:
        return len(changes(environment, cell)), len(changes(environment, cell, also=suspects))

    return min(failed_here(finding, environment), key=distance)


def failed_here(finding: Finding, environment: Environment) -> list[Record]:
    """Returns the finding's failures on the environment's device.

    A probe stands in for a GPU: its failure is a warning, and its pass is ignored.
    """
    if finding.probe:
        return list(finding.failing) if environment.device == "cuda" else []
    return [cell for cell in finding.failing if cell.device == environment.device]


def may_affect(finding: Finding, environment: Environment) -> bool:
    """Whether the environment is within the rule, or among the untried versions next to it."""
    if not finding.fit:
        return False
    for rule in finding.fit.best_rules:
        if evaluate(with_gaps(rule), environment, ignore_device=finding.probe).is_possible:
            return True
    return False


def blamed(*findings: Finding) -> set[str]:
    """Returns the packages and axes that the findings' best rules name."""
    names: set[str] = set()
    for finding in findings:
        fit = finding.fit or finding.among_failures
        if fit:
            for rule in fit.best_rules:
                names.update(rule.names)
    return names


def outside_tried_versions(finding: Finding, environment: Environment) -> list[str]:
    """Lists the tested packages that the rule does not name, and whose version here is outside those seen to fail."""
    names = set.intersection(*map(tested_packages, finding.failing))
    if finding.narrowest:
        names -= set(finding.narrowest.rule.names)
    failed_with = [by_family(cell.versions) for cell in finding.failing]
    outside = []
    for name in sorted(names):
        version = environment.versions.get(name, "none")
        tried = {versions.get(name, "none") for versions in failed_with}
        if not _is_among(version, tried):
            outside.append(f"{name} {version}")
    return outside


def _is_among(version: str, tried: set[str]) -> bool:
    """Whether the version was tried, or lies between two that were."""
    if any(same_version(version, other) for other in tried):
        return True
    releases = [Version(other) for other in tried if is_version(other)]
    if not releases or not is_version(version):
        return False
    return min(releases) < Version(version) < max(releases)
