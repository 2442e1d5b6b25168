"""Tells whether two cells ended in the same way."""

import re

from harness.model.record import Failure, Record
from harness.model.status import Status
from harness.results.sameness import fault_of

Signature = tuple[str, ...]

_ASSERTION = re.compile(r"^\s+(assert\b.*)$", re.MULTILINE)


def signatures(record: Record) -> list[Signature]:
    """One for each failure in the record, or else its status."""
    if record.status is not Status.FAIL or record.error is None:
        return [(record.status.value,)]
    return [_signature(failure, record.log) for failure in record.failures or [record.error]]


def _signature(failure: Failure, log: str) -> Signature:
    if not failure.message.strip() and not failure.test:  # a bare `assert` says nothing but its source
        return failure.type, *_ASSERTION.findall(log)[-1:]
    return *fault_of(failure), failure.test or ""


def describe(record: Record, length: int = 300) -> str:
    """How a cell ended, as the rest of a sentence about it."""
    detail = str(record.error or record.reason or "")
    detail = " ".join(detail[:2000].split())
    verb = {
        Status.PASS: "passes",
        Status.FLAKY: "is flaky",
        Status.CONFLICT: "conflicts",
        Status.UNAVAILABLE: "does not install",
        Status.SKIPPED: "is skipped",
        Status.ERROR: "could not be measured",
    }.get(record.status, "fails")
    return f"{verb} ({detail[:length]}{'…' * (len(detail) > length)})" if detail else verb
