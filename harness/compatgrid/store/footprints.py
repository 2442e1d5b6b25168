"""Works out what a job keeps in the cache, and how large that is, before any of it is downloaded."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from compatgrid.base.cache import Cache
from compatgrid.base.run_context import Once, in_parallel
from compatgrid.index.client import Index
from compatgrid.index.wheel_archives import WheelSize, measure_wheel
from compatgrid.model.job import Job
from compatgrid.model.lock import Artifact, Runtime
from compatgrid.store.prefixes import Prefixes, conda_folder
from compatgrid.store.sealed import read_sealed

UNPACKED_RATIO = 2.5  # about how much larger an archive is once it is unpacked
MEASURED_SHARE = 1 / 1000  # of the free space. For a smaller wheel, a guess does as well and costs no request
MEASURING_THREADS = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Footprint:
    """The cache's entries for one job, each with its bytes on disk."""

    wheels: Mapping[Path, WheelSize] = field(default_factory=dict)
    conda: Mapping[Path, int] = field(default_factory=dict)
    runtimes: tuple[Path, ...] = ()  # they consist of links to the conda packages

    @property
    def sizes(self) -> dict[Path, int]:
        wheels = {path: size.unpacked for path, size in self.wheels.items()}
        return {**dict.fromkeys(self.runtimes, 0), **self.conda, **wheels}

    def missing(self) -> dict[Path, int]:
        """Returns the entries that are still to be made."""
        wanted = {path: size.unpacked for path, size in self.wheels.items()}
        if not all(runtime.exists() for runtime in self.runtimes):
            wanted.update(self.conda)
        return {path: size for path, size in wanted.items() if not path.exists()}

    def largest_download(self) -> int:
        """Returns the size of the largest wheel to download, which lies beside its files while it is unpacked."""
        return max((size.packed for path, size in self.wheels.items() if not path.exists()), default=0)


class Footprints:
    """Measures jobs. Each wheel is measured once."""

    def __init__(self, cache: Cache, index: Index) -> None:
        self._cache = cache
        self._index = index
        self._measured: Once[WheelSize] = Once()

    def of_job(self, job: Job, prefixes: Prefixes) -> Footprint:
        smallest_measured = shutil.disk_usage(self._cache.root).free * MEASURED_SHARE
        wheels = {}
        large = []
        for package in job.lock.packages:
            packed = package.file.size
            if packed is None or packed >= smallest_measured:
                large.append(package)
            else:
                wheels[self._folder(package)] = _guess(packed)
        for package, size in zip(large, in_parallel(self.wheel_size, large, MEASURING_THREADS), strict=True):
            wheels[self._folder(package)] = size

        runtimes = [job.lock.runtime, *job.lock.servers.values()]
        conda: dict[Path, int] = {}
        for runtime in runtimes:
            conda |= self._conda_sizes(runtime)
        if job.stub_driver:
            conda |= self._conda_sizes(job.stub_driver)
        return Footprint(wheels=wheels, conda=conda, runtimes=tuple(map(prefixes.entry, runtimes)))

    def of_runtime(self, runtime: Runtime, prefixes: Prefixes) -> Footprint:
        return Footprint(conda=self._conda_sizes(runtime), runtimes=(prefixes.entry(runtime),))

    def wheel_size(self, package: Artifact) -> WheelSize:
        return self._measured.get(package.key, lambda: self._measure(package))

    def _conda_sizes(self, runtime: Runtime) -> dict[Path, int]:
        sizes = {}
        for package in runtime.packages:
            sizes[conda_folder(self._cache, package)] = _guess(package.get("size") or 0).unpacked
        return sizes

    def _folder(self, package: Artifact) -> Path:
        return self._cache.root / "wheels" / package.key

    def _measure(self, package: Artifact) -> WheelSize:
        """Asks the cache, or else the index. Where neither can tell, it guesses."""
        file = package.file
        stored = read_sealed(self._folder(package))
        if stored:
            return WheelSize(packed=file.size or int(stored.size / UNPACKED_RATIO), unpacked=stored.size)
        if not file.url:  # it was built here
            return _guess(file.size or 0)
        measured = measure_wheel(self._index, file)
        return measured if measured.unpacked else _guess(measured.packed)


def _guess(packed: int) -> WheelSize:
    return WheelSize(packed=packed, unpacked=int(packed * UNPACKED_RATIO))
