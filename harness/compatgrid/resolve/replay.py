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
    """Pins the cell's packages, their build tools and Python's patch release. A path or a git ref stays as it is."""
    pinned = _pinned(cell, record)
    writer = cell.writer
    if not writer:
        return pinned
    if writers_record := record.writers_view:
        writer = _pinned(writer, writers_record)
    return pinned.with_writer(writer)


def _pinned(cell: Cell, record: Record) -> Cell:
    if record.python is None:
        return cell
    not_from_index = _not_from_index(cell, record)
    pins = [f"{name}=={version}" for name, version in record.installed.items() if name not in not_from_index]
    build_tools = {name: tools for name, tools in record.build_tools.items() if name not in not_from_index}
    settings = with_tools(cell, build_tools).settings
    settings = settings.model_copy(update={"requirements": (*cell.settings.requirements, *pins), "pins_from": ()})

    axes = dict(cell.axes)
    for axis, value in cell.packages.items():
        if kind_of(value) in FLOATING and value != "installed":
            axes[axis] = record.installed.get(name_of(axis, cell), value)
    axes.update(record.conda_requested)
    axes["python"] = SYSTEM if cell.python == SYSTEM else str(record.interpreter)
    return replace(cell, axes=axes, settings=settings)


def _not_from_index(cell: Cell, record: Record) -> set[str]:
    """Returns the packages that come from a path or an address, or that lie below the lock."""
    names = {name_of(axis, cell) for axis, value in cell.packages.items() if kind_of(value) in DIRECT}
    for requirement in map(Requirement, cell.settings.requirements):
        if requirement.url:
            names.add(canonicalize_name(requirement.name))
    if cell.python == SYSTEM or cell.uses_conda:
        names |= record.installed.keys() - set(record.locked)
    return names


def with_tools(cell: Cell, tools: Mapping[str, Mapping[str, str]]) -> Cell:
    """Returns a variant in which, for each package, these build tools have a version or a range such as `>=1,<2`."""
    constraints = dict(cell.settings.build_constraints)
    for package, values in tools.items():
        earlier = constraints.get(package, ())
        texts = [text for text in earlier if canonicalize_name(Requirement(text).name) not in values]
        for tool, value in values.items():
            is_range = value.startswith(">")
            texts.append(f"{tool}{value}" if is_range else f"{tool}=={value}")
        constraints[package] = tuple(sorted(texts))
    return cell.vary(build_constraints=constraints)
