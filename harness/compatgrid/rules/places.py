"""Where a recorded error was raised. The same message from quite another place is another bug."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from compatgrid.model.record import Failure, Record
from compatgrid.project.pasted.frames import Frame
from compatgrid.project.pasted.same_error import same_message
from compatgrid.project.pasted.tracebacks import read_tracebacks
from compatgrid.results.causes import WRAPPERS, Cause

ENDINGS = ("Exit", "Signal", "Timeout", "OutOfMemory", "BuildFailed")  # compatgrid's own names, in no traceback
INNERMOST_FILES = 3
MOST_LOGS = 20  # of one cause, in which to look for the place


@dataclass(frozen=True, kw_only=True)
class ErrorPlace:
    """It names only installed files, so a report may publish it."""

    packages: tuple[str, ...]  # the import names that the traceback passes through; the last one raised the error
    files: tuple[str, ...]  # those of the innermost frames, as in their wheels
    by_statement: bool  # a `raise` or an `assert` stands there, so no other code gives this message


PublishedPlaces = Mapping[tuple[str, Failure], ErrorPlace | None]  # by scenario and error


def places_to_publish(records: Iterable[Record]) -> PublishedPlaces:
    """Finds the place of each distinct error, in the first record that has it."""
    places: dict[tuple[str, Failure], ErrorPlace | None] = {}
    for record in records:
        if record.error and (record.scenario, record.error) not in places:
            places[record.scenario, record.error] = place_of(record, record.error)
    return places


def places_of(cause: Cause, published: PublishedPlaces) -> set[ErrorPlace]:
    """Returns the places of a cause's failures, from a sample of their logs, unless a report has them."""
    failed = list(zip(cause.records, cause.failures, strict=True))
    step = 1 + len(failed) // MOST_LOGS
    places = set()
    for record, failure in failed[::step]:
        place = published.get((record.scenario, failure)) or place_of(record, failure)
        if place:
            places.add(place)
    return places


def place_of(record: Record, failure: Failure) -> ErrorPlace | None:
    """Finds the failure in the record's log. Returns None if it is not there, or was raised by the scenario itself."""
    failure = telling_error(record, failure)
    for traceback in reversed(read_tracebacks(record.log)):
        is_the_failure = traceback.type == failure.type and same_message(failure.message, traceback.message)
        if is_the_failure and traceback.has_last_frame:
            return _place(traceback.frames)
    return None


def telling_error(record: Record, failure: Failure) -> Failure:
    """Returns the error that people would quote. Where a process or a build failed, that is the exception behind it."""
    if failure.type not in ENDINGS + WRAPPERS:
        return failure
    if record.cause:
        return record.cause
    if failure.type in ("BuildFailed", *WRAPPERS):
        for traceback in reversed(read_tracebacks(record.log or failure.message)):
            is_raised = bool(traceback.frames) or failure.type == "BuildFailed"
            if is_raised and traceback.type and traceback.type not in WRAPPERS:
                return Failure(type=traceback.type, message=traceback.message)
    return failure


def outside_python(frames: Sequence[Frame]) -> list[Frame]:
    """Leaves out Python's own frames, which say nothing of whose bug it is."""
    return [frame for frame in frames if not frame.is_pythons_own]


def _place(frames: Sequence[Frame]) -> ErrorPlace | None:
    frames = outside_python(frames)
    if not frames or not frames[-1].package:
        return None
    innermost_first = dict.fromkeys(frame.package for frame in reversed(frames) if frame.package)
    files = [frame.path_in_package for frame in frames[-INNERMOST_FILES:] if frame.path_in_package]
    source = frames[-1].source or ""
    return ErrorPlace(
        packages=tuple(reversed(innermost_first)),
        files=tuple(files),
        by_statement=source.startswith(("raise ", "assert ")),
    )
