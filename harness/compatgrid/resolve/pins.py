"""Turns a cell's axes and `with` into a request, with each floating value pinned."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unavailable
from compatgrid.cuda.cupy import distribution, distributions
from compatgrid.index.client import Index
from compatgrid.index.http import local_path, usable_url
from compatgrid.index.torch_indexes import torch_index
from compatgrid.model.axes import DIRECT, FLOATING, ValueKind, kind_of, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.dates import day_or_instant, last_second
from compatgrid.model.lock import Artifact
from compatgrid.model.record import timestamp
from compatgrid.model.releases import File, Release
from compatgrid.model.target import Target
from compatgrid.resolve.hashes import check_local_file, check_release, hashes_for, split_hash
from compatgrid.resolve.request import Builder, Request

LONG_AGO = "2000-01-01T00:00:00Z"


def end_of(day: str) -> str | None:
    """Returns the cut-off for a day. A day that is not over cuts nothing off."""
    return _if_past(last_second(day[:10]))


def _if_past(instant: str) -> str | None:
    return instant if instant < timestamp() else None


def dated_cutoff(cell: Cell) -> str | None:
    """Returns the cut-off of a cell whose `as_of` is a day or an instant. That of `release` needs the index."""
    if cell.settings.as_of in ("today", "release"):
        return None
    return _if_past(last_second(cell.settings.as_of))


def name_of(axis: str, cell: Cell) -> str:
    """Returns the name under which the index has an axis's package, such as cupy-cuda12x for `cupy`."""
    return distribution(package_of(axis), cell.axes.get("cuda"), cell.axes.get(axis), cell.settings.as_of)


def indexes_of(cell: Cell) -> dict[str, str]:
    """Returns the index of each package that has its own, by `torch_backend` or by `indexes`."""
    indexes = {name_of(name, cell): url for name, url in cell.settings.indexes.items()}
    if cell.torch_backend:
        indexes |= dict.fromkeys(cell.torch_packages, torch_index(cell.torch_backend))
    return indexes


def files_before(release: Release, cutoff: str | None) -> Sequence[File]:
    if cutoff is None:
        return release.files
    return [file for file in release.files if file.uploaded and file.uploaded <= cutoff]


def no_project(name: str) -> Unavailable:
    message = f"the index has no project named {name}"
    similar_axes = get_close_matches(name, ("python", "device", "cuda"), n=1, cutoff=0.7)
    if similar_axes:
        message += f"; did you mean the axis {similar_axes[0]!r}?"
    return Unavailable(message, blamed=[name])


def dated_releases(index: Index, name: str, cutoff: str | None, own: str | None) -> tuple[Release, ...]:
    """Returns a project's releases. Raises HarnessError if the newest by the cut-off is unknown for want of dates."""
    project = index.project(name, cutoff=cutoff, index=own)
    if not cutoff or not project.releases:
        return project.releases
    if not any(release.released for release in project.releases):
        raise HarnessError(f"the index gives no upload dates for {name}, which as_of needs; pin it, or drop as_of")
    for release in reversed(project.releases):
        if release.yanked or Version(release.version).is_prerelease:
            continue
        if release.version in project.undated:
            raise HarnessError(
                f"an index gives no upload date for {name} {release.version}, which as_of needs; "
                "pin it, name its index in `indexes`, or drop as_of"
            )
        if release.released and release.released <= cutoff:
            break
    return project.releases


def releases_on_offer(index: Index, name: str, cutoff: str | None, request: Request) -> Sequence[Release]:
    """Returns a project's releases. One that is taken to have been yanked after the cut-off is not yanked yet.

    An index gives no date for a yank. It is taken to come with the next release, or after `yanked_after` days.
    """
    releases = dated_releases(index, name, cutoff, request.indexes.get(name))
    if not cutoff or not request.yanked_after:
        return releases
    offered = []
    superseded = ""  # the time of the latest upload of a higher version
    for release in reversed(releases):
        if release.released and release.released <= cutoff:
            age = datetime.fromisoformat(cutoff) - datetime.fromisoformat(release.released)
            if release.yanked and age.days < request.yanked_after and superseded < release.released:
                files = tuple(file._replace(yanked=False) for file in release.files)
                release = release._replace(yanked=False, files=files)
            if not Version(release.version).is_prerelease:
                superseded = max(superseded, release.released or "")
        offered.append(release)
    return offered[::-1]


def find_release(index: Index, name: str, version: str, request: Request) -> Release | None:
    """Returns the release that `name==version` takes: that very version, or else its last local build."""
    matching = matching_releases(index, name, version, request)
    return matching[0] if matching else None


def matching_releases(index: Index, name: str, version: str, request: Request) -> list[Release]:
    """Returns the releases that satisfy `name==version`: that very version, and then its local builds, last first."""
    # A stored page may be older than the pin, so a miss is checked against a fresh one.
    cutoffs = [request.cutoff, None] if request.cutoff else [None]
    for cutoff in cutoffs:
        releases = index.releases(name, cutoff=cutoff, index=request.indexes.get(name))
        versions = tuple(release.version for release in releases)
        matching = [releases[position] for position in _matching_positions(version, versions)]
        if matching:
            exact = [release for release in matching if Version(release.version) == Version(version)]
            return exact + [release for release in reversed(matching) if release not in exact]
    return []


@lru_cache(1024)
def _matching_positions(pin: str, versions: tuple[str, ...]) -> list[int]:
    wanted = SpecifierSet(f"=={pin}")
    return [position for position, version in enumerate(versions) if wanted.contains(version, prereleases=True)]


def index_request(cell: Cell, target: Target, index: Index) -> Request:
    """Returns all that the cell wants from an index, with each floating value pinned."""
    request = base_request(cell, target, index)
    pins = []
    oldest = []  # these depend on all the rest, so they are pinned once that has been resolved
    for axis, value in cell.packages.items():
        if value == "oldest":
            oldest.append(_name_with_extras(axis, cell))
        elif kind_of(value) in FLOATING:
            version = newest(name_of(axis, cell), value, request, target, index)
            pins.append(_requirement(axis, cell, version))
    if cell.settings.as_of == "release" and not request.pins:
        cutoff = _release_day(replace(request, requirements=tuple(pins)), index)
        request = replace(request, cutoff=cutoff)
    return replace(request, requirements=(*request.requirements, *pins, *oldest))


def request_for(cell: Cell, target: Target, index: Index, builder: Builder) -> Request:
    """Returns the cell's whole request. Its paths, git refs and addresses are built or fetched, and pinned."""
    request = replace(index_request(cell, target, index), hashes=hashes_for(cell, target))
    requirements = set(request.requirements)
    wheels = []
    for axis, value in _direct_values(cell, target).items():
        wheel = _direct_wheel(axis, value, cell, request, target, index, builder)
        wheels.append(wheel)
        requirements.add(_requirement(axis, cell, wheel.version))
    return replace(request, requirements=tuple(sorted(requirements)), direct=tuple(wheels))


def _direct_values(cell: Cell, target: Target) -> dict[str, str]:
    """Returns the paths, git refs and addresses of the axes and of `with`, by the package with its extras."""
    values = {axis: value for axis, value in cell.packages.items() if kind_of(value) in DIRECT}
    for wanted in _applicable(cell, target):
        if wanted.url:
            extras = f"[{','.join(wanted.extras)}]" if wanted.extras else ""
            values[canonicalize_name(wanted.name) + extras] = wanted.url
    return values


def _direct_wheel(
    axis: str, value: str, cell: Cell, request: Request, target: Target, index: Index, builder: Builder
) -> Artifact:
    """Builds or fetches the wheel for one such value. Its hashes are checked before any of its code runs."""
    name = name_of(axis, cell)
    if kind_of(value) is not ValueKind.PATH:
        index.http.register_credentials(value)  # git's too, so that its secrets are known
        value = usable_url(value, axis)
    hashes = list(request.hashes.get(name, ()))
    if kind_of(value) is ValueKind.URL:
        value, in_address = split_hash(name, value)
        hashes += in_address

    if value.startswith(("http://", "https://")):  # a wheel, of which no code runs while it is fetched
        wheel = builder.from_value(name, value, request)
        check_release(wheel, hashes, target, index)
        return wheel
    path = None if kind_of(value) is ValueKind.GIT else cell.scenario.root / (local_path(value) or value)
    check_local_file(name, path, hashes)
    return builder.from_value(name, value, request)


def base_request(cell: Cell, target: Target, index: Index) -> Request:
    """Returns all that needs no choosing: exact pins, `with`, and the cut-off."""
    requirements = []
    absent: list[str] = []
    for axis, value in cell.packages.items():
        if kind_of(value) is ValueKind.EXACT:
            requirements.append(_requirement(axis, cell, value))
        elif value == "none":
            absent += distributions(package_of(axis), None)
    requirements += [str(wanted) for wanted in _applicable(cell, target) if not wanted.url]
    request = Request(
        requirements=tuple(requirements),
        constraints=cell.settings.constraints,
        cutoff=dated_cutoff(cell),
        yanked_after=cell.settings.yanked_after,
        absent=tuple(absent),
        override=tuple(name_of(name, cell) for name in cell.settings.override),
        ignore_bounds=cell.settings.ignore_bounds,
        indexes=indexes_of(cell),
        build_as_of=cell.settings.build_as_of,
        build_constraints=cell.settings.build_constraints,
    )
    if cell.settings.as_of == "release":
        return replace(request, cutoff=_release_day(request, index))
    return request


def newest(name: str, value: str, request: Request, target: Target, index: Index) -> str:
    """Returns the version that `latest`, `pre` or `1.23.*` stands for. Raises Unavailable if there is none."""
    cutoff = request.cutoff_for(name)
    releases = releases_on_offer(index, name, cutoff, request)
    wanted = SpecifierSet(f"=={value}" if kind_of(value) is ValueKind.WILDCARD else "", prereleases=True)
    fitting = [release for release in reversed(releases) if not release.yanked and release.version in wanted]
    if value != "pre":
        fitting = [release for release in fitting if not Version(release.version).is_prerelease]
    for release in fitting:
        file = target.best(files_before(release, cutoff))
        if file and not file.yanked:
            return release.version

    index.check_whole([name])
    if not releases:
        index.check_address(name, request.indexes.get(name))
        raise no_project(name)
    if cutoff and any(target.best(release.files) for release in fitting):
        message = f"as_of {day_or_instant(cutoff)} rules out every release for {name} {value} that installs on {target}"
        raise Unavailable(message, blamed=[name])
    raise Unavailable(f"{name} {value} has no release that installs on {target}", blamed=[name])


def _applicable(cell: Cell, target: Target) -> list[Requirement]:
    """Returns the requirements of `with` whose markers hold. Each loses its marker, and is renamed by `name_of`."""
    requirements = []
    for wanted in map(Requirement, cell.settings.requirements):
        if wanted.marker is None or wanted.marker.evaluate(target.markers):
            wanted.name = name_of(canonicalize_name(wanted.name), cell)
            wanted.marker = None
            requirements.append(wanted)
    return requirements


def _name_with_extras(axis: str, cell: Cell) -> str:
    extras = axis.removeprefix(package_of(axis))
    return name_of(axis, cell) + extras


def _requirement(axis: str, cell: Cell, version: str) -> str:
    return f"{_name_with_extras(axis, cell)}=={version}"


def _release_day(request: Request, index: Index) -> str | None:
    """Returns the cut-off for `as_of: release`: the end of the day of the newest pinned release."""
    stored = replace(request, cutoff=LONG_AGO)  # a release's date never changes, so any stored page will do
    releases = []
    for name, pin in request.pins.items():
        if not request.follows_as_of(name):
            continue
        if release := find_release(index, name, pin, stored):
            releases.append(release)
    days = [release.released for release in releases if release.released]
    if releases and not days:
        raise HarnessError("the index gives no upload dates, which `as_of: release` needs; drop as_of")
    return end_of(max(days)) if days else None
