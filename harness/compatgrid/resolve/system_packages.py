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
from compatgrid.model.releases import File
from compatgrid.model.system_python import InstalledPackage, SystemPython
from compatgrid.model.target import Target

Installed = Mapping[str, InstalledPackage]
MOST_NAMED = 3


def pin_installed(cell: Cell, system: SystemPython | None) -> Cell:
    """The cell with a pin for each `installed`. Raises Skipped for a value that this Python cannot give."""
    axes, versions = dict(cell.axes), system.versions if system else {}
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
    """Stands for the system's package while resolving. No lock holds it."""
    if not ((package := installed.get(name)) and is_version(package.version)):
        return None
    file = File("installed.whl", "", package.digest or "installed", None, None, None, False)
    return Artifact(name=name, version=str(Version(package.version)), file=file)


def installed_metadata(name: str, installed: Installed, target: Target) -> bytes:
    """Without the requirements that the system itself does not meet: it is taken as it is."""
    package = installed[name]
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {package.version}"]
    lines += (f"Provides-Extra: {extra}" for extra in package.extras)
    for need, applies in _requirements(package, target):
        there = installed.get(canonicalize_name(need.name))
        if not applies or (there and _admits(need, there.version)):
            need.url = None
            lines.append(f"Requires-Dist: {need}")
    return "\n".join([*lines, ""]).encode()


def layer_notes(layer: Sequence[Artifact], installed: Installed, asked: Sequence[str], target: Target) -> Iterator[str]:
    """`asked` are the packages whose versions the cell chose itself."""
    versions = {package.name: package.version for package in layer}
    if moved := [name for name in versions if name in installed and name not in asked]:
        pairs = ", ".join(f"{name} {versions[name]} instead of {installed[name].version}" for name in moved)
        yield f"Its requirements rule out some of the system's packages, so it has {pairs}."
    unmet = [
        f"{name} needs {need.name}{need.specifier}"
        for name, package in installed.items()
        if name not in versions and installed.keys() & versions
        for need, applies in _requirements(package, target)
        if applies and (version := versions.get(canonicalize_name(need.name))) and not _admits(need, version)
    ]
    if unmet:
        more = f", and {len(unmet) - MOST_NAMED} more" if len(unmet) > MOST_NAMED else ""
        yield (
            "Its versions do not meet the requirements of some of the system's other packages:"
            f" {', '.join(unmet[:MOST_NAMED])}{more}."
        )


def _requirements(package: InstalledPackage, target: Target) -> Iterator[tuple[Requirement, bool]]:
    """Each one that can be read, and whether it applies with no extra."""
    for need in filter(None, map(read_requirement, package.requires)):
        with suppress(ValueError):
            yield need, need.marker is None or need.marker.evaluate(target.markers)


def _admits(need: Requirement, version: str) -> bool:
    return is_version(version) and need.specifier.contains(version, prereleases=True)
