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
    rows: list[list[str]]
    columns: list[str]
    squares: list[list[ReportCell | None]]
    cells: list[tuple[Place, ReportCell]]
    captions: dict[tuple[str, str], str]  # what `rows` and `columns` show for an axis's floating value


def grids(entries: Sequence[ReportCell]) -> list[Grid]:
    """One for each set of axes among a scenario's cells, and of the settings that decide what they install."""
    blocks: dict[object, list[tuple[Place, ReportCell]]] = {}
    for place, entry in zip(places([entry.record for entry in entries]), entries, strict=True):
        blocks.setdefault((frozenset(place), *map(place.get, ALWAYS_SHOWN)), []).append((place, entry))
    return list(map(_pivot, blocks.values()))


def _pivot(cells: list[tuple[Place, ReportCell]]) -> Grid:
    found = [place for place, _ in cells]
    axes = varying(found)
    across = _column_axis(found, axes)
    down = [axis for axis in axes if axis != across]
    squares = {(tuple(place[axis] for axis in down), place[across] if across else ""): entry for place, entry in cells}
    rows = sorted({row for row, _ in squares}, key=place_order)
    columns = sorted({column for _, column in squares}, key=value_order)
    caption = captions([entry.record for _, entry in cells])
    return Grid(
        fixed={axis: caption.get((axis, value), value) for axis, value in found[0].items() if axis not in axes},
        row_axes=down,
        column_axis=across,
        rows=[[caption.get(pair, pair[1]) for pair in zip(down, row, strict=True)] for row in rows],
        columns=[caption.get((across or "", column), column) for column in columns],
        squares=[[squares.get((row, column)) for column in columns] for row in rows],
        cells=cells,
        captions=caption,
    )


def _column_axis(found: Sequence[Place], axes: Sequence[str]) -> str | None:
    """The axis that gives the fewest rows without making the table wide, or mostly holes."""
    if len(axes) < 2:
        return None
    candidates = [axis for axis in axes if not axis.startswith(WRITER)] or axes  # writers go down, and readers across
    costs = {}
    for axis in reversed(candidates):
        rows = len(set(map(itemgetter(*(other for other in axes if other != axis)), found)))
        columns = len({place[axis] for place in found})
        if rows < len(found) and rows * columns <= 4 * len(found):
            costs[axis] = (max(columns, EASY_WIDTH), rows)
    return min(costs, key=costs.__getitem__, default=None)
