"""Whether a rule holds for an environment. What a list of packages cannot show is unknown, not absent."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.selectors import Condition, Selector
from compatgrid.model.axes import is_package
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause


class Truth(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()  # nothing speaks against it, but the environment does not settle every condition


@dataclass(frozen=True)
class Evaluation:
    holds: Truth
    unsettled: tuple[Condition, ...] = ()  # the conditions that make it unknown

    @property
    def is_possible(self) -> bool:
        return self.holds is not Truth.NO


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
    unsettled = []
    for condition in selector:
        if ignore_device and condition.name == "device":
            continue
        if not _can_settle(condition, environment):
            unsettled.append(condition)
        elif not condition.holds(environment.versions):
            return Evaluation(Truth.NO)
    if unsettled:
        return Evaluation(Truth.UNKNOWN, tuple(unsettled))
    return Evaluation(Truth.YES)


def _can_settle(condition: Condition, environment: Environment) -> bool:
    """Whether enough is known of the environment to say if the condition holds."""
    name = condition.name
    if name == "python" and environment.python and not environment.knows_python_patch:
        is_about_a_patch = any(f"{environment.python}." in text for text in condition.alternatives)
        return not is_about_a_patch
    if not is_package(name):
        return name in environment.versions
    if any(text in ("latest", "pre", "oldest") for text in condition.alternatives):
        return False  # these say how a cell chose its version
    if environment.lacks_version_of(name):
        return set(condition.alternatives) <= {"none", "!=none"}
    return True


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
