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
    """The pins, less those of the packages on the cell's axes and of all that these need."""
    try:
        pins = [pin for name in cell.settings.pins_from for pin in read_pins(cell.scenario.root / name)]
    except ValueError as error:
        raise HarnessError(f"pins_from: {error}") from None
    if not pins:
        return ()
    axes = {name_of(axis, cell): axis.partition("[") for axis, value in cell.packages.items() if value != "none"}
    # An extra that only `with` names holds tools.
    tested = [f"{name}{''.join(axes[name][1:])}{need.specifier}" for name, need in request.parsed if name in axes]
    try:
        needed = resolver.resolve(replace(request, requirements=tuple(sorted(set(tested)))), target, builder).packages
    except (Conflict, Unavailable):  # the whole request fails too, and says why
        return ()
    free = {*request.pins, *(package.name for package in needed)}
    return tuple(pin for pin in dict.fromkeys(pins) if pin.partition("==")[0] not in free)


def unheld_notes(request: Request, resolution: Resolution) -> list[str]:
    """On each package that the cell asks for, and that has none of its locked versions."""
    locked: dict[str, list[Version]] = {}
    for name, _, version in (pin.partition("==") for pin in request.preferred):
        locked.setdefault(canonicalize_name(name), []).append(Version(version))
    named = {name for name, _ in request.parsed}
    return [
        f"{package.name} is pinned at {max(locked[package.name])}, which does not fit this cell,"
        f" so it has {package.version}."
        for package in resolution.packages
        if package.name in named & locked.keys() and Version(package.version) not in locked[package.name]
    ]
