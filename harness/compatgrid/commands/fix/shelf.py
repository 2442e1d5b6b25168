"""What the indexes offer by the last day: releases, their dates and their requirements."""

from collections.abc import Iterable, Sequence
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.run_context import Once, in_parallel
from compatgrid.index.release_contents import UnreadableRelease, has_module
from compatgrid.model.cell import Cell
from compatgrid.model.releases import File, Release
from compatgrid.model.target import Target
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.project.module_names import PUBLISHED_AS, package_spellings
from compatgrid.resolve.pins import dated_cutoff
from compatgrid.resolve.wheel_requirements import declared_requirements, requirements_of

PYTHON = "python"  # a search moves it like a package
PYTHON_3_6_DAY = "2016-12-23"
LARGEST_TO_BUILD = 1_500_000  # bytes of a compiled wheel. The source of a larger one takes minutes to compile
FETCHES = 8  # how many pages or wheels are read at once


class Shelf:
    def __init__(self, runner: CellRunner, cell: Cell) -> None:
        """The cell's `as_of` is the last day."""
        self._runner = runner
        self._cell = cell
        self._cutoff = dated_cutoff(cell)
        self._releases: Once[list[Release]] = Once()
        self._by_version: Once[dict[Version, Release]] = Once()
        self._usable: Once[list[Release]] = Once()

    @property
    def dates(self) -> dict[str, Any]:
        """The settings that take releases as of the last day, and build tools as the user asked."""
        return {"as_of": self._cell.settings.as_of, "build_as_of": self._cell.settings.build_as_of}

    def releases(self, name: str) -> list[Release]:
        """Returns every release, oldest first, whether or not it can be used."""
        return self._releases.get(name, lambda: self._runner.catalog.releases(name, self._cell))

    def fetch(self, names: Iterable[str]) -> None:
        """Reads many packages' pages at once, which is faster than one by one."""
        in_parallel(self.releases, list(names), FETCHES)

    def find(self, name: str, version: str) -> Release | None:
        """Returns the release with this version. `2.1.0+cu121` is taken for 2.1.0."""

        def by_version() -> dict[Version, Release]:
            return {_public(release.version): release for release in reversed(self.releases(name))}

        return self._by_version.get(name, by_version).get(_public(version))

    def first_of_series(self, name: str, series: str) -> Release | None:
        """Returns the first release whose version goes on from this one, since `1.16` may stand for 1.16.3."""
        for release in self.releases(name):
            if release.version.startswith(f"{series}."):
                return release
        return None

    def day_of(self, name: str, version: str) -> str | None:
        release = self.find(name, version)
        if release and release.released:
            return release.released[:10]
        return None

    def usable(self, name: str, target: Target) -> list[Release]:
        """Returns the releases that a search may move to, oldest first: those at hand that are final and not yanked."""

        def find_usable() -> list[Release]:
            offered = [release for release in self.at_hand(name, target) if not release.yanked]
            return [release for release in offered if not Version(release.version).is_prerelease]

        return self._usable.get((name, target), find_usable)

    def usable_versions(self, name: str, target: Target) -> list[str]:
        return [release.version for release in self.usable(name, target)]

    def at_hand(self, name: str, target: Target) -> list[Release]:
        """Returns the releases that were out by the last day and are worth installing there, oldest first."""
        out = [release for release in self.releases(name) if not self._is_too_new(release)]
        if name == PYTHON:
            return out
        outdated = _outdated_source(out)
        return [release for release in out if release.version not in outdated and self.installs(name, release, target)]

    def _is_too_new(self, release: Release) -> bool:
        return bool(self._cutoff and release.released and release.released > self._cutoff)

    def installs(self, name: str, release: Release, target: Target) -> bool:
        """Whether the release has a wheel for the target, or source that is quick to build. That build may yet fail."""
        file = target.best(release.files)
        if not file:
            return False
        return file.is_wheel or not self._is_slow_to_build(name, release)

    def _is_slow_to_build(self, name: str, release: Release) -> bool:
        """Goes by the release's compiled wheels for other Pythons, or else by those of the next that has any."""
        releases = self.releases(name)
        for later in releases[releases.index(release) :]:
            sizes = [wheel.size or LARGEST_TO_BUILD for wheel in _compiled_wheels(later)]
            if sizes:
                return min(sizes) >= LARGEST_TO_BUILD
        return False

    def first_wheel_day(self, name: str, target: Target) -> str | None:
        """Returns the day on which a compiled package first had a wheel for the target."""
        if not any(_compiled_wheels(release) for release in self.releases(name)):
            return None
        files = [target.best(release.files) for release in self.usable(name, target)]
        return min((file.uploaded[:10] for file in files if file and file.is_wheel and file.uploaded), default=None)

    def requirements(self, name: str, version: str, target: Target) -> list[Requirement]:
        """Returns what a release requires, as far as one of its wheels tells."""
        return requirements_of(self._metadata(name, version, target), target)

    def optional_dependencies(self, name: str, version: str, target: Target) -> set[str]:
        """Returns every package that a release names, under any extra."""
        return {canonicalize_name(need.name) for need in declared_requirements(self._metadata(name, version, target))}

    def _metadata(self, name: str, version: str, target: Target) -> bytes:
        release = self.find(name, version)
        wheel = wheel_of(release, target) if release else None
        return self._runner.catalog.metadata(wheel) if wheel else b""

    def provider_of(self, module: str, target: Target) -> str | None:
        """Returns the package that provides a top-level module, if one has a name like the module's."""
        for name in package_spellings(module):
            releases = self.usable(name, target)
            if not releases:
                continue
            # Source may keep its modules anywhere, so there the module's very name will do.
            is_its_source = name == canonicalize_name(module) and not wheel_of(releases[-1], target)
            if is_its_source or name in PUBLISHED_AS.get(module, ()) or self.provides(releases[-1], module, target):
                return name
        return None

    def provides(self, release: Release, module: str, target: Target) -> bool:
        """Whether the release's files hold this top-level module. A name alone is no evidence."""
        file = file_to_read(release, target)
        if not file:
            return False
        try:
            return has_module(self._runner.catalog.index, file, module)
        except UnreadableRelease:
            return False


def _public(version: str) -> Version:
    return Version(Version(version).public)


def _compiled_wheels(release: Release) -> list[File]:
    return [file for file in release.files if file.is_wheel and "-any." not in file.filename]


def _outdated_source(releases: Sequence[Release]) -> set[str]:
    """Returns the versions with no wheel that were already replaced when the oldest Python of any cell came out.

    They are slow to try, and seldom build.
    """
    early = [release for release in releases if (release.released or "9999") < PYTHON_3_6_DAY]
    return {release.version for release in early[:-1] if not any(file.is_wheel for file in release.files)}


def newest_by(day: str, releases: Sequence[Release]) -> Release:
    """Returns the newest of these sorted releases that was out by the day, or the first if none was."""
    for release in reversed(releases):
        if (release.released or "")[:10] <= day:
            return release
    return releases[0]


def wheel_of(release: Release, target: Target) -> File | None:
    """Returns the wheel that installs there, or else any of the release's wheels."""
    wheels = [file for file in release.files if file.is_wheel]
    if not wheels:
        return None
    return target.best(wheels) or wheels[-1]


def file_to_read(release: Release, target: Target) -> File | None:
    """Returns a wheel of the release, of which a part can be fetched alone, or else its source."""
    return wheel_of(release, target) or next(iter(release.files), None)
