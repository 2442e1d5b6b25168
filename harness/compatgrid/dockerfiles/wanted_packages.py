"""The packages that a cell asks for, as a Dockerfile can name them."""

import os
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import Unrunnable
from compatgrid.base.text import STAND_IN, without_credentials
from compatgrid.cuda.cupy import distribution
from compatgrid.model.axes import DIRECT, ValueKind, kind_of, package_of
from compatgrid.model.cell import Cell


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """A package on an axis or in `with`."""

    name: str
    text: str  # as uv takes it
    kind: ValueKind | None = None  # None for a requirement that pins nothing
    version: str | None = None
    path: str | None = None
    argument: str | None = None  # the build argument that gives its address, which `text` then names


def wanted_packages(cell: Cell) -> list[Wanted]:
    """Lists the packages on the cell's axes, and then those in its `with`."""
    wanted = []
    for axis, value in cell.packages.items():
        package = _of_axis(axis, value, cell)
        if package:
            wanted.append(package)
    for text in cell.settings.requirements:
        wanted.append(_of_requirement(Requirement(text), cell))
    return wanted


def _of_axis(axis: str, value: str, cell: Cell) -> Wanted | None:
    """Returns None if the value leaves nothing to install."""
    name = distribution_name(axis, cell)
    extras = axis.removeprefix(package_of(axis))
    kind = kind_of(value)
    if kind in DIRECT:
        return _from_address(name, extras, value, cell)
    if kind is ValueKind.NONE:
        return None
    if kind is ValueKind.INSTALLED:  # the package is there, but what its extras need may not be
        return Wanted(name=name, text=name + extras) if extras else None
    if kind in (ValueKind.LATEST, ValueKind.PRE):
        return Wanted(name=name, text=name + extras, kind=kind)
    return Wanted(name=name, text=f"{name}{extras}=={value}", kind=kind, version=value.removesuffix(".*"))


def _of_requirement(needed: Requirement, cell: Cell) -> Wanted:
    needed.name = distribution_name(canonicalize_name(needed.name), cell)
    if needed.url:
        extras = f"[{','.join(sorted(needed.extras))}]" if needed.extras else ""
        marker = f" ; {needed.marker}" if needed.marker else ""
        return _from_address(needed.name, extras, needed.url, cell, marker)
    for specifier in needed.specifier:
        if specifier.operator == "==" and "*" not in specifier.version:
            return Wanted(name=needed.name, text=str(needed), kind=ValueKind.EXACT, version=specifier.version)
    return Wanted(name=needed.name, text=str(needed))


def _from_address(name: str, extras: str, value: str, cell: Cell, marker: str = "") -> Wanted:
    """Describes a package that comes from a path, a URL or a repository."""
    if value.startswith("git+file:"):
        raise Unrunnable(f"{name} comes from a repository on this host, which a Docker build cannot reach")
    path = _path_in_project(name, value, cell)
    address = f"file://{quote(source_folder(name, path))}" if path else without_credentials(value)
    argument = None
    if STAND_IN.search(address):  # a part of it may not be shown, so the build must be given the whole
        argument = _build_argument("URL", name)
        fragment = address.partition("#")[2]
        address = "${" + argument + "}"
        if fragment:
            address += f"#{fragment}"
    text = f"{name}{extras} @ {address}{marker}"
    return Wanted(name=name, text=text, kind=kind_of(value), path=path, argument=argument)


def _path_in_project(name: str, value: str, cell: Cell) -> str | None:
    """Returns where a path or a file: URL leads, from the matrix file's folder. Other addresses give None."""
    if kind_of(value) is ValueKind.PATH:
        written = value
    elif value.startswith("file:"):
        written = unquote(urlsplit(value).path)
    else:
        return None
    root = cell.scenario.root
    path = os.path.relpath(root / written, root)
    if path.split("/")[0] == "..":
        raise Unrunnable(
            f"{name} is outside the matrix file's folder, where a Docker build cannot reach it;"
            " use `repro` without --minimal"
        )
    return path


def source_folder(name: str, path: str) -> str:
    """Returns where the image holds a package that comes from a path."""
    return os.path.normpath(f"/src/{name}/{os.path.basename(path)}")


def distribution_name(axis: str, cell: Cell) -> str:
    """Returns the name on the index, which for cupy depends on the cell's CUDA."""
    return distribution(package_of(axis), cell.axes.get("cuda"), cell.axes.get(axis), cell.settings.as_of)


def own_indexes(cell: Cell) -> dict[str, str]:
    """For each package of `indexes`, names the build argument for its address, which no file may hold."""
    return {distribution_name(name, cell): _build_argument("INDEX", name) for name in cell.settings.indexes}


def _build_argument(prefix: str, package: str) -> str:
    return f"{prefix}_{package.upper().replace('-', '_')}"
