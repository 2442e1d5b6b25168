"""The values that one search along a line chooses from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.result import Untested
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trial, describe, did_not_build

ENOUGH_SIGHTINGS = 4  # of one other failure. After these, only the edges of its stretch are worth more runs
PASSED_OVER = "is not tried, since those on both sides of it end alike"


class Candidates:
    """Values in order from the good end to the bad, each with its trial. A point is a position among them."""

    def __init__(
        self, bisector: Bisector, values: Sequence[str], trial_of: Callable[[str], Trial], barred: Mapping[str, str]
    ) -> None:
        """`barred` has the values that are never tried, and why."""
        self.values = values
        self._bisector = bisector
        self._trial_of = cache(trial_of)
        self._barred = barred
        self._marks: dict[int, Mark] = {}
        self._records: dict[int, Record] = {}
        self._not_tried: dict[int, str] = {}  # and why

    def __getitem__(self, point: int) -> Trial:
        return self._trial_of(self.values[point])

    def record(self, point: int) -> Record:
        return self._bisector.record(self[point])

    def narrow(self, start: Bracket | None = None) -> Iterator[Bracket]:
        """Narrows a bracket, or else the whole line, until no value within it is good or bad."""
        start = start or Bracket(good=0, bad=len(self.values) - 1)
        return narrow(start, self._ask, jobs=self._bisector.runner.jobs, linear=self._bisector.options.linear)

    def narrow_to_first_bad(self, jobs: int) -> Iterator[Bracket]:
        """Finds a bad value that follows one which is not bad, in as few runs as if nothing else were broken.

        A bracket's good side is the last value that was seen to pass, so it may hold many that were not tried.
        """

        def ask(points: Sequence[int]) -> list[Mark]:
            return [Mark.BAD if mark is Mark.BAD else Mark.GOOD for mark in self._ask(points)]

        whole = Bracket(good=0, bad=len(self.values) - 1)
        for bracket in narrow(whole, ask, jobs=jobs, linear=self._bisector.options.linear):
            passed = [point for point in range(bracket.bad) if self._marks.get(point) is Mark.GOOD]
            yield Bracket(good=max(passed, default=0), bad=bracket.bad)

    def untested(self, prefix: str = "") -> tuple[Untested, ...]:
        """The values that the search had to step around so far, and why."""
        found = []
        for point, mark in sorted(self._marks.items()):
            value = prefix + self.values[point]
            if point in self._not_tried:
                found.append(Untested(value=value, reason=self._not_tried[point]))
            elif mark is Mark.OTHER:
                record = self._records[point]
                is_break = record.status is Status.FAIL and not did_not_build(record)
                found.append(Untested(value=value, reason=describe(record), error=record.error if is_break else None))
        return tuple(found)

    def _ask(self, points: Sequence[int]) -> list[Mark]:
        to_try = []
        for point in points:
            if point in self._marks:
                continue
            reason = self._reason_not_to_try(point)
            if reason:
                self._not_tried[point] = reason
                self._marks[point] = Mark.OTHER
            else:
                to_try.append(point)

        records = self._bisector.records([self[point] for point in to_try])
        for point, record in zip(to_try, records, strict=True):
            self._records[point] = record
            self._marks[point] = self._bisector.judge(record)
        return [self._marks[point] for point in points]

    def _reason_not_to_try(self, point: int) -> str | None:
        if self.values[point] in self._barred:
            return self._barred[self.values[point]]
        if self._is_within_another_break(point):
            return PASSED_OVER
        return None

    def _is_within_another_break(self, point: int) -> bool:
        """Whether the nearest runs on both sides had one other failure, which has been seen often enough."""
        ran = [other for other, record in self._records.items() if record.executed]
        before = [other for other in ran if other < point]
        after = [other for other in ran if other > point]
        if not (before and after):
            return False
        neighbour = self._records[max(before)]
        alike = []
        for other in ran:
            if self._marks[other] is Mark.OTHER and fails_alike(neighbour, self._records[other]):
                alike.append(other)
        return max(before) in alike and min(after) in alike and len(alike) >= ENOUGH_SIGHTINGS
