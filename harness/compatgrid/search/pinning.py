"""Makes a variant of a cell in which some packages have other versions."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.model.axes import WRITER, conda_name, is_package, is_version, of_writer, package_of
from compatgrid.model.cell import Cell
from compatgrid.resolve.pins import name_of


def pinned(cell: Cell, values: Mapping[str, str], *, as_axes: bool = False) -> Cell:
    """Each value replaces all that the cell says of its package, except the extras.

    A value is one that an axis may have, or a specifier such as `>=1,<2`. Unless `as_axes`, a version of a package
    that is no axis yet goes in `with`, so that a record of fifty pins still has the few axes of its cell.
    """
    cell = replace(cell, settings=cell.settings.yielding_to(values))
    axes, requirements = dict(cell.axes), list(cell.settings.requirements)
    conda = tuple(spec for spec in cell.settings.conda if f"conda/{conda_name(spec)}" not in values)
    for name, value in values.items():
        if name.startswith(WRITER):
            continue
        if not is_package(name):
            axes[name] = value
            continue
        axis = next((axis for axis in cell.packages if name_of(axis, cell) == name_of(name, cell)), None)
        replaced = [text for text in requirements if requirement_name(text, cell) == name_of(name, cell)]
        extras = {extra for text in (name, axis or name, *replaced) for extra in Requirement(text).extras}
        key = package_of(axis or name) + (f"[{','.join(sorted(extras))}]" if extras else "")
        requirements = [text for text in requirements if text not in replaced]
        is_range = value.startswith((">", "<"))
        if axis and (axis != key or is_range):
            del axes[axis]
        if is_range or (is_version(value) and not axis and not as_axes):
            requirements.append(key + (value if is_range else f"=={value}"))
        else:
            axes[key] = value
    varied = replace(cell, axes=axes).vary(requirements=tuple(sorted(requirements)), conda=conda)
    if (writers := of_writer(values)) and (writer := varied.writer):
        varied = varied.with_writer(pinned(writer, writers, as_axes=as_axes))
        return varied.vary({f"{WRITER}python": writers["python"]} if "python" in writers else None)
    return varied


def requirement_name(text: str, cell: Cell) -> str:
    return name_of(canonicalize_name(Requirement(text).name), cell)
