"""What `pins_from` stands for: test tools stay at their locked versions, and what is under test does not."""

from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import Conflict, HarnessError, Unavailable
from compatgrid.model.cell import Cell
from compatgrid.model.target import Target
from compatgrid.project.pinned_versions import read_pins
from compatgrid.resolve.pins import name_of
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.resolver import Resolver


def preferred_pins(
    cell: Cell, request: Request, target: Target, resolver: Resolver, builder: Builder
) -> tuple[str, ...]:
    """Returns the pins, less those of the packages on the cell's axes and of all that these need."""
    pins: list[str] = []
    try:
        for filename in cell.settings.pins_from:
            pins += read_pins(cell.scenario.root / filename)
    except ValueError as error:
        raise HarnessError(f"pins_from: {error}") from None
    if not pins:
        return ()
    # Only the extras of the axes count. One that only `with` names holds tools.
    extras = {}
    for axis, value in cell.packages.items():
        if value != "none":
            _, bracket, rest = axis.partition("[")
            extras[name_of(axis, cell)] = bracket + rest
    tested = {f"{name}{extras[name]}{need.specifier}" for name, need in request.parsed if name in extras}
    try:
        needed = resolver.resolve(replace(request, requirements=tuple(sorted(tested))), target, builder).packages
    except (Conflict, Unavailable):  # the whole request fails too, and says why
        return ()
    free = {*request.pins, *(package.name for package in needed)}
    return tuple(pin for pin in dict.fromkeys(pins) if pin.partition("==")[0] not in free)


def unheld_notes(request: Request, resolution: Resolution) -> list[str]:
    """Returns a note on each package that the cell asks for, and that has none of its locked versions."""
    locked: dict[str, list[Version]] = {}
    for pin in request.preferred:
        name, _, version = pin.partition("==")
        locked.setdefault(canonicalize_name(name), []).append(Version(version))
    requested = {name for name, _ in request.parsed}
    notes = []
    for package in resolution.packages:
        versions = locked.get(package.name)
        if package.name in requested and versions and Version(package.version) not in versions:
            notes.append(
                f"{package.name} is pinned at {max(versions)}, which does not fit this cell,"
                f" so it has {package.version}."
            )
    return notes
