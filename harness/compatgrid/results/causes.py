"""Groups records by cause: a known issue, or one error without the parts that change from cell to cell."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True, kw_only=True)
class Cause:
    entry: Known  # the known issue, or one that would describe these failures
    is_known: bool
    failures: tuple[Failure, ...]  # one for each record
    records: tuple[Record, ...]

    @property
    def headline(self) -> str:
        return f"{self.failures[0].type}: {first_line(self.failures[0].message)}".removesuffix(": ")


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0].strip()


def headline(record: Record, length: int = 400) -> str:
    """What stopped a cell, on one line."""
    return shorten(" ".join(str(record.error or record.reason or "")[:3200].split()), length)


def fault_of(failure: Failure) -> tuple[str, str]:
    """The error's type, and the pattern of its message's first line. Every grouping below rests on it."""
    line = first_line(failure.message)[:1000]
    code = re.findall(r"\d+", line)[:1] if failure.type == "Exit" else []  # this one number is the cause
    return failure.type, " ".join([*code, _pattern_of(line)])


def cause_of(record: Record) -> tuple[str, ...]:
    """Equal for records that have one status for one reason. Views group cells by it."""
    if record.known:
        return record.status.value, record.known
    return record.status.value, *(fault_of(record.error) if record.error else [_pattern_of(headline(record))])


def signatures(record: Record) -> list[Signature]:
    """One for each failure in the record, or else its status. Searches tell failures apart by these."""
    if record.status is not Status.FAIL or record.error is None:
        return [(record.status.value,)]
    behind = (*fault_of(cause), cause.test or "") if (cause := record.cause) else ()
    return [
        (*fault_of(failure), failure.test or "", *(behind if failure.type in WRAPPERS else ()))
        if failure.message.strip() or failure.test
        else (failure.type, *_ASSERTION.findall(record.log)[-1:])  # a bare `assert` has only its source
        for failure in record.all_failures
    ]


def causes_of(records: Iterable[Record], entries: Sequence[Known]) -> list[Cause]:
    """Of one scenario's failed records, the commonest first. A test suite's record may have several causes."""
    groups: dict[Known | tuple[str, str], dict[int, tuple[Record, Failure]]] = {}
    for record in records:
        for failure in record.all_failures:
            entry = entry_for(record, failure, entries)
            key = entry or fault_of(failure)
            groups.setdefault(key, {}).setdefault(id(record), (record, failure))
    messages = {key: {failure.message for _, failure in group.values()} for key, group in groups.items()}
    taken = {entry.name for entry in entries}
    causes = []
    for key, group in sorted(groups.items(), key=lambda item: (-len(item[1]), str(item[0]))):
        failed, failures = zip(*group.values(), strict=True)
        if isinstance(key, Known):
            entry = key
        else:
            foreign = [text for other, texts in messages.items() if other != key for text in texts]
            entry = Known(name="", error=key[0], match=_common_text(messages[key], foreign))
            entry = replace(entry, name=new_name(f"{failed[0].scenario} {entry.match or entry.error}", taken))
        causes.append(Cause(entry=entry, is_known=entry is key, failures=failures, records=failed))
    return causes


def new_name(text: str, taken: set[str]) -> str:
    stem = "-".join(list(dict.fromkeys(re.findall(r"[a-z0-9_]+", text.lower())))[:6]) or "issue"
    name = next(name for n in range(1, len(taken) + 2) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)
    taken.add(name)
    return name


def _common_text(messages: set[str], foreign: Sequence[str]) -> str:
    """Text that all of these messages hold, and if possible no other cause's."""
    line = first_line(min(messages))
    pieces = [piece for volatile in (_PLACE, f"{_PLACE}|{_NUMBER}") for piece in re.split(volatile, line)]
    pieces = sorted((piece.strip().removesuffix(" (") for piece in pieces), key=len, reverse=True)
    options = [text for piece in pieces for text in (_opening(piece), piece) if all(text in m for m in messages)]
    own = (text for text in options if not any(text in message for message in foreign))
    return next(own, options[0] if options else "")


def _opening(text: str) -> str:
    sentence = re.split(r"(?<=.{20})\. ", text)[0]
    return sentence if len(sentence) <= _LONGEST_MATCH else sentence[:_LONGEST_MATCH].rsplit(" ", 1)[0]


@lru_cache(maxsize=4096)
def _pattern_of(text: str) -> str:
    return _NUMBERS.sub("#", _INCIDENTAL.sub("#", _REWORDED_BY_PYTHON.sub("", text)))
