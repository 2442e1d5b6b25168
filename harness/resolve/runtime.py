"""Solves runtimes against conda-forge, with no conda on the host."""

import json
import re
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from packaging.version import Version

from harness.cache import Cache
from harness.digests import digest
from harness.errors import HarnessError, Unavailable
from harness.index.conda import channel, conda_client, run_rattler
from harness.model.axes import OLDEST_PYTHON, is_version, split_python
from harness.model.lock import Runtime
from harness.model.releases import Release
from harness.model.target import SUBDIRS, Platform
from harness.run_context import Once

if TYPE_CHECKING:
    import rattler

# No address is among them: each host fetches a runtime from its own channel.
FIELDS = ("name", "version", "build", "build_number", "subdir", "fn", "noarch", "depends", "sha256", "size")
FRESH_FOR_TODAY = 600  # seconds; about as long as the channel's own CDN keeps its index
FRESH_FOR_THE_PAST = 24 * 3600


class RuntimeSolver:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._runtimes: Once[Runtime] = Once()
        self._connecting = threading.Lock()
        self._gateway: Callable[[], rattler.Gateway | None] = lambda: None

    def python(self, version: str, platform: Platform, *, past: bool, libraries: Sequence[str] = ()) -> Runtime:
        """`3.9` is the newest 3.9, and `3.12.4` exactly that. `3.14t` is the free-threaded build."""
        version, flags = split_python(version)
        if version == "latest":
            version = self.python_releases(platform)[-1].version
        spec = f"python =={version}" if version.count(".") > 1 else f"python {version}.*"
        minor = Version(version).minor
        build = f"*_cp3{minor}{flags}" if minor >= 13 else "*_cpython"  # never PyPy
        try:
            return self.solve([f"{spec} {build}", *libraries], platform, past=past)
        except Unavailable:
            if minor >= 9:
                raise
            return self.solve([spec, *libraries], platform, past=past)  # early builds have no such suffix

    def solve(self, specs: Sequence[str], platform: Platform, *, past: bool) -> Runtime:
        """Raises Unavailable if the channel has no such packages."""
        key = digest(FIELDS, specs, platform.machine, platform.glibc, channel())
        return self._runtimes.get((key, past), lambda: self._kept(key, specs, platform, past))

    def python_releases(self, platform: Platform) -> list[Release]:
        query = self._connect().query([channel()], [SUBDIRS[platform.machine]], ["python"], recursive=False)  # type: ignore[list-item]
        dates: dict[str, list[str]] = {}
        for record in (record for part in run_rattler(query, "listing Python releases") for record in part):
            built = record.timestamp or datetime.fromtimestamp(0, UTC)
            dates.setdefault(str(record.version), []).append(f"{built:%Y-%m-%dT%H:%M:%SZ}")
        usable = (v for v in dates if is_version(v) and Version(v).release >= OLDEST_PYTHON)
        return [Release(v, min(dates[v]), False) for v in sorted(usable, key=Version) if not Version(v).is_prerelease]

    def _kept(self, key: str, specs: Sequence[str], platform: Platform, past: bool) -> Runtime:
        solved, old = 0.0, None
        with suppress(ValueError, TypeError):
            solved, packages = json.loads(self._cache.read("runtime-locks", key) or b"")
            old = Runtime(platform=platform, packages=tuple(packages))
        if old and time.time() - solved < (FRESH_FOR_THE_PAST if past else FRESH_FOR_TODAY):
            return old
        try:
            new = self._solve(specs, platform)
        except HarnessError:
            if old and past:
                return old
            raise
        # A newer OpenSSL alone is no reason to run every cell again.
        runtime = old if old and _asked_for(old, specs) == _asked_for(new, specs) else new
        self._cache.write("runtime-locks", key, json.dumps([time.time(), runtime.packages]).encode())
        return runtime

    def _solve(self, specs: Sequence[str], platform: Platform) -> Runtime:
        import rattler
        from rattler.exceptions import SolverError

        # Explicit, since the host's own would be wrong for a container.
        virtual = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in {"__glibc": platform.glibc, "__unix": "0", "__linux": "4.18"}.items()
        ]
        subdirs = [rattler.Subdir(SUBDIRS[platform.machine]), rattler.Subdir("noarch")]
        solving = rattler.solve([channel()], specs, self._connect(), subdirs, virtual_packages=virtual)
        try:
            records = run_rattler(solving, "solving the runtime")
        except SolverError:
            wanted = " with ".join(
                re.sub(r" \*_cp\S+$", " (free-threaded)" * spec.endswith("t"), spec) for spec in specs
            )
            raise Unavailable(f"conda-forge has no {wanted} for {platform}") from None
        found = (json.loads(record.to_json()) for record in records)
        return Runtime(platform=platform, packages=tuple({k: p[k] for k in FIELDS if k in p} for p in found))

    def _connect(self) -> "rattler.Gateway":
        import rattler

        with self._connecting:  # shared by the solves under way, and not kept: it maps the channel's whole index
            gateway = self._gateway() or rattler.Gateway(self._cache.root / "repodata", client=conda_client())
            self._gateway = weakref.ref(gateway)
        return gateway


def _asked_for(runtime: Runtime, specs: Sequence[str]) -> set[str]:
    names = {spec.split()[0] for spec in specs}
    return {package["fn"] for package in runtime.packages if package["name"] in names}
