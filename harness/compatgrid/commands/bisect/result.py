"""What a bisection has found so far, and why it ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from compatgrid.base.errors import ExitCode
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Failure, Record
from compatgrid.resolve.commits import Commit
from compatgrid.results.causes import fault_of

SIGNS_OF_USE = ("DeprecationWarning", "PendingDeprecationWarning", "FutureWarning")  # only code that runs gets these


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
    """A value that was neither good nor bad."""

    value: str
    reason: str
    error: Failure | None = None  # if the scenario failed there in another way


@dataclass(frozen=True, kw_only=True)
class OtherBreak:
    error: Failure
    at: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class FollowedTest:
    """The one test of a suite that a search is about."""

    id: str
    alone: bool = False  # the search's cells run no other test
    whole_because: str | None = None  # why they run the whole suite, once that is decided
    others: tuple[str, ...] = ()  # these newly fail too, and were not searched

    @property
    def is_decided(self) -> bool:
        """Whether it is known yet if the test can run on its own."""
        return self.alone or self.whole_because is not None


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

    @property
    def before_culprit(self) -> Commit:
        """The culprit's parent on the line that was searched."""
        line = [self.good, *self.between, self.bad]
        return line[1] if self.is_fix else line[-2]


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
    passes_without: bool | None = None  # whether the good side passes with no release of the one culprit at all
    warnings: tuple[str, ...] = ()  # those on the one culprit that only the good side prints
    errors: tuple[Untested, ...] = ()  # the harness's own
    runs: int = 0
    test: FollowedTest | None = None

    @property
    def exit_code(self) -> ExitCode:
        if self.errors or self.outcome is Conclusion.ERROR:
            return ExitCode.BROKEN
        if self.outcome is Conclusion.FOUND:
            return ExitCode.OK
        if self.outcome is Conclusion.REVERSED:
            return ExitCode.USAGE
        return ExitCode.NEWS

    @property
    def seems_unused(self) -> bool:
        """Whether the culprit's good release seems to pass only because the scenario does not use it."""
        if not self.passes_without:
            return False
        return any(not warning.startswith(SIGNS_OF_USE) for warning in self.warnings)

    @property
    def is_certain(self) -> bool:
        """Whether it names culprits, and nothing suggests that the fault lies in another release."""
        if self.outcome is not Conclusion.FOUND or self.seems_unused:
            return False
        return not any(change.between for change in self.culprits)


def other_breaks(untested: Iterable[Untested]) -> list[OtherBreak]:
    """The other failures that a search stepped around, each with the values at which it was seen."""
    by_fault: dict[tuple[str, str], OtherBreak] = {}
    for item in untested:
        if item.error:
            fault = fault_of(item.error)
            known = by_fault.get(fault, OtherBreak(error=item.error, at=()))
            by_fault[fault] = OtherBreak(error=known.error, at=(*known.at, item.value))
    return list(by_fault.values())
