"""What is asked of the resolver, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.digests import digest
from harness.index.pages import File
from harness.locks.target import Platform, Target


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """A conda-forge prefix: CPython, and CUDA's libraries where they are needed."""

    platform: Platform
    packages: tuple[Mapping[str, Any], ...]  # repodata records

    @cached_property
    def python(self) -> str:
        return str(next(package["version"] for package in self.packages if package["name"] == "python"))

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    @property
    def target(self) -> Target:
        return Target(self.python, self.platform)

    def __str__(self) -> str:
        names = ("python", "cudatoolkit", "cuda-version")
        shown = [package for name in names for package in self.packages if package["name"] == name][:2]
        return " and ".join(f"{package['name']} {package['version']}" for package in shown or self.packages[:1])

    @cached_property
    def key(self) -> str:
        return digest(self.text)[:24]

    @cached_property
    def text(self) -> str:
        return "\n".join(sorted(f"{p['name']}={p['version']}={p['build']}" for p in self.packages))


@dataclass(frozen=True, kw_only=True)
class Artifact:
    name: str
    version: str
    file: File  # a wheel, or source that is not built yet
    released: str | None = None
    built_from: str | None = None  # the digest of the source: a file's, a tree's or a commit
    build: str | None = None  # the digest of all that went into the build; two builds never give the same bytes

    @property
    def key(self) -> str:
        return self.build or self.file.sha256 or digest(self.file.url)

    def __str__(self) -> str:
        origin = f"  # built from {self.built_from}" if self.built_from else f" --hash=sha256:{self.file.sha256}"
        return f"{self.name}=={self.version}{origin}"


@dataclass(frozen=True, kw_only=True)
class Request:
    requirements: tuple[str, ...]
    cutoff: str | None = None  # nothing unpinned may be newer; None is now
    absent: tuple[str, ...] = ()
    override: tuple[str, ...] = ()
    indexes: Mapping[str, str] = field(default_factory=dict)
    direct: tuple[Artifact, ...] = ()  # the only release of its package

    @cached_property
    def parsed(self) -> list[tuple[str, Requirement]]:
        return [(canonicalize_name(found.name), found) for found in map(Requirement, self.requirements)]

    @cached_property
    def pins(self) -> dict[str, str]:
        return {
            name: test.version
            for name, requirement in self.parsed
            for test in requirement.specifier
            if test.operator == "==" and not test.version.endswith("*")
        }

    def cutoff_for(self, name: str) -> str | None:
        return None if name in self.indexes else self.cutoff


@dataclass(frozen=True, kw_only=True)
class Resolution:
    packages: tuple[Artifact, ...]
    declared: Mapping[str, Mapping[str, str]]  # each requested package's bounds on the others


@dataclass(frozen=True, kw_only=True)
class Lock:
    runtime: Runtime
    packages: tuple[Artifact, ...]
    declared: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.packages))


class Builder(Protocol):
    """Makes wheels in the cell's own Python. The resolver is handed one, which keeps the imports one-way."""

    @property
    def identity(self) -> str:
        """Tells this builder's wheels from another's."""

    def from_release(self, source: Artifact, request: Request) -> Artifact: ...

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        """The wheel for a path, `git+URL@ref` or a wheel's URL."""
