"""Which releases an axis has, and which one a floating value stands for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from packaging.requirements import InvalidRequirement
from packaging.version import Version

from compatgrid.backends.protocol import Executor
from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.errors import HarnessError, Skipped, Unrunnable
from compatgrid.base.run_context import RunContext
from compatgrid.cuda.cupy import distributions
from compatgrid.cuda.fit import newest_cuda
from compatgrid.cuda.toolkit import stub_release
from compatgrid.index.client import Index
from compatgrid.index.config import read_index_config
from compatgrid.index.metadata import read_headers
from compatgrid.model.axes import FLOATING, Axis, family, is_conda, is_version, kind_of, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock, Runtime
from compatgrid.model.releases import File, Release
from compatgrid.model.system_python import SYSTEM
from compatgrid.model.target import Platform, listing_platform
from compatgrid.resolve.conda_packages import CondaResolver
from compatgrid.resolve.pins import (
    base_request,
    dated_cutoff,
    dated_releases,
    index_request,
    indexes_of,
    name_of,
    newest,
)
from compatgrid.resolve.request import Request
from compatgrid.resolve.runtime import RuntimeSolver
from compatgrid.resolve.server_runtimes import ServerResolver
from compatgrid.resolve.system_packages import pin_installed


class IndexCatalog:
    def __init__(
        self,
        index: Index,
        runtimes: RuntimeSolver,
        executor: Executor | None,
        lock: Callable[[Cell], Lock] | None = None,
    ) -> None:
        """Without `lock`, it cannot tell what `oldest` stands for."""
        self._index = index
        self._runtimes = runtimes
        self._executor = executor
        self._lock = lock

    @property
    def index(self) -> Index:
        return self._index

    def python(self, cell: Cell) -> Runtime:
        """Returns the cell's runtime: its Python, with its conda packages."""
        return self._conda(cell).runtime() if cell.uses_conda else self._plain_python(cell)

    def servers(self, cell: Cell) -> dict[str, Runtime]:
        """Returns the runtime of each of the cell's services."""
        if not cell.services:
            return {}
        cutoff = dated_cutoff(cell)
        if cell.settings.as_of == "release":
            cutoff = index_request(cell, self._plain_python(cell).target, self._index).cutoff
        return ServerResolver(self._runtimes, cell, self._platform(cell.settings.base_image), cutoff).runtimes()

    def dated(self, cell: Cell) -> Cell:
        """Replaces `as_of: release` with a day, if conda packages must follow it or may decide it."""
        if not cell.uses_conda or cell.settings.as_of != "release":
            return cell
        days = [index_request(cell, self._plain_python(cell).target, self._index).cutoff]
        for name, value in cell.conda_axes.items():
            if is_version(value):
                releases = self.releases(f"conda/{name}", cell)
                days += [release.released for release in releases if Version(release.version) == Version(value)]
        as_of = max((day[:10] for day in days if day), default="today")
        return cell.with_settings(as_of=as_of)

    def driver_cuda(self, cell: Cell) -> str | None:
        """Returns the release of CUDA for which conda's builds are chosen. None for a cell that has no GPU."""
        if cell.device == "cpu":
            return None
        if "cuda" in cell.axes:  # a driver that is too old for it skips the cell later, and is no conflict
            return cell.axes["cuda"]
        if cell.device == "stub":
            return stub_release(None)
        cards = self._executor.survey(cell.settings.base_image).cards if self._executor else ()
        return newest_cuda(cards[0].driver if cards else None)

    def _conda(self, cell: Cell) -> CondaResolver:
        if cell.python == SYSTEM:
            raise Skipped("conda packages need a Python from conda-forge; with `python: system`, use `apt`")
        cutoff = dated_cutoff(self.dated(cell))
        return CondaResolver(self._runtimes, self._plain_python(cell), cell, cutoff, self.driver_cuda(cell))

    def _plain_python(self, cell: Cell) -> Runtime:
        if cell.python == SYSTEM:
            if not self._executor:
                raise Skipped("the version of `python: system` is known only on the host that runs the cell")
            system = self._executor.system_python(cell.settings.base_image, cell.settings.apt)
            return Runtime(platform=self._platform(cell.settings.base_image), packages=(), system=system)
        past = cell.settings.as_of == "release" or dated_cutoff(cell) is not None
        return self._runtimes.python(cell.python, self._platform(cell.settings.base_image), past=past)

    def releases(self, axis: str, cell: Cell) -> list[Release]:
        """Returns an axis's releases, oldest first, with those that are yanked, pre-releases, or later than `as_of`."""
        cell, axis = cell.owner_of(axis)
        if axis == "python":
            return self._runtimes.python_releases(self._platform(cell.settings.base_image))
        if is_conda(axis):
            return self._runtimes.releases(Axis.parse(axis).name, self._platform(cell.settings.base_image))
        return self._releases(axis, cell, None)

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        """Returns the versions that an axis has by the cell's `as_of`: the yanked ones, or else the others."""
        cell, axis = cell.owner_of(axis)
        if axis == "python" or is_conda(axis):
            cutoff = None if axis == "python" else dated_cutoff(cell)
            releases = self.releases(axis, cell)
        else:
            cutoff = None if package_of(axis) in cell.settings.indexes else dated_cutoff(cell)
            releases = self._releases(axis, cell, cutoff)
            if not releases:
                self._index.check_address(axis, _own_index(package_of(axis), cell))
        releases = [release for release in releases if release.yanked == yanked]
        if cutoff:
            releases = [release for release in releases if release.released and release.released <= cutoff]
        return [release.version for release in releases]

    def metadata(self, wheel: File) -> bytes:
        return self._index.metadata(wheel)

    def yanked_with(self, axis: str, version: str, cell: Cell) -> dict[str, str]:
        """Returns the yanked releases that this one pins. pip takes them, but uv only if the cell pins them too."""
        cell, axis = cell.owner_of(axis)
        wheels: list[File] = []
        for release in self.releases(axis, cell):
            if release.version == version:
                wheels += [file for file in release.files if file.is_wheel]
        if not wheels:
            return {}
        found = {}
        with suppress(HarnessError, InvalidRequirement):  # resolving the cell reports these
            lines = read_headers(self._index.metadata(wheels[0])).get_all("Requires-Dist", [])
            without_markers = tuple(line for line in map(str, lines) if ";" not in line)
            for name, pin in Request(requirements=without_markers).pins.items():
                releases = self._releases(name, cell, None)
                if any(release.yanked and Version(release.version) == Version(pin) for release in releases):
                    found[name] = pin
        return found

    def resolve(self, cell: Cell, axis: str) -> str | None:
        """Returns the version that the cell's Python or floating value stands for, if there is one."""
        cell, axis = cell.owner_of(axis)
        try:
            if axis == "python":
                return self.python(cell).python
            if is_conda(axis) and cell.is_for_server(Axis.parse(axis).name):
                return self._server_version(cell, Axis.parse(axis).name)
            if kind_of(cell.axes[axis]) not in FLOATING:
                return None
            if is_conda(axis):
                return self._conda(cell).version(Axis.parse(axis).name)
            return self._floating_version(cell, axis)
        except Unrunnable:
            return None

    def _server_version(self, cell: Cell, name: str) -> str | None:
        for server in self.servers(cell).values():
            if name in server.requested:
                return server.versions[name]
        return None

    def _floating_version(self, cell: Cell, axis: str) -> str | None:
        value = cell.axes[axis]
        if value == "oldest":
            return self._lock(cell).installed.get(name_of(axis, cell)) if self._lock else None
        runtime = self.python(cell)
        pinned = pin_installed(cell, runtime.system)
        if value == "installed":
            for other, version in pinned.packages.items():
                if family(package_of(other)) == family(package_of(axis)):
                    return version
            return None
        request = base_request(pinned, runtime.target, self._index)
        return newest(name_of(axis, cell), value, request, runtime.target, self._index)

    def _platform(self, base_image: str) -> Platform:
        return self._executor.host(base_image).platform if self._executor else listing_platform()

    def _releases(self, axis: str, cell: Cell, cutoff: str | None) -> list[Release]:
        package = package_of(axis)
        cuda = cell.axes.get("cuda")
        own_index = _own_index(package, cell)
        names = distributions(package, cuda) if cuda else [package]
        releases: list[Release] = []
        for name in names:
            releases += dated_releases(self._index, name, cutoff, own_index)
        if package in cell.torch_packages:
            return _without_local_versions(releases)
        return releases


def _own_index(package: str, cell: Cell) -> str | None:
    return cell.settings.indexes.get(package) or indexes_of(cell).get(package)


def _without_local_versions(builds: list[Release]) -> list[Release]:
    """Lists 2.6.0+cpu as 2.6.0, so that a range gives the same values for each `torch_backend`."""
    releases: dict[str, Release] = {}
    for build in builds:
        public = Version(build.version).public
        other_files = releases[public].files if public in releases else ()
        releases[public] = build._replace(version=public, files=(*other_files, *build.files))
    return list(releases.values())


@contextmanager
def open_catalog() -> Iterator[IndexCatalog]:
    """Opens a catalog without a back end, for commands that only list cells."""
    with Cache(cache_root()) as cache:
        index = Index(read_index_config(), cache, RunContext())
        yield IndexCatalog(index, RuntimeSolver(cache), None)
