"""What the indexes offer by the last day: releases, their dates and their requirements."""

from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.run_context import Once, in_parallel
from compatgrid.commands.fix.module_names import PUBLISHED_AS, package_spellings
from compatgrid.index.wheel_archives import UnreadableWheel, open_wheel
from compatgrid.model.cell import Cell
from compatgrid.model.releases import File, Release
from compatgrid.model.target import Target
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.resolve.pins import dated_cutoff
from compatgrid.resolve.wheel_requirements import declared_requirements, requirements_of

PYTHON = "python"  # a search moves it like a package
PYTHON_3_6_DAY = "2016-12-23"
FETCHES = 8  # how many pages or wheels are read at once


class Shelf:
    def __init__(self, runner: CellRunner, cell: Cell) -> None:
        """The cell's `as_of` is the last day."""
        self._runner = runner
        self._cell = cell
        self._cutoff = dated_cutoff(cell)
        self._releases: Once[list[Release]] = Once()
        self._usable: Once[list[Release]] = Once()

    def releases(self, name: str) -> list[Release]:
        """Returns every release, oldest first, whether or not it can be used."""
        return self._releases.get(name, lambda: self._runner.catalog.releases(name, self._cell))

    def fetch(self, names: Iterable[str]) -> None:
        """Reads many packages' pages at once, which is faster than one by one."""
        in_parallel(self.releases, list(names), FETCHES)

    def find(self, name: str, version: str) -> Release | None:
        """Returns the release with this version. `2.1.0+cu121` is taken for 2.1.0."""
        public = Version(Version(version).public)
        for release in self.releases(name):
            if Version(Version(release.version).public) == public:
                return release
        return None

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

    def usable(self, name: str, target: Target, *, with_yanked: bool = False) -> list[Release]:
        """Returns the releases that a search may move to, oldest first.

        They are final, not yanked, out by the last day, and need no compiler.
        """
        releases = self._usable.get((name, target), lambda: self._find_usable(name, target))
        return [release for release in releases if with_yanked or not release.yanked]

    def prereleases(self, name: str) -> list[Release]:
        """Returns the pre-releases that were out by the last day, oldest first. No search moves to one."""
        out = [release for release in self.releases(name) if not self._is_too_new(release)]
        return [release for release in out if Version(release.version).is_prerelease]

    def usable_versions(self, name: str, target: Target) -> list[str]:
        return [release.version for release in self.usable(name, target)]

    def _find_usable(self, name: str, target: Target) -> list[Release]:
        usable = []
        for release in self.releases(name):
            if self._is_too_new(release) or Version(release.version).is_prerelease:
                continue
            if name == PYTHON or (self.installs(name, release, target) and not _is_ancient_source(release)):
                usable.append(release)
        return usable

    def _is_too_new(self, release: Release) -> bool:
        return bool(self._cutoff and release.released and release.released > self._cutoff)

    def installs(self, name: str, release: Release, target: Target) -> bool:
        """Whether the release installs there without compiling anything."""
        file = target.best(release.files)
        if not file:
            return False
        return file.is_wheel or not self._is_compiled(name)

    def first_wheel_day(self, name: str, target: Target) -> str | None:
        """Returns the day on which a compiled package first had a wheel for the target."""
        if not self._is_compiled(name):
            return None
        wheels = [target.best(release.files) for release in self.usable(name, target)]
        return min((wheel.uploaded[:10] for wheel in wheels if wheel and wheel.uploaded), default=None)

    def _is_compiled(self, name: str) -> bool:
        for release in self.releases(name):
            if any(file.is_wheel and "-any." not in file.filename for file in release.files):
                return True
        return False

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
            if releases and (name in PUBLISHED_AS.get(module, ()) or self._provides(releases[-1], module, target)):
                return name
        return None

    def _provides(self, release: Release, module: str, target: Target) -> bool:
        """A name alone is no evidence. Source cannot be looked into, so it must have the module's very name."""
        wheel = wheel_of(release, target)
        if not wheel:
            stem = release.files[0].filename.rpartition("-")[0]
            return stem.lower().replace("-", "_") == module.lower()
        try:
            with open_wheel(self._runner.catalog.index, wheel) as archive:
                paths = archive.namelist()
        except UnreadableWheel:
            return False
        return any(path.startswith((f"{module}/", f"{module}.")) for path in paths)


def _is_ancient_source(release: Release) -> bool:
    """Source from before the oldest Python that a cell can have is slow to try, and seldom builds."""
    has_wheel = any(file.is_wheel for file in release.files)
    return not has_wheel and (release.released or "9999") < PYTHON_3_6_DAY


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
