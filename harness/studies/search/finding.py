"""What a bisection has found so far, and why it ended."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from packaging.version import Version

from harness.errors import ExitCode
from harness.model.axes import is_package, is_variable, is_version
from harness.model.record import FORMAT_VERSION, Record


class Conclusion(StrEnum):
    FOUND = "found"
    NO_BOUNDARY = "no-boundary"  # both ends pass, or the good one does not
    REVERSED = "reversed"
    FLAKY = "flaky"
    OUT_OF_TIME = "out-of-time"
    ERROR = "error"


class Stop(Exception):
    """Ends a search early. The last finding before it still stands."""

    def __init__(self, outcome: Conclusion, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


@dataclass(frozen=True, kw_only=True)
class Change:
    package: str  # or another axis
    good: str | None  # None is not installed
    bad: str | None
    good_released: str | None = None
    bad_released: str | None = None
    between: tuple[str, ...] = ()  # releases that could not be judged, any of which may be the real boundary

    @property
    def is_ordered(self) -> bool:
        return is_version(self.good or "") and is_version(self.bad or "") and not is_variable(self.package)

    @property
    def is_fix(self) -> bool:
        return self.is_ordered and Version(self.good or "") > Version(self.bad or "")

    @property
    def pin(self) -> str:
        """What keeps to the good side."""
        if self.good is None:
            return f"no {self.package}"
        if not self.is_ordered:
            sign = "=" if not is_package(self.package) else "==" if is_version(self.good) else " @ "
            return self.package + sign + self.good
        if self.is_fix:
            return f"{self.package}>={self.good}"
        # `<2.0` admits 1.9.post1 and shuts out 2.0rc1, but a local version cannot be a bound at all.
        bound = f"<={Version(self.good).public}" if self.between else f"<{Version(self.bad or '').public}"
        return f"{self.package}=={self.good}" if "+" in f"{self.good}{self.bad}" else self.package + bound


@dataclass(frozen=True, kw_only=True)
class Untested:
    value: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Bisection:
    over: str  # an axis, `date`, `freeze` or `lock`
    outcome: Conclusion = Conclusion.FOUND
    reason: str | None = None  # why the outcome is not `found`
    last_good: str | None = None
    first_bad: str | None = None
    culprits: tuple[Change, ...] = ()  # guilty only together, if there are several
    along: tuple[Change, ...] = ()  # what the culprits bring with them, and could not be tried apart
    suspects: tuple[Change, ...] = ()  # not yet cleared when the search stopped
    untested: tuple[Untested, ...] = ()
    good_cell: Record | None = None
    bad_cell: Record | None = None
    pin_suffices: bool | None = None  # whether the whole bad end passes with the first culprit's pin
    errors: tuple[Untested, ...] = ()  # the harness's own
    runs: int = 0

    @property
    def exit_code(self) -> ExitCode:
        if self.errors or self.outcome is Conclusion.ERROR:
            return ExitCode.BROKEN
        return {Conclusion.FOUND: ExitCode.OK, Conclusion.REVERSED: ExitCode.USAGE}.get(self.outcome, ExitCode.NEWS)

    def to_json(self) -> dict[str, Any]:
        error = self.bad_cell and self.bad_cell.error
        return {
            "version": FORMAT_VERSION,
            "last_good": self.last_good,
            "first_bad": self.first_bad,
            "culprits": [asdict(change) | {"fix": change.is_fix, "pin": change.pin} for change in self.culprits],
            "untested": [item.value for item in self.untested],
            "runs": self.runs,
            "over": self.over,
            "outcome": self.outcome,
            "reason": self.reason,
            "error": error and asdict(error),
            "probe": bool(self.bad_cell and self.bad_cell.probe),
            "forced": bool(self.bad_cell and self.bad_cell.forced),
            "along": [asdict(change) for change in self.along],
            "suspects": [asdict(change) for change in self.suspects],
            "untested_because": {item.value: item.reason for item in self.untested},
            "errors": {item.value: item.reason for item in self.errors},
            "pin_suffices": self.pin_suffices,
            "good_cell": self.good_cell and self.good_cell.id,
            "bad_cell": self.bad_cell and self.bad_cell.id,
        }
