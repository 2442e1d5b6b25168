"""Findings as `known` entries for a matrix file."""

import sys
from collections.abc import Iterable, Sequence

import yaml

from compatgrid.base.text import escape_commands
from compatgrid.results.causes import new_name
from compatgrid.rules.findings import Finding
from compatgrid.rules.shortest import Rule

Where = dict[str, list[str]]


class _LogSafeDumper(yaml.SafeDumper):
    """Text that a CI log might obey goes in double quotes, which keep it on one line and allow escapes."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        risky = "##" in data or "::" in data or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"' if risky else None)


_LogSafeDumper.add_representer(str, _LogSafeDumper.represent_str)


def known_section(findings: Sequence[Finding], taken: Iterable[str]) -> str:
    """Writes the findings as YAML. A `where` cannot say `or` across packages, so such a rule makes several entries."""
    entries: dict[str, object] = {}
    names = {*taken, *(finding.name for finding in findings)}
    for finding in findings:
        for where in _wheres(finding):
            name = finding.name
            if name in entries:
                name = new_name(name, names)
            entries[name] = _known_entry(finding, where)
    text = yaml.dump(
        {"known": entries}, None, _LogSafeDumper, sort_keys=False, default_flow_style=None, width=sys.maxsize
    )
    return escape_commands(text)


def _wheres(finding: Finding) -> list[Where]:
    """Returns the selectors of the finding's rule. With no rule, its entry keeps the `where` that it has."""
    fit = finding.fit or finding.among_failures
    if fit:
        return where_of(fit.rule)
    return [{condition.name: list(condition.alternatives) for condition in finding.cause.entry.where}]


def _known_entry(finding: Finding, where: Where) -> dict[str, object]:
    entry = finding.cause.entry
    error = entry.error
    if error and entry.match and not error.isidentifier():
        error = None  # no entry may name such a class, and the message is enough
    fields = {
        "error": error,
        "match": entry.match,
        "test": entry.test,
        "where": {name: _as_read(texts) for name, texts in where.items()},
        "scenarios": [finding.scenario],
        "link": entry.link,
        "workaround": entry.workaround,
    }
    return {key: value for key, value in fields.items() if value}


def where_of(rule: Rule) -> list[Where]:
    """A selector for each term. Terms that differ in one package alone share one, which lists the alternatives."""
    merged: list[Where] = []
    for term in rule.terms:
        # Where a clause has several tests, the first is the nearest that a `where` can come.
        where = {clause.name: list(clause.conditions[0].alternatives) for clause in term}
        _merge_into(merged, where)
    return merged


def _merge_into(merged: list[Where], where: Where) -> None:
    """Adds the selector to one from which it differs in a single package, or else to the list."""
    for other in merged:
        differing = [name for name in where if where[name] != other.get(name)]
        if other.keys() == where.keys() and len(differing) == 1:
            name = differing[0]
            other[name] += where[name]
            return
    merged.append(where)


def _as_read(texts: list[str]) -> str | list[str]:
    """Writes a condition's alternatives so that reading the matrix file gives them back."""
    texts = [f"=={text}" if text.startswith("=") else text for text in texts]  # reading drops a leading ==
    return texts[0] if len(texts) == 1 else texts
