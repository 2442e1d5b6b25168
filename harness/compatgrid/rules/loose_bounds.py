"""Declared bounds that admit versions which were seen to fail, where metadata could rule those out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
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
    """Finds the declared bounds that let the failing cells be installed, and what to add to each."""
    bounds: list[LooseBound] = []
    for term, selector in zip(rule.terms, rule.selectors, strict=True):
        covered = [record for record in failing if matches(selector, record.versions)]
        bounds.extend(_of_term(term, covered))
    return bounds


def _of_term(term: Sequence[Clause], failing: Sequence[Record]) -> Iterator[LooseBound]:
    """The loose bounds for one term. Metadata can only express a term about two packages and Python."""
    clauses = {clause.name: clause for clause in term}
    python = clauses.pop("python", None)
    declared_in: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for record in failing:
        for package, declared in record.declared.items():
            for dependency, specifier in declared.items():
                if package not in record.installed or not _is_about_pair(clauses, package, dependency):
                    continue
                if _admits(specifier, record.installed.get(dependency, "")):
                    declared_in[package, dependency, specifier].append(record)

    for (package, dependency, specifier), records in sorted(declared_in.items()):
        admitted = _versions_of(dependency, records)
        yield LooseBound(
            package=package,
            versions=_versions_of(package, records),
            dependency=dependency,
            declared=specifier,
            admits=admitted,
            add=_exclusion(clauses[family(dependency)], admitted),
            python=str(python.conditions[0]) if python else None,
        )


def _is_about_pair(clauses: Mapping[str, Clause], package: str, dependency: str) -> bool:
    """Whether the clauses bound the dependency, and name nothing else but the package."""
    clause = clauses.get(family(dependency))
    if package == dependency or clause is None or not clause.fails:
        return False
    return clauses.keys() <= {family(package), family(dependency)}


def _versions_of(package: str, records: Sequence[Record]) -> tuple[str, ...]:
    return tuple(sorted({record.installed[package] for record in records}, key=_order))


def _admits(specifier: str, version: str) -> bool:
    """Whether the bound allows the version. In a forced cell it does not, and the failure confirms the bound."""
    try:
        return is_version(version) and SpecifierSet(specifier).contains(version, prereleases=True)
    except InvalidSpecifier:
        return False


def _exclusion(clause: Clause, failed: Sequence[str]) -> str:
    """Writes the specifier that rules out the failed versions, which are given oldest first."""
    if clause.passes_below and clause.passes_above:
        return ",".join(f"!={version}" for version in failed)
    if clause.passes_above:
        return f">={clause.passes_above}"
    return f"<{short(Version(failed[0]).public)}"


def _order(version: str) -> Version:
    return Version(version if is_version(version) else "0")
