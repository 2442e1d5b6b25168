"""From a cell to its lock. Resolving and building call each other, and this is where they are joined."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from compatgrid.backends.protocol import Executor
from compatgrid.base.errors import Unavailable
from compatgrid.base.hidden_paths import remember_addresses
from compatgrid.base.run_context import Once
from compatgrid.cuda.toolkit import stub_release, toolkit_specs
from compatgrid.model.axes import ValueKind, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock, Runtime
from compatgrid.model.releases import File
from compatgrid.model.system_python import InstalledPackage
from compatgrid.model.target import SUBDIRS, Platform
from compatgrid.resolve.builds import BuildContext, CellBuilder, NoBuilder
from compatgrid.resolve.catalog import IndexCatalog
from compatgrid.resolve.conda_packages import check_above_conda, with_libraries
from compatgrid.resolve.oldest import pin_oldest, wants_oldest
from compatgrid.resolve.pins import dated_cutoff, find_release, indexes_of, request_for
from compatgrid.resolve.preferred import preferred_pins, unheld_notes
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.resolver import Resolver
from compatgrid.resolve.runtime import RuntimeSolver
from compatgrid.resolve.sources import Sources
from compatgrid.resolve.system_packages import pin_installed
from compatgrid.resolve.workspace import find_siblings, with_siblings
from compatgrid.store.store import Store


class CellResolver:
    def __init__(self, store: Store, executor: Executor, output_folders: Collection[Path]) -> None:
        """`output_folders` are the folders that the run writes to, which are no part of the user's code."""
        self._index = store.index
        self._runtimes = RuntimeSolver(store.cache, meanwhile=store.index.warm_up)
        self._prefixes = store.prefixes
        self._room = store.room
        self._provided: Once[dict[str, dict[str, InstalledPackage]]] = Once()
        self._resolver = Resolver(store.index, store.cache, store.context)
        self.sources = Sources(store.cache, store.index, store.context, output_folders)
        self._builds = BuildContext(store=store, resolver=self._resolver, sources=self.sources, executor=executor)
        self.catalog = IndexCatalog(store.index, self._runtimes, executor, self.lock)

    def expect(self, cells: Iterable[Cell]) -> None:
        """Takes a hint that these cells are about to be locked, so that their Pythons are solved together."""
        self._runtimes.expect(cell.python for cell in cells)

    def lock(self, cell: Cell, *, build: bool = True) -> Lock:
        """Returns all that the cell installs. Raises Unrunnable or HarnessError."""
        remember_addresses(cell.texts_with_addresses, self._builds.store.cache)
        cell = self.catalog.dated(cell)
        python = self.catalog.python(cell)

        # Only the installed runtime tells which Python packages conda's are. A plan downloads nothing for that.
        provided = {}
        if python.requested and (build or not self._prefixes.missing(python)):
            provided = self._provided.get((python.key, python.requested), lambda: self._install_and_list(python))
        distributions: dict[str, InstalledPackage] = {}
        for of_one_conda_package in provided.values():
            distributions.update(of_one_conda_package)
        python = replace(python, distributions=distributions)

        cell = pin_installed(cell, python.system)
        request, resolution, notes = self._resolve(cell, python, self._builder(cell, python, build))
        from_index = {package.name for package in resolution.packages} - {own.name for own in request.direct}
        from_pytorch = from_index.intersection(cell.torch_packages)
        lock = Lock(
            runtime=python,
            packages=resolution.packages,
            declared=resolution.declared,
            notes=tuple(notes),
            inherited=resolution.inherited,
            torch_backend=cell.torch_backend if from_pytorch else None,
            servers=self.catalog.servers(cell),
        )
        if python.system:  # which brings its own CUDA
            return lock
        if python.requested:
            check_above_conda(lock, provided, request.absent)

        libraries = toolkit_specs(cell.device, cell.axes.get("cuda"), lock.versions)
        if not libraries:
            return lock
        return replace(lock, runtime=self._with_cuda(cell, python, libraries, past=request.cutoff is not None))

    def lock_tool(self, name: str, python: Runtime) -> Lock:
        """Returns the newest wheel of a tool that runs beside a cell with this Python. Raises Unrunnable."""
        resolution = self._resolver.resolve(Request(requirements=(name,)), python.target, NoBuilder())
        wheels = tuple(package for package in resolution.packages if package.name == name and package.file.is_wheel)
        if not wheels:
            raise Unavailable(f"{name} has no wheel for Python {python.minor}")
        return Lock(runtime=python, packages=wheels)

    def _install_and_list(self, python: Runtime) -> dict[str, dict[str, InstalledPackage]]:
        """Returns the Python packages within each of the runtime's conda packages."""
        with self._room.holding(self._room.claim_for_runtime(python, self._prefixes)):
            return self._prefixes.distributions(python)

    def _builder(self, cell: Cell, python: Runtime, build: bool) -> Builder:
        if not build:
            return NoBuilder()
        settings = cell.settings
        return CellBuilder(
            shared=self._builds,
            runtime=python,
            base_image=settings.base_image,
            apt=settings.apt,
            root=cell.scenario.root,
        )

    def _with_cuda(self, cell: Cell, python: Runtime, libraries: Sequence[str], *, past: bool) -> Runtime:
        """Returns the runtime with CUDA's libraries added."""
        if python.requested:
            driver_cuda = self.catalog.driver_cuda(cell)
            return with_libraries(self._runtimes, python, libraries, past=past, driver_cuda=driver_cuda)
        return self._runtimes.python(python.python + python.abi_flags, python.platform, past=past, libraries=libraries)

    def _resolve(
        self, cell: Cell, python: Runtime, builder: Builder, also_needed: frozenset[str] = frozenset()
    ) -> tuple[Request, Resolution, list[str]]:
        """Returns what was asked, what it resolves to, and notes. `also_needed` are siblings from the checkout."""
        target = python.target

        def ask(cell: Cell) -> Request:
            request = request_for(cell, target, self._index, builder)
            request = replace(request, installed=python.installed, installed_by_conda=not python.system)
            return with_siblings(request, siblings, also_needed, self._index, target, builder)

        # A plan builds nothing, so it stops at the checkout itself.
        siblings = {} if isinstance(builder, NoBuilder) else find_siblings(cell, self._builds, target)
        request = ask(cell)
        pinned = cell
        notes: list[str] = []
        if wants_oldest(cell):
            pinned, notes = pin_oldest(cell, request, target, self._resolver, builder)
            request = ask(pinned)
        request = replace(request, preferred=preferred_pins(pinned, request, target, self._resolver, builder))
        resolution = self._resolver.resolve(request, target, builder)

        # Only the resolution shows that a package from the index needs a sibling.
        unpinned = {package.name for package in resolution.packages} - request.pins.keys()
        missed_siblings = unpinned & siblings.keys()
        if missed_siblings:
            return self._resolve(cell, python, builder, also_needed | missed_siblings)
        return request, resolution, [*notes, *resolution.notes, *unheld_notes(request, resolution)]

    def files_root(self, cell: Cell) -> Path:
        """Returns the folder that the cell's `files` are relative to. Raises Unavailable if it is not there."""
        value = cell.settings.files_from
        if not value:
            return cell.scenario.root
        if kind_of(value) is ValueKind.PATH:
            return (cell.scenario.root / value).resolve()
        if kind_of(value) is ValueKind.GIT:
            self._index.http.register_credentials(value)
            return self._builds.git_tree(value).project
        name, _, version = value.partition("==")
        return self._builds.release_tree(self._source_release(name, version, cell)).folder

    def _source_release(self, name: str, version: str, cell: Cell) -> File:
        request = Request(requirements=(), cutoff=dated_cutoff(cell), indexes=indexes_of(cell))
        release = find_release(self._index, canonicalize_name(name), version, request)
        for file in release.files if release else ():
            if not file.is_wheel:
                return file
        raise Unavailable(f"{name} {version} has no source release")

    def stub_driver(self, platform: Platform, toolkit: str | None) -> Runtime:
        """Returns the runtime that holds NVIDIA's stub of the driver's library, for `device: stub`."""
        release = stub_release(toolkit)
        return self._runtimes.solve([f"cuda-driver-dev_{SUBDIRS[platform.machine]} {release}.*"], platform, past=True)
