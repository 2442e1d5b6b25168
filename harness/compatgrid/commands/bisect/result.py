"""What a bisection has found so far, and why it ended."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from compatgrid.base.errors import ExitCode
from compatgrid.model.change import VersionChange
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.resolve.commits import Commit


class Conclusion(StrEnum):
    FOUND = "found"
    NO_BOUNDARY = "no-boundary"  # both ends pass, or the good one does not
    REVERSED = "reversed"
    FLAKY = "flaky"
    OUT_OF_TIME = "out-of-time"
    ERROR = "error"


class Stop(Exception):
    """Ends a search early. The last finding before it is still valid."""

    def __init__(self, outcome: Conclusion, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


@dataclass(frozen=True, kw_only=True)
class Untested:
    value: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class FollowedTest:
    """The one test of a suite that a search is about."""

    id: str
    alone: bool = False  # the search's cells run no other test
    whole_because: str | None = None  # why they run the whole suite, once that is decided
    others: tuple[str, ...] = ()  # these newly fail too, and were not searched


@dataclass(frozen=True, kw_only=True)
class CommitBoundary:
    good: Commit
    bad: Commit
    between: tuple[Commit, ...] = ()  # not judged, so that any may be the real culprit
    is_fix: bool = False  # the good one is the newer
    merged_by: Commit | None = None  # the merge that brought the culprit's branch in
    needs_both_sides: bool = False  # the culprit is a merge, and none of its parents has the change

    @property
    def culprit(self) -> Commit:
        return self.good if self.is_fix else self.bad

    def to_json(self) -> dict[str, Any]:
        return asdict(self.culprit) | {
            "or": [asdict(commit) for commit in self.between],
            "merged_by": self.merged_by and asdict(self.merged_by),
            "needs_both_sides": self.needs_both_sides,
        }


@dataclass(frozen=True, kw_only=True)
class Bisection:
    over: str  # an axis, `date`, `freeze` or `lock`
    outcome: Conclusion = Conclusion.FOUND
    reason: str | None = None  # why the outcome is not `found`
    last_good: str | None = None
    first_bad: str | None = None
    culprits: tuple[VersionChange, ...] = ()  # they fail only together, if there are several
    along: tuple[VersionChange, ...] = ()  # what the culprits bring with them, and could not be tried apart
    suspects: tuple[VersionChange, ...] = ()  # not yet cleared when the search stopped
    commits: CommitBoundary | None = None  # of a search between two git refs
    untested: tuple[Untested, ...] = ()
    good_cell: Record | None = None
    bad_cell: Record | None = None
    bad_end: Record | None = None  # its error may be worded otherwise than that of `bad_cell`
    pin_suffices: bool | None = None  # whether the whole bad end passes with the first culprit's pin
    errors: tuple[Untested, ...] = ()  # the harness's own
    runs: int = 0
    test: FollowedTest | None = None

    @property
    def exit_code(self) -> ExitCode:
        if self.errors or self.outcome is Conclusion.ERROR:
            return ExitCode.BROKEN
        return {Conclusion.FOUND: ExitCode.OK, Conclusion.REVERSED: ExitCode.USAGE}.get(self.outcome, ExitCode.NEWS)

    @property
    def is_certain(self) -> bool:
        """Whether it names culprits, and no untested release could be one instead."""
        return self.outcome is Conclusion.FOUND and not any(change.between for change in self.culprits)

    def to_json(self) -> dict[str, Any]:
        error = self.bad_cell and self.bad_cell.error
        is_fix = bool(self.commits and self.commits.is_fix)
        return {
            "version": FORMAT_VERSION,
            "last_good": self.last_good,
            "first_bad": self.first_bad,
            "culprits": [
                _change_json(change) | {"fix": change.is_downgrade or is_fix, "pin": change.pin}
                for change in self.culprits
            ],
            "commit": self.commits.to_json() if self.commits and self.culprits else None,
            "untested": [item.value for item in self.untested],
            "runs": self.runs,
            "over": self.over,
            "outcome": self.outcome,
            "certain": self.is_certain,
            "reason": self.reason,
            "error": error and asdict(error),
            "test": self.test and asdict(self.test),
            "probe": bool(self.bad_cell and self.bad_cell.probe),
            "forced": bool(self.bad_cell and self.bad_cell.forced),
            "along": [_change_json(change) for change in self.along],
            "suspects": [_change_json(change) for change in self.suspects],
            "untested_because": {item.value: item.reason for item in self.untested},
            "errors": {item.value: item.reason for item in self.errors},
            "pin_suffices": self.pin_suffices,
            "good_cell": self.good_cell and self.good_cell.id,
            "bad_cell": self.bad_cell and self.bad_cell.id,
        }


def _change_json(change: VersionChange) -> dict[str, Any]:
    good, bad = change.installed
    released = {"good_released": change.old_released, "bad_released": change.new_released}
    others = {"between": change.between, "yanked": change.yanked, "builds": change.builds}
    return {"package": change.package, "good": good, "bad": bad, **released, **others}
