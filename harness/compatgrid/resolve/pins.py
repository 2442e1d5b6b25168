"""Turns a cell's axes and `with` into a request, with each floating value pinned."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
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
from compatgrid.model.axes import DIRECT, FLOATING, ValueKind, kind_of, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.releases import File, Release
from compatgrid.model.target import Target
from compatgrid.resolve.hashes import check_local_file, check_release, hashes_for, split_hash
from compatgrid.resolve.request import Builder, Request

LONG_AGO = "2000-01-01T00:00:00Z"


def end_of(day: str) -> str | None:
    """The cut-off for a day. A day that is not over cuts nothing off."""
    return f"{day[:10]}T23:59:59Z" if day[:10] < datetime.now(UTC).date().isoformat() else None


def dated_cutoff(cell: Cell) -> str | None:
    return None if cell.settings.as_of in ("today", "release") else end_of(cell.settings.as_of)


def name_of(axis: str, cell: Cell) -> str:
    return distribution(package_of(axis), cell.axes.get("cuda"), cell.axes.get(axis), cell.settings.as_of)


def indexes_of(cell: Cell) -> dict[str, str]:
    return {name_of(name, cell): url for name, url in cell.settings.indexes.items()}


def files_before(release: Release, cutoff: str | None) -> Sequence[File]:
    return release.files if cutoff is None else [f for f in release.files if f.uploaded and f.uploaded <= cutoff]


def no_project(name: str) -> Unavailable:
    message = f"the index has no project named {name}"
    similar_axes = get_close_matches(name, ("python", "device", "cuda"), n=1, cutoff=0.7)
    if similar_axes:
        message += f"; did you mean the axis {similar_axes[0]!r}?"
    return Unavailable(message, blamed=[name])


def dated_releases(index: Index, name: str, cutoff: str | None, own: str | None) -> tuple[Release, ...]:
    """A project's releases. Raises HarnessError if the newest by the cut-off cannot be told for want of dates."""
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
    """A project's releases, where one that is taken to have been yanked after the cut-off is not yanked yet.

    An index gives no date for a yank. It is taken to come with the next release, or after `yanked_after` days.
    """
    releases = dated_releases(index, name, cutoff, request.indexes.get(name))
    if not cutoff or not request.yanked_after:
        return releases
    offered, superseded = [], ""  # the time of the latest upload of a higher version
    for release in reversed(releases):
        if release.released and release.released <= cutoff:
            age = datetime.fromisoformat(cutoff) - datetime.fromisoformat(release.released)
            if release.yanked and age.days < request.yanked_after and superseded < release.released:
                release = release._replace(yanked=False, files=tuple(f._replace(yanked=False) for f in release.files))
            if not Version(release.version).is_prerelease:
                superseded = max(superseded, release.released or "")
        offered.append(release)
    return offered[::-1]


def find_release(index: Index, name: str, version: str, request: Request) -> Release | None:
    """A stored page may be older than the pin, so a miss is checked against a fresh one."""
    for cutoff in dict.fromkeys([request.cutoff, None]):
        releases = index.releases(name, cutoff=cutoff, index=request.indexes.get(name))
        found = [releases[n] for n in _pinned_among(version, tuple(release.version for release in releases))]
        if found:
            return next((release for release in found if Version(release.version) == Version(version)), found[-1])
    return None


@lru_cache(1024)
def _pinned_among(pin: str, versions: tuple[str, ...]) -> list[int]:
    wanted = SpecifierSet(f"=={pin}")
    return [n for n, version in enumerate(versions) if wanted.contains(version, prereleases=True)]


def index_request(cell: Cell, target: Target, index: Index) -> Request:
    """All that the cell wants from an index, with each floating value pinned."""
    request = base_request(cell, target, index)
    floating = [
        _requirement(axis, cell, newest(name_of(axis, cell), value, request, target, index))
        for axis, value in cell.packages.items()
        if kind_of(value) in FLOATING and value != "oldest"
    ]
    if cell.settings.as_of == "release" and not request.pins:
        request = replace(request, cutoff=_release_day(replace(request, requirements=tuple(floating)), index))
    # `oldest` depends on all the rest, so it is pinned once that has been resolved.
    floating += [name_of(a, cell) + a.removeprefix(package_of(a)) for a, v in cell.packages.items() if v == "oldest"]
    return replace(request, requirements=(*request.requirements, *floating))


def request_for(cell: Cell, target: Target, index: Index, builder: Builder) -> Request:
    request = index_request(cell, target, index)
    values = {axis: value for axis, value in cell.packages.items() if kind_of(value) in DIRECT}
    for wanted in _applicable(cell, target):
        if wanted.url:
            values[canonicalize_name(wanted.name) + (f"[{','.join(wanted.extras)}]" if wanted.extras else "")] = (
                wanted.url
            )
    request = replace(request, hashes=hashes_for(cell, target))
    direct = {}
    for axis, value in values.items():
        name = name_of(axis, cell)
        if kind_of(value) is not ValueKind.PATH:
            index.http.register_credentials(value)  # git's too, so that its secrets are known
            value = usable_url(value, axis)
        hashes = list(request.hashes.get(name, ()))
        if kind_of(value) is ValueKind.URL:
            value, own = split_hash(name, value)
            hashes += own
        if value.startswith(("http://", "https://")):  # a wheel, of which no code runs while it is fetched
            direct[axis] = builder.from_value(name, value, request)
            check_release(direct[axis], hashes, target, index)
        else:
            path = None if kind_of(value) is ValueKind.GIT else cell.scenario.root / (local_path(value) or value)
            check_local_file(name, path, hashes)
            direct[axis] = builder.from_value(name, value, request)
    built = [_requirement(axis, cell, artifact.version) for axis, artifact in direct.items()]
    requirements = tuple(sorted({*request.requirements, *built}))
    return replace(request, requirements=requirements, direct=tuple(direct.values()))


def base_request(cell: Cell, target: Target, index: Index) -> Request:
    """All that needs no choosing: exact pins, `with`, and the cut-off."""
    values = cell.packages.items()
    exact = [_requirement(axis, cell, value) for axis, value in values if kind_of(value) is ValueKind.EXACT]
    request = Request(
        requirements=(*exact, *(str(wanted) for wanted in _applicable(cell, target) if not wanted.url)),
        constraints=cell.settings.constraints,
        cutoff=dated_cutoff(cell),
        yanked_after=cell.settings.yanked_after,
        absent=tuple(
            name for axis, value in values if value == "none" for name in distributions(package_of(axis), None)
        ),
        override=tuple(name_of(name, cell) for name in cell.settings.override),
        ignore_bounds=cell.settings.ignore_bounds,
        indexes=indexes_of(cell),
        build_as_of=cell.settings.build_as_of,
        build_constraints=cell.settings.build_constraints,
    )
    return replace(request, cutoff=_release_day(request, index)) if cell.settings.as_of == "release" else request


def newest(name: str, value: str, request: Request, target: Target, index: Index) -> str:
    """What `latest`, `pre` or `1.23.*` stands for."""
    cutoff = request.cutoff_for(name)
    releases = releases_on_offer(index, name, cutoff, request)
    wanted = SpecifierSet(f"=={value}" if kind_of(value) is ValueKind.WILDCARD else "", prereleases=True)
    fitting = [
        release
        for release in reversed(releases)
        if not release.yanked
        and release.version in wanted
        and (value == "pre" or not Version(release.version).is_prerelease)
    ]
    for release in fitting:
        if (file := target.best(files_before(release, cutoff))) and not file.yanked:
            return release.version
    index.check_whole([name])
    if not releases:
        index.check_address(name, request.indexes.get(name))
        raise no_project(name)
    if cutoff and any(target.best(release.files) for release in fitting):
        message = f"as_of {cutoff[:10]} rules out every release for {name} {value} that installs on {target}"
        raise Unavailable(message, blamed=[name])
    raise Unavailable(f"{name} {value} has no release that installs on {target}", blamed=[name])


def _applicable(cell: Cell, target: Target) -> list[Requirement]:
    """`with`, less what its markers leave out."""
    requirements = []
    for wanted in map(Requirement, cell.settings.requirements):
        if wanted.marker is None or wanted.marker.evaluate(target.markers):
            wanted.name, wanted.marker = name_of(canonicalize_name(wanted.name), cell), None
            requirements.append(wanted)
    return requirements


def _requirement(axis: str, cell: Cell, version: str) -> str:
    return f"{name_of(axis, cell)}{axis.removeprefix(package_of(axis))}=={version}"


def _release_day(request: Request, index: Index) -> str | None:
    stored = replace(request, cutoff=LONG_AGO)  # a release's date never changes, so any stored page will do
    found = [
        find_release(index, name, pin, stored) for name, pin in request.pins.items() if name not in request.indexes
    ]
    days = [release.released for release in found if release and release.released]
    if any(found) and not days:
        raise HarnessError("the index gives no upload dates, which `as_of: release` needs; drop as_of")
    return end_of(max(days)) if days else None
