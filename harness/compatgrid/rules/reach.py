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
    axes = axis_names((*failing, *passing))
    names = axes | pinned_names(failing) | {"python", "device", *rule.names}
    rows = [_seen(record, names) for record in (*failing, *passing)]
    tried = {name: {row.get(name, "none") for row in rows} for name in sorted(names)}
    gaps: list[UntriedRange] = []
    combinations = seen = 0
    for term, selector in zip(rule.terms, rule.selectors, strict=True):
        inside = [row for row in rows[: len(failing)] if matches(selector, row)]
        for clause in term:
            gaps += _gaps(clause, {row.get(clause.name, "none") for row in inside}, lambda n: releases(n, failing[0]))
        free = [clause for clause in term if clause.name in axes and clause.fails]
        combinations += math.prod(sum(matches(c.conditions, {c.name: v}) for v in tried[c.name]) for c in free)
        seen += len({tuple(row[clause.name] for clause in free) for row in inside})
    fixed = {name: min(values) for name, values in tried.items() if len(values) == 1 and name not in rule.names}
    return Reach(gaps=tuple(dict.fromkeys(gaps)), never_varied=fixed, combinations=combinations, combinations_seen=seen)


def _seen(record: Record, names: set[str]) -> dict[str, str]:
    return {name: value for name, value in by_family(record.versions).items() if name in names}


def _gaps(clause: Clause, failed: set[str], releases: Callable[[str], Sequence[str] | None]) -> Iterator[UntriedRange]:
    if not clause.fails:
        return
    oldest, newest = clause.fails
    tried = {Version(Version(version).public) for version in failed if is_version(version)}
    listed = releases(clause.name)
    untried = [Version(v) for v in listed or () if not Version(v).is_prerelease and Version(v) not in tried]
    spans = {"below": (clause.passes_below, oldest), "among": (oldest, newest), "above": (newest, clause.passes_above)}
    for where, (after, before) in spans.items():
        found = [str(v) for v in untried if (not after or v > Version(after)) and (not before or v < Version(before))]
        if found or (listed is None and where != "among"):
            known = None if listed is None else tuple(found)
            yield UntriedRange(package=clause.name, after=after, before=before, where=where, releases=known)


@contextmanager
def open_releases(*, offline: bool) -> Iterator[Releases]:
    """The rule does not depend on the index, so one that is down only causes a warning."""
    if offline:
        yield lambda name, record: None
        return
    from compatgrid.resolve.catalog import open_catalog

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
