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
    """Ever narrower brackets, from the given one to one that holds only points that are neither good nor bad.

    The ends are taken on trust. With `linear`, the last bracket is the first boundary after the good end.
    """
    answers: dict[int, Mark] = {}
    yield bracket
    while untried := [point for point in bracket.between if point not in answers]:
        points = untried[:jobs] if linear else _spread(bracket, answers, jobs)
        answers.update(zip(points, ask(points), strict=True))
        bad = next((point for point in bracket.between if answers.get(point) is Mark.BAD), bracket.bad)
        passed = [point for point in range(bracket.good, bad) if answers.get(point) is Mark.GOOD]
        bracket = Bracket(good=max(passed, default=bracket.good), bad=bad)
        yield bracket


def _spread(bracket: Bracket, answers: dict[int, Mark], count: int) -> list[int]:
    """Points that divide the untried stretches evenly, and so leap a run of releases that do not install."""
    posts = [bracket.good, *(point for point in bracket.between if point in answers), bracket.bad]
    shares = dict.fromkeys(pairwise(posts), 0)
    for _ in range(count):
        if roomy := [(low, high) for (low, high), share in shares.items() if share < high - low - 1]:
            shares[max(roomy, key=lambda gap: (gap[1] - gap[0]) / (shares[gap] + 1))] += 1
    return [
        low + (high - low) * part // (share + 1)
        for (low, high), share in shares.items()
        for part in range(1, share + 1)
    ]
