"""Joins the grids that each vary one dependency into one table, with a row for each dependency."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from compatgrid.model.axes import (
    is_package,
    package_of,
)
from compatgrid.output.dependency_rows import PYTHON, SEVERAL, CellsByRow, DependencyRow, remarks_on, row_of
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid import Grid, grids
from compatgrid.output.grid_axes import Place, varying
from compatgrid.output.measured_project import path_axes

MOST_CELLS_IN_A_ROW = 40
MOST_COMBINED = 4
HEADS = ("Dependency", "Oldest that passed", "Newest that passed", "Cells")

_Fixed = frozenset[tuple[str, str]]  # the axes that stay the same throughout a table, with their values


@dataclass(frozen=True, kw_only=True)
class DependencyTable:
    fixed: Place  # the axes that do not vary
    rows: list[DependencyRow]
    remarks: list[str]
    grids: list[Grid]  # those that it stands for


def tables_of(entries: Sequence[ReportCell]) -> list[Grid | DependencyTable]:
    """Returns one scenario's grids, with a table in the place of those that vary one dependency at a time."""
    found = grids(entries)
    if len(found) < 2:
        return list(found)
    unjoined = dict(enumerate(found))  # by position
    tables: dict[int, DependencyTable] = {}  # by the position of the first grid of each
    for fixed, candidates in _possible_tables(found):
        rows = _choose_rows(candidates, fixed, unjoined)
        if not rows:
            continue
        by_axis = {}
        for position, axis in rows.items():
            by_axis[axis] = unjoined.pop(position)
        tables[min(rows)] = _table(by_axis)
    by_position: dict[int, Grid | DependencyTable] = {**unjoined, **tables}
    return [by_position[position] for position in sorted(by_position)]


def _possible_tables(found: Sequence[Grid]) -> list[tuple[_Fixed, dict[int, str]]]:
    """Groups the grids by all that stays the same in them, with the largest group first.

    A group holds the position of each of its grids, and the axis that this grid varies.
    """
    groups: dict[_Fixed, dict[int, str]] = {}
    for position, grid in enumerate(found):
        place, _ = grid.cells[0]
        for axis in _possible_rows(grid):
            fixed = _other_axes(place, {axis, PYTHON})
            groups.setdefault(fixed, {})[position] = axis
    return sorted(groups.items(), key=lambda item: -len(item[1]))


def _other_axes(place: Place, axes: Collection[str]) -> _Fixed:
    return frozenset((axis, value) for axis, value in place.items() if axis not in axes)


def _choose_rows(candidates: dict[int, str], fixed: _Fixed, unjoined: dict[int, Grid]) -> dict[int, str]:
    """Returns the name of the row for each grid of one table, by its position. Returns none if they are too few."""
    rows = {position: axis for position, axis in candidates.items() if position in unjoined}
    with_columns = [position for position in rows if unjoined[position].column_axis]
    if len(with_columns) == 1:
        del rows[with_columns[0]]  # one package on every Python reads best as the grid that it is
    if len(rows) < 2:
        return {}
    for position, grid in unjoined.items():
        if position not in rows and _combines(grid, fixed, rows.values()):
            rows[position] = SEVERAL
            break
    return rows


def _possible_rows(grid: Grid) -> list[str]:
    """Returns each axis whose row this grid could be, because nothing varies in it but that axis and Python."""
    if len(grid.cells) > MOST_CELLS_IN_A_ROW:
        return []
    _, entry = grid.cells[0]
    from_paths = path_axes(entry.record)
    packages = [axis for axis in entry.record.axes if is_package(axis) and package_of(axis) not in from_paths]
    varied = set(varying([place for place, _ in grid.cells]))
    return [axis for axis in (PYTHON, *packages) if varied <= {axis, PYTHON}]


def _combines(grid: Grid, fixed: _Fixed, axes: Iterable[str]) -> bool:
    """Returns whether it is a few cells that pin several of those dependencies, such as one with the oldest of each."""
    if grid.column_axis or len(grid.cells) > MOST_COMBINED:
        return False
    allowed = {PYTHON, *axes}
    return all(_other_axes(place, allowed) == fixed for place, _ in grid.cells)


def _table(by_axis: dict[str, Grid]) -> DependencyTable:
    rows: CellsByRow = {}
    for axis, grid in by_axis.items():
        rows[axis] = [entry for _, entry in grid.cells]
    first_axis, first_grid = next(iter(by_axis.items()))
    python_first = sorted(rows, key=lambda axis: (axis != PYTHON, axis == SEVERAL))
    return DependencyTable(
        fixed={name: value for name, value in first_grid.fixed.items() if name not in (first_axis, PYTHON)},
        rows=[row_of(axis, rows) for axis in python_first],
        remarks=remarks_on(rows),
        grids=list(by_axis.values()),
    )
