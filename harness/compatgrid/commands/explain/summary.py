"""A finding as `explain` reports it, in words or as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from compatgrid.base.text import plural
from compatgrid.commands.explain.rule_formats import where_of
from compatgrid.model.axes import is_package
from compatgrid.rules.findings import Finding
from compatgrid.rules.loose_bounds import LooseBound, loose_bounds
from compatgrid.rules.reach import Releases, UntriedRange, reach_of
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause

MOST_RIVALS = 5


def as_json(finding: Finding, releases: Releases) -> dict[str, Any]:
    fit, entry = finding.fit, finding.cause.entry
    return {
        "scenario": finding.scenario,
        "name": finding.name,
        "known": finding.name if finding.cause.is_known else None,
        "error": {"type": finding.cause.failures[0].type, "message": finding.cause.failures[0].message},
        "match": entry.match,
        "test": entry.test,
        "probe": finding.probe,
        "failing": [record.id for record in finding.failing],
        "passing": len(finding.passing),
        "rule": fit and str(fit.rule),
        "reason": None if fit else finding.no_rule,
        "where": where_of(fit.rule) if fit else [],
        "rivals": [str(rule) for rule in fit.rivals] if fit else [],
        "ambiguous": bool(fit and fit.ties),
        "exhaustive": bool(fit and fit.exhaustive),
        "rule_among_failures": finding.among_failures and str(finding.among_failures.rule),
        "reach": fit and asdict(reach_of(fit.rule, finding.failing, finding.passing, releases)),
        "loose_bounds": [asdict(bound) for bound in loose_bounds(fit.rule, finding.failing)] if fit else [],
    }


def as_text(finding: Finding, releases: Releases) -> str:
    sections = dict(_sections(finding, releases))
    width = max(len(label) for label, lines in sections.items() if lines)
    rows = (
        f"  {'' if n else label:{width}}  {line}" for label, lines in sections.items() for n, line in enumerate(lines)
    )
    return "\n".join([finding.title, f"  {finding.cause.headline[:300]}", "", *rows])


def _sections(finding: Finding, releases: Releases) -> Iterator[tuple[str, list[str]]]:
    fit, entry = finding.fit, finding.cause.entry
    yield "Tests", [entry.test] if entry.test else []
    yield "Fails where", [str(fit.rule) if fit else f"no rule: {finding.no_rule}"]
    if finding.among_failures:
        yield "This error", [f"{finding.among_failures.rule}   (the other failing cells fail in another way)"]
    counts = f"{plural(len(finding.failing), 'cell')} failed this way, {len(finding.passing):,} passed"
    probes = (
        ["all are probes (tests without a GPU), which can show a bug but not that GPU code works"]
        if finding.probe
        else []
    )
    yield "Evidence", [counts, *probes, *dict.fromkeys(_edges(fit.rule) if fit else ())]
    if fit:
        reach = reach_of(fit.rule, finding.failing, finding.passing, releases)
        unseen = reach.combinations - reach.combinations_seen
        mixes = [f"{unseen:,} of the {reach.combinations:,} combinations of tried versions inside the rule"]
        yield "Never tried", [*map(_gap, reach.gaps), *(mixes if unseen > 0 else [])]
        yield "Never varied", [", ".join(map(" ".join, reach.never_varied.items()))] if reach.never_varied else []
        more = [f"and {len(fit.rivals) - MOST_RIVALS} more (see --json)"] if len(fit.rivals) > MOST_RIVALS else []
        doubt = [
            "the records fit these rules equally well; pin these packages one at a time, or use `compatgrid bisect`"
        ]
        yield "Also fits", [*map(str, fit.rivals[:MOST_RIVALS]), *more, *(doubt if fit.ties else [])]
        yield (
            "Search",
            ["stopped before it had tried every rule, so a shorter rule may exist"] if not fit.exhaustive else [],
        )
        yield "Too loose", list(map(_loose, loose_bounds(fit.rule, finding.failing)))
        crowded = any(sum(is_package(clause.name) for clause in term) > 2 for term in fit.rule.terms)
        yield "Metadata", ["cannot express this rule, since a requirement relates only two packages"] if crowded else []
    yield "Workaround", (entry.workaround or "").splitlines()
    yield "Link", [entry.link] if entry.link else []


def _edges(rule: Rule) -> Iterator[str]:
    for term in rule.terms:
        yield from (_edge(clause, *clause.fails) for clause in term if clause.fails)


def _edge(clause: Clause, oldest: str, newest: str) -> str:
    fails = f"{oldest} fails" if oldest == newest else f"{oldest} to {newest} fail"
    below, above = (version and f"{version} passes" for version in (clause.passes_below, clause.passes_above))
    return f"{clause.name} {', '.join(filter(None, (below, fails, above)))}"


def _gap(gap: UntriedRange) -> str:
    one_end = f"after {gap.after}" if gap.after else f"before {gap.before}"
    span = f"between {gap.after} and {gap.before}" if gap.after and gap.before else one_end
    return f"{gap.package} {span}" + (f": {_some(gap.releases)}" if gap.releases else "")


def _some(versions: Sequence[str]) -> str:
    return ", ".join(versions) if len(versions) <= 4 else f"{versions[0]} to {versions[-1]} ({len(versions)} releases)"


def _loose(bound: LooseBound) -> str:
    return (
        f"{bound.package} {_some(bound.versions)} declares {bound.dependency}{bound.declared or ' with no bound'},"
        f" which allows {_some(bound.admits)}; add {bound.dependency}{bound.add}"
    ) + (f" for {bound.python}" if bound.python else "")
