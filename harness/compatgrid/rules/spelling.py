"""Writes a term's tests as selectors, in the order in which people would say them.

A bound names the first version seen on its upper side: `>=` the oldest that failed, `<` the oldest that passed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_version
from packaging.version import Version

from compatgrid.matrix.selectors import Condition
from compatgrid.model.axes import is_python
from compatgrid.rules.bit_table import BELOW, FROM, INSTALLED, Cells, Column, Table, Test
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
        """The operator and the version of each bound."""
        bounds = []
        for text in filter(None, (self.lower, self.upper)):
            version = text.lstrip("<>=")
            bounds.append((text.removesuffix(version), version))
        return bounds

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """One condition for both bounds together, and one for each word."""
        texts = list(self.words)
        if self.lower or self.upper:
            texts.insert(0, ",".join(filter(None, (self.lower, self.upper))))
        return tuple(Condition(self.name, (text,)) for text in texts)


def spell(table: Table, term: Term, needs: Mapping[str, set[str]]) -> tuple[Clause, ...] | None:
    """Writes a term as one clause for each package or axis. Returns None if selectors cannot draw one of its bounds."""
    held = table.where(term) & table.failing
    tests = list(term)
    texts = [test.kind for test in term]
    # A text may hold for more cells than its bound did, so each one counts for those that are spelled after it.
    for position in _positions_of_bounds(term):
        test = tests[position]
        column = table.columns[test.name]
        text = _spell_bound(column, test, held, table.excluded_only_by(tests, position))
        if text is None:
            return None
        texts[position] = text
        tests[position] = replace(test, cells=column.where(text))

    clauses = {test.name: Clause(name=test.name) for test in tests}
    for position, test in enumerate(tests):
        excluded = table.excluded_only_by(tests, position)
        column = table.columns[test.name]
        clauses[test.name] = _with_test(clauses[test.name], test, texts[position], column, held, excluded)
    return _in_order(list(clauses.values()), needs)


def _positions_of_bounds(term: Term) -> list[int]:
    """Returns where the lower bounds are in the term, and then where the upper ones are."""
    lower = [position for position, test in enumerate(term) if test.is_bound and test.kind == FROM]
    upper = [position for position, test in enumerate(term) if test.is_bound and test.kind == BELOW]
    return lower + upper


def _spell_bound(column: Column, bound: Test, held: Cells, excluded: Cells) -> str | None:
    """Returns the plainest text that holds for all the `held` cells, and for none of the `excluded`."""
    for text in _spellings(column, bound, excluded):
        if column.where(text) & (held | excluded) == held:
            return text
    return None


def _with_test(clause: Clause, test: Test, text: str, column: Column, held: Cells, excluded: Cells) -> Clause:
    """Adds a test to a clause. A bound comes with the versions that failed, and the nearest one that passed."""
    failed = column.span(held)
    passed = column.span(excluded)
    if not (test.is_bound and failed and passed):
        return replace(clause, words=(*clause.words, text))
    versions = column.versions
    fails = (str(versions[failed.low]), str(versions[failed.high - 1]))
    if test.is_lower_bound:
        return replace(clause, fails=fails, lower=text, passes_below=str(versions[passed.high - 1]))
    return replace(clause, fails=fails, upper=text, passes_above=str(versions[passed.low]))


def _spellings(column: Column, bound: Test, excluded: Cells) -> list[str]:
    """Lists the ways to write a bound, the plainest first.

    The last is for a release and its own pre-release, which a plain bound treats alike.
    """
    passed = column.span(excluded)
    if passed is None:
        return [INSTALLED]
    if bound.is_lower_bound:
        before, after = column.versions[passed.high - 1], column.versions[bound.cut]
        texts = [f">={after}", f">{before}"]
    else:
        before, after = column.versions[bound.cut - 1], column.versions[passed.low]
        texts = [f"<{short(after)}", f"<={before}"]
    if is_python(bound.name):
        texts.insert(0, f"{bound.kind}{after.major}.{after.minor}")
    return texts


def short(version: Version | str) -> str:
    """An upper bound is written without trailing zeros, unless it names a pre-release."""
    text = str(version)
    return canonicalize_version(text) if text == Version(text).base_version else text


def _in_order(clauses: list[Clause], needs: Mapping[str, set[str]]) -> tuple[Clause, ...]:
    """Lower bounds, then upper bounds, then other conditions. A dependent comes before what it needs."""
    needs_of_each = [_all_needs(clause.name, needs) | {"python", "cuda"} for clause in clauses]

    def place(clause: Clause) -> tuple[int, int, str]:
        dependents = sum(clause.name in names for names in needs_of_each)
        if clause.lower:
            return 0, dependents, clause.name
        if clause.upper:
            return 1, dependents, clause.name
        return 2, dependents, clause.name

    return tuple(sorted(clauses, key=place))


def _all_needs(name: str, needs: Mapping[str, set[str]]) -> set[str]:
    """Returns what a package depends on, directly or not."""
    found: set[str] = set()
    fresh = needs.get(name, set())
    while fresh:
        found |= fresh
        next_level: set[str] = set()
        for other in fresh:
            next_level.update(needs.get(other, ()))
        fresh = next_level - found
    return found
