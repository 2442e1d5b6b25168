"""Finds tests that separate failing cells from passing ones: the fewest alternatives, then the fewest tests."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from compatgrid.rules.bit_table import BELOW, FROM, Cells, Table, Test, first, union
from compatgrid.rules.cover import Budget, needed, smallest_covers

MOST_TERMS = 12  # beyond that, a rule is only a list of the cells
MOST_FORMULAS = 200
STEPS = 400_000

Term = tuple[Test, ...]  # all of which hold
Formula = tuple[Term, ...]  # one of which holds


@dataclass(frozen=True, kw_only=True)
class Separation:
    formulas: list[Formula]  # all as short as each other; none if no short one exists
    exhaustive: bool  # the search ended before its budget


def separate(table: Table, names: Iterable[str], rank: Callable[[str], int]) -> Separation:
    """Uses the named columns, and those of a lower rank where it has the choice."""
    search = _Search(table, sorted(names, key=rank), rank)
    groups = search.greedy()
    formulas = list(search.formulas(groups)) if groups else []
    if len(groups) > 1:
        for size in range(2, len(groups) + 1):
            if found := dict.fromkeys(frozenset(grouping) for grouping in search.groupings([], size)):
                formulas += [formula for grouping in found for formula in search.formulas(sorted(grouping))]
                break
    formulas = sorted(dict.fromkeys(formulas), key=lambda formula: (_size(formula), search.cost(*formula)))
    shortest = [formula for formula in formulas if _size(formula) == _size(formulas[0])]
    return Separation(formulas=shortest[:MOST_FORMULAS], exhaustive=search.budget.left > 0)


def _size(formula: Formula) -> tuple[int, int]:
    return len(formula), sum(map(len, formula))


class _Search:
    def __init__(self, table: Table, names: list[str], rank: Callable[[str], int]) -> None:
        self.table, self.rank = table, rank
        self.columns = [table.columns[name] for name in names]
        self.budget = Budget(STEPS // (1 + table.every.bit_length() // 4000))
        self.terms = cache(self._terms)

    def cost(self, *terms: Term) -> int:
        return sum(self.rank(test.name) for term in terms for test in term)

    def tightest(self, cells: Cells) -> list[Test]:
        return [test for column in self.columns for test in column.tightest(cells)]

    def hull(self, cells: Cells) -> Cells:
        """The cells that every term must also hold for, if it holds for these."""
        return self.table.where(self.tightest(cells))

    def greedy(self) -> list[Cells]:
        """Groups that one term each can describe, and that hold every failing cell between them."""
        table = self.table
        if not self.hull(table.failing) & table.passing:
            return [table.failing]
        groups: list[Cells] = []
        while (left := table.failing & ~union(groups)) and len(groups) <= 2 * MOST_TERMS:
            seeds = {first(left), 1 << left.bit_length() - 1}
            if any(self.hull(seed) & table.passing for seed in seeds):
                return []
            options = (table.where(term) & table.failing for seed in sorted(seeds) for term in self.terms(seed))
            groups.append(max(options, key=lambda cells: (cells & left).bit_count()))
        groups = needed(table.failing, groups)
        return [] if left or len(groups) > MOST_TERMS else groups

    def groupings(self, groups: list[Cells], most: int) -> Iterator[list[Cells]]:
        """Every way to share the failing cells among that many groups."""
        if not (cell := first(self.table.failing & ~union(groups))):
            if self.budget.spend(200 * len(groups)):
                yield groups
            return
        for n, group in enumerate([*groups, 0][:most]):
            if not self.budget.spend(10 * len(self.columns)):
                return
            if not (grown := self.hull(group | cell)) & self.table.passing:
                yield from self.groupings([*groups[:n], grown, *groups[n + 1 :]], most)

    def formulas(self, groups: list[Cells]) -> Iterator[Formula]:
        """The best term for each group, and then each other term in its place."""
        options = [self.terms(group) for group in groups]
        best = [terms[0] for terms in options]
        for n, terms in enumerate(options):
            for term in terms:
                yield tuple(sorted({*best[:n], term, *best[n + 1 :]}, key=repr))

    def _terms(self, group: Cells) -> list[Term]:
        """The shortest that hold for the group and for no passing cell, the best first."""
        passing = self.table.passing
        alike: dict[Cells, list[Test]] = {}  # tests by the passing cells that they rule out
        for test in self.tightest(group):
            if ruled_out := passing & ~test.cells:
                alike.setdefault(ruled_out, []).append(test)
        covers = smallest_covers(passing, list(alike), self.budget)
        terms = [[alike[cells][0] for cells in cover] for cover in covers]
        best, cover = min(zip(terms, covers, strict=True), key=lambda pair: self.cost(tuple(pair[0])))
        terms += [[*best[:n], other, *best[n + 1 :]] for n, cells in enumerate(cover) for other in alike[cells][1:]]
        return sorted(dict.fromkeys(map(self._widened, terms)), key=self.cost)

    def _widened(self, tests: list[Test]) -> Term:
        """Takes in every failing cell that it can, with each bound drawn tight around them."""
        table, tests = self.table, sorted(tests, key=lambda test: (test.name, test.kind))
        for n, test in enumerate(tests):
            column = table.columns[test.name]
            if test.is_bound:
                span = column.span(table.passing & table.where(tests[:n] + tests[n + 1 :]))
                ends = span or (len(column.versions), 0)
                tests[n] = column.bound(test.kind, ends[test.kind == FROM])
        held = table.where(tests) & table.failing
        for n, test in enumerate(tests):
            if test.is_bound and (span := table.columns[test.name].span(held)):
                tests[n] = table.columns[test.name].bound(test.kind, span[test.kind == BELOW])
        return tuple(tests)
