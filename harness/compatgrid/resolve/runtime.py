"""Solves runtimes against conda-forge, with no conda on the host."""

import json
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from packaging.version import Version

from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError, Unavailable
from compatgrid.base.run_context import Once
from compatgrid.index.conda_channel import channel, conda_client, run_rattler
from compatgrid.model.axes import OLDEST_PYTHON, is_version, split_python
from compatgrid.model.lock import Runtime
from compatgrid.model.releases import Release
from compatgrid.model.target import SUBDIRS, Platform

if TYPE_CHECKING:
    import rattler

# No address is among them: each host fetches a runtime from its own channel.
FIELDS = ("name", "version", "build", "build_number", "subdir", "fn", "noarch", "depends", "sha256", "size")
FRESH_FOR_TODAY = 600  # seconds; about as long as the channel's own CDN keeps its index
FRESH_FOR_THE_PAST = 24 * 3600


class NoRuntime(Unavailable):
    """Its log is the solver's reason."""


@dataclass(frozen=True, kw_only=True)
class SolveRequest:
    specs: tuple[str, ...]
    platform: Platform
    cutoff: str | None = None  # nothing may be newer, unless a spec pins it with ==
    constraints: tuple[str, ...] = ()  # on packages that need not be installed
    newest: str | None = None  # this package is as new as it can be, whatever that costs the others
    follows_all: bool = False  # any newer package is taken; else only one that a spec names
    driver_cuda: str | None = None  # the release of CUDA that the driver supports; None for a cell without a GPU


def python_spec(version: str, *, any_build: bool = False) -> str:
    """Returns conda's spec for a CPython, never PyPy. `any_build` allows early builds, which have no such suffix."""
    version, flags = split_python(version)
    has_patch = version.count(".") > 1
    spec = f"python =={version}" if has_patch else f"python {version}.*"
    minor = Version(version).minor
    if minor >= 13:
        return f"{spec} *_cp3{minor}{flags}"
    return spec if any_build and minor < 9 else f"{spec} *_cpython"


class RuntimeSolver:
    def __init__(self, cache: Cache, meanwhile: Callable[[], object] | None = None) -> None:
        """`meanwhile` runs beside each solve, which leaves the interpreter free."""
        self._cache = cache
        self._meanwhile = meanwhile
        self._runtimes: Once[Runtime] = Once()
        self._connecting = threading.Lock()
        self._gateway: Callable[[], rattler.Gateway | None] = lambda: None
        self._expected: list[str] = []

    def expect(self, pythons: Iterable[str]) -> None:
        """Has these Pythons solved along with the first, since reading the channel's index is most of a solve."""
        self._expected = [python for python in set(pythons) if is_version(split_python(python)[0])]

    def python(self, version: str, platform: Platform, *, past: bool, libraries: Sequence[str] = ()) -> Runtime:
        """Solves a Python. `3.9` is the newest 3.9, `3.12.4` exactly that, and `3.14t` the free-threaded build."""
        if version == "latest":
            version = self.python_releases(platform)[-1].version
        try:
            return self.solve([python_spec(version), *libraries], platform, past=past)
        except Unavailable:
            return self.solve([python_spec(version, any_build=True), *libraries], platform, past=past)

    def solve(self, specs: Sequence[str], platform: Platform, *, past: bool, driver_cuda: str | None = None) -> Runtime:
        """Solves for these packages, with no cut-off. Raises Unavailable if the channel has no such packages."""
        key = _key(specs, platform)
        if driver_cuda:
            key = digest(key, driver_cuda)
        request = SolveRequest(specs=tuple(specs), platform=platform, driver_cuda=driver_cuda)
        return self._runtimes.get((key, past), lambda: self._stored_or_solved(key, request, past))

    def solve_request(self, request: SolveRequest, *, past: bool = False) -> Runtime:
        """Solves it. An answer is kept for longer if it has a cut-off, or is for a cell of the `past`."""
        key = digest(FIELDS, repr(request), channel())
        past = past or request.cutoff is not None
        return self._runtimes.get((key, past), lambda: self._stored_or_solved(key, request, past))

    def python_releases(self, platform: Platform) -> list[Release]:
        releases = self.releases("python", platform)
        return [release for release in releases if Version(release.version).release >= OLDEST_PYTHON]

    def releases(self, name: str, platform: Platform) -> list[Release]:
        """Returns a package's final releases, oldest first, each dated by its first build."""
        dates: dict[str, list[str]] = {}
        for record in self._query([name], platform):
            built = record.timestamp or datetime.fromtimestamp(0, UTC)
            dates.setdefault(str(record.version), []).append(f"{built:%Y-%m-%dT%H:%M:%SZ}")
        ordered = sorted(filter(is_version, dates), key=Version)  # Python's rules cannot order some, such as 9e
        final = [version for version in ordered if not Version(version).is_prerelease]
        return [Release(version, released=min(dates[version]), yanked=False) for version in final]

    def _query(self, specs: Sequence[str], platform: Platform) -> "list[rattler.RepoDataRecord]":
        query = self._connect().query([channel()], [SUBDIRS[platform.machine], "noarch"], specs, recursive=False)  # type: ignore[list-item]
        records = []
        for of_one_subdir in run_rattler(query, "listing conda-forge's releases"):
            records += of_one_subdir
        return records

    def _stored_or_solved(self, key: str, request: SolveRequest, past: bool) -> Runtime:
        """Returns the stored runtime while it is fresh, and otherwise solves and stores it."""
        solved_at, old = self._load(key, request.platform)
        fresh_for = FRESH_FOR_THE_PAST if past else FRESH_FOR_TODAY
        if old and time.time() - solved_at < fresh_for:
            return old

        gateway = self._connect()  # which stays open while this holds it
        if self._meanwhile:
            threading.Thread(target=self._meanwhile).start()
        try:
            runtime = self._solve_and_refine(request)
        except HarnessError:
            if old and past:
                return old
            raise
        # A newer OpenSSL alone is no reason to run every cell again.
        if old and not request.follows_all and _asked_for(old, request.specs) == _asked_for(runtime, request.specs):
            runtime = old
        self._cache.write("runtime-locks", key, json.dumps([time.time(), runtime.packages]).encode())
        self._solve_expected(request.platform, past)
        del gateway
        return runtime

    def _load(self, key: str, platform: Platform) -> tuple[float, Runtime | None]:
        """Returns when the stored runtime was solved, and that runtime."""
        try:
            solved_at, packages = json.loads(self._cache.read("runtime-locks", key) or b"")
            return solved_at, Runtime(platform=platform, packages=tuple(packages))
        except (ValueError, TypeError):
            return 0.0, None

    def _solve_and_refine(self, request: SolveRequest) -> Runtime:
        """Solves, and then mends two of the solver's choices where the channel allows that."""
        runtime = self._solve(request)
        with suppress(NoRuntime):
            if request.newest:
                # The solver may prefer a newer Python to a newer package, so ask for more until there is none.
                while True:
                    newer = f"{request.newest} >{runtime.versions[request.newest]}"
                    runtime = self._solve(replace(request, specs=(*request.specs, newer)))
            elif request.follows_all:
                bounds = tuple(self._bounds_past_splits(runtime))
                if bounds:
                    runtime = self._solve(replace(request, constraints=(*request.constraints, *bounds)))
        return runtime

    def _solve_expected(self, platform: Platform, past: bool) -> None:
        with self._connecting:
            expected = self._expected
            self._expected = []
        for python in expected:
            specs = (python_spec(python),)
            with suppress(HarnessError, NoRuntime):  # its own cells meet that again
                self._stored_or_solved(_key(specs, platform), SolveRequest(specs=specs, platform=platform), past)

    def _bounds_past_splits(self, runtime: Runtime) -> Iterator[str]:
        """Yields bounds against packages from before their library became one of its own, as libsqlite did.

        The channel lets both be installed, and the old package then overwrites the new library.
        """
        versions = runtime.versions
        for name, version in versions.items():
            library = f"lib{name}"
            if library not in versions or versions[library] == version or not is_version(version):
                continue
            releases = self.releases(library, runtime.platform)
            if releases and Version(version) < Version(releases[0].version):
                yield f"{name} >={releases[0].version}"

    def _solve(self, request: SolveRequest) -> Runtime:
        import rattler
        from rattler.exceptions import SolverError

        specs = request.specs
        platform = request.platform
        gateway = self._connect()
        # A pinned package is exempt from the cut-off, so its builds are offered again without their dates.
        pins = [spec for spec in specs if _is_pin(spec)]
        undated = self._query(pins, platform) if request.cutoff and pins else []
        for record in undated:
            record.timestamp = None
        solving = rattler.solve(
            [channel()],
            specs,
            gateway,
            [rattler.Subdir(SUBDIRS[platform.machine]), rattler.Subdir("noarch")],
            virtual_packages=_virtual_packages(request),
            constraints=request.constraints,
            exclude_newer=datetime.fromisoformat(request.cutoff) if request.cutoff else None,
            timestamp_policy="allow-missing",
            additional_packages=undated,
        )
        try:
            records = run_rattler(solving, "solving the runtime")
        except SolverError as error:
            wanted = " with ".join(map(_readable, specs))
            raise NoRuntime(f"conda-forge has no {wanted} for {platform}", log=str(error)) from None
        packages = []
        for record in records:
            fields = json.loads(record.to_json())
            packages.append({name: fields[name] for name in FIELDS if name in fields})
        return Runtime(platform=platform, packages=tuple(packages))

    def _connect(self) -> "rattler.Gateway":
        import rattler

        with self._connecting:  # shared by the solves under way, and not kept: it maps the channel's whole index
            gateway = self._gateway()
            if not gateway:
                gateway = rattler.Gateway(self._cache.root / "repodata", client=conda_client(self._cache))
            self._gateway = weakref.ref(gateway)
        return gateway


def _key(specs: Sequence[str], platform: Platform) -> str:
    return digest(FIELDS, specs, platform.machine, platform.glibc, channel())


def _virtual_packages(request: SolveRequest) -> "list[rattler.GenericVirtualPackage]":
    """Describes the cell's system to the solver. What it would detect on this host is wrong for a container."""
    import rattler

    versions = {"__glibc": request.platform.glibc, "__unix": "0", "__linux": "4.18"}
    if request.driver_cuda:  # without it, conda-forge's builds for a GPU cannot be installed
        versions["__cuda"] = request.driver_cuda
    build = rattler.BuildString("0")
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in versions.items()
    ]


def _is_pin(spec: str) -> bool:
    """Whether a spec such as `python ==3.12.4 *_cpython` names one version."""
    _, equals, rest = spec.partition("==")
    return bool(equals) and "*" not in rest.split()[0]


def _readable(spec: str) -> str:
    """Replaces the build in a spec of `python_spec` with words."""
    build = " (free-threaded)" if spec.endswith("t") else ""
    return re.sub(r" \*_cp\S+$", build, spec)


def _asked_for(runtime: Runtime, specs: Sequence[str]) -> set[str]:
    """Returns the files of the packages that the specs name."""
    names = {spec.split()[0] for spec in specs}
    return {package["fn"] for package in runtime.packages if package["name"] in names}
