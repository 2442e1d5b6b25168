"""What is asked of the resolver, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.index.torch_indexes import backend_of_index
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.model.lock import Artifact
from compatgrid.model.system_python import InstalledPackage


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to install, and the limits on it. Its repr is part of the key under which uv's answer is stored."""

    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    preferred: tuple[str, ...] = ()  # pins that give way where they cannot be installed
    cutoff: str | None = None  # nothing unpinned may be newer; None is now
    yanked_after: int = 0  # the days for which a yanked release is taken to have been on offer
    absent: tuple[str, ...] = ()
    override: tuple[str, ...] = ()
    ignore_bounds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by the package that declares them
    indexes: Mapping[str, str] = field(default_factory=dict)
    build_as_of: str = "as_of"
    build_constraints: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by the package that is built
    hashes: Mapping[str, tuple[ListedHashes, ...]] = field(default_factory=dict)  # by package
    direct: tuple[Artifact, ...] = ()  # the only release of its package
    installed: Mapping[str, InstalledPackage] = field(default_factory=dict, repr=False)  # the system's packages
    installed_by_conda: bool = field(default=False, repr=False)  # they are conda-forge's instead, as notes must say

    @cached_property
    def parsed(self) -> list[tuple[str, Requirement]]:
        """Each requirement, with the normalised name of its package."""
        return [(canonicalize_name(found.name), found) for found in map(Requirement, self.requirements)]

    @cached_property
    def pins(self) -> dict[str, str]:
        """The version of each package that is required exactly."""
        pins = {}
        for name, requirement in self.parsed:
            for clause in requirement.specifier:
                if clause.operator == "==" and not clause.version.endswith("*"):
                    pins[name] = clause.version
        return pins

    def cutoff_for(self, name: str) -> str | None:
        """Returns the cut-off for a package."""
        return self.cutoff if self.follows_as_of(name) else None

    def follows_as_of(self, name: str) -> bool:
        """Whether dates count for the package. They do not for one that `indexes` lists."""
        return name not in self.indexes or backend_of_index(self.indexes[name]) is not None


@dataclass(frozen=True, kw_only=True)
class Resolution:
    packages: tuple[Artifact, ...]
    declared: Mapping[str, Mapping[str, str]]  # each requested package's bounds on the others
    notes: tuple[str, ...] = ()  # sentences on where pip or uv would choose otherwise, and on what an index withheld
    inherited: tuple[str, ...] = ()  # the system's packages that stand in for some that it needs


class Builder(Protocol):
    """Makes wheels in the cell's own Python. The resolver is handed one, which keeps the imports one-way."""

    def from_release(self, source: Artifact, request: Request) -> Artifact: ...

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        """Builds or fetches the wheel for a path, `git+URL@ref` or a wheel's URL."""
