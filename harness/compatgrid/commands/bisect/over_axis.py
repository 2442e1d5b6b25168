"""Bisects one axis of a cell: a package, Python, or any other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.commands.bisect.releases_between import Releases, releases_between, spelled
from compatgrid.commands.bisect.result import Bisection, Untested
from compatgrid.model.axes import (
    FLOATING,
    WRITER,
    is_any_package,
    is_python,
    is_version,
    kind_of,
    package_of,
    split_python,
    without_writer,
)
from compatgrid.model.cell import Cell
from compatgrid.search.line import Mark
from compatgrid.search.pinning import pinned


def bisect_axis(
    bisector: Bisector, cell: Cell, axis: str, good: str, bad: str, listed: Sequence[str]
) -> Iterator[Bisection]:
    """An axis that has no releases is searched along the values `listed` for it."""
    releases = Releases(bisector, axis, cell)

    def cell_with(value: str, needed: Mapping[str, str]) -> Cell:
        varied = pinned(cell, {axis: value}, as_axes=True)
        owner, _ = varied.owner_of(axis)
        pins = [f"{name}=={version}" for name, version in needed.items()]
        held = owner.vary(requirements=(*owner.settings.requirements, *pins))
        return held if owner is varied else varied.with_writer(held).vary()

    def candidates(values: Sequence[str]) -> Candidates:
        return releases.candidates(values, cell_with)

    def search(line: Candidates, untested: Sequence[Untested] = ()) -> Iterator[Bisection]:
        for bracket in line.narrow():
            yield Bisection(
                over=releases.name,
                last_good=line.values[bracket.good],
                first_bad=line.values[bracket.bad],
                suspects=(releases.change(line.values, bracket),),
                untested=(*untested, *line.untested()),
                good_cell=bisector.record(line[bracket.good]),
                bad_cell=bisector.record(line[bracket.bad]),
            )

    line = candidates(_values(bisector, cell, axis, good, bad, listed, releases))
    bisector.check_ends(line[0], line[-1])
    for finding in search(line):
        yield finding
    patches = _patches(finding, releases.versions) if is_python(axis) else []
    if patches:
        # A minor version runs as its newest patch, so the boundary may lie among the patches of the newer one.
        is_fix = finding.last_good != patches[0]
        if bisector.ask([candidates(patches)[1]]) != [Mark.GOOD if is_fix else Mark.BAD]:
            untested = finding.untested
            for finding in search(candidates(patches[::-1] if is_fix else patches), untested):
                yield finding
    sides = candidates([str(finding.last_good), str(finding.first_bad)])
    bisector.confirm([sides[0], sides[1]])
    yield replace(finding, culprits=finding.suspects, suspects=())


def _values(
    bisector: Bisector, cell: Cell, axis: str, good: str, bad: str, listed: Sequence[str], releases: Releases
) -> list[str]:
    """The values to search, in order from the good end to the bad."""
    if is_python(axis):
        good_version, good_build = split_python(good)
        bad_version, bad_build = split_python(bad)
        if good_build and good_build == bad_build:
            versions = _values(bisector, cell, axis, good_version, bad_version, listed, releases)
            return [f"{version}t" for version in versions]
        if good_build != bad_build:
            if good_version != bad_version:
                raise UsageError(
                    f"{good} and {bad} differ in both version and free threading;"
                    f" compare {good_version} with {good_version}t first"
                )
            return [good, bad]

    if not is_any_package(axis) and not is_python(axis):
        values = _listed_between(axis, good, bad, listed)
    elif is_python(axis) and good.count(".") == bad.count(".") == 1:
        minors = list(dict.fromkeys(version.rpartition(".")[0] for version in releases.versions))
        values = releases_between(minors, _existing(axis, good, minors), _existing(axis, bad, minors))
    else:
        first = _end(bisector, cell, axis, good, releases.versions)
        last = _end(bisector, cell, axis, bad, releases.versions)
        values = releases.between(first, last)
    if values[0] == values[-1]:
        raise UsageError(f"--good and --bad are both {package_of(axis)} {values[0]}; give two different values")
    return values


def _listed_between(axis: str, good: str, bad: str, listed: Sequence[str]) -> list[str]:
    """For an axis that has no releases, the matrix's values from good to bad."""
    if without_writer(axis) == "cuda":
        order = sorted({good, bad, *listed}, key=Version)
    elif good in listed and bad in listed:
        order = list(dict.fromkeys(listed))
    else:
        order = [good, bad]
    if order.index(good) > order.index(bad):
        order.reverse()
    return order[order.index(good) : order.index(bad) + 1]


def _end(bisector: Bisector, cell: Cell, axis: str, value: str, versions: Sequence[str]) -> str:
    """An end as an exact value: `latest`, or Python's 3.12, becomes the release that it stands for."""
    name = package_of(axis)
    is_floating = value.count(".") < 2 if is_python(axis) else kind_of(value) in FLOATING
    if not is_floating:
        return _existing(name, value, versions) if is_version(value) else value
    floating = pinned(cell, {axis: value}, as_axes=True)
    key = next(key for key in floating.axes if package_of(key) == name)
    version = bisector.runner.catalog.resolve(floating, key)
    if not version:
        raise UsageError(f"{name} has no release for {value} that installs here; give an exact version")
    return version


def _existing(name: str, value: str, versions: Sequence[str]) -> str:
    if not versions:
        raise UsageError(f"--over {name}: the index has no such project; give a package, an axis, date or freeze")
    version = spelled(versions, value)
    if not version:
        below = [other for other in versions if Version(other) < Version(value)]
        above = [other for other in versions if Version(other) > Version(value)]
        raise UsageError(f"{name} has no release {value}; the nearest: {', '.join(below[-1:] + above[:1])}")
    return version


def _patches(finding: Bisection, versions: Sequence[str]) -> list[str]:
    """Where two minor versions of Python are the boundary: the older, and then each patch of the newer."""
    good, build = split_python(str(finding.last_good))
    bad, _ = split_python(str(finding.first_bad))
    older, newer = sorted([good, bad], key=Version)
    newest = finding.good_cell if newer == good else finding.bad_cell
    if newest and finding.over.startswith(WRITER):
        newest = newest.writers_view
    if good == bad or newer.count(".") > 1 or not newest or not newest.python:
        return []
    patches = [v for v in versions if v.startswith(f"{newer}.") and Version(v) < Version(newest.python)]
    return [version + build for version in (older, *patches, newest.python)] if patches else []
