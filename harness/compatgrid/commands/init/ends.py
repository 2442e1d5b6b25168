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
    name: str
    allowed: SpecifierSet
    python: str
    values: Sequence[str]
    note: str = ""


def supported_pythons(package: Package, releases: Releases) -> list[Target]:
    """Those that requires-python allows, up to the newest that a classifier names."""
    named = _named_minors(package)
    if not (package.python or named):
        named = [Version(HOST_PYTHON).minor]
    try:
        versions = [release.version for release in releases("python")]
    except HarnessError as error:
        log.warning("%s\nThe newest Pythons may be missing from the matrix.", error)
        versions = _guessed_pythons(package, named)
    allowed = {Version(version).minor: version for version in versions if version in package.python}
    lowest = 0 if package.python else min(named)
    minors = [n for n in allowed if lowest <= n <= max(named, default=n)] or list(allowed)
    if not minors:
        raise UsageError(f"requires-python is {str(package.python)!r}, and no such Python runs here; 3.6 is the oldest")
    return [Target(allowed[minor], host_platform()) for minor in minors]


def _guessed_pythons(package: Package, named: Sequence[int]) -> list[str]:
    """A late release of each Python up to the newest that is known to exist."""
    stated = [int(minor) for minor in re.findall(r">=?3\.(\d\d?)", str(package.python))]
    newest = max([Version(HOST_PYTHON).minor, *named, *stated])
    return [f"3.{minor}.99" for minor in range(OLDEST_PYTHON[1], newest + 1)]


def _named_minors(package: Package) -> list[int]:
    """The minor versions of Python 3 that the classifiers name."""
    minors = []
    for classifier in package.classifiers:
        if found := re.fullmatch(r".*:: Python :: 3\.(\d\d?)", classifier.strip()):
            minors.append(int(found[1]))
    return minors


def is_open_ended(package: Package) -> bool:
    """Whether its Pythons include each new one, tried or not."""
    return not _named_minors(package) and "3.99" in package.python


def python_targets(package: Package, releases: Releases) -> list[Target]:
    """All that requires-python allows, whatever the classifiers say."""
    return supported_pythons(replace(package, classifiers=(), python=package.python & ">=3"), releases)


def minor_of(target: Target) -> str:
    return target.markers["python_version"]


def dependency_ends(package: Package, targets: Sequence[Target], releases: Releases) -> Iterator[DependencyRange]:
    """The oldest and the newest allowed release of each dependency that comes from an index."""
    names = [canonicalize_name(need.name) for need in package.dependencies if not need.url]
    for name in dict.fromkeys(names):
        ranges = {}
        for target in targets:
            allowed = _allowed(package, name, target)
            if allowed is not None:
                ranges[target] = allowed
        if not ranges:
            continue  # it is for another platform
        target = next(iter(ranges))
        guess = DependencyRange(
            name=name, allowed=ranges[target], python=minor_of(target), values=_as_declared(ranges[target])
        )
        try:
            found_ends = _from_index(name, ranges, releases(name))
        except HarnessError as error:
            log.warning("%s\nThe bounds of %s are taken as they are written.", error, name)
            yield guess
            continue
        if not found_ends:
            log.warning("The index has no release of %s%s for these Pythons.", name, guess.allowed)
        yield found_ends or replace(guess, note="the index has no such release")


def _allowed(package: Package, name: str, target: Target) -> SpecifierSet | None:
    named = (r for r in package.dependencies if canonicalize_name(r.name) == name)
    tests = [str(r.specifier) for r in named if _applies(r, target)]
    return SpecifierSet(",".join(tests)) if tests else None


def _applies(requirement: Requirement, target: Target) -> bool:
    try:
        return requirement.marker is None or requirement.marker.evaluate(target.markers)
    except ValueError as error:
        raise UsageError(f"the marker of {requirement} cannot be evaluated: {error}") from None


def _floor(allowed: SpecifierSet) -> str | None:
    bounds = (test.version.removesuffix(".*") for test in allowed if test.operator in (">=", "~=", "=="))
    return max(filter(is_version, bounds), key=Version, default=None)


def _as_declared(allowed: SpecifierSet) -> list[str]:
    """The ends as far as the bounds themselves tell them."""
    floor = _floor(allowed)
    if not floor:
        return ["latest"]
    is_capped = any(test.operator in ("<", "<=", "~=", "==") for test in allowed)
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
    if not any(test.operator[0] in ">~=" for test in allowed):
        return "no lower bound is declared; `compatgrid bounds` finds one"
    if oldest != first_allowed:
        return f"{oldest} is the first with a wheel for this Python"
    return ""


def widest_value(version: str, allowed: SpecifierSet, releases: Sequence[Release]) -> str:
    """The widest floating value that stays within the bounds."""
    later = [release.version for release in releases if Version(release.version) > Version(version)]
    major, minor = Version(version).major, Version(version).minor
    for value, beyond in (
        ("latest", "99999999"),
        (f"{major}.*", f"{major}.9999"),
        (f"{major}.{minor}.*", f"{major}.{minor}.9999"),
    ):
        reach = SpecifierSet("" if value == "latest" else f"=={value}")
        if version in reach and all(other in allowed for other in [*reach.filter(later), beyond]):
            return value
    return version
