"""Declared bounds that admit versions which were seen to fail, where metadata could rule those out."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import family, is_version
from compatgrid.model.record import Record
from compatgrid.project.pasted.sentences import spellings
from compatgrid.results.causes import Cause
from compatgrid.rules.places import ErrorPlace, places_of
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


def loose_bounds(rule: Rule, cause: Cause) -> list[LooseBound]:
    """Finds the declared bounds that let the failing cells be installed, and what to add to each.

    Only a package that the rule names, or in whose code the error arises, is advised. Others merely use the dependency.
    """
    places = places_of(cause, {})
    bounds: list[LooseBound] = []
    for term, selector in zip(rule.terms, rule.selectors, strict=True):
        covered = [record for record in cause.records if matches(selector, record.versions)]
        bounds.extend(_of_term(term, covered, places))
    return bounds


def _of_term(term: Sequence[Clause], failing: Sequence[Record], places: Collection[ErrorPlace]) -> Iterator[LooseBound]:
    """The loose bounds for one term. Metadata can only express a term about two packages and Python."""
    clauses = {clause.name: clause for clause in term}
    python = clauses.pop("python", None)
    is_about_pair = cache(partial(_is_about_pair, clauses))
    declared_in: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for record in failing:
        for package, declared in record.declared.items():
            for dependency, specifier in declared.items():
                if package not in record.installed or not is_about_pair(package, dependency):
                    continue
                if _admits(specifier, record.installed.get(dependency, "")):
                    declared_in[package, dependency, specifier].append(record)

    for (package, dependency, specifier), records in sorted(declared_in.items()):
        is_named_by_rule = family(package) in clauses
        if not is_named_by_rule and not any(_points_to(place, package, dependency) for place in places):
            continue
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


def _points_to(place: ErrorPlace, package: str, dependency: str) -> bool:
    """Whether the package is the innermost one of the traceback, apart from the dependency itself."""
    users = [module for module in place.packages if not _is_module_of(module, dependency)]
    return bool(users) and _is_module_of(users[-1], package)


def _is_module_of(module: str, package: str) -> bool:
    """Records do not say what a package's modules are called, so this goes by the usual ways of naming them."""
    return any(family(package) in (name, f"py{name}") for name in spellings(module))


def _is_about_pair(clauses: Mapping[str, Clause], package: str, dependency: str) -> bool:
    """Whether the clauses bound the dependency, and name nothing else but the package."""
    clause = clauses.get(family(dependency))
    if package == dependency or clause is None or not clause.fails:
        return False
    return clauses.keys() <= {family(package), family(dependency)}


def _versions_of(package: str, records: Sequence[Record]) -> tuple[str, ...]:
    return tuple(sorted({record.installed[package] for record in records}, key=_order))


@cache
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
