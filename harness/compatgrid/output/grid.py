"""Pivots a scenario's cells into tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from compatgrid.model.axes import WRITER
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_axes import ALWAYS_SHOWN, Place, captions, place_order, places, value_order, varying

EASY_WIDTH = 8  # columns that are read at a glance


@dataclass(frozen=True, kw_only=True)
class Grid:
    fixed: Place  # the axes that do not vary
    row_axes: list[str]
    column_axis: str | None  # None: a plain list, with one column of results
    rows: list[list[str]]  # each row's values on `row_axes`
    columns: list[str]
    squares: list[list[ReportCell | None]]  # by row and column
    cells: list[tuple[Place, ReportCell]]
    captions: dict[tuple[str, str], str]  # what `rows` and `columns` show for an axis's floating value


def grids(entries: Sequence[ReportCell]) -> list[Grid]:
    """Returns a grid for each set of axes among a scenario's cells, and of settings that decide what is installed."""
    blocks: dict[object, list[tuple[Place, ReportCell]]] = {}
    for place, entry in zip(places([entry.record for entry in entries]), entries, strict=True):
        axes = frozenset(place)
        settings = tuple(place.get(name) for name in ALWAYS_SHOWN)
        blocks.setdefault((axes, settings), []).append((place, entry))
    return [_pivot(cells) for cells in blocks.values()]


def _pivot(cells: list[tuple[Place, ReportCell]]) -> Grid:
    """Lays out cells that have the same axes. One axis that varies may go across, and the others go down."""
    all_places = [place for place, _ in cells]
    varying_axes = varying(all_places)
    column_axis = _column_axis(all_places, varying_axes)
    row_axes = [axis for axis in varying_axes if axis != column_axis]

    cell_at = {}
    for place, entry in cells:
        row = tuple(place[axis] for axis in row_axes)
        column = place[column_axis] if column_axis else ""  # a plain list has one column, with no name
        cell_at[row, column] = entry
    rows = sorted({row for row, _ in cell_at}, key=place_order)
    columns = sorted({column for _, column in cell_at}, key=value_order)
    squares = []
    for row in rows:
        squares.append([cell_at.get((row, column)) for column in columns])

    known_captions = captions([entry.record for _, entry in cells])

    def caption(axis: str, value: str) -> str:
        return known_captions.get((axis, value), value)

    row_labels = []
    for row in rows:
        row_labels.append([caption(axis, value) for axis, value in zip(row_axes, row, strict=True)])
    column_labels = [caption(column_axis or "", column) for column in columns]
    fixed = {axis: caption(axis, value) for axis, value in all_places[0].items() if axis not in varying_axes}
    return Grid(
        fixed=fixed,
        row_axes=row_axes,
        column_axis=column_axis,
        rows=row_labels,
        columns=column_labels,
        squares=squares,
        cells=cells,
        captions=known_captions,
    )


def _column_axis(found: Sequence[Place], axes: Sequence[str]) -> str | None:
    """Returns the axis that gives the fewest rows without making the table wide, or mostly holes."""
    if len(axes) < 2:
        return None
    readers_axes = [axis for axis in axes if not axis.startswith(WRITER)]
    candidates = readers_axes or axes  # writers go down, and readers across
    costs = {}
    for axis in reversed(candidates):
        row_of = itemgetter(*(other for other in axes if other != axis))
        rows = len({row_of(place) for place in found})
        columns = len({place[axis] for place in found})
        saves_rows = rows < len(found)
        is_mostly_holes = rows * columns > 4 * len(found)
        if saves_rows and not is_mostly_holes:
            costs[axis] = (max(columns, EASY_WIDTH), rows)
    return min(costs, key=lambda axis: costs[axis], default=None)
