"""The fewest sets that cover another: exact while a budget lasts, and greedy after."""

from collections.abc import Iterator, Sequence
from itertools import islice

from compatgrid.rules.bit_table import Cells, first, holds_all, union

MOST_COVERS = 40


class Budget:
    """Counts steps rather than seconds, so that the same records always give the same rule."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int) -> bool:
        """Spends the steps, and returns whether any are left."""
        self.left -= steps
        return self.left > 0


def smallest_covers(goal: Cells, sets: Sequence[Cells], budget: Budget) -> list[list[Cells]]:
    """Finds the fewest of the sets that cover the goal, as all together must. Covers of earlier sets come first."""
    greedy = _greedy(goal, sets)
    for size in range(1, len(greedy) + 1):
        found = list(islice(_covers(goal, sets, size, budget), MOST_COVERS))
        if found:
            return found
    return [greedy]


def _covers(goal: Cells, sets: Sequence[Cells], size: int, budget: Budget) -> Iterator[list[Cells]]:
    """Yields the covers of at most `size` sets, until the budget ends."""
    if not goal:
        yield []
        return
    if size == 1:
        budget.spend(len(sets))
        for cells in sets:
            if holds_all(cells, goal):
                yield [cells]
        return
    if not budget.spend(4 * len(sets)):
        return
    hardest = _hardest(goal, sets)
    rest = list(sets)
    for chosen in sets:
        if not chosen & hardest:
            continue
        rest.remove(chosen)  # covers that hold it are all found on this branch
        for cover in _covers(goal & ~chosen, rest, size - 1, budget):
            yield [chosen, *cover]


def _hardest(goal: Cells, sets: Sequence[Cells]) -> Cells:
    """Returns a member of the goal that few of the sets hold, so that the search branches little."""
    # The members that at least one set holds, at least two, and at least three.
    once = twice = thrice = 0
    for cells in sets:
        thrice |= twice & cells
        twice |= once & cells
        once |= cells
    for held_often in (once, twice, thrice):
        rarer = goal & ~held_often
        if rarer:
            return first(rarer)
    return first(goal)


def _greedy(goal: Cells, sets: Sequence[Cells]) -> list[Cells]:
    """Finds a cover by always taking the set that covers most of what is left."""
    chosen = []
    left = goal
    while left:
        chosen.append(max(sets, key=lambda cells: (cells & left).bit_count()))
        left &= ~chosen[-1]
    return needed(goal, chosen)


def needed(goal: Cells, cover: Sequence[Cells]) -> list[Cells]:
    """A cover without the sets that the others make redundant."""
    kept = list(cover)
    for cells in sorted(cover, key=lambda cells: (cells & goal).bit_count()):
        others = kept.copy()
        others.remove(cells)
        if holds_all(union(others), goal):
            kept = others
    return kept
