"""Groups records by cause: a known issue, or one error without the parts that change from cell to cell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from compatgrid.base.text import shorten
from compatgrid.judge.known import entry_for
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status

Signature = tuple[str, ...]

# What differs between two occurrences of one error. A digit inside a name, as in float32, is not among it.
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
_PLACE = r"0x[0-9a-fA-F]+|(?<![\w/])/[^\s'\"():,]+"  # addresses and paths differ from host to host
_NUMBER = r"\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?"
_LONGEST_MATCH = 80
WRAPPERS = ("CalledProcessError", "Exit")  # they say only that a process failed
_BANNER = re.compile(r"\A(\w+: |)\s*(?:[-=*#~_]{5,}[ \t\r]*\n\s*)+")  # perhaps after the error's type


@dataclass(frozen=True, kw_only=True)
class Cause:
    """One way in which a scenario fails, with the records that show it."""

    entry: Known  # the known issue, or one that would describe these failures
    is_known: bool
    failures: tuple[Failure, ...]  # one for each record
    records: tuple[Record, ...]

    @property
    def headline(self) -> str:
        example = self.failures[0]
        line = first_line(example.message)
        return f"{example.type}: {line}" if line else example.type


def first_line(message: str) -> str:
    """Returns the first line that says something. A row such as `=====` above it says nothing."""
    text = _BANNER.sub(r"\1", message.strip())
    return text.partition("\n")[0].strip()


def headline(record: Record, length: int = 400) -> str:
    """Says what stopped a cell, on one line."""
    text = str(record.error or record.reason or "")
    words = text[:3200].split()  # a message may be megabytes long
    return shorten(" ".join(words), length)


def fault_of(failure: Failure) -> tuple[str, str]:
    """Returns the error's type, and the pattern of its message's first line. Every grouping below rests on it."""
    line = first_line(failure.message)[:1000]
    pattern = _pattern_of(line)
    if failure.type == "Exit":
        exit_code = re.search(r"\d+", line)
        if exit_code:  # this one number is the cause
            pattern = f"{exit_code[0]} {pattern}"
    return failure.type, pattern


def cause_of(record: Record) -> tuple[str, ...]:
    """Returns a key that is equal for records with one status for one reason. Views group cells by it."""
    if record.known:
        return record.status.value, record.known
    if record.error:
        return record.status.value, *fault_of(record.error)
    return record.status.value, _pattern_of(headline(record))


def signatures(record: Record) -> list[Signature]:
    """Returns a signature for each failure, or else the status. Searches tell failures apart by these."""
    if record.status is not Status.FAIL or record.error is None:
        return [(record.status.value,)]
    return [_signature(failure, record) for failure in record.all_failures]


def _signature(failure: Failure, record: Record) -> Signature:
    if not failure.message.strip() and not failure.test:  # a bare `assert` has only its source
        last_assertion = _ASSERTION.findall(record.log)[-1:]
        return (failure.type, *last_assertion)
    signature: Signature = (*fault_of(failure), failure.test or "")
    if failure.type in WRAPPERS and record.cause:
        signature += (*fault_of(record.cause), record.cause.test or "")
    return signature


def causes_of(records: Iterable[Record], entries: Sequence[Known]) -> list[Cause]:
    """Groups one scenario's failed records, the commonest cause first. A suite's record may have several causes."""
    groups = _group_failures(records, entries)
    messages = {}
    for key, group in groups.items():
        messages[key] = {failure.message for _, failure in group}
    taken = {entry.name for entry in entries}
    causes = []
    for key in sorted(groups, key=lambda key: (-len(groups[key]), str(key))):
        failed, failures = zip(*groups[key], strict=True)
        if isinstance(key, Known):
            causes.append(Cause(entry=key, is_known=True, failures=failures, records=failed))
            continue
        foreign: list[str] = []
        for other in messages.keys() - {key}:
            foreign += messages[other]
        error_type = key[0]
        match = _common_text(messages[key], foreign)
        name = new_name(f"{failed[0].scenario} {match or error_type}", taken)
        draft = Known(name=name, error=error_type, match=match)
        causes.append(Cause(entry=draft, is_known=False, failures=failures, records=failed))
    return causes


def _group_failures(
    records: Iterable[Record], entries: Sequence[Known]
) -> dict[Known | tuple[str, str], list[tuple[Record, Failure]]]:
    """Groups failures by known issue, or else by fault. A record is in a group once, with its first such failure."""
    groups: dict[Known | tuple[str, str], dict[int, tuple[Record, Failure]]] = defaultdict(dict)
    for record in records:
        for failure in record.all_failures:
            key = entry_for(record, failure, entries) or fault_of(failure)
            groups[key].setdefault(id(record), (record, failure))
    return {key: list(group.values()) for key, group in groups.items()}


def new_name(text: str, taken: set[str]) -> str:
    """Makes a name for a known issue from the first words of a text, and adds it to `taken`."""
    words = list(dict.fromkeys(re.findall(r"[a-z0-9_]+", text.lower())))
    stem = "-".join(words[:6]) or "issue"
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    taken.add(name)
    return name


def _common_text(messages: set[str], foreign: Sequence[str]) -> str:
    """Returns text that all of these messages hold, and if possible no other cause's."""
    shared = []
    for piece in _steady_pieces(first_line(min(messages))):
        for text in (_opening(piece), piece):
            if all(text in message for message in messages):
                shared.append(text)
    for text in shared:
        if not any(text in message for message in foreign):
            return text
    return shared[0] if shared else ""


def _steady_pieces(line: str) -> list[str]:
    """Splits a line at its paths and addresses, and again at its numbers too. The longest piece comes first."""
    pieces = re.split(_PLACE, line) + re.split(f"{_PLACE}|{_NUMBER}", line)
    pieces = [piece.strip().removesuffix(" (") for piece in pieces]
    return sorted(pieces, key=len, reverse=True)


def _opening(text: str) -> str:
    """Returns the first sentence, cut at a space if it is long."""
    sentence = re.split(r"(?<=.{20})\. ", text)[0]  # a stop in the first 20 characters ends none
    if len(sentence) <= _LONGEST_MATCH:
        return sentence
    return sentence[:_LONGEST_MATCH].rsplit(" ", 1)[0]


@lru_cache(maxsize=4096)
def _pattern_of(text: str) -> str:
    """Returns the text with a # in place of all that differs between two occurrences of one error."""
    text = _REWORDED_BY_PYTHON.sub("", text)
    text = _INCIDENTAL.sub("#", text)
    return _NUMBERS.sub("#", text)
