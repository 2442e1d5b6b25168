"""The values of an axis that lie between two ends."""

from collections.abc import Mapping, Sequence

from packaging.version import Version

from harness.model.axes import is_package, is_version
from harness.model.cell import Cell
from harness.model.change import VersionChange
from harness.pipeline.runner import CellRunner

Dates = Mapping[str, str | None]
"""Each release of an axis, oldest first, with its day."""


def release_dates(runner: CellRunner, axis: str, cell: Cell) -> Dates:
    if axis == "python":  # its dates are those of conda-forge's builds, which would mislead
        return dict.fromkeys(release.version for release in runner.catalog.releases(axis, cell))
    releases = runner.catalog.releases(axis, cell) if is_package(axis) else []
    return {release.version: release.released and release.released[:10] for release in releases}


def releases_between(dates: Dates, good: str, bad: str) -> list[str]:
    """From good to bad, both included. `none` is older than every release, and a path or a URL is newer.

    Pre-releases count only where an end is one of the same release, since nobody's resolver would pick them.
    """
    ends = [Version(end) for end in (good, bad) if is_version(end)]
    if not ends:
        return [good, bad]

    def place(value: str) -> tuple[int, Version]:
        return (1, Version(value)) if is_version(value) else (0 if value == "none" else 2, ends[0])

    wanted = {end.release for end in ends if end.is_prerelease}
    low, high = sorted([place(good), place(bad)])
    inside = [
        version
        for version in dates
        if low < place(version) < high and (not Version(version).is_prerelease or Version(version).release in wanted)
    ]
    return [good, *sorted(inside, key=Version, reverse=place(good) > place(bad)), bad]


def spelled(dates: Dates, version: str) -> str | None:
    """The release as the index spells it. One that has only builds, such as 2.1.0+cpu, is one of those."""
    same = (other for other in dates if Version(other) == Version(version))
    builds = (other for other in reversed(list(dates)) if Version(Version(other).public) == Version(version))
    return next(same, None) or next(builds, None)


def change_at(name: str, values: Sequence[str], good: int, bad: int, dates: Dates) -> VersionChange:
    old, new = values[good], values[bad]
    return VersionChange(name, old, new, dates.get(old), dates.get(new), between=tuple(values[good + 1 : bad]))
