"""Answers for each recorded error that a text has. A message alone does not identify a bug, so versions count too."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.compare import has_versions_of, tested_packages
from compatgrid.commands.check.conditions import (
    Evaluation,
    Truth,
    evaluate,
    has_versions,
    with_gaps,
)
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.occurrences import Likeness, Occurrence, find_occurrence
from compatgrid.commands.check.signatures import ErrorSignature
from compatgrid.commands.check.threads import stated_beside_other_errors
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import Selector, describe_selector
from compatgrid.project.pasted.reading import Reading
from compatgrid.rules.shortest import Rule


@dataclass(frozen=True, kw_only=True)
class ErrorMatch:
    signature: ErrorSignature
    occurrence: Occurrence
    answer: Answer  # UNTESTED if its place or the versions speak against it
    versions_match: Truth
    rule: Rule | None  # as the records give it
    occurs_where: str  # the entry's `where`, or else that rule; empty if there is neither
    stated: tuple[str, ...]  # what the environment has of the packages named there, such as `torch 1.9.0`
    ask_for: tuple[str, ...]  # the packages whose versions would settle it

    @property
    def entry(self) -> Known:
        return self.signature.entry

    @property
    def is_from_elsewhere(self) -> bool:
        return self.occurrence.likeness is Likeness.OTHER_PLACE


def match_errors(
    readings: Sequence[Reading], signatures: Sequence[ErrorSignature], environment: Environment
) -> list[ErrorMatch]:
    """Finds the errors that are in the texts, the surest first."""
    matches = []
    for signature in signatures:
        occurrence = find_occurrence(signature, readings)
        if not occurrence:
            continue
        match = _weigh(signature, occurrence, environment)
        if match.versions_match is Truth.NO and len(readings) == 1 and not environment.complete:
            # In a thread, the versions beside another error may be someone else's.
            theirs = stated_beside_other_errors(readings[0], signature)
            match = _weigh(signature, occurrence, environment.forgetting(theirs))
        matches.append(match)
    return sorted(matches, key=lambda match: (match.answer.rank, match.occurrence.line))


def _weigh(signature: ErrorSignature, occurrence: Occurrence, environment: Environment) -> ErrorMatch:
    """Compares the versions with the issue's rule. The device is ignored, since the error shows that the code ran."""
    selectors = _selectors_of(signature)
    evaluation = evaluate(selectors, environment, ignore_device=True)
    names = list(dict.fromkeys(condition.name for condition in chain.from_iterable(selectors)))
    names = list(filter(has_versions, names))
    versions_match = _versions_match(evaluation)

    if occurrence.likeness is Likeness.OTHER_PLACE or versions_match is Truth.NO:
        answer = Answer.UNTESTED
    elif _is_certain(signature, evaluation, environment):
        answer = Answer.AFFECTED
    else:
        answer = Answer.LIKELY

    rule = next((finding.narrowest.rule for finding in signature.findings if finding.narrowest), None)
    occurs_where = str(rule or "")
    if _has_own_rule(signature.entry):
        occurs_where = describe_selector(signature.entry.where)
    return ErrorMatch(
        signature=signature,
        occurrence=occurrence,
        answer=answer,
        versions_match=versions_match,
        rule=rule,
        occurs_where=occurs_where,
        stated=tuple(_stated(name, environment) for name in names if not environment.is_unknown(name)),
        ask_for=_to_ask_for(signature, evaluation, environment) if answer is Answer.LIKELY else (),
    )


def _has_own_rule(entry: Known) -> bool:
    return any(has_versions(condition.name) for condition in entry.where)


def _selectors_of(signature: ErrorSignature) -> list[Selector]:
    """Returns the entry's `where`. Without one, the records' rules count, with the untried versions next to them."""
    if _has_own_rule(signature.entry):
        return [signature.entry.where]
    selectors = []
    for finding in signature.findings:
        if not finding.narrowest:
            return [()]  # which always holds
        for rule in finding.narrowest.best_rules:
            selectors += with_gaps(rule)
    return selectors or [()]


def _versions_match(evaluation: Evaluation) -> Truth:
    if not evaluation.is_possible:
        return Truth.NO
    lacks_a_version = any(has_versions(condition.name) for condition in evaluation.unsettled)
    if evaluation.rests_on_versions and not lacks_a_version:
        return Truth.YES
    return Truth.UNKNOWN


def _is_certain(signature: ErrorSignature, evaluation: Evaluation, environment: Environment) -> bool:
    """Whether the entry's `where` holds in full, or a cell that had these versions failed with this error."""
    if _has_own_rule(signature.entry) and evaluation.holds is Truth.YES:
        return True
    if any(has_versions(condition.name) for condition in evaluation.unsettled):
        return False
    for finding in signature.findings:
        if not finding.probe and any(has_versions_of(environment, cell) for cell in finding.failing):
            return True
    return False


def _to_ask_for(signature: ErrorSignature, evaluation: Evaluation, environment: Environment) -> tuple[str, ...]:
    """Lists what the rule leaves unsettled, and then what else the failing cells were about and the text omits."""
    names = [condition.name for condition in evaluation.unsettled if has_versions(condition.name)]
    others = [condition.name for condition in evaluation.settled if has_versions(condition.name)]
    tested = [tested_packages(finding.failing[0]) for finding in signature.findings]
    if tested:  # a package that only one of several scenarios needs has no part in the error
        others += sorted(set.intersection(*tested))
    if signature.unbuilt:
        others += sorted(tested_packages(signature.unbuilt))
    for name in others:
        if environment.is_unknown(name) or environment.is_doubtful(name):
            names.append(name)
    return tuple(dict.fromkeys(names))


def _stated(name: str, environment: Environment) -> str:
    if name not in environment.versions:
        return f"no {name}"
    if name != "python" and environment.lacks_version_of(name):
        return f"{name} with no version"
    versions = environment.rivals.get(name) or (environment.versions[name],)
    return f"{name} {' or '.join(versions)}"
