"""A report's own rules. They rest on records that it leaves out, such as a bisection's, so they are more precise."""

from collections.abc import Mapping
from dataclasses import replace

from harness.matrix.selectors import read_where
from harness.studies.explain.findings import Finding
from harness.studies.explain.rules import ON_PROBES, Fit, Rule
from harness.studies.explain.spelling import Clause


def with_published_rule(finding: Finding, rules: Mapping[str, str]) -> Finding:
    """A rule that cannot be read, or that the report's own cells contradict, is passed over."""
    text = rules.get(finding.name, "") if finding.cause.is_known else ""
    if not text or text.endswith(ON_PROBES) != finding.probe:
        return finding
    terms = (term.strip("()").split(" and ") for term in text.removesuffix(ON_PROBES).split(" or "))
    try:
        rule = Rule(tuple(tuple(map(_clause, term)) for term in terms))
    except ValueError:
        return finding
    if not all(map(rule.covers, finding.failing)) or any(map(rule.covers, finding.passing)):
        return finding
    return replace(finding, apart=Fit(rule=rule, rivals=(), peers=(), exhaustive=False))


def _clause(text: str) -> Clause:
    condition = read_where(text)
    return Clause(name=condition.name, words=condition.alternatives)
