"""NVIDIA's stub driver: every symbol of libcuda.so.1, and no GPU behind it."""

import shutil
from pathlib import Path

from harness.cuda.facts import SPLIT_TOOLKIT
from harness.cuda.toolkit import is_split
from harness.execute.store.environment import Store
from harness.execute.store.sealed import SealedFolder, sealed
from harness.model.lock import Runtime
from harness.model.target import SUBDIRS, Platform
from harness.resolve.runtime import RuntimeSolver


def solve_stub(runtimes: RuntimeSolver, platform: Platform, toolkit: str | None) -> Runtime:
    """The toolkit's own. Older toolkits have none on conda-forge, and take the oldest there is."""
    release = toolkit if toolkit and is_split(toolkit) else SPLIT_TOOLKIT
    return runtimes.solve([f"cuda-driver-dev_{SUBDIRS[platform.machine]} {release}.*"], platform, past=True)


def stub_version(stub: Runtime) -> str:
    return str(next(package["version"] for package in stub.packages if package["name"].startswith("cuda-driver-dev")))


def stub_folder(stub: Runtime, store: Store) -> SealedFolder:
    """It holds that one file, and is no part of any runtime, so it cannot reach a `cuda` cell."""

    def fill(folder: Path) -> None:
        with store.cache.temporary() as prefix:
            store.prefixes.install(stub, prefix, path=str(prefix))
            shutil.copyfile(next(prefix.glob("targets/*/lib/stubs/libcuda.so")), folder / "libcuda.so.1")

    return sealed(store.cache, "stubs", stub.key, fill)
