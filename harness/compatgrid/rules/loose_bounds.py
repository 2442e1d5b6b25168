"""Declared bounds that admit versions which were seen to fail, where metadata could rule those out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import family, is_version
from compatgrid.model.record import Record
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause, short


@dataclass(frozen=True, kw_only=True)
class LooseBound:
    package: str
    versions: tuple[str, ...]
    dependency: str
    declared: str
    admits: tuple[str, ...]  # the versions of the dependency that were seen to fail
    add: str  # the specifier that would rule them out
    python: str | None  # the Pythons on which it is needed, if not all


def loose_bounds(rule: Rule, failing: Sequence[Record]) -> list[LooseBound]:
    return [
        bound
        for term, selector in zip(rule.terms, rule.selectors, strict=True)
        for bound in _of_term(term, [record for record in failing if matches(selector, record.versions)])
    ]


def _of_term(term: Sequence[Clause], failing: Sequence[Record]) -> Iterator[LooseBound]:
    """The loose bounds for one term. Metadata can only express a term about two packages and Python."""
    clauses = {clause.name: clause for clause in term}
    python = clauses.pop("python", None)
    groups: dict[tuple[str, str, str], set[tuple[str, str]]] = defaultdict(set)
    for record in failing:
        for package, declared in record.declared.items():
            for dependency, specifier in declared.items():
                clause, version = clauses.get(family(dependency)), record.installed.get(dependency, "")
                is_pair = clauses.keys() <= {family(package), family(dependency)} and package in record.installed
                if is_pair and clause and clause.fails and package != dependency and _admits(specifier, version):
                    groups[package, dependency, specifier].add((record.installed[package], version))
    for (package, dependency, specifier), pairs in sorted(groups.items()):
        own, admitted = (tuple(sorted(set(versions), key=_order)) for versions in zip(*pairs, strict=True))
        yield LooseBound(
            package=package,
            versions=own,
            dependency=dependency,
            declared=specifier,
            admits=admitted,
            add=_exclusion(clauses[family(dependency)], admitted),
            python=str(python.conditions[0]) if python else None,
        )


def _admits(specifier: str, version: str) -> bool:
    """Whether the bound allows the version. In a forced cell it does not, and the failure confirms the bound."""
    try:
        return is_version(version) and SpecifierSet(specifier).contains(version, prereleases=True)
    except InvalidSpecifier:
        return False


def _exclusion(clause: Clause, failed: Sequence[str]) -> str:
    if clause.passes_below and clause.passes_above:
        return ",".join(f"!={version}" for version in failed)
    return f">={clause.passes_above}" if clause.passes_above else f"<{short(Version(failed[0]).public)}"


def _order(version: str) -> Version:
    return Version(version if is_version(version) else "0")
