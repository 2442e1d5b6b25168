"""Pivots a scenario's cells into tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import pandas

from harness.report.axes import ALWAYS_SHOWN, Place, captions, place_order, places, value_order, varying
from harness.report.entries import ReportCell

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
    return [_pivot([place for place, _ in block], [entry for _, entry in block]) for block in blocks.values()]


def _pivot(found: Sequence[Place], entries: Sequence[ReportCell]) -> Grid:
    axes = varying(found)
    across = _column_axis(found, axes)
    down = [axis for axis in axes if axis != across]
    keys = [(tuple(place[axis] for axis in down), place[across] if across else "") for place in found]
    rows = {row: n for n, row in enumerate(sorted({row for row, _ in keys}, key=place_order))}
    columns = {column: n for n, column in enumerate(sorted({column for _, column in keys}, key=value_order))}
    frame = pandas.DataFrame([(rows[row], columns[column]) for row, column in keys], columns=["row", "column"])
    # A record that is given twice, as a search may do, is still one cell.
    frame = frame.drop_duplicates(keep="last").reset_index()
    table = frame.pivot(index="row", columns="column", values="index").fillna(-1).astype(int)
    caption = captions([entry.record for entry in entries])
    return Grid(
        fixed={axis: caption.get((axis, value), value) for axis, value in found[0].items() if axis not in axes},
        row_axes=down,
        column_axis=across,
        rows=[[caption.get(pair, pair[1]) for pair in zip(down, row, strict=True)] for row in rows],
        columns=[caption.get((across or "", column), column) for column in columns],
        squares=[[entries[n] if n >= 0 else None for n in line] for line in table.to_numpy().tolist()],
        cells=list(zip(found, entries, strict=True)),
        captions=caption,
    )


def _column_axis(found: Sequence[Place], axes: Sequence[str]) -> str | None:
    """The axis that gives the fewest rows without making the table wide, or mostly holes."""
    if len(axes) < 2:
        return None
    costs = {}
    for axis in reversed(axes):
        rows = len(set(map(itemgetter(*(other for other in axes if other != axis)), found)))
        columns = len({place[axis] for place in found})
        if rows < len(found) and rows * columns <= 4 * len(found):
            costs[axis] = (max(columns, EASY_WIDTH), rows)
    return min(costs, key=costs.__getitem__, default=None)
