"""Makes a variant of a cell in which some packages have other versions."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.model.axes import DIRECT, WRITER, conda_name, is_package, is_version, kind_of, of_writer, package_of
from compatgrid.model.cell import Cell
from compatgrid.resolve.pins import name_of


def pinned(cell: Cell, values: Mapping[str, str], *, as_axes: bool = False) -> Cell:
    """The cell with these values. Each replaces all that the cell says of its package, except the extras.

    A value is one that an axis may have, or a specifier such as `>=1,<2`. Unless `as_axes`, a version of a package
    that is no axis yet goes in `with`, so that a record of fifty pins still has the few axes of its cell.
    """
    cell = replace(cell.as_start(), settings=cell.settings.yielding_to(values))
    axes = dict(cell.axes)
    requirements = list(cell.settings.requirements)
    for name, value in values.items():
        if name.startswith(WRITER):
            continue
        if is_package(name):
            _pin_package(cell, name, value, axes, requirements, as_axis=as_axes)
        else:
            axes[name] = value
    conda = tuple(spec for spec in cell.settings.conda if f"conda/{conda_name(spec)}" not in values)
    varied = replace(cell, axes=axes).vary(requirements=tuple(sorted(requirements)), conda=conda)
    return _with_pinned_writer(varied, of_writer(values), as_axes=as_axes)


def _pin_package(
    cell: Cell, name: str, value: str, axes: dict[str, str], requirements: list[str], *, as_axis: bool
) -> None:
    """Edits `axes` and `requirements`, which started as the cell's, so that the package has this value."""
    package = name_of(name, cell)
    old_axis = next((axis for axis in cell.packages if name_of(axis, cell) == package), None)
    old_requirements = [text for text in requirements if requirement_name(text, cell) == package]
    for text in old_requirements:
        requirements.remove(text)

    key = _with_extras_of(old_axis or name, [name, *old_requirements])
    is_range = value.startswith((">", "<"))
    if old_axis and (old_axis != key or is_range):
        del axes[old_axis]
    if is_range:
        requirements.append(key + value)
    elif is_version(value) and not old_axis and not as_axis:
        requirements.append(f"{key}=={value}")
    else:
        axes[key] = value


def _with_extras_of(name: str, requirements: list[str]) -> str:
    """The package's name with its own extras and those of these requirements."""
    extras: set[str] = set()
    for text in (name, *requirements):
        extras |= Requirement(text).extras
    if not extras:
        return package_of(name)
    return f"{package_of(name)}[{','.join(sorted(extras))}]"


def _with_pinned_writer(cell: Cell, values: Mapping[str, str], *, as_axes: bool) -> Cell:
    if not (values and cell.writer):
        return cell
    cell = cell.with_writer(pinned(cell.writer, values, as_axes=as_axes))
    if "python" in values:
        return cell.vary({f"{WRITER}python": values["python"]})
    return cell.vary()


def requirement_name(text: str, cell: Cell) -> str:
    """The name under which the cell installs the package that this requirement is on."""
    return name_of(canonicalize_name(Requirement(text).name), cell)


def direct_sources(cell: Cell) -> dict[str, str]:
    """Returns the path or address of each package that the cell does not take from an index."""
    sources = {name_of(axis, cell): value for axis, value in cell.packages.items() if kind_of(value) in DIRECT}
    for text in cell.settings.requirements:
        address = Requirement(text).url
        if address:
            sources[requirement_name(text, cell)] = address
    return sources


def chosen_by(cell: Cell) -> set[str]:
    """Returns the packages that the cell has as an axis, or of which it names versions or an address."""
    names = {name_of(axis, cell) for axis in cell.packages}
    for text in cell.settings.requirements:
        requirement = Requirement(text)
        if requirement.specifier or requirement.url:
            names.add(requirement_name(text, cell))
    return names
