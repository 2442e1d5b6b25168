"""Whether a rule holds for an environment. What a text does not state is unknown, and never contradicts a rule."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.selectors import Condition, Selector
from compatgrid.model.axes import family, is_any_package, is_package, is_python
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause


class Truth(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()  # nothing speaks against it, but the environment does not settle every condition


@dataclass(frozen=True)
class Evaluation:
    holds: Truth
    settled: tuple[Condition, ...] = ()  # the conditions that are known to hold
    unsettled: tuple[Condition, ...] = ()  # the conditions that make it unknown

    @property
    def is_possible(self) -> bool:
        return self.holds is not Truth.NO

    @property
    def has_unknown_package(self) -> bool:
        return any(is_package(condition.name) for condition in self.unsettled)

    @property
    def rests_on_versions(self) -> bool:
        """Whether a version is among what is known to hold."""
        return any(has_versions(condition.name) for condition in self.settled)


def has_versions(name: str) -> bool:
    """Whether a condition's name is that of a package or of Python, and not of a device or a switch."""
    return is_any_package(name) or is_python(name)


def evaluate(selectors: Iterable[Selector], environment: Environment, *, ignore_device: bool = False) -> Evaluation:
    """Says whether any of the selectors holds. Of several that may, it takes the one that leaves least unsettled."""
    possible = []
    for selector in selectors:
        evaluation = _evaluate_one(selector, environment, ignore_device=ignore_device)
        if evaluation.is_possible:
            possible.append(evaluation)
    if not possible:
        return Evaluation(Truth.NO)
    return min(possible, key=lambda evaluation: len(evaluation.unsettled))


def _evaluate_one(selector: Selector, environment: Environment, *, ignore_device: bool) -> Evaluation:
    settled = []
    unsettled = []
    for condition in selector:
        if ignore_device and condition.name == "device":
            continue
        truth = _truth_of(condition, environment)
        if truth is Truth.NO:
            return Evaluation(Truth.NO)
        if truth is Truth.YES:
            settled.append(condition)
        else:
            unsettled.append(condition)
    return Evaluation(Truth.UNKNOWN if unsettled else Truth.YES, tuple(settled), tuple(unsettled))


def _truth_of(condition: Condition, environment: Environment) -> Truth:
    """A condition is settled only if every version that the environment may have gives the same answer."""
    name = family(condition.name)
    if not _can_settle(condition, environment):
        return Truth.UNKNOWN
    answers = {condition.holds({condition.name: value}) for value in _possible_values(name, environment)}
    if answers == {True}:
        return Truth.YES
    if answers == {False} and name not in environment.hearsay:
        return Truth.NO
    return Truth.UNKNOWN


def _can_settle(condition: Condition, environment: Environment) -> bool:
    name = family(condition.name)
    if environment.is_unknown(name):
        return False
    if not is_package(name):
        return True
    if any(text in ("latest", "pre", "oldest") for text in condition.alternatives):
        return False  # these say how a cell chose its version
    if environment.lacks_version_of(name):
        return set(condition.alternatives) <= {"none", "!=none"}
    return True


def _possible_values(name: str, environment: Environment) -> list[str]:
    """Lists the stated versions. One that may be rounded, such as 3.12, comes with both ends of its series."""
    stated = environment.rivals.get(name) or (environment.versions.get(name, "none"),)
    may_be_rounded = name == "python" or name in environment.rounded
    values = []
    for version in stated:
        parts = version.split(".")
        if may_be_rounded and len(parts) == 2 and all(map(str.isdigit, parts)):
            values += [f"{version}.0", f"{version}.999"]
        else:
            values.append(version)
    return values


def with_gaps(rule: Rule) -> list[Selector]:
    """Returns the rule's selectors, and the same stretched over the untried versions up to those seen to pass."""
    stretched = Rule(tuple(tuple(map(_stretched, term)) for term in rule.terms))
    return rule.selectors + stretched.selectors


def _stretched(clause: Clause) -> Clause:
    """Lowers the lower bound to just above the nearest pass. An upper bound is written at its nearest pass already."""
    is_minor_python = clause.name == "python" and (clause.lower or "").count(".") < 2
    if clause.passes_below and not is_minor_python:
        return replace(clause, lower=f">{clause.passes_below}")
    return clause
