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
