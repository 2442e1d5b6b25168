"""What `fix` finds, and its JSON."""

from collections.abc import Sequence
from enum import StrEnum

from compatgrid.base.errors import ExitCode
from compatgrid.base.json_model import JsonModel
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.model.status import Status


class FixOutcome(StrEnum):
    WORKS = "works"
    FIXED = "fixed"
    NEAREST = "nearest"
    NOT_REPRODUCED = "not-reproduced"
    NOT_FOUND = "not-found"
    FLAKY = "flaky"
    OUT_OF_TIME = "out-of-time"
    ERROR = "error"

    @property
    def exit_code(self) -> ExitCode:
        if self in (FixOutcome.WORKS, FixOutcome.FIXED):
            return ExitCode.OK
        return ExitCode.BROKEN if self is FixOutcome.ERROR else ExitCode.NEWS


class Halt(Exception):
    """Ends the search with no answer."""

    def __init__(self, outcome: FixOutcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.reason = reason


class ShownError(JsonModel):
    type: str
    message: str

    @classmethod
    def of(cls, record: Record) -> "ShownError | None":
        """Returns what stopped a run. For one that does not install, the type is its status."""
        if record.error:
            return cls(type=record.error.type, message=record.error.message)
        if record.status is Status.PASS:
            return None
        return cls(type=record.status.value, message=record.reason or "")

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class PackageChange(JsonModel):
    package: str  # or python
    old: str | None  # None if it is added
    new: str | None  # None if it is removed

    @classmethod
    def of(cls, change: VersionChange) -> "PackageChange":
        old, new = change.installed
        return cls(package=change.package, old=old, new=new)

    def __str__(self) -> str:
        if self.old is None:
            return f"adding {self.package} {self.new}"
        if self.new is None:
            return f"removing {self.package} {self.old}"
        return f"{self.package} {self.old} → {self.new}"


class TriedCell(JsonModel):
    name: str
    cell: str
    status: Status
    error: ShownError | None
    loses_tests: bool = False  # it passes, but skips or lacks a test that the start ran


class Shortfall(JsonModel):
    """How far a wanted package got."""

    package: str
    nearest: str
    next: str | None  # the release beyond the nearest, if one installs
    error: ShownError | None  # what stops that one


class FixAnswer(JsonModel):
    outcome: FixOutcome
    reason: str | None = None  # why there is no answer
    cut_short: bool = False  # the budget ended the search, so a nearer or better fix may exist
    python: str | None = None
    runs: int = 0
    error: ShownError | None = None  # the failure that was to be cured
    assumed: Sequence[str] = ()
    left_out: Sequence[str] = ()
    unchecked: Sequence[str] = ()  # those of `left_out` with which the answer was not shown to resolve
    changes: Sequence[PackageChange] = ()
    alternatives: Sequence[list[PackageChange]] = ()
    new_dependencies: Sequence[str] = ()  # that the changes bring along
    beyond: Shortfall | None = None
    requirements: Sequence[str] = ()
    cell: str | None = None
    start_cell: str | None = None
    commands: Sequence[str] = ()
    tried: Sequence[TriedCell] = ()
    diff: str | None = None  # what --write changed
