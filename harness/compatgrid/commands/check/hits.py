"""Whether one cause of failure affects an environment, by its versions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.commands.check.compare import changes, has_versions_of, open_questions, same_version, tested_packages
from compatgrid.commands.check.conditions import (
    Evaluation,
    Truth,
    evaluate,
    has_versions,
    with_gaps,
)
from compatgrid.commands.check.environment import Environment
from compatgrid.judge.known import covers
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import Condition, Selector, describe_selector
from compatgrid.model.axes import is_any_package, is_package, is_variable, is_version, minor_series
from compatgrid.model.record import Record
from compatgrid.rules.findings import Finding
from compatgrid.rules.seen_versions import by_family


@dataclass(frozen=True, kw_only=True)
class Hit:
    finding: Finding
    cell: Record  # the failing cell that is most like the environment
    seen: bool  # that cell has the environment's versions, and is no probe
    provided: tuple[Condition, ...] = ()  # what must hold too, and the environment leaves open
    by_where: bool = False  # it rests on the known entry's `where`, and not on the records' rule

    @property
    def fails_where(self) -> str:
        """The rule that it rests on, in words. It is empty if there is none."""
        if self.by_where:
            return describe_selector(self.finding.cause.entry.where)
        return str(self.finding.narrowest.rule) if self.finding.narrowest else ""


def hit_by_error(finding: Finding, environment: Environment) -> Hit:
    """Returns the hit of a finding whose error is in the text."""
    cell = _most_alike_failure(finding, finding.failing, environment)
    seen = has_versions_of(environment, cell) and not finding.probe
    return Hit(finding=finding, cell=cell, seen=seen, by_where=_where_is_a_rule(finding))


def hit_by_versions(finding: Finding, environment: Environment) -> Hit | None:
    """Returns how the finding affects the environment, or None if the records do not show that it does.

    Either a failing cell has the environment's versions, or a rule must cover them.
    """
    where = evaluate([finding.cause.entry.where], environment, ignore_device=finding.probe)
    if not where.is_possible:
        return None
    by_where = _where_is_a_rule(finding)
    evaluations = [where] if by_where else _evaluate_best_rules(finding, environment)
    possible = [evaluation for evaluation in evaluations if evaluation.is_possible]
    if not possible:
        return None
    rules_agree = len(possible) == len(evaluations)
    evaluation = possible[0]
    cell = _most_alike_failure(finding, failed_here(finding, environment), environment)

    if has_versions_of(environment, cell):
        omits_package = any(is_any_package(condition.name) for condition in evaluation.unsettled)
        if omits_package and any(has_versions_of(environment, other) for other in finding.passing):
            return None  # a package that the text omits, be it conda's or a writer's, decides between those two cells
        is_open = any(not (is_package(one.name) or is_variable(one.name)) for one in evaluation.unsettled)
        seen = rules_agree and not is_open and not finding.probe
        return Hit(finding=finding, cell=cell, seen=seen, provided=evaluation.unsettled)

    # No cell had these versions, so only a rule can speak for them.
    if _hinges_on_use(evaluation, finding):
        return None
    if not rules_agree or not _covers_enough(evaluation, finding, environment, cell):
        return None
    if not by_where and (not finding.narrowest or outside_tried_versions(finding, environment)):
        return None
    if not by_where and _only_passes_share_its_series(finding, environment):
        return None
    return Hit(finding=finding, cell=cell, seen=False, provided=evaluation.unsettled, by_where=by_where)


def _where_is_a_rule(finding: Finding) -> bool:
    """Whether the entry's `where` may be taken for the bug's extent. It only scopes an error, and may be far wider."""
    where = finding.cause.entry.where
    names_versions = any(has_versions(condition.name) for condition in where)
    return names_versions and not _is_met_by_a_pass(where, finding)


def _hinges_on_use(evaluation: Evaluation, finding: Finding) -> bool:
    """Whether cells within the rule's versions passed too, so that it takes what no list of packages shows.

    That is a switch on an `env.` axis, for example, or the release that wrote the data.
    """
    names = [condition.name for condition in evaluation.unsettled]
    is_beyond_lists = any(not is_package(name) and name != "python" for name in names)
    return is_beyond_lists and _is_met_by_a_pass(evaluation.settled, finding)


def _only_passes_share_its_series(finding: Finding, environment: Environment) -> bool:
    """Whether a cell passed, and none failed, that differs only by patch releases in the packages that are blamed.

    A rule ends at the nearest pass, so `lib<2.7.1` also covers 2.7.0, which is far more like that pass.
    """
    names = sorted(filter(is_package, blamed(finding)))
    if not names or any(map(environment.is_unknown, names)):
        return False

    def series(versions: Mapping[str, str]) -> list[str]:
        return [minor_series(versions.get(name, "none")) for name in names]

    own = series(environment.versions)
    if any(series(by_family(cell.versions)) == own for cell in finding.failing):
        return False
    return any(series(by_family(cell.versions)) == own for cell in finding.passing)


def _covers_enough(evaluation: Evaluation, finding: Finding, environment: Environment, cell: Record) -> bool:
    """Whether a text states enough: a package that matters, and versions that fit no passing cell."""
    in_rule = {condition.name for condition in evaluation.settled if is_package(condition.name)}
    names_one = any(name in environment.versions for name in in_rule | tested_packages(cell))
    if not names_one and not environment.complete:
        return False
    return not evaluation.has_unknown_package or not _is_met_by_a_pass(evaluation.settled, finding)


def _is_met_by_a_pass(selector: Selector, finding: Finding) -> bool:
    entry = Known(name="", where=selector)
    return any(covers(entry, cell) for cell in finding.passing)


def _evaluate_best_rules(finding: Finding, environment: Environment) -> list[Evaluation]:
    """Evaluates each rule that fits the records best. With no rule, nothing speaks against the finding."""
    if not finding.narrowest:
        return [Evaluation(Truth.YES)]
    rules = finding.narrowest.best_rules
    return [evaluate(rule.selectors, environment, ignore_device=finding.probe) for rule in rules]


def _most_alike_failure(finding: Finding, cells: Sequence[Record], environment: Environment) -> Record:
    """Returns the failing cell that differs least in its tested packages, and then in those that are blamed."""
    suspects = blamed(finding)

    def distance(cell: Record) -> tuple[int, int, int]:
        in_tested = changes(environment, cell)
        in_blamed = changes(environment, cell, also=suspects)
        return len(in_tested), len(open_questions(environment, cell)), len(in_blamed)

    return min(cells, key=distance)


def failed_here(finding: Finding, environment: Environment) -> list[Record]:
    """Returns the finding's failures on the environment's device.

    A probe stands in for a GPU: its failure is a warning, and its pass is ignored.
    """
    if finding.probe:
        return list(finding.failing) if environment.device == "cuda" else []
    return [cell for cell in finding.failing if cell.device == environment.device]


def may_affect(finding: Finding, environment: Environment) -> bool:
    """Whether the environment is within the rule, or among the untried versions next to it.

    A rule that hinges on a package which the text omits counts only if a failing cell had the versions that it gives.
    """
    if not finding.fit:
        return False
    for rule in finding.fit.best_rules:
        evaluation = evaluate(with_gaps(rule), environment, ignore_device=finding.probe)
        if not evaluation.is_possible:
            continue
        omitted = [condition for condition in evaluation.unsettled if _is_omitted(condition.name, environment)]
        if not omitted or any(has_versions_of(environment, cell) for cell in finding.failing):
            return True
    return False


def _is_omitted(name: str, environment: Environment) -> bool:
    return is_package(name) and environment.is_unknown(name)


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
        if environment.is_unknown(name):
            continue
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
