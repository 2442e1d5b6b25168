"""The shortest rule that tells the cells that fail for one cause from those that pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from compatgrid.judge.known import covers
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import Selector
from compatgrid.model.axes import family
from compatgrid.model.record import Record
from compatgrid.rules.bit_table import Table
from compatgrid.rules.seen_versions import axis_names, dependencies, has_failed, has_passed
from compatgrid.rules.separate import separate
from compatgrid.rules.spelling import Clause, spell

ON_PROBES = " (on probes)"


@dataclass(frozen=True)
class Rule:
    terms: tuple[tuple[Clause, ...], ...]  # it holds where all the clauses of any one term do

    def __str__(self) -> str:
        texts = [" and ".join(map(str, selector)) for selector in self.selectors]
        return " or ".join(
            f"({text})" if len(texts) > 1 and len(selector) > 1 else text
            for text, selector in zip(texts, self.selectors, strict=True)
        )

    @property
    def selectors(self) -> list[Selector]:
        return [tuple(condition for clause in term for condition in clause.conditions) for term in self.terms]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(clause.name for term in self.terms for clause in term))

    @property
    def length(self) -> int:
        return sum(bool(c.lower) + bool(c.upper) + len(c.words) for term in self.terms for c in term)

    def covers(self, record: Record) -> bool:
        return any(covers(Known(name="", where=selector), record) for selector in self.selectors)


@dataclass(frozen=True, kw_only=True)
class Fit:
    rule: Rule
    rivals: tuple[Rule, ...]  # these fit the records as well
    ties: tuple[Rule, ...]  # the rivals that rank as high as the rule, and name other packages
    exhaustive: bool  # False where a shorter rule may have been missed

    @property
    def best_rules(self) -> tuple[Rule, ...]:
        return self.rule, *self.ties


def fit_rule(failing: Sequence[Record], passing: Sequence[Record], suspects: Iterable[str] = ()) -> Fit | None:
    """Of equally short rules, it prefers those about `suspects`, then those about axes, then other packages."""
    if not failing or not passing:
        return None
    table = Table(failing, passing)
    axes, named = axis_names((*failing, *passing)), set(map(family, suspects))
    needs = dependencies(failing[:1000])

    def rank(name: str) -> int:
        return (name not in named) + 2 * (name not in axes | named)

    chosen = [name for name in table.columns if name in axes | named]
    searches = [separate(table, names, rank) for names in {tuple(chosen), tuple(table.columns)}]
    spelled = cache(lambda term: spell(table, term, needs))
    rules: dict[str, Rule] = {}
    for formula in sorted((formula for search in searches for formula in search.formulas), key=repr):
        if all(terms := [spelled(term) or () for term in formula]):
            rule = Rule(tuple(sorted(terms, key=_reading_order)))
            rules.setdefault(str(rule), rule)
    if not rules:
        return None

    def merit(rule: Rule) -> tuple[int, int, int]:
        return rule.length, sum(map(rank, rule.names)), len(rule.terms)

    best, *rivals = sorted(rules.values(), key=lambda rule: (merit(rule), str(rule)))
    ties = tuple(rule for rule in rivals if merit(rule) == merit(best) and set(rule.names) != set(best.names))
    return Fit(rule=best, rivals=tuple(rivals), ties=ties, exhaustive=all(search.exhaustive for search in searches))


def fit_among_failures(
    failing: Sequence[Record], records: Sequence[Record], fit: Fit | None, suspects: Iterable[str]
) -> Fit | None:
    """A rule that also leaves out the cells that fail in other ways, if `fit` takes some in.

    A cell that failed at import is not among them: it never got as far as a later failure.
    """
    own = set(map(id, failing))
    early = any(record.error and record.error.phase == "import" for record in failing)
    others = [
        record
        for record in records
        if has_failed(record) and id(record) not in own and record.error and (early or record.error.phase != "import")
    ]
    if not any(fit is None or fit.rule.covers(record) for record in others):
        return None
    return fit_rule(failing, [*filter(has_passed, records), *others], suspects)


def _reading_order(term: tuple[Clause, ...]) -> list[tuple[str, Version]]:
    return sorted((clause.name, Version(clause.fails[0] if clause.fails else "0")) for clause in term)
