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
    by_position = {}
    for place, entry in cells:
        row = tuple(place[axis] for axis in down)
        by_position[row, place[across] if across else ""] = entry
    rows = sorted({row for row, _ in by_position}, key=place_order)
    columns = sorted({column for _, column in by_position}, key=value_order)
    known_captions = captions([entry.record for _, entry in cells])

    def caption(axis: str, value: str) -> str:
        return known_captions.get((axis, value), value)

    squares = []
    for row in rows:
        squares.append([by_position.get((row, column)) for column in columns])
    return Grid(
        fixed={axis: caption(axis, value) for axis, value in found[0].items() if axis not in axes},
        row_axes=down,
        column_axis=across,
        rows=[list(map(caption, down, row)) for row in rows],
        columns=[caption(across or "", column) for column in columns],
        squares=squares,
        cells=cells,
        captions=known_captions,
    )


def _column_axis(found: Sequence[Place], axes: Sequence[str]) -> str | None:
    """The axis that gives the fewest rows without making the table wide, or mostly holes."""
    if len(axes) < 2:
        return None
    candidates = [axis for axis in axes if not axis.startswith(WRITER)] or axes  # writers go down, and readers across
    costs = {}
    for axis in reversed(candidates):
        row_of = itemgetter(*(other for other in axes if other != axis))
        rows = len({row_of(place) for place in found})
        columns = len({place[axis] for place in found})
        if rows < len(found) and rows * columns <= 4 * len(found):
            costs[axis] = (max(columns, EASY_WIDTH), rows)
    return min(costs, key=costs.__getitem__, default=None)
