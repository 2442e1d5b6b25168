"""The eight things that can be true of a cell."""

from enum import StrEnum


class Status(StrEnum):
    PASS = "pass"
    KNOWN = "known"
    FAIL = "fail"
    FLAKY = "flaky"
    CONFLICT = "conflict"
    UNAVAILABLE = "unavailable"
    SKIPPED = "skipped"
    ERROR = "error"

    def is_verdict(self, *, executed: bool) -> bool:
        """Whether it says something about the cell. An `error`, or a skip before it ran, is about the host."""
        if self is Status.SKIPPED:
            return executed
        return self is not Status.ERROR
