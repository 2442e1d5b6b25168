"""Finds where a line of points turns from good to bad, stepping around those that are neither."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise


class Mark(Enum):
    GOOD = auto()
    BAD = auto()
    OTHER = auto()  # it does not install, declines, or fails in another way


Ask = Callable[[Sequence[int]], Sequence[Mark]]
"""Answers for several points, which may be tried at the same time."""


@dataclass(frozen=True, kw_only=True)
class Bracket:
    good: int
    bad: int

    @property
    def between(self) -> range:
        return range(self.good + 1, self.bad)


def narrow(bracket: Bracket, ask: Ask, *, jobs: int = 1, linear: bool = False) -> Iterator[Bracket]:
    """Yields ever narrower brackets, from the given one to one that holds only points that are neither good nor bad.

    The ends are taken on trust. With `linear`, the last bracket is the first boundary after the good end.
    """
    answers: dict[int, Mark] = {}
    while True:
        yield bracket
        untried = [point for point in bracket.between if point not in answers]
        if not untried:
            return
        points = untried[:jobs] if linear else _spread(bracket, answers, jobs)
        answers.update(zip(points, ask(points), strict=True))
        bracket = _first_boundary(bracket, answers)


def narrowest(bracket: Bracket, ask: Ask, *, jobs: int = 1) -> Bracket:
    """Searches to the end, and returns the last bracket."""
    brackets = list(narrow(bracket, ask, jobs=jobs))
    return brackets[-1]


def _first_boundary(bracket: Bracket, answers: dict[int, Mark]) -> Bracket:
    """The first bad point in the bracket, and the last good one before that."""
    good = bracket.good
    for point in bracket.between:
        if answers.get(point) is Mark.BAD:
            return Bracket(good=good, bad=point)
        if answers.get(point) is Mark.GOOD:
            good = point
    return Bracket(good=good, bad=bracket.bad)


def _spread(bracket: Bracket, answers: dict[int, Mark], count: int) -> list[int]:
    """Points that divide the untried stretches evenly, and so leap a run of releases that do not install."""
    tried = [point for point in bracket.between if point in answers]
    stretches = [range(low, high) for low, high in pairwise([bracket.good, *tried, bracket.bad])]
    parts = dict.fromkeys(stretches, 1)  # into how many parts each is cut
    for _ in range(count):
        divisible = [stretch for stretch in stretches if parts[stretch] < len(stretch)]
        if divisible:
            coarsest = max(divisible, key=lambda stretch: len(stretch) / parts[stretch])
            parts[coarsest] += 1

    points = []
    for stretch in stretches:
        for cut in range(1, parts[stretch]):
            points.append(stretch.start + len(stretch) * cut // parts[stretch])
    return points
