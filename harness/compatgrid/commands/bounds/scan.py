"""Chooses which releases of one dependency to try. They are points on a line, oldest first."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import pairwise

from compatgrid.base.run_context import in_parallel
from compatgrid.search.line import Bracket, Mark, narrowest

SAMPLES = 2
# Beyond the last release that works, many may give no answer, as ancient source does. After so many, each is taken
# for the end of the line, and after three times as many no more are tried.
PATIENCE = 4


class Coverage(Enum):
    """Which releases are tried, besides those that find the boundaries."""

    SAMPLE = auto()  # a few
    CLAIMED = auto()  # every one that the range still admits once it is corrected
    DECLARED = auto()  # every one that is declared, also beyond a boundary


class Scan:
    """One search along the line.

    `admitted` are the points in the declared range. `ask` tries a point. `confirm` tries it again, and answers
    OTHER unless it ends as it did.
    """

    def __init__(
        self,
        count: int,
        admitted: Sequence[int],
        ask: Callable[[int], Mark],
        confirm: Callable[[int], Mark],
        jobs: int = 1,
    ) -> None:
        self._count = count
        self._admitted = admitted
        self._ask = ask
        self._confirm = confirm
        self._jobs = jobs
        self._marks: dict[int, Mark] = {}
        self._confirmed: set[int] = set()

    def run(self, working: int, coverage: Coverage, hints: Iterable[int] = ()) -> dict[int, Mark]:
        """Searches outwards from a point that works. `hints`, the boundaries on another Python, replace samples."""
        hints = list(hints)
        ends_of_declared = [*self._admitted[:1], *self._admitted[-1:]]
        newest = self._count - 1
        self._try([working, *hints, *ends_of_declared, newest])
        self._settle()
        if coverage is Coverage.SAMPLE and not hints:
            for _ in range(SAMPLES):
                self._try(self._sample())

        # Each new mark may move a boundary, so this goes on until a round and its reruns change nothing.
        while self._good:
            before = dict(self._marks)
            self._try_what_is_open(coverage)
            if self._marks == before:
                self._confirm_decisive()
            if self._marks == before:
                break
        return self._marks

    def _try_what_is_open(self, coverage: Coverage) -> None:
        self._settle()
        self._try(self._around_failures())
        if coverage is not Coverage.SAMPLE:
            self._try(self._claimed())
        if coverage is Coverage.DECLARED:
            self._try(self._admitted)

    def _confirm_decisive(self) -> None:
        for point in sorted(self._decisive() - self._confirmed):
            self._confirmed.add(point)
            self._marks[point] = self._confirm(point)

    @property
    def _good(self) -> list[int]:
        return sorted(point for point, mark in self._marks.items() if mark is Mark.GOOD)

    @property
    def _decided(self) -> list[int]:
        return sorted(point for point, mark in self._marks.items() if mark is not Mark.OTHER)

    def _try(self, points: Iterable[int]) -> list[Mark]:
        """Returns the mark of each point, after trying the new ones at the same time."""
        points = list(points)
        new = [point for point in dict.fromkeys(points) if point not in self._marks]
        marks = in_parallel(self._ask, new, self._jobs)
        self._marks.update(zip(new, marks, strict=True))
        return [self._marks[point] for point in points]

    def _boundaries(self) -> list[tuple[int, int]]:
        """Returns the pairs of neighbouring answers of which one works and the other fails."""
        return [(low, high) for low, high in pairwise(self._decided) if self._marks[low] is not self._marks[high]]

    def _settle(self) -> None:
        """Finds how far the working releases reach, and narrows each boundary."""
        if self._decided:
            self._extend(range(self._decided[0], -1, -1))  # towards the oldest
            self._extend(range(self._decided[-1], self._count))  # towards the newest
        for low, high in self._boundaries():
            if self._marks[low] is Mark.GOOD:
                self._narrow(range(low, high + 1))
            else:
                self._narrow(range(high, low - 1, -1))

    def _narrow(self, points: range) -> None:
        """Bisects between the first point, which works, and the last, which fails."""

        def ask(places: Sequence[int]) -> list[Mark]:
            return self._try(points[place] for place in places)

        narrowest(Bracket(good=0, bad=len(points) - 1), ask)

    def _extend(self, points: range) -> None:
        """Searches outwards from the first point, where no failing release is known yet."""
        if self._marks[points[0]] is not Mark.GOOD or len(points) == 1:
            return
        # A declared bound is often right, which one run shows.
        at_bound = points[0] in self._admitted and points[1] not in self._admitted
        if at_bound and self._try([points[1]]) == [Mark.BAD]:
            return

        def ask(places: Sequence[int]) -> list[Mark]:
            unanswered = sum(self._marks.get(point) is Mark.OTHER for point in points)
            if unanswered >= 3 * PATIENCE:  # calling the rest bad ends the search without another run
                return [Mark.BAD for _ in places]
            marks = self._try(points[place] for place in places)
            if unanswered < PATIENCE:
                return marks
            return [Mark.BAD if mark is Mark.OTHER else mark for mark in marks]

        narrowest(Bracket(good=0, bad=len(points)), ask)

    def _sample(self) -> list[int]:
        """The middle of the longest untried stretch of the declared range."""
        longest: list[int] = []
        for low, high in pairwise(sorted(self._marks)):
            untried = [point for point in range(low + 1, high) if point in self._admitted]
            if len(untried) > len(longest):
                longest = untried
        return [longest[len(longest) // 2]] if longest else []

    def _claimed(self) -> list[int]:
        """The points between those that work, and the declared ones as far as the failure that a bound stops at."""
        good = self._good
        failing = [point for point, mark in self._marks.items() if mark is Mark.BAD]
        low = max((point for point in failing if point < good[0]), default=-1)
        high = min((point for point in failing if point > good[-1]), default=self._count)
        if self._admitted and self._marks[self._admitted[-1]] is Mark.OTHER:
            high = self._count  # the newest may have the fix, so no upper bound is added
        declared = [point for point in self._admitted if low < point < high]
        return [*range(good[0], good[-1]), *declared]

    def _around_failures(self) -> list[int]:
        """Points to try before a bound moves: all those around an inner failure, and the next beyond an outer one."""
        good = self._good
        points: list[int] = []
        for low, high in pairwise(good):
            if any(self._marks.get(point) is Mark.BAD for point in range(low, high)):
                points += range(low, high)
        for low, high in self._boundaries():
            if high == good[0]:
                points.append(low - 1)
            elif low == good[-1]:
                points.append(high + 1)
        return [point for point in points if point in self._admitted]

    def _decisive(self) -> set[int]:
        """The points on which a correction would rest: both sides of each boundary, and the failures within."""
        good = self._good
        points: set[int] = set()
        for boundary in self._boundaries():
            points.update(boundary)
        for point in self._admitted:
            if good[0] < point < good[-1] and self._marks.get(point) is Mark.BAD:
                points.add(point)
        return points
