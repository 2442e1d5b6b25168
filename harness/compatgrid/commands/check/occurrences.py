"""Looks for a recorded error in a text, and tells whether it comes from the same place."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import islice

from packaging.utils import canonicalize_name

from compatgrid.commands.check.signatures import ErrorSignature
from compatgrid.model.test_ids import dotted_name, matches_test
from compatgrid.project.pasted.frames import Frame
from compatgrid.project.pasted.reading import Reading
from compatgrid.project.pasted.tracebacks import Traceback
from compatgrid.rules.places import ErrorPlace, outside_python

MOST_OCCURRENCES = 200  # of one message
MESSAGE_LINES = 4  # how far below its class a message may stand
_TEST_ID = re.compile(r"(?<!\S)[\w./-]{1,300}(?:::\w+)+(?:\[.{0,300}?\](?=[\s:]|$))?")
# The source that IPython and rich show around a frame may hold the message of an error that was not raised.
_IN_SOURCE = re.compile(r"[ │]+\d+ [ │]|.*\braise [\w.]+\(")


class Likeness(IntEnum):
    """How an occurrence of a message compares with the recorded error. The most telling comes first, and decides.

    So a report's title, which only quotes the message, does not outweigh its traceback.
    """

    SAME_PLACE = auto()
    UNCLEAR_PLACE = auto()
    OTHER_PLACE = auto()
    QUOTED_WITH_CLASS = auto()
    OTHER_CLASS = auto()
    QUOTED = auto()


@dataclass(frozen=True)
class Occurrence:
    likeness: Likeness
    line: int
    raised_in: Frame | None = None


def find_occurrence(signature: ErrorSignature, readings: Sequence[Reading]) -> Occurrence | None:
    """Returns the most telling occurrence of the error, or None if the texts do not have it."""
    occurrences: list[Occurrence] = []
    for reading in readings:
        if signature.message:
            occurrences += _of_message(signature, signature.message, reading)
        elif signature.entry.test:
            occurrences += _of_test(signature, signature.entry.test, reading)
        else:
            occurrences += _of_class(signature, reading)
    best = min(occurrences, key=lambda occurrence: occurrence.likeness, default=None)
    if best is None or best.likeness is Likeness.OTHER_CLASS:
        return None
    if best.likeness is Likeness.QUOTED and signature.needs_type:
        return None
    return best


def _of_message(signature: ErrorSignature, message: re.Pattern[str], reading: Reading) -> Iterator[Occurrence]:
    text = reading.text
    number = 1
    position = 0
    for found in islice(message.finditer(text), MOST_OCCURRENCES):
        number += text.count("\n", position, found.start())
        position = found.start()
        before = text[max(0, position - 300) : position].rpartition("\n")[2]
        starts_within_word = before[-1:].isalnum() and not signature.is_known
        if starts_within_word or _IN_SOURCE.match(before):
            continue
        traceback = _traceback_with(message, number, reading)
        if traceback is None:
            has_class = bool(signature.type and signature.type in before)
            yield Occurrence(Likeness.QUOTED_WITH_CLASS if has_class else Likeness.QUOTED, number)
        elif _is_same_class(signature.type, traceback.type):
            is_at_start = bool(re.search(rf"{traceback.type}\W*[^a-zA-Z]*$", before))
            if is_at_start or not signature.needs_type:
                yield _occurrence_in(traceback, signature)
        elif traceback.type == "Exception" or before.partition(traceback.type)[2].count(":") != 1:
            yield Occurrence(Likeness.QUOTED, number)  # this error wraps the recorded one
        else:
            yield Occurrence(Likeness.OTHER_CLASS, number)


def _traceback_with(message: re.Pattern[str], number: int, reading: Reading) -> Traceback | None:
    """Returns the traceback whose error holds the message that stands on this line."""
    for line in range(number, number - MESSAGE_LINES, -1):
        for traceback in reading.tracebacks_by_line.get(line, ()):
            if message.search(traceback.message):
                return traceback
    # Its message may have been wrapped in a way that the reader did not follow.
    return next(iter(reading.tracebacks_by_line.get(number, ())), None)


def _of_test(signature: ErrorSignature, glob: str, reading: Reading) -> Iterator[Occurrence]:
    """For an entry with no message: its class alone would fit any traceback, so the text must name its test."""
    if "::" not in reading.text or (signature.type or "") not in reading.text:
        return
    for found in _TEST_ID.finditer(reading.text):
        if matches_test(dotted_name(glob), dotted_name(found[0])):
            yield Occurrence(Likeness.QUOTED_WITH_CLASS, reading.text.count("\n", 0, found.start()) + 1)
            return


def _of_class(signature: ErrorSignature, reading: Reading) -> Iterator[Occurrence]:
    """For an error with no message. Unless an entry says that its class is enough, it must come from the same file."""
    if not signature.type:
        return
    of_class = (traceback for traceback in reading.tracebacks if traceback.type == signature.type)
    for traceback in islice(of_class, MOST_OCCURRENCES):
        occurrence = _occurrence_in(traceback, signature)
        file = occurrence.raised_in.path_in_package if occurrence.raised_in else None
        is_same_file = any(place.files[-1:] == (file,) for place in signature.places)
        if signature.is_known or (is_same_file and not traceback.message):
            yield occurrence


def _is_same_class(recorded: str | None, pasted: str) -> bool:
    """Which of the two classes an import raises depends on the Python."""
    return recorded in (None, pasted) or {recorded, pasted} == {"ImportError", "ModuleNotFoundError"}


def _occurrence_in(traceback: Traceback, signature: ErrorSignature) -> Occurrence:
    frames = outside_python(traceback.frames)
    if not frames:
        return Occurrence(Likeness.QUOTED_WITH_CLASS, traceback.line)
    if not traceback.has_last_frame:
        return Occurrence(Likeness.UNCLEAR_PLACE, traceback.line)
    likenesses = [_compare_place(frames, place, signature.suspects, traceback.is_whole) for place in signature.places]
    return Occurrence(min(likenesses, default=Likeness.UNCLEAR_PLACE), traceback.line, raised_in=frames[-1])


def _compare_place(frames: Sequence[Frame], place: ErrorPlace, suspects: Collection[str], is_whole: bool) -> Likeness:
    innermost = frames[-1]
    if _is_in(innermost, place.packages[-1]) or innermost.path.endswith(place.files):
        # A library such as numpy raises its errors for every caller, so the blamed caller must be there too.
        callers = [package for package in place.packages if canonicalize_name(package) in suspects]
        for package in callers:
            if is_whole and not any(_is_in(frame, package) for frame in frames):
                return Likeness.OTHER_PLACE
        return Likeness.SAME_PLACE
    if innermost.package:
        return Likeness.OTHER_PLACE
    # It ends in the reporter's own code. People often cut off the frames below that.
    source = innermost.source
    calls_the_package = source is None or any(package in source for package in place.packages)
    if place.by_statement or calls_the_package:
        return Likeness.UNCLEAR_PLACE
    return Likeness.OTHER_PLACE


def _is_in(frame: Frame, package: str) -> bool:
    """Whether the frame is in the package, be that installed, vendored or checked out."""
    if frame.package == package:
        return True
    folders = (frame.path_in_package or frame.path).split("/")[:-1]
    return package in folders
