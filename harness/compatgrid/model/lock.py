"""What a cell installs: a runtime, and one file for each package."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from compatgrid.base.digests import digest
from compatgrid.model.releases import File
from compatgrid.model.system_python import InstalledPackage, SystemPython
from compatgrid.model.target import Platform, Target


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """A conda-forge prefix: CPython, and CUDA's libraries where they are needed. Or else the system's Python."""

    platform: Platform
    packages: tuple[Mapping[str, Any], ...]  # repodata records
    system: SystemPython | None = None
    requested: tuple[str, ...] = ()  # the conda packages that the cell names
    distributions: Mapping[str, InstalledPackage] = field(default_factory=dict)  # the Python packages that those bring
    folder: str = "runtime"  # its name beside the cell. A server's runtime has another, and no Python for the cell

    @property
    def has_cells_python(self) -> bool:
        return self.folder == "runtime"

    @property
    def is_layered(self) -> bool:
        """Whether the cell is a layer above this Python's own packages."""
        return bool(self.system or self.requested)

    @property
    def installed(self) -> Mapping[str, InstalledPackage]:
        """The Python packages that come with this runtime."""
        return self.system.packages if self.system else self.distributions

    @property
    def versions(self) -> dict[str, str]:
        """The version of each conda package."""
        return {package["name"]: package["version"] for package in self.packages}

    @cached_property
    def python(self) -> str:
        if self.system:
            return self.system.version
        return str(next(package["version"] for package in self.packages if package["name"] == "python"))

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    @cached_property
    def abi_flags(self) -> str:
        """`t` for a free-threaded build, and else empty."""
        if self.system:
            return "t" if self.system.free_threaded else ""
        builds = (package.get("build", "") for package in self.packages if package["name"] == "python")
        return "t" if any(re.search(r"_cp\d+t$", build) for build in builds) else ""

    @property
    def library(self) -> str:
        """The folder of the standard library, within the prefix."""
        return f"lib/python{self.minor}{self.abi_flags}"

    @property
    def target(self) -> Target:
        return Target(self.python, self.platform, bool(self.abi_flags))

    def __str__(self) -> str:
        if self.system:
            return f"the system's Python {self.python}"
        if not self.has_cells_python:
            return " and ".join(f"{name} {self.versions[name]}" for name in self.requested)
        main: list[Mapping[str, Any]] = []
        for name in ("python", "cudatoolkit", "cuda-version"):
            main += [package for package in self.packages if package["name"] == name]
        requested = [package for package in self.packages if package["name"] in self.requested]
        titles = []
        shown = main[:2] + requested
        for package in shown or self.packages[:1]:
            flags = self.abi_flags if package["name"] == "python" else ""
            titles.append(f"{package['name']} {package['version']}{flags}")
        return " and ".join(titles)

    @cached_property
    def key(self) -> str:
        """A digest of what it holds, under which it is stored and which is part of each reuse key."""
        if self.system:
            return digest(asdict(self.system))[:24]
        if self.is_layered:
            return digest(self.text, "layered")[:24]
        return digest(self.text)[:24]

    @cached_property
    def text(self) -> str:
        """A line for each conda package, as a record keeps it."""
        lines = [f"{package['name']}={package['version']}={package['build']}" for package in self.packages]
        return "\n".join(sorted(lines))


@dataclass(frozen=True, kw_only=True)
class Artifact:
    name: str
    version: str
    file: File  # a wheel, or source that is not built yet. In a job, a file of this host has a digest and no URL
    released: str | None = None
    built_from: str | None = None  # the digest of the source: a file's, a tree's or a commit
    commit: str | None = None  # of the checkout that it was built from, as in a record
    tags: str = ""  # and the tags at that commit
    build: str | None = None  # the digest of all that went into the build; two builds never give the same bytes
    build_tools: Mapping[str, Mapping[str, str]] = field(default_factory=dict, hash=False)  # as in a record
    notes: tuple[str, ...] = ()  # how its build differs from pip's

    @property
    def key(self) -> str:
        return self.file.sha256 or digest(self.file.url)

    def __str__(self) -> str:
        origin = f"  # built from {self.built_from}" if self.built_from else f" --hash=sha256:{self.file.sha256}"
        return f"{self.name}=={self.version}{origin}"


@dataclass(frozen=True, kw_only=True)
class Lock:
    runtime: Runtime
    packages: tuple[Artifact, ...]
    declared: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # how it differs from what pip would install
    inherited: tuple[str, ...] = ()  # the system's packages that it asks for or depends on
    torch_backend: str | None = None  # set if some of its packages are PyTorch's own builds
    servers: Mapping[str, Runtime] = field(default_factory=dict)  # by service

    @property
    def versions(self) -> dict[str, str]:
        """The version of each package that the cell asks for or depends on."""
        inherited = {name: version for name, version in self.installed.items() if name in self.inherited}
        return inherited | {package.name: package.version for package in self.packages}

    @property
    def conda(self) -> dict[str, str]:
        """The runtime's packages, if the cell names any, and those that its services name."""
        versions = self.runtime.versions if self.runtime.requested else {}
        for server in self.servers.values():
            versions |= {name: server.versions[name] for name in server.requested}
        return dict(sorted(versions.items()))

    @property
    def installed(self) -> dict[str, str]:
        """The version of every package that the cell has, including those that come with its Python."""
        below = {name: package.version for name, package in sorted(self.runtime.installed.items())}
        return below | {package.name: package.version for package in self.packages}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(package.name for package in self.packages)

    @property
    def built_from(self) -> dict[str, str]:
        """The digest of the source of each package that was built."""
        return {package.name: package.built_from for package in self.packages if package.built_from}

    @property
    def build_tools(self) -> dict[str, Mapping[str, str]]:
        tools: dict[str, Mapping[str, str]] = {}
        for package in self.packages:
            tools.update(package.build_tools)
        return tools

    @property
    def text(self) -> str:
        heading = [f"# torch_backend: {self.torch_backend}"] if self.torch_backend else []
        return "\n".join([*heading, *map(str, self.packages)])
