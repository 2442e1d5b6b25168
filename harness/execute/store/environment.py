"""Lays out a cell: a real virtual environment of hard links, with its own console scripts."""

import logging
import os
import shutil
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from harness.cache import Cache, cache_root
from harness.digests import file_digest
from harness.errors import HarnessError, InputLost
from harness.execute.store.bytecode import Bytecode
from harness.execute.store.inputs import Inputs
from harness.execute.store.links import ENVIRONMENT, LinkTree, SpareTrees, make_folders
from harness.execute.store.prefixes import Prefixes
from harness.execute.store.sealed import TRIES, SealedFolder, read_sealed, sealed
from harness.execute.store.wheels import SITE, Wheels, module_files, module_names
from harness.incell.venvs import make_venv, point_scripts_at
from harness.index.client import Index
from harness.index.config import read_index_config
from harness.model.job import Job
from harness.model.lock import Lock, Runtime
from harness.run_context import RunContext
from harness.standalone.launch import remove_tree

log = logging.getLogger(__name__)
INCELL = Path(__file__).parents[2] / "incell"
RUNTIME_PATH = "/opt/runtime"  # in a container


class Store:
    """What this host has for its cells: runtimes, unpacked wheels, bytecode, and the inputs of jobs."""

    def __init__(self, cache: Cache, index: Index, context: RunContext) -> None:
        self.cache, self.index, self.context = cache, index, context
        self.environ: Mapping[str, str] = os.environ  # for `pass_env`; a cluster's worker has its client's
        self.inputs = Inputs(cache, refresh=index.refresh)
        self.prefixes = Prefixes(cache, context)
        self.mounted_prefixes = Prefixes(cache, context, RUNTIME_PATH)
        self.wheels = Wheels(cache, index, self.inputs)
        self.bytecode = Bytecode(cache, context)
        self.spares = SpareTrees(cache.scratch)
        self._mending = threading.Lock()
        self._written_to: set[Path] = set()  # entries that were damaged in this run

    def missing(self, lock: Lock) -> dict[str, int]:
        """The bytes still to download, by file."""
        wanted = (package for package in lock.packages if not package.build and not self.wheels.has(package))
        return {package.file.filename: package.file.size or 0 for package in wanted} | self.prefixes.missing(
            lock.runtime
        )

    def fetch(self, lock: Lock) -> dict[str, SealedFolder]:
        return dict(zip((package.name for package in lock.packages), self.wheels.get(lock.packages), strict=True))

    def site_files(self, lock: Lock) -> frozenset[str]:
        return frozenset().union(*map(module_files, self.fetch(lock).values()))

    def modules(self, lock: Lock) -> set[str]:
        """The top-level modules that the lock installs."""
        return {name for wheel in self.fetch(lock).values() for name in module_names(wheel)}

    def overlaps(self, lock: Lock) -> dict[str, tuple[str, ...]]:
        """The modules that several packages hold, with different code. A cell gets that of the last."""
        wheels = self.fetch(lock)
        counts = Counter(chain.from_iterable(map(module_files, wheels.values())))
        twice = sorted(path for path, count in counts.items() if count > 1)
        shared = {path: tuple(name for name, wheel in wheels.items() if path in module_files(wheel)) for path in twice}
        return {
            p: names for p, names in shared.items() if len({file_digest(wheels[n].files / SITE / p) for n in names}) > 1
        }

    def folders(self, job: Job) -> dict[str, SealedFolder]:
        """Those that lie beside the job's environment, by name."""
        folders = {"data": self.inputs.sealed(job.data)} if job.data else {}
        return folders | ({"stub": self._stub_driver(job.stub_driver)} if job.stub_driver else {})

    def lay_out(
        self,
        root: Path,
        lock: Lock,
        folders: Mapping[str, SealedFolder],
        runtime_path: str | None,
        *,
        private: bool = False,
        copy_data: bool = False,
        on_host: bool = False,
    ) -> LinkTree:
        """Writes `root/cell`, and the other folders beside it. With no `runtime_path`, it holds the packages alone."""
        site = f"{lock.runtime.library}/site-packages"
        prefixes, seen_at = (self.prefixes, str(root)) if on_host else (self.mounted_prefixes, "/opt")
        for _ in range(TRIES):
            wheels = self.fetch(lock)
            tree = LinkTree(root)
            for entry in [*wheels.values(), *self.bytecode.get(wheels, lock.runtime, prefixes)]:
                tree.add(entry, ENVIRONMENT, site=site)
            for folder, entry in folders.items():
                tree.add(entry, folder, copy=folder == "data" and (copy_data or entry.path in self._written_to))
            if runtime_path and not private:
                self.spares.hand_to(tree)
            make_folders(root, {"cell/bin", f"cell/{site}", *folders})
            if not (damaged := tree.write(private=private)):
                point_scripts_at(f"{root}/cell/bin", f"{seen_at}/cell/bin/python")
                if runtime_path and not lock.runtime.is_layered:  # the in-cell runner makes a layer
                    python = f"{runtime_path}/bin/python{lock.runtime.minor}{lock.runtime.abi_flags}"
                    make_venv(f"{root}/cell", f"{root}/cell/{site}", python, f"{runtime_path}/bin", str(INCELL))
                return tree
            self.evict(damaged)
            if damaged.intersection(folders.values()):
                raise InputLost
            for name in ("cell", *folders):
                remove_tree(root / name)
        raise HarnessError("files in the cache keep changing; check the disk, or set COMPATGRID_CACHE")

    def evict(self, entries: set[SealedFolder]) -> None:
        with self._mending:
            for entry in entries:
                self._written_to.add(entry.path)
                # Another cell may have mended it already.
                if (stored := read_sealed(entry.path)) is None or not stored.is_intact():
                    log.warning("A file in the cache was changed or lost; its package is being unpacked again")
                    self.cache.evict(entry.path)
                self.wheels.forget(entry)
                self.bytecode.forget(entry)

    def _stub_driver(self, stub: Runtime) -> SealedFolder:
        """NVIDIA's libcuda.so.1 with no GPU behind it. It is no part of any runtime, so it cannot reach a cuda cell."""

        def fill(folder: Path) -> None:
            with self.cache.temporary() as prefix:
                self.prefixes.install(stub, prefix, path=str(prefix))
                shutil.copyfile(next(prefix.glob("targets/*/lib/stubs/libcuda.so")), folder / "libcuda.so.1")

        return sealed(self.cache, "stubs", stub.key, fill)


@contextmanager
def open_store(context: RunContext | None = None, *, refresh: bool = False) -> Iterator[Store]:
    """With `refresh`, only what is named by its digest is taken from the cache. On closing, all that runs is ended."""
    context, config = context or RunContext(), read_index_config()
    with Cache(cache_root()) as cache:
        store = Store(cache, Index(config, cache, context, refresh=refresh), context)
        try:
            yield store
        finally:
            context.stop()
            store.wheels.close()
