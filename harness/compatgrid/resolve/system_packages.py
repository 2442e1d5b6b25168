"""What the packages of a system's Python mean to the resolver."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import Skipped
from compatgrid.model.axes import family, is_version, package_of, read_requirement
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import unlisted_file
from compatgrid.model.system_python import InstalledPackage, SystemPython
from compatgrid.model.target import Target
from compatgrid.resolve.request import Request

Installed = Mapping[str, InstalledPackage]
MOST_NAMED = 3


def pin_installed(cell: Cell, system: SystemPython | None) -> Cell:
    """Replaces each value `installed` with a pin. Raises Skipped for a value that this Python cannot give."""
    axes = dict(cell.axes)
    versions = system.versions if system else {}
    for axis, value in cell.packages.items():
        package = package_of(axis)
        name = next((name for name in versions if package in (name, family(name))), None)
        if value == "none" and name:
            raise Skipped(
                f"the cell asks for no {package}, but the system's Python has it,"
                " and compatgrid never changes that Python"
            )
        if value == "installed":
            if not system:
                raise Skipped(f"`{package}: installed` needs `python: system`; any other Python starts empty")
            if not name:
                raise Skipped(f"the system's Python {system.version} has no {package} installed")
            del axes[axis]
            if is_version(versions[name]):  # Debian has some that are not
                axes[name + axis.removeprefix(package)] = versions[name]
    return replace(cell, axes=axes)


def installed_artifact(name: str, installed: Installed) -> Artifact | None:
    """Returns what stands for the system's package while resolving. No lock holds it."""
    package = installed.get(name)
    if not package or not is_version(package.version):
        return None
    file = unlisted_file("installed.whl", sha256=package.digest or "installed")
    return Artifact(name=name, version=str(Version(package.version)), file=file)


def installed_metadata(name: str, installed: Installed, target: Target) -> bytes:
    """Writes a system package's metadata, without the requirements that the system itself does not meet."""
    package = installed[name]
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {package.version}"]
    lines += (f"Provides-Extra: {extra}" for extra in package.extras)
    for need, applies in _requirements(package, target):
        there = installed.get(canonicalize_name(need.name))
        if not applies or (there and _admits(need, there.version)):
            need.url = None
            lines.append(f"Requires-Dist: {need}")
    return "\n".join([*lines, ""]).encode()


def layer_notes(layer: Sequence[Artifact], request: Request, target: Target) -> Iterator[str]:
    """Says how the cell's packages disturb those that come with its Python."""
    installed = request.installed
    versions = {package.name: package.version for package in layer}
    replaced = [name for name in versions if name in installed]
    if not replaced:
        return
    whose = "conda-forge's" if request.installed_by_conda else "the system's"
    asked = {name for name, _ in request.parsed}
    unasked = [name for name in replaced if name not in asked]
    if unasked:
        pairs = ", ".join(f"{name} {versions[name]} instead of {installed[name].version}" for name in unasked)
        yield f"Its requirements rule out some of {whose} packages, so it has {pairs}."
    unmet = _unmet_requirements(versions, installed, target)
    if unmet:
        listed = ", ".join(unmet[:MOST_NAMED])
        if len(unmet) > MOST_NAMED:
            listed += f", and {len(unmet) - MOST_NAMED} more"
        yield f"Its versions do not meet the requirements of some of {whose} other packages: {listed}."


def _unmet_requirements(versions: Mapping[str, str], installed: Installed, target: Target) -> list[str]:
    """Returns what the system's remaining packages need, and these versions do not give."""
    unmet = []
    for name, package in installed.items():
        if name in versions:
            continue
        for need, applies in _requirements(package, target):
            version = versions.get(canonicalize_name(need.name))
            if applies and version and not _admits(need, version):
                unmet.append(f"{name} needs {need.name}{need.specifier}")
    return unmet


def _requirements(package: InstalledPackage, target: Target) -> Iterator[tuple[Requirement, bool]]:
    """Yields each requirement that can be read, and whether it applies with no extra."""
    for need in filter(None, map(read_requirement, package.requires)):
        with suppress(ValueError):
            yield need, need.marker is None or need.marker.evaluate(target.markers)


def _admits(need: Requirement, version: str) -> bool:
    return is_version(version) and need.specifier.contains(version, prereleases=True)
