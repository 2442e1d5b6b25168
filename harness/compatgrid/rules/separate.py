"""Finds tests that separate failing cells from passing ones: the fewest alternatives, then the fewest tests."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from compatgrid.rules.bit_table import BELOW, FROM, Cells, Table, Test, first, last, union
from compatgrid.rules.cover import Budget, needed, smallest_covers

MOST_TERMS = 12  # beyond that, a rule is only a list of the cells
MOST_FORMULAS = 200
STEPS = 400_000

Term = tuple[Test, ...]  # all of which hold
Formula = tuple[Term, ...]  # one of which holds
Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class Separation:
    formulas: list[Formula]  # all as short as each other; none if no short one exists
    exhaustive: bool  # the search ended before its budget


def separate(table: Table, names: Iterable[str], rank: Callable[[str], int]) -> Separation:
    """Finds the shortest formulas over the named columns. Where it has the choice, it takes those of a lower rank."""
    search = _Search(table, sorted(names, key=rank), rank)
    groups = search.greedy()
    formulas = list(search.formulas(groups))
    # The greedy grouping may not be the smallest, or the only one of its size.
    for grouping in search.smallest_groupings(most=len(groups)):
        formulas.extend(search.formulas(sorted(grouping)))
    formulas = sorted(dict.fromkeys(formulas), key=lambda formula: (_size(formula), search.cost(*formula)))
    shortest = [formula for formula in formulas if _size(formula) == _size(formulas[0])]
    return Separation(formulas=shortest[:MOST_FORMULAS], exhaustive=search.budget.left > 0)


def _size(formula: Formula) -> tuple[int, int]:
    return len(formula), sum(map(len, formula))


class _Search:
    """Shares the failing cells among groups, so that one term can describe each group and no passing cell."""

    def __init__(self, table: Table, names: list[str], rank: Callable[[str], int]) -> None:
        self.table = table
        self.rank = rank
        self.columns = [table.columns[name] for name in names]
        step_cost = 1 + table.every.bit_length() // 4000  # longer bit sets are slower
        self.budget = Budget(STEPS // step_cost)
        self.terms = cache(self._terms)

    def cost(self, *terms: Term) -> int:
        return sum(self.rank(test.name) for term in terms for test in term)

    def tightest(self, cells: Cells) -> list[Test]:
        return [test for column in self.columns for test in column.tightest(cells)]

    def hull(self, cells: Cells) -> Cells:
        """The cells that every term must also hold for, if it holds for these."""
        return self.table.where(self.tightest(cells))

    def greedy(self) -> list[Cells]:
        """Finds groups that hold every failing cell between them. Returns none if no few groups do."""
        table = self.table
        if not self.hull(table.failing) & table.passing:
            return [table.failing]
        groups: list[Cells] = []
        left = table.failing
        while left:
            if len(groups) > 2 * MOST_TERMS:
                return []
            seeds = sorted({first(left), last(left)})
            if any(self.hull(seed) & table.passing for seed in seeds):
                return []  # no test tells that cell from one that passed
            groups.append(self._largest_group(seeds, left))
            left &= ~groups[-1]
        groups = needed(table.failing, groups)
        return groups if len(groups) <= MOST_TERMS else []

    def _largest_group(self, seeds: list[Cells], left: Cells) -> Cells:
        """Of the groups that grow from these cells, returns the one that holds most of those left."""
        options = []
        for seed in seeds:
            for term in self.terms(seed):
                options.append(self.table.where(term) & self.table.failing)
        return max(options, key=lambda cells: (cells & left).bit_count())

    def smallest_groupings(self, most: int) -> list[frozenset[Cells]]:
        """Finds every way to share the failing cells among the fewest groups, from two to `most`."""
        for size in range(2, most + 1):
            found = dict.fromkeys(map(frozenset, self._groupings([], size)))
            if found:
                return list(found)
        return []

    def _groupings(self, groups: list[Cells], most: int) -> Iterator[list[Cells]]:
        """Yields every way to add the remaining failing cells to these groups, or to new ones up to `most` in all."""
        cell = first(self.table.failing & ~union(groups))
        if not cell:
            if self.budget.spend(200 * len(groups)):
                yield groups
            return
        candidates = list(groups)
        if len(groups) < most:
            candidates.append(0)  # a new group, empty so far
        for position, group in enumerate(candidates):
            if not self.budget.spend(10 * len(self.columns)):
                return
            grown = self.hull(group | cell)
            if not grown & self.table.passing:
                yield from self._groupings(_replaced(groups, position, grown), most)

    def formulas(self, groups: list[Cells]) -> Iterator[Formula]:
        """The best term for each group, and then each other term in its place."""
        options = [self.terms(group) for group in groups]
        best = [terms[0] for terms in options]
        for position, terms in enumerate(options):
            for term in terms:
                yield tuple(sorted(set(_replaced(best, position, term)), key=repr))

    def _terms(self, group: Cells) -> list[Term]:
        """Finds the shortest terms that hold for the group and for no passing cell, the best first."""
        passing = self.table.passing
        tests_ruling_out: dict[Cells, list[Test]] = {}  # tests that rule out the same passing cells are equivalent
        for test in self.tightest(group):
            ruled_out = passing & ~test.cells
            if ruled_out:
                tests_ruling_out.setdefault(ruled_out, []).append(test)

        def best_tests(cover: list[Cells]) -> list[Test]:
            return [tests_ruling_out[cells][0] for cells in cover]

        covers = smallest_covers(passing, list(tests_ruling_out), self.budget)
        terms = [best_tests(cover) for cover in covers]
        # The best term is also offered with each equivalent of each of its tests.
        best_cover = min(covers, key=lambda cover: self.cost(tuple(best_tests(cover))))
        best = best_tests(best_cover)
        for position, cells in enumerate(best_cover):
            for equivalent in tests_ruling_out[cells][1:]:
                terms.append(_replaced(best, position, equivalent))
        return sorted(dict.fromkeys(map(self._widened, terms)), key=self.cost)

    def _widened(self, tests: list[Test]) -> Term:
        """Makes the term take in every failing cell that it can, with each bound drawn tight around them."""
        tests = sorted(tests, key=lambda test: (test.name, test.kind))
        for position, test in enumerate(tests):
            if test.is_bound:
                tests[position] = self._loosest(test, self.table.excluded_only_by(tests, position))
        held = self.table.where(tests) & self.table.failing
        return tuple(self._drawn_around(test, held) for test in tests)

    def _loosest(self, bound: Test, excluded: Cells) -> Test:
        """Moves a bound outwards, as far as it still leaves out these cells."""
        column = self.table.columns[bound.name]
        span = column.span(excluded)
        if bound.is_lower_bound:
            return column.bound(FROM, span.high if span else 0)
        return column.bound(BELOW, span.low if span else len(column.versions))

    def _drawn_around(self, test: Test, cells: Cells) -> Test:
        """Moves a bound inwards, as far as it still holds for these cells."""
        column = self.table.columns[test.name]
        span = column.span(cells) if test.is_bound else None
        if span is None:
            return test
        return column.bound(test.kind, span.low if test.is_lower_bound else span.high)


def _replaced(items: list[Item], position: int, item: Item) -> list[Item]:
    """Returns a copy with the item at that position. One past the end appends it."""
    return [*items[:position], item, *items[position + 1 :]]
