"""The versions in and around a rule that were never tried."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compatgrid.base.errors import CompatgridError, Unrunnable
from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import is_any_package, is_version
from compatgrid.model.record import Record
from compatgrid.resolve.catalog import open_catalog
from compatgrid.results.recipes import cell_of
from compatgrid.rules.seen_versions import axis_names, by_family, pinned_names
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause

log = logging.getLogger(__name__)

Releases = Callable[[str, Record], Sequence[str] | None]
"""All of a package's releases, as that cell's index has them; None where it cannot be asked."""


@dataclass(frozen=True, kw_only=True)
class UntriedRange:
    """Versions that were never tried with the rest of a term holding. An end that is None is open."""

    package: str
    after: str | None
    before: str | None
    where: str  # "below", "among" or "above" the versions that were seen to fail
    releases: tuple[str, ...] | None  # None where the index was not asked


@dataclass(frozen=True, kw_only=True)
class Reach:
    gaps: tuple[UntriedRange, ...]
    never_varied: dict[str, str]
    combinations: int  # of tried versions, inside the rule
    combinations_seen: int


def reach_of(rule: Rule, failing: Sequence[Record], passing: Sequence[Record], releases: Releases) -> Reach:
    """Works out how much of what the rule claims was really tried."""
    axes = axis_names((*failing, *passing))
    names = axes | pinned_names(failing) | {"python", "device", *rule.names}
    failing_rows = _distinct_rows(failing, names)
    passing_rows = _distinct_rows(passing, names)
    tried = {name: _values(name, failing_rows + passing_rows) for name in sorted(names)}

    gaps: list[UntriedRange] = []
    combinations = 0
    combinations_seen = 0
    for term, selector in zip(rule.terms, rule.selectors, strict=True):
        inside = [row for row in failing_rows if matches(selector, row)]
        for clause in term:
            if clause.fails:
                gaps += _gaps(clause, clause.fails, _values(clause.name, inside), releases(clause.name, failing[0]))
        on_axes = [clause for clause in term if clause.name in axes and clause.fails]
        combinations += math.prod(_count_within(clause, tried[clause.name]) for clause in on_axes)
        combinations_seen += _count_combinations(on_axes, inside)

    never_varied = {}
    for name, values in tried.items():
        if len(values) == 1 and name not in rule.names:
            never_varied[name] = min(values)
    return Reach(
        gaps=tuple(dict.fromkeys(gaps)),
        never_varied=never_varied,
        combinations=combinations,
        combinations_seen=combinations_seen,
    )


def _values(name: str, rows: Sequence[dict[str, str]]) -> set[str]:
    return {row.get(name, "none") for row in rows}


def _count_within(clause: Clause, versions: set[str]) -> int:
    return sum(matches(clause.conditions, {clause.name: version}) for version in versions)


def _count_combinations(clauses: Sequence[Clause], rows: Sequence[dict[str, str]]) -> int:
    """Counts the different combinations that the rows have of the clauses' packages."""
    seen = set()
    for row in rows:
        seen.add(tuple(row[clause.name] for clause in clauses))
    return len(seen)


def _distinct_rows(records: Sequence[Record], names: set[str]) -> list[dict[str, str]]:
    """Returns each combination of these packages' versions that a record has, once."""
    rows = {}
    for record in records:
        versions = by_family(record.versions)
        row = {name: versions[name] for name in names if name in versions}
        rows[tuple(row.items())] = row
    return list(rows.values())


def _gaps(
    clause: Clause, ends: tuple[str, str], failed: set[str], releases: Sequence[str] | None
) -> Iterator[UntriedRange]:
    """Yields the untried releases below, among and above those that failed, which run between `ends`."""
    oldest, newest = ends
    tried = {Version(Version(version).public) for version in failed if is_version(version)}
    final = [version for version in map(Version, releases or ()) if not version.is_prerelease]
    untried = [version for version in final if version not in tried]
    spans = {"below": (clause.passes_below, oldest), "among": (oldest, newest), "above": (newest, clause.passes_above)}
    for where, (after, before) in spans.items():
        found = tuple(str(version) for version in untried if _is_between(version, after, before))
        if found:
            yield UntriedRange(package=clause.name, after=after, before=before, where=where, releases=found)
        elif releases is None and where != "among":  # without the index, there may be some
            yield UntriedRange(package=clause.name, after=after, before=before, where=where, releases=None)


def _is_between(version: Version, after: str | None, before: str | None) -> bool:
    if after and version <= Version(after):
        return False
    return not before or version < Version(before)


@contextmanager
def open_releases(*, offline: bool) -> Iterator[Releases]:
    """Yields the function that lists releases. No rule depends on the index, so one that is down only warns."""
    if offline:
        yield lambda name, record: None
        return
    with open_catalog() as catalog:

        def releases(name: str, record: Record) -> list[str] | None:
            nonlocal offline
            if offline or not is_any_package(name):
                return None
            try:
                return [release.version for release in catalog.releases(name, cell_of(record, Path()))] or None
            except (Unrunnable, ValueError):  # no such build of cupy; a setting from a later release
                return None
            except CompatgridError as error:
                log.warning(
                    "%s\nWithout the index, untried releases cannot be listed. Use --offline to skip the index.", error
                )
                offline = True
                return None

        yield releases
