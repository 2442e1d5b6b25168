"""Writes a term's tests as selectors, in the order in which people would say them.

A bound names the first version seen on its upper side: `>=` the oldest that failed, `<` the oldest that passed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_version
from packaging.version import Version

from compatgrid.matrix.selectors import Condition
from compatgrid.model.axes import is_python
from compatgrid.rules.bit_table import BELOW, FROM, INSTALLED, Table, Test
from compatgrid.rules.separate import Term


@dataclass(frozen=True, kw_only=True)
class Clause:
    """What a term says of one package or axis, and the versions on which that rests."""

    name: str
    lower: str | None = None  # such as ">=1.22.0"
    upper: str | None = None
    words: tuple[str, ...] = ()
    fails: tuple[str, str] | None = None  # the oldest and the newest version seen to fail
    passes_below: str | None = None  # the nearest that passed with the rest of the term holding
    passes_above: str | None = None

    @property
    def bounds(self) -> list[tuple[str, str]]:
        """The operator and the version of each."""
        return [(text.removesuffix(v := text.lstrip("<>=")), v) for text in (self.lower, self.upper) if text]

    @property
    def conditions(self) -> tuple[Condition, ...]:
        texts = (",".join(filter(None, (self.lower, self.upper))),) if self.lower or self.upper else ()
        return tuple(Condition(self.name, (text,)) for text in (*texts, *self.words))


def spell(table: Table, term: Term, needs: Mapping[str, set[str]]) -> tuple[Clause, ...] | None:
    """None if selectors cannot draw one of its bounds."""
    tests, texts = list(term), {}
    held = table.where(term) & table.failing
    for n in sorted(range(len(tests)), key=lambda n: tests[n].kind == BELOW):
        if tests[n].is_bound:
            column, against = table.columns[tests[n].name], _excluded_only_by(table, tests, n)
            options = ((text, column.where(text)) for text in _spellings(table, tests[n], against))
            if not (fit := next(((t, cells) for t, cells in options if cells & (held | against) == held), None)):
                return None
            texts[n], tests[n] = fit[0], replace(tests[n], cells=fit[1])
    clauses: dict[str, Clause] = {}
    for n, test in enumerate(tests):
        column, text = table.columns[test.name], texts.get(n, test.kind)
        clause = clauses.get(test.name) or Clause(name=test.name)
        failed, passed = column.span(held), column.span(_excluded_only_by(table, tests, n))
        if not (test.is_bound and failed and passed):
            clauses[test.name] = replace(clause, words=(*clause.words, text))
            continue
        clause = replace(clause, fails=(str(column.versions[failed[0]]), str(column.versions[failed[1] - 1])))
        if test.kind == FROM:
            clauses[test.name] = replace(clause, lower=text, passes_below=str(column.versions[passed[1] - 1]))
        else:
            clauses[test.name] = replace(clause, upper=text, passes_above=str(column.versions[passed[0]]))
    return _in_order(list(clauses.values()), needs)


def _excluded_only_by(table: Table, tests: Sequence[Test], n: int) -> int:
    """The passing cells that this test alone rules out."""
    return table.passing & table.where([*tests[:n], *tests[n + 1 :]])


def _spellings(table: Table, test: Test, against: int) -> Iterator[str]:
    """The plainest first. The last are for a release and its own pre-release, which a plain bound treats alike."""
    column = table.columns[test.name]
    if not (passed := column.span(against)):
        yield INSTALLED
        return
    low, high = (passed[1] - 1, test.cut) if test.kind == FROM else (test.cut - 1, passed[0])
    before, after = column.versions[low], column.versions[high]
    if is_python(test.name):
        yield f"{test.kind}{after.major}.{after.minor}"
    yield f"{test.kind}{after if test.kind == FROM else short(after)}"
    yield f">{before}" if test.kind == FROM else f"<={before}"


def short(version: Version | str) -> str:
    """An upper bound is written without trailing zeros, unless it names a pre-release."""
    text = str(version)
    return canonicalize_version(text) if text == Version(text).base_version else text


def _in_order(clauses: list[Clause], needs: Mapping[str, set[str]]) -> tuple[Clause, ...]:
    """Lower bounds, then upper bounds, then other conditions. A dependent comes before what it needs."""
    below = [_all_needs(clause.name, needs) | {"python", "cuda"} for clause in clauses]

    def place(clause: Clause) -> tuple[int, int, str]:
        kind = 0 if clause.lower else 1 if clause.upper else 2
        return kind, sum(clause.name in names for names in below), clause.name

    return tuple(sorted(clauses, key=place))


def _all_needs(name: str, needs: Mapping[str, set[str]]) -> set[str]:
    found: set[str] = set()
    fresh = needs.get(name, set())
    while fresh:
        found |= fresh
        fresh = set().union(*(needs.get(other, ()) for other in fresh)) - found
    return found
