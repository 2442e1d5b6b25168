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
from compatgrid.resolve.pins import base_request, dated_cutoff, dated_releases, index_request, name_of, newest
from compatgrid.resolve.request import Request
from compatgrid.resolve.runtime import RuntimeSolver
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
        self._index, self._runtimes, self._executor, self._lock = index, runtimes, executor, lock

    def python(self, cell: Cell) -> Runtime:
        """With the cell's conda packages."""
        return self._conda(cell).runtime() if cell.uses_conda else self._plain_python(cell)

    def dated(self, cell: Cell) -> Cell:
        """With a day for `as_of: release`, if conda packages must follow it or may decide it."""
        if not cell.uses_conda or cell.settings.as_of != "release":
            return cell
        days = [index_request(cell, self._plain_python(cell).target, self._index).cutoff]
        for name, value in cell.conda_axes.items():
            releases = self.releases(f"conda/{name}", cell) if is_version(value) else []
            days += (release.released for release in releases if Version(release.version) == Version(value))
        as_of = max((day[:10] for day in days if day), default="today")
        return cell.with_settings(as_of=as_of)

    def _conda(self, cell: Cell) -> CondaResolver:
        if cell.python == SYSTEM:
            raise Skipped("conda packages need a Python from conda-forge; with `python: system`, use `apt`")
        return CondaResolver(self._runtimes, self._plain_python(cell), cell, dated_cutoff(self.dated(cell)))

    def _plain_python(self, cell: Cell) -> Runtime:
        if cell.python == SYSTEM:
            if not self._executor:
                raise Skipped("the version of `python: system` is known only on the host that runs the cell")
            system = self._executor.system_python(cell.settings.base_image, cell.settings.apt)
            return Runtime(platform=self._platform(cell.settings.base_image), packages=(), system=system)
        past = cell.settings.as_of == "release" or dated_cutoff(cell) is not None
        return self._runtimes.python(cell.python, self._platform(cell.settings.base_image), past=past)

    def releases(self, axis: str, cell: Cell) -> list[Release]:
        """Oldest first, with those that are yanked, pre-releases, or later than `as_of`."""
        cell, axis = cell.owner_of(axis)
        if axis == "python":
            return self._runtimes.python_releases(self._platform(cell.settings.base_image))
        if is_conda(axis):
            return self._runtimes.releases(Axis.parse(axis).name, self._platform(cell.settings.base_image))
        return self._releases(axis, cell, None)

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        cell, axis = cell.owner_of(axis)
        if axis == "python":
            return [release.version for release in self.releases(axis, cell) if not yanked]
        if is_conda(axis):
            last = dated_cutoff(cell) or "~"
            return [r.version for r in self.releases(axis, cell) if not yanked and str(r.released) <= last]
        own = cell.settings.indexes.get(package_of(axis))
        cutoff = None if own else dated_cutoff(cell)
        if not (releases := self._releases(axis, cell, cutoff)):
            self._index.check_address(axis, own)
        return [r.version for r in releases if r.yanked == yanked and (not cutoff or (r.released or "~") <= cutoff)]

    def metadata(self, wheel: File) -> bytes:
        return self._index.metadata(wheel)

    def yanked_with(self, axis: str, version: str, cell: Cell) -> dict[str, str]:
        """The yanked releases that this one requires exactly. pip takes them, but uv only if they are pinned."""
        cell, axis = cell.owner_of(axis)
        files = (file for release in self.releases(axis, cell) if release.version == version for file in release.files)
        found = {}
        with suppress(HarnessError, InvalidRequirement):  # resolving the cell reports these
            wheel = next((file for file in files if file.is_wheel), None)
            lines = read_headers(self._index.metadata(wheel)).get_all("Requires-Dist", []) if wheel else []
            exact = Request(requirements=tuple(str(line) for line in lines if ";" not in str(line))).pins
            for name, pin in exact.items():
                if any(r.yanked and Version(r.version) == Version(pin) for r in self._releases(name, cell, None)):
                    found[name] = pin
        return found

    def resolve(self, cell: Cell, axis: str) -> str | None:
        cell, axis = cell.owner_of(axis)
        try:
            if axis == "python":
                return self.python(cell).python
            if kind_of(cell.axes[axis]) not in FLOATING:
                return None
            if is_conda(axis):
                return self._conda(cell).version(Axis.parse(axis).name)
            if cell.axes[axis] == "oldest":
                return self._lock(cell).installed.get(name_of(axis, cell)) if self._lock else None
            runtime = self.python(cell)
            target, pinned = runtime.target, pin_installed(cell, runtime.system)
            if cell.axes[axis] == "installed":
                return next(
                    (v for name, v in pinned.packages.items() if family(package_of(name)) == family(package_of(axis))),
                    None,
                )
            request = base_request(pinned, target, self._index)
            return newest(name_of(axis, cell), cell.axes[axis], request, target, self._index)
        except Unrunnable:
            return None

    def _platform(self, base_image: str) -> Platform:
        return self._executor.host(base_image).platform if self._executor else listing_platform()

    def _releases(self, axis: str, cell: Cell, cutoff: str | None) -> list[Release]:
        package, cuda = package_of(axis), cell.axes.get("cuda")
        own = cell.settings.indexes.get(package)
        names = distributions(package, cuda) if cuda else [package]
        return [release for name in names for release in dated_releases(self._index, name, cutoff, own)]


@contextmanager
def open_catalog() -> Iterator[IndexCatalog]:
    """For commands that only list cells."""
    with Cache(cache_root()) as cache:
        index = Index(read_index_config(), cache, RunContext())
        yield IndexCatalog(index, RuntimeSolver(cache), None)
