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
    if record.status is not Status.FAIL:
        return False
    said = (*record.all_failures, record.exit, *record.notes)
    return any(text in str(part) for part in said if part)


def fails_alike(bad: Record, record: Record) -> bool:
    """Whether the record has the failure of `bad`. Of a test suite, only the first failure of `bad` is looked for."""
    if signatures(bad)[0] in signatures(record):
        return True
    if not (bad.status is record.status is Status.FAIL and bad.error):
        return False
    ours, our_cause = _unwrapped(bad.all_failures[0], bad)
    for failure in record.all_failures:
        theirs, their_cause = _unwrapped(failure, record)
        if ours.test != theirs.test:
            continue
        # A release may catch the old error, and raise its own from it.
        if _are_alike(ours, theirs) or _are_alike(ours, their_cause) or _are_alike(our_cause, theirs):
            return True
    return False


def is_same_error(one: Failure, other: Failure) -> bool:
    """Whether two errors differ only in numbers, paths or wording."""
    return fault_of(one) == fault_of(other) or _are_alike(one, other)


def _are_alike(one: Failure | None, other: Failure | None) -> bool:
    if one is None or other is None:
        return False
    return _rewords(one, other) or _rewords(other, one)


def _unwrapped(failure: Failure, record: Record) -> tuple[Failure, Failure | None]:
    """The failure and its cause. A failure that only says that a process exited is replaced by its cause."""
    cause = record.cause
    if failure.type not in WRAPPERS:
        return failure, cause
    if cause:
        return replace(cause, test=failure.test or cause.test), None
    last_words = ""
    if failure.type == "Exit":  # its message is the exit code, and then the last line that was printed
        _, _, last_words = first_line(failure.message).partition(": ")
    return replace(failure, message=last_words), None


def _rewords(longer: Failure, shorter: Failure) -> bool:
    """Whether the first line of `shorter`, or a distinctive first sentence, is part of the message of `longer`."""
    whole = _words(longer.message)
    line = first_line(shorter.message)
    part = _words(_SENTENCE_END.split(line)[0])
    if _count(part) < DISTINCTIVE:
        part = _words(line)
    if _count(part) >= DISTINCTIVE:
        return bool(_places(_without_punctuation(part), _without_punctuation(whole)))
    if not _count(part) or not _may_be_related(longer.type, shorter.type):
        return False

    # A short message must stand apart from what was added, as a clause of its own.
    for start in _places(part, whole):
        before = whole[:start]
        after = whole[start + len(part) :]
        neighbours = before[-1:] + after[:1]
        if not _count(neighbours):
            return True
    return False


def _places(part: list[str], whole: list[str]) -> list[int]:
    """Where in `whole` the words of `part` stand."""
    starts = range(len(whole) - len(part) + 1)
    return [start for start in starts if all(map(_same_name, part, whole[start:]))]


def _without_punctuation(words: list[str]) -> list[str]:
    return [word for word in words if _is_real_word(word) or word == "#"]


def _words(message: str) -> list[str]:
    """Words and punctuation, without quotes, and with # for each number and path."""
    text = ". ".join(line.strip() for line in message.strip().splitlines())
    _, pattern = fault_of(Failure(type="", message=text))
    return _WORD.findall(pattern.lower().removesuffix("."))


def _count(words: list[str]) -> int:
    """How many are real words."""
    return sum(map(_is_real_word, words))


def _is_real_word(word: str) -> bool:
    """Whether it is neither punctuation nor #."""
    return bool(re.match(r"\w", word))


def _same_name(one: str, other: str) -> bool:
    """`Thing`, `lib.Thing` and `lib.core.Thing` are one name. `app.Thing` and `lib.Thing` are two."""
    short, long = sorted((one.split("."), other.split(".")), key=len)
    is_its_ending = long[-len(short) :] == short
    has_same_package_and_name = short[0] == long[0] and short[-1] == long[-1]
    return is_its_ending or has_same_package_and_name


def _may_be_related(one: str, other: str) -> bool:
    """Whether one exception may subclass the other. Records hold no base classes, so only built-ins are ruled out."""
    first = getattr(builtins, one, None)
    second = getattr(builtins, other, None)
    if isinstance(first, type) and isinstance(second, type):
        return issubclass(first, second) or issubclass(second, first)
    return True
