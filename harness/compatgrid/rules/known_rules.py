"""The rule of a known issue: how a report finds it, publishes it, and reads it back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from compatgrid.judge.known import covers, describes
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import read_where
from compatgrid.model.record import Record
from compatgrid.results.counted_records import latest_verdicts
from compatgrid.rules.seen_versions import has_failed, has_passed, is_probe
from compatgrid.rules.shortest import ON_PROBES, Rule, fit_among_failures, fit_rule
from compatgrid.rules.spelling import Clause

MOST_TERMS_SHOWN = 4  # by a view, which has no room for the doubts that `explain` prints


@dataclass(frozen=True)
class KnownRule:
    rule: Rule
    on_probes: bool  # it rests on probes alone; otherwise on none

    def __str__(self) -> str:
        if self.on_probes:
            return f"{self.rule}{ON_PROBES}"
        return str(self.rule)

    def to_json(self) -> dict[str, Any]:
        """Gives the rule as data. Each term is a list of conditions, written as `--where` takes them."""
        terms = [list(map(str, selector)) for selector in self.rule.selectors]
        return {"terms": terms, "on_probes": self.on_probes}


def rule_for(known: Known, records: Iterable[Record]) -> KnownRule | None:
    """Finds a known issue's rule, for a view. Returns None where the records leave it in doubt."""
    records = list(records)
    scenarios = {record.scenario for record in records if _has_issue(record, known)}
    evidence = latest_verdicts(record for record in records if record.scenario in scenarios)
    for on_probes in (False, True):
        cells = [record for record in evidence if is_probe(record) == on_probes]
        rule = _clear_rule(known, cells)
        if rule:
            return KnownRule(rule, on_probes)
    return None


def _has_issue(record: Record, known: Known) -> bool:
    """Whether the cell failed with this issue, alone or among the other failures of its suite."""
    if not has_failed(record):
        return False
    if record.known == known.name:
        return True
    if len(record.failures) < 2:
        return False
    return any(describes(known, failure) for failure in record.failures) and covers(known, record)


def _clear_rule(known: Known, cells: Sequence[Record]) -> Rule | None:
    """Returns the narrowest rule for the issue that is short, and that no other fits as well."""
    failing = [cell for cell in cells if _has_issue(cell, known)]
    if not failing:
        return None
    passing = [cell for cell in cells if has_passed(cell)]
    suspects = [condition.name for condition in known.where]
    plain = fit_rule(failing, passing, suspects)
    narrow = fit_among_failures(failing, cells, plain, suspects)
    for fit in (narrow, plain):
        if fit and not fit.ties and len(fit.rule.terms) <= MOST_TERMS_SHOWN:
            return fit.rule
    return None


def read_published_rule(issue: Mapping[str, Any]) -> KnownRule | None:
    """Reads the rule of one of a JSON report's `known` issues. Returns None if it has none that can be read."""
    data = issue.get("rule_data")
    if not data:
        return None
    try:
        terms = TypeAdapter(list[list[str]]).validate_python(data["terms"])
        return KnownRule(Rule(tuple(map(_read_term, terms))), bool(data["on_probes"]))
    except (ValueError, KeyError, TypeError):
        return None


def _read_term(conditions: Iterable[str]) -> tuple[Clause, ...]:
    clauses = []
    for text in conditions:
        condition = read_where(text)
        clauses.append(Clause(name=condition.name, words=condition.alternatives))
    return tuple(clauses)
