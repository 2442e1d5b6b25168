"""A finding as `explain` reports it in words."""

from collections.abc import Iterator, Sequence

from compatgrid.base.text import plural
from compatgrid.model.axes import is_package
from compatgrid.output.text_blocks import Document, Facts, Indented, Paragraph, Together, Wrap
from compatgrid.rules.findings import Finding
from compatgrid.rules.loose_bounds import LooseBound, loose_bounds
from compatgrid.rules.reach import Releases, UntriedRange, reach_of
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause

MOST_RIVALS = 5


def finding_document(finding: Finding, releases: Releases) -> Document:
    title = Paragraph(finding.title, wrap=Wrap.NEVER)
    error = Paragraph(finding.cause.headline[:300], wrap=Wrap.NEVER)
    facts = Facts(list(_facts(finding, releases)))
    return [Together(title, Indented(error)), Indented(facts)]


def _facts(finding: Finding, releases: Releases) -> Iterator[tuple[str, str]]:
    """Each label, with its text. One with no text is not shown."""
    fit = finding.fit
    entry = finding.cause.entry
    yield "Tests", entry.test or ""
    yield "Fails where", str(fit.rule) if fit else f"no rule: {finding.no_rule}"
    if finding.among_failures:
        yield "This error", f"{finding.among_failures.rule}   (the other failing cells fail in another way)"
    yield "Evidence", "\n".join(_evidence(finding))
    yield from _limits(finding, releases)
    yield "Workaround", "\n".join((entry.workaround or "").splitlines())
    yield "Link", entry.link or ""


def _evidence(finding: Finding) -> Iterator[str]:
    yield f"{plural(len(finding.failing), 'cell')} failed this way, {len(finding.passing):,} passed"
    if finding.probe:
        yield "all are probes (tests without a GPU), which can show a bug but not that GPU code works"
    if finding.fit:
        yield from dict.fromkeys(_edges(finding.fit.rule))


def _limits(finding: Finding, releases: Releases) -> Iterator[tuple[str, str]]:
    """The facts on how far the rule can be trusted, and on whether packages' metadata can express it."""
    fit = finding.fit
    if not fit:
        return
    reach = reach_of(fit.rule, finding.failing, finding.passing, releases)
    untried = [_gap(gap) for gap in reach.gaps]
    unseen = reach.combinations - reach.combinations_seen
    if unseen > 0:
        untried.append(f"{unseen:,} of the {reach.combinations:,} combinations of tried versions inside the rule")
    yield "Never tried", "\n".join(untried)
    yield "Never varied", ", ".join(f"{axis} {value}" for axis, value in reach.never_varied.items())
    yield "Also fits", "\n".join(_rivals(fit.rivals, are_as_good=bool(fit.ties)))
    if not fit.exhaustive:
        yield "Search", "stopped before it had tried every rule, so a shorter rule may exist"
    yield "Too loose", "\n".join(_loose(bound) for bound in loose_bounds(fit.rule, finding.cause))
    if any(_count_packages(term) > 2 for term in fit.rule.terms):
        yield "Metadata", "cannot express this rule, since a requirement relates only two packages"


def _rivals(rivals: Sequence[Rule], *, are_as_good: bool) -> Iterator[str]:
    yield from map(str, rivals[:MOST_RIVALS])
    if len(rivals) > MOST_RIVALS:
        yield f"and {len(rivals) - MOST_RIVALS} more (see --json)"
    if are_as_good:
        yield "the records fit these rules equally well; pin these packages one at a time, or use `compatgrid bisect`"


def _count_packages(term: Sequence[Clause]) -> int:
    return sum(is_package(clause.name) for clause in term)


def _edges(rule: Rule) -> Iterator[str]:
    for term in rule.terms:
        for clause in term:
            if clause.fails:
                yield _edge(clause, *clause.fails)


def _edge(clause: Clause, oldest: str, newest: str) -> str:
    """`numpy 1.21 passes, 1.22 to 1.26 fail, 2.0 passes`"""
    parts = []
    if clause.passes_below:
        parts.append(f"{clause.passes_below} passes")
    parts.append(f"{oldest} fails" if oldest == newest else f"{oldest} to {newest} fail")
    if clause.passes_above:
        parts.append(f"{clause.passes_above} passes")
    return f"{clause.name} {', '.join(parts)}"


def _gap(gap: UntriedRange) -> str:
    if gap.after and gap.before:
        text = f"{gap.package} between {gap.after} and {gap.before}"
    elif gap.after:
        text = f"{gap.package} after {gap.after}"
    else:
        text = f"{gap.package} before {gap.before}"
    if gap.releases:
        text += f": {_some(gap.releases)}"
    return text


def _some(versions: Sequence[str]) -> str:
    if len(versions) <= 4:
        return ", ".join(versions)
    return f"{versions[0]} to {versions[-1]} ({len(versions)} releases)"


def _loose(bound: LooseBound) -> str:
    declared = bound.declared or " with no bound"
    text = f"{bound.package} {_some(bound.versions)} declares {bound.dependency}{declared},"
    text += f" which allows {_some(bound.admits)}; add {bound.dependency}{bound.add}"
    if bound.python:
        text += f" for {bound.python}"
    return text
