"""The shortest rule that tells the cells that fail for one cause from those that pass."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from packaging.version import Version

from compatgrid.judge.known import covers
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import Selector
from compatgrid.model.axes import family
from compatgrid.model.record import Record
from compatgrid.rules.bit_table import Table
from compatgrid.rules.seen_versions import axis_names, dependencies, has_failed, has_passed
from compatgrid.rules.separate import Formula, separate
from compatgrid.rules.spelling import Clause, spell

ON_PROBES = " (on probes)"


def selector_of(term: Iterable[Clause]) -> Selector:
    return tuple(chain.from_iterable(clause.conditions for clause in term))


@dataclass(frozen=True)
class Rule:
    terms: tuple[tuple[Clause, ...], ...]  # it holds where all the clauses of any one term do

    def __str__(self) -> str:
        texts = []
        for selector in self.selectors:
            text = " and ".join(map(str, selector))
            needs_brackets = len(self.terms) > 1 and len(selector) > 1
            texts.append(f"({text})" if needs_brackets else text)
        return " or ".join(texts)

    @property
    def selectors(self) -> list[Selector]:
        return [selector_of(term) for term in self.terms]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(clause.name for clause in chain.from_iterable(self.terms)))

    @property
    def length(self) -> int:
        """How many bounds and words it has."""
        return sum(len(clause.bounds) + len(clause.words) for clause in chain.from_iterable(self.terms))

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
    """Finds the shortest rule that holds for all the failing cells and no passing one, if there is a short one.

    Of equally short rules, it prefers those about `suspects`, then those about axes, then other packages.
    """
    if not failing or not passing:
        return None
    table = Table(failing, passing)
    axes = axis_names((*failing, *passing))
    suspected = set(map(family, suspects))

    def rank(name: str) -> int:
        if name in suspected:
            return 0
        return 1 if name in axes else 3

    def merit(rule: Rule) -> tuple[int, int, int]:
        return rule.length, sum(map(rank, rule.names)), len(rule.terms)

    # One search is kept to what was chosen on purpose, and one has every package that varies.
    chosen = tuple(name for name in table.columns if name in axes or name in suspected)
    searches = [separate(table, names, rank) for names in {chosen, tuple(table.columns)}]
    formulas = chain.from_iterable(search.formulas for search in searches)
    rules = _as_rules(table, formulas, dependencies(failing[:1000]))
    if not rules:
        return None

    best, *rivals = sorted(rules, key=lambda rule: (merit(rule), str(rule)))
    as_good = [rule for rule in rivals if merit(rule) == merit(best)]
    ties = tuple(rule for rule in as_good if set(rule.names) != set(best.names))
    return Fit(rule=best, rivals=tuple(rivals), ties=ties, exhaustive=all(search.exhaustive for search in searches))


def _as_rules(table: Table, formulas: Iterable[Formula], needs: Mapping[str, set[str]]) -> list[Rule]:
    """Spells each formula that selectors can express. Of those that read the same, one is kept."""
    spell_once = cache(lambda term: spell(table, term, needs))
    by_text: dict[str, Rule] = {}
    for formula in sorted(formulas, key=repr):
        terms = list(filter(None, map(spell_once, formula)))
        if len(terms) < len(formula):
            continue
        rule = Rule(tuple(sorted(terms, key=_reading_order)))
        by_text.setdefault(str(rule), rule)
    return list(by_text.values())


def fit_among_failures(
    failing: Sequence[Record], records: Sequence[Record], fit: Fit | None, suspects: Iterable[str]
) -> Fit | None:
    """A rule that also leaves out the cells that fail in other ways, if `fit` takes some in.

    A cell that failed at import is not among them: it never got as far as a later failure.
    """
    own = set(map(id, failing))
    others = [record for record in records if has_failed(record) and id(record) not in own]
    if not any(map(_failed_at_import, failing)):
        others = [record for record in others if not _failed_at_import(record)]
    if not others:
        return None
    if fit and not any(map(fit.rule.covers, others)):
        return None
    return fit_rule(failing, [*filter(has_passed, records), *others], suspects)


def _failed_at_import(record: Record) -> bool:
    return record.error is not None and record.error.phase == "import"


def _reading_order(term: tuple[Clause, ...]) -> list[tuple[str, Version]]:
    """A key that sorts terms by their packages, and then by the oldest version that failed."""
    key = []
    for clause in term:
        oldest = clause.fails[0] if clause.fails else "0"
        key.append((clause.name, Version(oldest)))
    return sorted(key)
