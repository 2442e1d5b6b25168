"""The store: all that this host keeps for its cells."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.digests import file_digest
from compatgrid.base.run_context import RunContext
from compatgrid.incell.venvs import make_venv, point_scripts_at
from compatgrid.index.client import Index
from compatgrid.index.config import read_index_config
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock, Runtime
from compatgrid.standalone.launcher import fill_environment
from compatgrid.store.bytecode import Bytecode
from compatgrid.store.job_inputs import Inputs
from compatgrid.store.prefixes import Prefixes
from compatgrid.store.rewritten import RewrittenCode
from compatgrid.store.room import Room
from compatgrid.store.sealed import SealedFolder, sealed
from compatgrid.store.wheels import SITE, Wheels, module_files, module_names

INCELL = Path(__file__).parents[1] / "incell"


class Store:
    """What this host has for its cells: runtimes, unpacked wheels, bytecode, and the inputs of jobs."""

    def __init__(self, cache: Cache, index: Index, context: RunContext) -> None:
        self.cache = cache
        self.index = index
        self.context = context
        self.environ: Mapping[str, str] = os.environ  # for `pass_env`; a cluster's worker has its client's
        self.inputs = Inputs(cache, refresh=index.refresh)
        self.prefixes = Prefixes(cache, context)
        self.mounted_prefixes = Prefixes(cache, context, mounted=True)
        self.room = Room(cache, index, context, self._forget)
        self.wheels = Wheels(cache, index, self.inputs, self.room)
        self.bytecode = Bytecode(cache, context)
        self.rewritten = RewrittenCode(cache, self.inputs, self.wheels, refresh=index.refresh)

    def missing(self, lock: Lock) -> dict[str, int]:
        """Returns the bytes still to download, by file."""
        sizes = {}
        for package in lock.packages:
            if not package.build and not self.wheels.has(package):
                sizes[package.file.filename] = package.file.size or 0
        for runtime in (lock.runtime, *lock.servers.values()):
            sizes |= self.prefixes.missing(runtime)
        return sizes

    def fetch(self, lock: Lock) -> dict[str, SealedFolder]:
        """Returns the lock's unpacked wheels by name, and downloads those that are missing."""
        names = [package.name for package in lock.packages]
        return dict(zip(names, self.wheels.get(lock.packages), strict=True))

    def modules(self, lock: Lock) -> set[str]:
        """Returns the top-level modules that the lock installs."""
        names: set[str] = set()
        for wheel in self.fetch(lock).values():
            names |= module_names(wheel)
        return names

    def overlaps(self, lock: Lock) -> dict[str, tuple[str, ...]]:
        """Returns the modules that several packages hold with different code, each with those packages.

        A cell gets the code of the last.
        """
        wheels = self.fetch(lock)
        seen: set[str] = set()
        shared: set[str] = set()
        for wheel in wheels.values():
            shared |= seen & module_files(wheel)
            seen |= module_files(wheel)

        overlaps = {}
        for path in sorted(shared):
            holders = tuple(name for name, wheel in wheels.items() if path in module_files(wheel))
            contents = {file_digest(wheels[name].files / SITE / path) for name in holders}
            if len(contents) > 1:
                overlaps[path] = holders
        return overlaps

    def folders(self, job: Job) -> dict[str, SealedFolder]:
        """Returns the folders that lie beside the job's environment, by name."""
        folders = {}
        if job.data:
            folders["data"] = self.inputs.sealed(job.data)
        if job.stub_driver:
            folders["stub"] = self._stub_driver(job.stub_driver)
        if job.coverage:
            folders["coverage"] = self.fetch(job.coverage.tool)["coverage"]
        return folders

    def packages(self, lock: Lock, prefixes: Prefixes) -> list[SealedFolder]:
        """Returns the lock's wheels and then their bytecode, which a Python of these `prefixes` compiles."""
        wheels = self.fetch(lock)
        return [*wheels.values(), *self.bytecode.get(wheels, lock.runtime, prefixes)]

    def lay_out(
        self,
        root: Path,
        lock: Lock,
        folders: Mapping[str, SealedFolder],
        runtime_path: str | None,
        *,
        private: bool = False,
    ) -> None:
        """Writes `root/cell` and the folders beside it, for a container that has `root` at /opt.

        With no `runtime_path`, it holds the packages alone. They are links into the store, unless they are `private`.
        """
        site = f"{lock.runtime.library}/site-packages"
        packages = [entry.files for entry in self.packages(lock, self.mounted_prefixes)]
        other_folders = {name: entry.files for name, entry in folders.items()}
        fill_environment(root, packages, site, other_folders, copy=private)
        point_scripts_at(f"{root}/cell/bin", "/opt/cell/bin/python")
        if runtime_path and not lock.runtime.is_layered:  # the in-cell runner makes a layer
            python = f"{runtime_path}/bin/python{lock.runtime.minor}{lock.runtime.abi_flags}"
            make_venv(f"{root}/cell", f"{root}/cell/{site}", python, f"{runtime_path}/bin", str(INCELL))

    def _forget(self, entry: Path) -> None:
        """Has an entry that is about to be evicted fetched again when it is next asked for."""
        self.wheels.forget(entry)
        self.prefixes.forget(entry)
        self.mounted_prefixes.forget(entry)

    def _stub_driver(self, stub: Runtime) -> SealedFolder:
        """Returns NVIDIA's libcuda.so.1 with no GPU behind it. It is in no runtime, so it cannot reach a cuda cell."""

        def fill(folder: Path) -> None:
            with self.cache.temporary() as prefix:
                self.prefixes.install(stub, prefix, path=str(prefix))
                shutil.copyfile(next(prefix.glob("targets/*/lib/stubs/libcuda.so")), folder / "libcuda.so.1")

        return sealed(self.cache, "stubs", stub.key, fill)


@contextmanager
def open_store(context: RunContext | None = None, *, refresh: bool = False) -> Iterator[Store]:
    """Opens the store for one run. On closing, all that runs is ended.

    With `refresh`, only what is named by its digest is taken from the cache.
    """
    context = context or RunContext()
    config = read_index_config()
    with Cache(cache_root()) as cache:
        store = Store(cache, Index(config, cache, context, refresh=refresh), context)
        try:
            yield store
        finally:
            context.stop()
            store.wheels.close()
