"""A recorded cell, to be locked again exactly as it was."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.model.axes import DIRECT, FLOATING, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.system_python import SYSTEM
from compatgrid.resolve.pins import name_of


def as_recorded(cell: Cell, record: Record) -> Cell:
    """Packages, their build tools and Python's patch release are pinned. A path or a git ref is taken as it is now."""
    pinned, writer, recorded = _pinned(cell, record), cell.writer, record.writers_view
    return pinned.with_writer(_pinned(writer, recorded) if recorded else writer) if writer else pinned


def _pinned(cell: Cell, record: Record) -> Cell:
    if record.python is None:
        return cell
    own = {name_of(axis, cell) for axis, value in cell.packages.items() if kind_of(value) in DIRECT}
    own |= {canonicalize_name(r.name) for r in map(Requirement, cell.settings.requirements) if r.url}
    if cell.python == SYSTEM or cell.uses_conda:  # what lies below the lock does not come from an index
        own |= record.installed.keys() - set(record.locked)
    pins = (f"{name}=={version}" for name, version in record.installed.items() if name not in own)
    floated = {
        axis: record.installed.get(name_of(axis, cell), value)
        for axis, value in cell.packages.items()
        if kind_of(value) in FLOATING and value != "installed"
    }
    built = with_tools(cell, {name: tools for name, tools in record.build_tools.items() if name not in own})
    settings = built.settings.model_copy(update={"requirements": (*cell.settings.requirements, *pins), "pins_from": ()})
    python = SYSTEM if cell.python == SYSTEM else str(record.interpreter)
    return replace(cell, axes={**cell.axes, **floated, **record.conda_requested, "python": python}, settings=settings)


def with_tools(cell: Cell, tools: Mapping[str, Mapping[str, str]]) -> Cell:
    """A variant in which, for each package, these tools have a version or a range such as `>=1,<2`."""
    constraints = dict(cell.settings.build_constraints)
    for package, values in tools.items():
        given = constraints.get(package, ())
        kept = (text for text in given if canonicalize_name(Requirement(text).name) not in values)
        pins = (name + (value if value.startswith(">") else f"=={value}") for name, value in values.items())
        constraints[package] = tuple(sorted([*kept, *pins]))
    return cell.vary(build_constraints=constraints)
