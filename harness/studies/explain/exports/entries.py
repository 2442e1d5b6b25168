"""Findings as the `known` section of a matrix file."""

import sys
from collections.abc import Iterable, Sequence

import yaml

from harness.results.causes import new_name
from harness.studies.explain.findings import Finding
from harness.studies.explain.rules import Rule
from harness.text import escape_commands

Where = dict[str, list[str]]


class _LogSafeDumper(yaml.SafeDumper):
    """Text that a CI log might obey goes in double quotes, which keep it on one line and allow escapes."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        risky = "##" in data or "::" in data or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"' if risky else None)


_LogSafeDumper.add_representer(str, _LogSafeDumper.represent_str)


def known_section(findings: Sequence[Finding], taken: Iterable[str]) -> str:
    """A `where` cannot say `or` across packages, so such a rule becomes several entries."""
    entries: dict[str, object] = {}
    names = {*taken, *(finding.name for finding in findings)}
    for finding in findings:
        entry, fit = finding.cause.entry, finding.fit or finding.apart
        for where in where_of(fit.rule) if fit else [{c.name: list(c.alternatives) for c in entry.where}]:
            fields = {
                "error": entry.error if entry.error and (entry.error.isidentifier() or not entry.match) else None,
                "match": entry.match,
                "where": {name: _as_read(texts) for name, texts in where.items()},
                "scenarios": [finding.scenario],
                "link": entry.link,
                "workaround": entry.workaround,
            }
            name = new_name(entry.name, names) if entry.name in entries else entry.name
            entries[name] = {key: value for key, value in fields.items() if value}
    text = yaml.dump(
        {"known": entries}, None, _LogSafeDumper, sort_keys=False, default_flow_style=None, width=sys.maxsize
    )
    return escape_commands(text)


def where_of(rule: Rule) -> list[Where]:
    """A selector for each term. Terms that differ in one package alone share one, which lists the alternatives."""
    merged: list[Where] = []
    for term in rule.terms:
        # Where a clause has several tests, the first is the nearest that a `where` can come.
        where = {clause.name: list(clause.conditions[0].alternatives) for clause in term}
        for other in merged:
            differing = [name for name in where if where[name] != other.get(name)]
            if other.keys() == where.keys() and len(differing) == 1:
                other[differing[0]] += where[differing[0]]
                break
        else:
            merged.append(where)
    return merged


def _as_read(texts: list[str]) -> str | list[str]:
    texts = [f"=={text}" if text.startswith("=") else text for text in texts]  # reading drops a leading ==
    return texts[0] if len(texts) == 1 else texts
