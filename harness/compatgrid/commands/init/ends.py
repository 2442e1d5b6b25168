"""Chooses what a first grid tries: the supported Pythons, and both ends of each dependency's range."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.model.axes import OLDEST_PYTHON, is_version
from compatgrid.model.cell import HOST_PYTHON
from compatgrid.model.releases import Release
from compatgrid.model.target import Target, host_platform
from compatgrid.project.package import Package

log = logging.getLogger(__name__)
Releases = Callable[[str], Sequence[Release]]  # of a package, or of "python"; oldest first


@dataclass(frozen=True, kw_only=True)
class DependencyRange:
    """The ends of one dependency's range, which a first grid tries."""

    name: str
    allowed: SpecifierSet
    python: str  # on which they are tried
    values: Sequence[str]  # of its axis
    note: str = ""  # becomes a comment in the matrix file


def supported_pythons(package: Package, releases: Releases) -> list[Target]:
    """Returns the Pythons that requires-python allows, up to the newest that a classifier names."""
    named = _named_minors(package)
    if not (package.python or named):
        named = [Version(HOST_PYTHON).minor]
    try:
        versions = [release.version for release in releases("python")]
    except HarnessError as error:
        log.warning("%s\nThe newest Pythons may be missing from the matrix.", error)
        versions = _guessed_pythons(package, named)
    newest_of_minor = {Version(version).minor: version for version in versions if version in package.python}
    if not newest_of_minor:
        raise UsageError(f"requires-python is {str(package.python)!r}, and no such Python runs here; 3.6 is the oldest")

    minors = list(newest_of_minor)
    if named:
        minors = [minor for minor in minors if minor <= max(named)]
    if not package.python:  # then the classifiers give the oldest too
        minors = [minor for minor in minors if minor >= min(named)]
    if not minors:  # the classifiers are out of date
        minors = list(newest_of_minor)
    return [Target(newest_of_minor[minor], host_platform()) for minor in minors]


def _guessed_pythons(package: Package, named: Sequence[int]) -> list[str]:
    """A late release of each Python up to the newest that is known to exist."""
    stated = [int(minor) for minor in re.findall(r">=?3\.(\d\d?)", str(package.python))]
    newest = max([Version(HOST_PYTHON).minor, *named, *stated])
    return [f"3.{minor}.99" for minor in range(OLDEST_PYTHON[1], newest + 1)]


def _named_minors(package: Package) -> list[int]:
    """The minor versions of Python 3 that the classifiers name."""
    minors = []
    for classifier in package.classifiers:
        found = re.fullmatch(r".*:: Python :: 3\.(\d\d?)", classifier.strip())
        if found:
            minors.append(int(found[1]))
    return minors


def is_open_ended(package: Package) -> bool:
    """Whether its Pythons include each new one, tried or not."""
    return not _named_minors(package) and "3.99" in package.python


def python_targets(package: Package, releases: Releases) -> list[Target]:
    """All that requires-python allows, whatever the classifiers say."""
    unclassified = replace(package, classifiers=(), python=package.python & ">=3")
    return supported_pythons(unclassified, releases)


def minor_of(target: Target) -> str:
    return target.markers["python_version"]


def dependency_ends(package: Package, targets: Sequence[Target], releases: Releases) -> Iterator[DependencyRange]:
    """The oldest and the newest allowed release of each dependency that comes from an index."""
    names = [canonicalize_name(need.name) for need in package.dependencies if not need.url]
    for name in dict.fromkeys(names):
        ranges = _range_on_each_python(package, name, targets)
        if ranges:  # otherwise it is for another platform
            yield _ends_of(name, ranges, releases)


def _ends_of(name: str, ranges: dict[Target, SpecifierSet], releases: Releases) -> DependencyRange:
    """Returns the ends that the index has, or else those that the bounds on the oldest Python spell."""
    oldest_python = next(iter(ranges))
    allowed = ranges[oldest_python]
    as_written = DependencyRange(
        name=name, allowed=allowed, python=minor_of(oldest_python), values=_as_declared(allowed)
    )
    try:
        from_index = _from_index(name, ranges, releases(name))
    except HarnessError as error:
        log.warning("%s\nThe bounds of %s are taken as they are written.", error, name)
        return as_written
    if from_index:
        return from_index
    log.warning("The index has no release of %s%s for these Pythons.", name, allowed)
    return replace(as_written, note="the index has no such release")


def _range_on_each_python(package: Package, name: str, targets: Sequence[Target]) -> dict[Target, SpecifierSet]:
    """Joins a dependency's bounds on each Python that needs it."""
    requirements = [need for need in package.dependencies if canonicalize_name(need.name) == name]
    ranges: dict[Target, SpecifierSet] = {}
    for target in targets:
        for need in requirements:
            if _applies(need, target):
                ranges[target] = need.specifier & ranges.get(target, "")
    return ranges


def _applies(requirement: Requirement, target: Target) -> bool:
    try:
        return requirement.marker is None or requirement.marker.evaluate(target.markers)
    except ValueError as error:
        raise UsageError(f"the marker of {requirement} cannot be evaluated: {error}") from None


def _floor(allowed: SpecifierSet) -> str | None:
    """Returns the lowest version that the range both names and admits, if there is one."""
    floors = []
    for clause in allowed:
        version = clause.version.removesuffix(".*")
        if clause.operator in (">=", "~=", "==") and is_version(version):
            floors.append(version)
    return max(floors, key=Version, default=None)


def _as_declared(allowed: SpecifierSet) -> list[str]:
    """The ends as far as the bounds themselves tell them."""
    floor = _floor(allowed)
    if not floor:
        return ["latest"]
    is_capped = any(clause.operator in ("<", "<=", "~=", "==") for clause in allowed)
    return [floor] if is_capped else [floor, "latest"]


def _from_index(name: str, ranges: dict[Target, SpecifierSet], releases: Sequence[Release]) -> DependencyRange | None:
    """The ends on the oldest Python that has any. A release whose wheels are all for others is passed over."""
    final = [release for release in releases if not release.yanked and not Version(release.version).is_prerelease]
    for target, allowed in ranges.items():
        inside = [release for release in final if release.version in allowed]
        usable = [release for release in inside if target.best(release.files)]
        if not usable:
            continue
        oldest = _oldest_to_try(usable, inside[0], allowed, target)
        values = [oldest]
        if len(usable) > 1 or not allowed:
            values.append(widest_value(usable[-1].version, allowed, final))
        note = _note(allowed, oldest, inside[0].version)
        return DependencyRange(name=name, allowed=allowed, python=minor_of(target), values=values, note=note)
    return None


def _oldest_to_try(usable: Sequence[Release], first: Release, allowed: SpecifierSet, target: Target) -> str:
    """The first release with a wheel for this Python, or the declared floor if that never had any wheel."""
    never_had_wheels = not any(file.is_wheel for file in first.files)
    if _floor(allowed) and usable[0] is first and never_had_wheels:
        return first.version
    for release in usable:
        file = target.best(release.files)
        if file and file.is_wheel:
            return release.version
    return usable[0].version


def _note(allowed: SpecifierSet, oldest: str, first_allowed: str) -> str:
    if not any(clause.operator in (">", ">=", "~=", "==", "===") for clause in allowed):
        return "no lower bound is declared; `compatgrid bounds` finds one"
    if oldest != first_allowed:
        return f"{oldest} is the first with a wheel for this Python"
    return ""


def widest_value(version: str, allowed: SpecifierSet, releases: Sequence[Release]) -> str:
    """Returns the widest of `latest`, `2.*` and `2.1.*` that follows `version` and stays within the bounds.

    If none does, it returns the version itself.
    """
    later = [release.version for release in releases if Version(release.version) > Version(version)]
    major = Version(version).major
    minor = Version(version).minor
    far_future_release = {  # of each value, which the bounds must allow too
        "latest": "99999999",
        f"{major}.*": f"{major}.9999",
        f"{major}.{minor}.*": f"{major}.{minor}.9999",
    }
    for value, future in far_future_release.items():
        reach = SpecifierSet("" if value == "latest" else f"=={value}")
        may_become = [*reach.filter(later), future]
        if version in reach and all(other in allowed for other in may_become):
            return value
    return version
