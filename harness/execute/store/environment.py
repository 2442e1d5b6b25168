"""Lays out a cell: a real virtual environment of hard links, with its own console scripts."""

import logging
import shutil
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.cache import Cache, remove_tree
from harness.errors import HarnessError
from harness.execute.store.bytecode import Bytecode
from harness.execute.store.prefixes import Prefixes
from harness.execute.store.sealed import LinkTree, SealedFolder, make_folders, read_sealed
from harness.execute.store.wheels import SITE, Wheels
from harness.index.client import Index
from harness.model.lock import Lock
from harness.run_context import RunContext

log = logging.getLogger(__name__)
WITNESS = Path(__file__).parents[2] / "incell" / "witness.py"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to lay a cell out."""

    runtime_path: str | None  # where the cell will find its runtime; None lays out the packages alone
    private: bool = False  # copies that the scenario may write to
    bytecode: bool = True


class Store:
    def __init__(self, cache: Cache, index: Index, context: RunContext) -> None:
        self.cache = cache
        self.prefixes = Prefixes(cache, context)
        self.wheels = Wheels(cache, index)
        self.bytecode = Bytecode(cache, context, self.prefixes)
        self._mending = threading.Lock()

    def missing(self, lock: Lock) -> dict[str, int]:
        """The bytes still to download, by file."""
        wanted = (package for package in lock.packages if not package.build and not self.wheels.has(package))
        return {package.file.filename: package.file.size or 0 for package in wanted} | self.prefixes.missing(
            lock.runtime
        )

    def fetch(self, lock: Lock) -> dict[str, SealedFolder]:
        return dict(zip(lock.versions, self.wheels.get(lock.packages), strict=True))

    def lay_out(self, root: Path, lock: Lock, folders: Mapping[str, SealedFolder], layout: Layout) -> LinkTree:
        """Writes `root/cell`, and each of the other folders beside it. Whatever is damaged is made again."""
        site = f"lib/python{lock.runtime.minor}/site-packages"
        for _ in range(3):
            wheels = self.fetch(lock)
            tree = LinkTree(root)
            for entry in [*wheels.values(), *(self.bytecode.get(wheels, lock.runtime) if layout.bytecode else ())]:
                tree.add(entry, lambda name: f"cell/{name.replace(SITE, site, 1)}")
            for folder, entry in folders.items():
                tree.add(entry, f"{folder}/".__add__)
            make_folders(root, {"cell/bin", f"cell/{site}", *folders})
            if not (damaged := tree.write(private=layout.private)):
                if layout.runtime_path:
                    _make_virtual(root / "cell", site, layout.runtime_path, lock.runtime.minor)
                return tree
            self.evict(damaged)
            for name in ("cell", *folders):
                remove_tree(root / name)
        raise HarnessError("files in the cache keep changing; check the disk, or set COMPATGRID_CACHE")

    def evict(self, entries: set[SealedFolder]) -> None:
        with self._mending:
            for entry in entries:
                # Another cell may have mended it already.
                if (stored := read_sealed(entry.path)) is None or not stored.is_intact():
                    log.warning("A file in the cache was changed or lost; its package is being unpacked again")
                    self.cache.evict(entry.path)
                self.wheels.forget(entry)
                self.bytecode.forget(entry)


def _make_virtual(cell: Path, site: str, runtime_path: str, minor: str) -> None:
    for name in ("python", "python3", f"python{minor}"):
        (cell / "bin" / name).unlink(missing_ok=True)
        (cell / "bin" / name).symlink_to(f"{runtime_path}/bin/python{minor}")
    (cell / "pyvenv.cfg").write_text(f"home = {runtime_path}/bin\ninclude-system-site-packages = false\n")
    shutil.copyfile(WITNESS, cell / site / "_compatgrid_witness.py")
    # First of all .pth files, so that its exit handler is the last to run.
    (cell / site / "000-compatgrid.pth").write_text("import _compatgrid_witness\n")
    for path in (cell / "pyvenv.cfg", cell / site / "_compatgrid_witness.py", cell / site / "000-compatgrid.pth"):
        path.chmod(0o644)
