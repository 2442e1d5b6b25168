"""Decides whether a record fails as the bad end does, though a release may have reworded the error."""

import builtins
import re
from dataclasses import replace

from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.causes import WRAPPERS, fault_of, first_line, signatures

_WORD = re.compile(r"[\w#]+(?:[.-]\w+)*|[.,:;!?()\[\]]|(?<=\s)[-\u2013\u2014]+(?=\s)")
_SENTENCE_END = re.compile(r"[.;!]\s")
DISTINCTIVE = 4  # a message with fewer words may be part of another by chance


def mentions(record: Record, text: str) -> bool:
    """Whether it failed with this text in an error or a note."""
    said = (*record.all_failures, record.exit, *record.notes)
    return record.status is Status.FAIL and any(text in str(part) for part in said if part)


def fails_alike(bad: Record, record: Record) -> bool:
    """Of a test suite, only the first failure of `bad` is looked for."""
    if signatures(bad)[0] in signatures(record):
        return True
    if not (bad.status is record.status is Status.FAIL and bad.error):
        return False
    ours, our_cause = _unwrapped(bad.all_failures[0], bad)
    for theirs, their_cause in (_unwrapped(failure, record) for failure in record.all_failures):
        # A release may catch the old error, and raise its own from it.
        pairs = (ours, theirs), (ours, their_cause), (our_cause, theirs)
        if ours.test == theirs.test and any(a and b and (_rewords(a, b) or _rewords(b, a)) for a, b in pairs):
            return True
    return False


def _unwrapped(failure: Failure, record: Record) -> tuple[Failure, Failure | None]:
    """The failure and its cause. A failure that only says that a process exited is replaced by its cause."""
    cause = record.cause
    if failure.type not in WRAPPERS:
        return failure, cause
    last_words = first_line(failure.message).partition(": ")[2] if failure.type == "Exit" else ""
    return replace(cause, test=failure.test or cause.test) if cause else replace(failure, message=last_words), None


def _rewords(longer: Failure, shorter: Failure) -> bool:
    """Whether the first line of `shorter`, or a distinctive first sentence, is part of the message of `longer`."""
    line, whole = first_line(shorter.message), _words(longer.message)
    part, sentence = _words(line), _words(_SENTENCE_END.split(line)[0])
    part = sentence if _count(sentence) >= DISTINCTIVE else part
    is_distinctive = _count(part) >= DISTINCTIVE
    if not _count(part) or not (is_distinctive or _may_be_related(longer.type, shorter.type)):
        return False
    if is_distinctive:
        part, whole = ([word for word in words if _count([word]) or word == "#"] for words in (part, whole))
    # A short message must stand apart from what was added, as a clause of its own.
    return any(
        all(map(_same_name, part, whole[start:end]))
        and (is_distinctive or not _count([*whole[:start][-1:], *whole[end : end + 1]]))
        for start, end in enumerate(range(len(part), len(whole) + 1))
    )


def _words(message: str) -> list[str]:
    """Words and punctuation, without quotes, and with # for each number and path."""
    text = ". ".join(line.strip() for line in message.strip().splitlines())
    return _WORD.findall(fault_of(Failure(type="", message=text))[1].lower().removesuffix("."))


def _count(words: list[str]) -> int:
    return sum(bool(re.match(r"\w", word)) for word in words)


def _same_name(one: str, other: str) -> bool:
    """`Thing`, `lib.Thing` and `lib.core.Thing` are one name. `app.Thing` and `lib.Thing` are two."""
    short, long = sorted((one.split("."), other.split(".")), key=len)
    return long[-len(short) :] == short or (short[0], short[-1]) == (long[0], long[-1])


def _may_be_related(one: str, other: str) -> bool:
    """Whether one exception may subclass the other. Records hold no base classes, so only built-ins are ruled out."""
    first, second = getattr(builtins, one, None), getattr(builtins, other, None)
    if isinstance(first, type) and isinstance(second, type):
        return issubclass(first, second) or issubclass(second, first)
    return True
