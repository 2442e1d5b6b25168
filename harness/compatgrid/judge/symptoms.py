"""Quotes what a cell said, for a reason or a note. It is masked, so a rule decides by `Outcome.signs` instead."""

import re

from compatgrid.model.outcome import Outcome
from compatgrid.standalone.masking import MASK


def quote(pattern: str, text: str) -> str:
    """Returns the pattern's group that matched, or the whole match if it has none. A mask, if a secret hid it."""
    found = re.search(pattern, text)
    if not found:
        return MASK
    return found[found.lastindex or 0]


def quote_whole(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[0] if found else MASK


def exceptions_and_log(outcome: Outcome) -> str:
    texts: list[str] = []
    for chain in exception_chains(outcome):
        texts += chain
    return "\n".join([*texts, outcome.log])


def exception_chains(outcome: Outcome) -> list[tuple[str, ...]]:
    """Returns a chain for each failed test, or else for each process that ended in an exception."""
    if outcome.suite and outcome.suite.failures:
        return [(str(failure),) for failure in outcome.suite.failures]
    return [raised.chain for raised in (outcome.exception, *outcome.child_exceptions) if raised]
