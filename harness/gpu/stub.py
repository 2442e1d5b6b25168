"""NVIDIA's stub driver: every symbol of libcuda.so.1, and no GPU behind it."""

import shutil
from pathlib import Path

from harness.cuda.facts import SPLIT_TOOLKIT
from harness.cuda.toolkit import is_split
from harness.locks.model import Runtime
from harness.locks.runtime import RuntimeSolver
from harness.locks.target import SUBDIRS, Platform
from harness.store.entries import Entry, sealed
from harness.store.environment import Store


def solve_stub(runtimes: RuntimeSolver, platform: Platform, toolkit: str | None) -> Runtime:
    """The toolkit's own. Older toolkits have none on conda-forge, and take the oldest there is."""
    release = toolkit if toolkit and is_split(toolkit) else SPLIT_TOOLKIT
    return runtimes.solve([f"cuda-driver-dev_{SUBDIRS[platform.machine]} {release}.*"], platform, past=True)


def stub_version(stub: Runtime) -> str:
    return str(next(package["version"] for package in stub.packages if package["name"].startswith("cuda-driver-dev")))


def stub_folder(stub: Runtime, store: Store) -> Entry:
    """It holds that one file, and is no part of any runtime, so it cannot reach a `cuda` cell."""

    def fill(folder: Path) -> None:
        with store.cache.temporary() as prefix:
            store.prefixes.install(stub, prefix, path=str(prefix))
            shutil.copyfile(next(prefix.glob("targets/*/lib/stubs/libcuda.so")), folder / "libcuda.so.1")

    return sealed(store.cache, "stubs", stub.key, fill)
