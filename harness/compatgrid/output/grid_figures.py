"""A grid, or a table of dependencies, as a block of a document. A terminal draws it to fit its width."""

from functools import partial

from compatgrid.output.dependencies import HEADS, DependencyTable
from compatgrid.output.dependency_rows import DependencyRow, LabelledCell
from compatgrid.output.entries import STATES, ReportCell
from compatgrid.output.grid import Grid
from compatgrid.output.terminal_dependencies import draw_dependencies
from compatgrid.output.terminal_grids import draw_grid
from compatgrid.output.text_blocks import (
    Code,
    Document,
    Figure,
    Name,
    NoBreakSpace,
    Paragraph,
    Span,
    Strong,
    Text,
    TextTable,
    join_texts,
)

PADDED_SQUARES = 500
# GitHub has no colour but emoji, and each of these has a shape of its own.
EMOJI = {"pass": "✅", "known": "⚠️", "fail": "❌", "flaky": "🎲", "conflict": "🚫", "error": "🔧", "missing": "❔"}


def figure_of(table: Grid | DependencyTable) -> Figure:
    if isinstance(table, DependencyTable):
        return Figure(draw=partial(draw_dependencies, table), as_blocks=partial(_dependency_blocks, table))
    return Figure(draw=partial(draw_grid, table), as_blocks=partial(_grid_blocks, table))


def fixed_axes(grid: Grid | DependencyTable) -> list[Text]:
    """Returns the axes that do not vary in a grid, each with its value."""
    return [axis_and_value(axis, value) for axis, value in grid.fixed.items()]


def axis_and_value(axis: str, value: str) -> Text:
    return [Name(axis), " ", Name(value)]


def _dependency_blocks(found: DependencyTable) -> Document:
    rows = [_dependency_row(row) for row in found.rows]
    return [TextTable(HEADS, rows, padded=False), Paragraph(" ".join(found.remarks))]


def _dependency_row(row: DependencyRow) -> list[Text]:
    newest: list[Span] = [str(row.newest or row.blank)]
    if row.exceptions:
        newest += [", ", Strong(f"but {row.exceptions}")]
    by_python: list[Text] = []
    for python, cells in row.cells.items():
        squares = join_texts(" · ", [_dependency_square(cell) for cell in cells])
        if python:
            squares.insert(0, f"{python}: ")
        by_python.append(squares)
    name: Text = [Name(row.name), " ", Code(row.declared)]
    return [name, str(row.oldest or row.blank), newest, join_texts("; ", by_python)]


def _dependency_square(cell: LabelledCell) -> Text:
    square: list[Span] = [_cell_symbol(cell.entry), NoBreakSpace(), Name(cell.label)]
    if not cell.entry.is_plain_pass:
        square += [": ", *_cell_words(cell.entry)]
    return square


def _grid_blocks(grid: Grid) -> Document:
    across: list[Text] = ["result"]
    if grid.column_axis:
        across = [axis_and_value(grid.column_axis, column) for column in grid.columns]
    rows: list[list[Text]] = []
    for labels, line in zip(grid.rows, grid.squares, strict=True):
        rows.append([*map(Name, labels), *map(_square, line)])
    is_small = len(rows) * len(across) <= PADDED_SQUARES
    return [TextTable([*map(Name, grid.row_axes), *across], rows, padded=is_small)]


def symbol_of(state: str) -> str:
    """Returns the state's emoji, or else the sign that it has in a terminal."""
    sign, _ = STATES.get(state, STATES["missing"])
    return EMOJI.get(state, sign)


def _square(entry: ReportCell | None) -> Text:
    return [_cell_symbol(entry), " ", *_cell_words(entry)] if entry else ""


def _cell_symbol(entry: ReportCell) -> str:
    if entry.record.known:
        return EMOJI["known"]
    if entry.state == "pass" and not entry.is_plain_pass:  # a pass with a mark, such as a probe's, is not green
        sign, _ = STATES["pass"]
        return sign
    return symbol_of(entry.state)


def _cell_words(entry: ReportCell) -> list[Span]:
    """Returns what follows a cell's symbol: its state or its known issue, its marks, and its count of tests."""
    if not entry.record.known:
        return [entry.label + entry.count]
    marks = "".join(f" ({mark})" for mark in entry.marks)
    return [Name(entry.record.known), marks + entry.count]
