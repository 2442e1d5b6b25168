"""Draws one grid in the first form that fits: a table, a table in parts, a chart of single letters, or a list."""

from collections.abc import Sequence
from itertools import zip_longest

import wcwidth
from tabulate import tabulate

from compatgrid.output.entries import STATES, ReportCell
from compatgrid.output.grid import Grid
from compatgrid.output.grid_axes import spell
from compatgrid.output.screen import COLOURS, FAINT, Screen, one_line

MOST_PARTS = 3  # beyond which a chart is easier to read
GAP = 2
LETTERS = dict(zip(STATES, "+KF~#-SE?", strict=True))
INFERRED_LETTERS = {"pass": ".", "known": "k", "fail": "f", "skipped": "s"}
MARK_LETTERS = {"probe": "*", "forced": "^", "inferred": "'", "stale": "!"}


def draw_grid(grid: Grid, screen: Screen) -> list[str]:
    if not grid.row_axes:
        return _listed(grid, screen)
    heads = [one_line(axis) for axis in grid.row_axes]
    labels = [list(map(one_line, row)) for row in grid.rows]
    margin = sum(_column_widths(heads, labels))
    room = screen.width - margin + GAP  # the last column needs no gap after it

    columns = [one_line(column) for column in grid.columns] if grid.column_axis else ["result"]
    words = [list(map(_words, line)) for line in grid.squares]
    widths = _column_widths(columns, words)
    parts = split_columns(widths, room)
    if len(parts) > MOST_PARTS and len(columns) > 4 * MOST_PARTS:
        chart = _chart(grid, screen, labels, heads)
        if chart is not None:
            return chart
    if max(widths) > room:
        return _listed(grid, screen)

    lines: list[str] = []
    for part in parts:
        if lines:
            lines.append("")
        lines += _column_title(grid, margin, screen)
        body = _painted_rows(grid, labels, part, screen)
        table = tabulate(body, [*heads, *columns[part]], disable_numparse=True, preserve_whitespace=True)
        lines += [line.rstrip() for line in table.split("\n")]
    return lines


def _words(entry: ReportCell | None) -> str:
    return entry.word + entry.count if entry else ""


def _column_widths(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    """Returns how wide tabulate draws each column, with the gap after it."""
    widths = []
    for position, head in enumerate(heads):
        texts = [row[position] for row in rows]
        texts.append(f"{head}  ")  # tabulate pads a heading with two spaces
        widths.append(widest(texts) + GAP)
    return widths


def _column_title(grid: Grid, margin: int, screen: Screen) -> list[str]:
    """Names the axis that runs across, above its first column if it fits there."""
    if not grid.column_axis:
        return []
    above = [" " * margin + one_line(grid.column_axis)]
    if screen.fits(above):
        return above
    return screen.wrap(f"columns: {grid.column_axis}")


def _painted(text: str, entry: ReportCell | None, screen: Screen) -> str:
    return screen.paint_state(text, entry.state) if entry else text


def _painted_rows(grid: Grid, labels: list[list[str]], part: slice, screen: Screen) -> list[list[str]]:
    """Returns the rows that have a cell in this part of the columns."""
    rows = []
    for label, line in zip(labels, grid.squares, strict=True):
        if any(line[part]):
            painted = [_painted(_words(entry), entry, screen) for entry in line[part]]
            rows.append([*label, *painted])
    return rows


def widest(texts: Sequence[str]) -> int:
    return max(wcwidth.width(text) for text in set(texts))


def split_columns(widths: Sequence[int], room: int) -> list[slice]:
    """Divides columns of these widths into parts that each fit in the room. A part has at least one column."""
    parts = []
    start = 0
    used = 0
    for position, width in enumerate(widths):
        if used and used + width > room:
            parts.append(slice(start, position))
            start = position
            used = 0
        used += width
    return [*parts, slice(start, None)]


def _letter(entry: ReportCell) -> str:
    """Returns a cell's sign in a chart. A small letter already says that it is inferred."""
    letter = LETTERS[entry.state]
    marks = list(entry.marks)
    if entry.record.inferred and entry.state in INFERRED_LETTERS:
        letter = INFERRED_LETTERS[entry.state]
        marks.remove("inferred")
    return letter + "".join(MARK_LETTERS[mark] for mark in marks)


def _chart(grid: Grid, screen: Screen, labels: list[list[str]], heads: list[str]) -> list[str] | None:
    """Draws a letter for each cell, under headings that read downwards. Returns None if even that does not fit."""
    legend = {_letter(entry): entry.label for _, entry in grid.cells}
    head, *sides = tabulate(labels, heads, "plain", disable_numparse=True, preserve_whitespace=True).split("\n")
    margin = widest([head, *sides]) + 1
    column_width = max(map(len, legend))
    columns = [one_line(column) for column in grid.columns]
    if margin + 10 * column_width > screen.width or not all(column.isascii() for column in columns):
        return None

    lines = screen.wrap(f"columns: {grid.column_axis}, read downwards", style=FAINT)
    for part in split_columns([column_width] * len(columns), screen.width - margin):
        lines += _downward_headings(columns[part], margin, column_width)
        lines.append(head)
        for side, squares in zip(sides, grid.squares, strict=True):
            line = wcwidth.ljust(side, margin) + _letters(squares[part], column_width, screen)
            lines.append(line.rstrip())
        lines.append("")
    key = "   ".join(f"{letter} {label}" for letter, label in sorted(legend.items()))
    return lines + screen.wrap(key)


def _downward_headings(columns: Sequence[str], margin: int, column_width: int) -> list[str]:
    lines = []
    for characters in zip_longest(*columns, fillvalue=" "):
        line = " " * margin + "".join(character.ljust(column_width) for character in characters)
        lines.append(one_line(line).rstrip())
    return lines


def _letters(squares: Sequence[ReportCell | None], column_width: int, screen: Screen) -> str:
    line = ""
    for entry in squares:
        letter = _letter(entry) if entry else ""
        line += _painted(letter.ljust(column_width), entry, screen)
    return line


def _listed(grid: Grid, screen: Screen) -> list[str]:
    """Draws a line for each cell."""
    lines = []
    for row, line in zip(grid.rows, grid.squares, strict=True):
        for column, entry in zip(grid.columns, line, strict=True):
            if not entry:
                continue
            place = dict(zip(grid.row_axes, row, strict=True))
            if grid.column_axis:
                place[grid.column_axis] = column
            text = f"{_words(entry)}  {one_line(spell(place))}".rstrip()
            lines += screen.wrap(text, hang=4, style=COLOURS.get(entry.state, FAINT))
    return lines
