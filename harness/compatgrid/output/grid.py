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
    found = [place for place, _ in cells]
    axes = varying(found)
    across = _column_axis(found, axes)
    down = [axis for axis in axes if axis != across]
    by_position = {}
    for place, entry in cells:
        row = tuple(place[axis] for axis in down)
        column = place[across] if across else ""
        by_position[row, column] = entry
    rows = sorted({row for row, _ in by_position}, key=place_order)
    columns = sorted({column for _, column in by_position}, key=value_order)
    known_captions = captions([entry.record for _, entry in cells])

    def caption(axis: str, value: str) -> str:
        return known_captions.get((axis, value), value)

    labels = []
    squares = []
    for row in rows:
        labels.append([caption(axis, value) for axis, value in zip(down, row, strict=True)])
        squares.append([by_position.get((row, column)) for column in columns])
    return Grid(
        fixed={axis: caption(axis, value) for axis, value in found[0].items() if axis not in axes},
        row_axes=down,
        column_axis=across,
        rows=labels,
        columns=[caption(across or "", column) for column in columns],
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
