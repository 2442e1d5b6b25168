"""The packages of a cell's lock, and where a Docker build gets each of them."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.backends.docker.quoting import for_shell
from compatgrid.base.errors import Unrunnable
from compatgrid.base.text import STAND_IN, without_credentials
from compatgrid.dockerfiles.workload import OutsideProject
from compatgrid.model.axes import DIRECT, ValueKind, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.target import Target, listing_platform
from compatgrid.project.uv_sources import local_sources
from compatgrid.resolve.commits import GitValue
from compatgrid.resolve.pins import name_of


@dataclass(frozen=True, kw_only=True)
class LockedPackage:
    name: str
    requirement: str  # for uv, as one word of the shell
    is_from_index: bool = False
    index_argument: str | None = None  # the build argument that gives the address of its own index
    torch_backend: str | None = None  # set if it is one of PyTorch's own builds
    url_argument: str | None = None  # the one that gives its own address
    path: str | None = None  # in the project
    is_built: bool = False
    build_tools: tuple[str, ...] = ()

    @property
    def copied_to(self) -> str:
        """Where the build holds a package that comes from a path."""
        return os.path.normpath(f"/src/{self.name}/{os.path.basename(self.path or '')}")


def locked_packages(cell: Cell, record: Record) -> list[LockedPackage]:
    """Lists the packages of the record's lock. Raises Unrunnable for one that a build cannot reach."""
    addresses = addresses_of(cell, record.python)
    addresses = siblings_of(cell, addresses) | addresses
    packages = []
    for name in record.locked:
        if name in addresses:
            package = from_address(name, addresses[name], cell.scenario.root, record.source_commit(name))
        else:
            package = _from_index(name, cell, record)
        tools = record.build_tools.get(name, {})
        pins = tuple(f"{tool}=={version}" for tool, version in tools.items())
        packages.append(replace(package, is_built=name in record.built_from, build_tools=pins))
    return packages


def addresses_of(cell: Cell, python: str | None = None) -> dict[str, str]:
    """Returns the path, URL or repository of each package that has one. Without `python`, markers are ignored."""
    markers = Target(python, listing_platform()).markers if python else None
    addresses = {}
    for axis, value in cell.packages.items():
        if kind_of(value) in DIRECT:
            addresses[name_of(axis, cell)] = value
    for requirement in map(Requirement, cell.settings.requirements):
        is_ruled_out = markers and requirement.marker and not requirement.marker.evaluate(markers)
        if requirement.url and not is_ruled_out:
            addresses[name_of(canonicalize_name(requirement.name), cell)] = requirement.url
    return addresses


def siblings_of(cell: Cell, addresses: dict[str, str]) -> dict[str, str]:
    """Returns the address of each package that `[tool.uv.sources]` takes from the disk, unless an axis chooses it."""
    on_axes = {name_of(axis, cell) for axis in cell.packages}
    siblings: dict[str, str] = {}
    to_read = list(addresses.values())
    while to_read:
        folder = place_on_disk(to_read.pop(), cell.scenario.root)
        if not folder or not folder.is_dir():
            continue
        with suppress(ValueError):  # resolving the cell says what is wrong
            for name, path in local_sources(folder).items():
                if name not in siblings and name not in on_axes:
                    siblings[name] = path.as_uri()
                    to_read.append(path.as_uri())
    return siblings


def place_on_disk(address: str, root: Path) -> Path | None:
    """Returns where a path or a file: URL leads. Other addresses give None."""
    if kind_of(address) is ValueKind.PATH:
        return root / address
    if address.startswith("file:"):
        return root / unquote(urlsplit(address).path)
    return None


def from_address(name: str, address: str, root: Path, commit: str | None = None) -> LockedPackage:
    """Describes a package that comes from a path, a URL or a repository. Raises Unrunnable."""
    if address.startswith("git+file:"):
        raise Unrunnable(f"{name} comes from a repository on this host, which a Docker build cannot reach")
    place = place_on_disk(address, root)
    if place:
        return _from_path(name, place, root)

    shown = without_credentials(address)
    if STAND_IN.search(shown):  # a part of it may not be shown, so the build must be given the whole
        argument = _build_argument("URL", name)
        requirement = for_shell(f"{name} @ ") + required(argument)
        fragment = shown.partition("#")[2]
        if fragment:
            requirement += for_shell(f"#{fragment}")
        return LockedPackage(name=name, requirement=requirement, url_argument=argument)
    if commit:
        shown = str(GitValue.parse(shown).at(commit))
    return LockedPackage(name=name, requirement=for_shell(f"{name} @ {shown}"))


def required(argument: str) -> str:
    """Returns the shell's word for a build argument, which fails the build if it was not given."""
    return f'"${{{argument}:?give this address with --build-arg}}"'


def _from_path(name: str, place: Path, root: Path) -> LockedPackage:
    path = os.path.relpath(place, root)
    if Path(path).parts[:1] == ("..",):
        raise OutsideProject(name)
    package = LockedPackage(name=name, requirement="", path=path)
    return replace(package, requirement=for_shell(f"{name} @ file://{quote(package.copied_to)}"))


def _from_index(name: str, cell: Cell, record: Record) -> LockedPackage:
    source = record.built_from.get(name, "")
    if source.startswith(("tree:", "commit:")):  # the index may have a stranger's package of that name
        raise Unrunnable(f"{name} comes from another package's repository; use `repro` without --minimal")

    index_argument = None
    for listed in cell.settings.indexes:
        if name_of(listed, cell) == name:
            index_argument = _build_argument("INDEX", listed)
    requirement = for_shell(f"{name}=={record.installed[name]}")
    return LockedPackage(
        name=name,
        requirement=requirement,
        is_from_index=True,
        index_argument=index_argument,
        torch_backend=cell.torch_backend if name in cell.torch_packages else None,
    )


def _build_argument(prefix: str, package: str) -> str:
    return f"{prefix}_{package.upper().replace('-', '_')}"
