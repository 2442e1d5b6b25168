"""Tells whether two cells ended in the same way."""

import re

from harness.records.record import Failure, Record
from harness.status import Status

Signature = tuple[str, ...]

# What differs between two sightings of one fault. A digit inside a name, as in float32, is not among it.
_INCIDENTAL = re.compile(
    r"""
      (?<!\w)\.{0,2}/[^\s'"()]+                        # a path
    | \b(?=[a-f]*\d)[0-9a-f]{8}[0-9a-f-]*\b            # a digest
    | \btmp\w{8}\b                                     # a temporary name
    | (?:(?<![\w.])-?v?|(?<=python)|(?<=\bcp))\d[\w.+!]*  # a number, an address or a version
    """,
    re.VERBOSE,
)
_NUMBERS = re.compile(r"#(?:[\s,]*#)*,?")
_REWORDED_BY_PYTHON = re.compile(r"\.? Did you (?:mean|forget).*|(?<=') from '[\w.]+' \(.*\)$")
_ASSERTION = re.compile(r"^\s+(assert\b.*)$", re.MULTILINE)


def signatures(record: Record) -> list[Signature]:
    """One for each failure in the record, or else its status."""
    if record.status is not Status.FAIL or record.error is None:
        return [(record.status.value,)]
    return [_signature(failure, record.log) for failure in record.failures or [record.error]]


def _signature(failure: Failure, log: str) -> Signature:
    line = failure.message.strip().partition("\n")[0][:1000]
    if not line and not failure.test:  # a bare `assert` says nothing but its source
        return failure.type, *_ASSERTION.findall(log)[-1:]
    code = re.findall(r"\d+", line)[:1] if failure.type == "Exit" else []  # this one number is the cause
    pattern = _NUMBERS.sub("#", _INCIDENTAL.sub("#", _REWORDED_BY_PYTHON.sub("", line)))
    return failure.type, failure.test or "", *code, pattern


def describe(record: Record, length: int = 300) -> str:
    """How a cell ended, as the rest of a sentence about it."""
    error = record.error
    detail = (f"{error.type}: {error.message}" if error.message else error.type) if error else record.reason or ""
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
