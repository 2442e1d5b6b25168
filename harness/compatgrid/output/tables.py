"""Draws one grid in the first form that fits: a table, a table in parts, a chart of single letters, or a list."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

import wcwidth
from tabulate import tabulate

from compatgrid.output.dependencies import HEADS, DependencyRow, DependencyTable
from compatgrid.output.entries import STATES, ReportCell
from compatgrid.output.grid import Grid
from compatgrid.output.grid_axes import spell
from compatgrid.output.screen import COLOURS, FAINT, Screen, one_line

MOST_PARTS = 3  # beyond which a chart is easier to read
GAP = 2
LETTERS = dict(zip(STATES, "+KF~#-SE?", strict=True))
INFERRED_LETTERS = {"pass": ".", "known": "k", "fail": "f", "skipped": "s"}
MARK_LETTERS = {"probe": "*", "forced": "^", "inferred": "'", "stale": "!"}


def draw(grid: Grid, screen: Screen) -> list[str]:
    if not grid.row_axes:
        return _listed(grid, screen)
    heads = [one_line(axis) for axis in grid.row_axes]
    labels = [list(map(one_line, row)) for row in grid.rows]
    margin = sum(_column_widths(heads, labels))
    room = screen.width - margin + GAP  # the last column needs no gap after it

    columns = [one_line(column) for column in grid.columns] if grid.column_axis else ["result"]
    widths = _column_widths(columns, [list(map(_words, line)) for line in grid.squares])
    parts = _split(widths, room)
    if len(parts) > MOST_PARTS and len(columns) > 4 * MOST_PARTS:
        chart = _chart(grid, screen, labels, heads)
        if chart:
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
    """How wide tabulate draws each column, with the gap after it. It pads a heading with two spaces."""
    return [_widest([f"{head}  ", *column]) + GAP for head, *column in zip(heads, *rows, strict=True)]


def _column_title(grid: Grid, margin: int, screen: Screen) -> list[str]:
    """Names the axis that runs across, above its first column if it fits there."""
    if not grid.column_axis:
        return []
    above = [" " * margin + one_line(grid.column_axis)]
    return above if screen.fits(above) else screen.wrap(f"columns: {grid.column_axis}")


def _painted_rows(grid: Grid, labels: list[list[str]], part: slice, screen: Screen) -> list[list[str]]:
    """The rows that have a cell in this part of the columns."""
    rows = []
    for label, line in zip(labels, grid.squares, strict=True):
        if any(line[part]):
            painted = [screen.paint_state(_words(entry), entry.state) if entry else "" for entry in line[part]]
            rows.append([*label, *painted])
    return rows


def draw_dependencies(found: DependencyTable, screen: Screen) -> list[str]:
    """Draws a table whose last column wraps, or else a paragraph for each dependency."""
    lines = _dependency_table(found.rows, screen) or _dependency_paragraphs(found.rows, screen)
    return lines + screen.wrap(one_line(" ".join(found.remarks)), style=FAINT)


def _dependency_table(rows: Sequence[DependencyRow], screen: Screen) -> list[str]:
    """Empty if it does not fit. tabulate lays out all columns but the last, which is wrapped beside them."""
    *left_heads, last_head = [head.lower() for head in HEADS]
    sides = [_beside_squares(row) for row in rows]
    head, rule, *left_lines = tabulate(list(chain(*sides)), left_heads, disable_numparse=True).split("\n")
    margin = len(rule) + GAP
    squares = [list(_squares(row)) for row in rows]
    if margin + _widest([text for text, _ in chain(*squares)]) > screen.width:
        return []
    lines = [head.ljust(margin) + last_head, rule.ljust(margin) + "-" * len(last_head)]
    unused = iter(left_lines)
    for side, own in zip(sides, squares, strict=True):
        lefts = list(islice(unused, len(side)))
        rights = _wrap_squares(own, screen.width - margin, screen)
        for left, right in zip_longest(lefts, rights, fillvalue=""):
            lines.append((wcwidth.ljust(left, margin) + right).rstrip())
    return lines


def _wrap_squares(squares: Sequence[tuple[str, str]], width: int, screen: Screen) -> list[str]:
    widths = [wcwidth.width(text) + GAP for text, _ in squares]
    painted = [screen.paint_state(text, state) for text, state in squares]
    gap = " " * GAP
    return [gap.join(painted[part]) for part in _split(widths, width + GAP)]


def _dependency_paragraphs(rows: Sequence[DependencyRow], screen: Screen) -> list[str]:
    lines = []
    for row in rows:
        title = row.name
        if row.oldest:
            title += f": the oldest that passed is {row.oldest}, and the newest is {row.newest}"
        lines += screen.wrap(one_line(title), hang=2)
        for text, state in _squares(row):
            lines += screen.wrap(text, indent=4, style=COLOURS.get(state, FAINT))
    return lines


def _beside_squares(row: DependencyRow) -> list[list[str]]:
    """Its name and its two ends, with a second line if these need another pin."""
    ends = (row.oldest, row.newest)
    first = [row.name, *(f"{end.version} {end.pythons}".strip() if end else row.blank for end in ends)]
    second = ["", *(end.pin if end else "" for end in ends)]
    return [list(map(one_line, line)) for line in (first, second) if any(line)]


def _squares(row: DependencyRow) -> Iterator[tuple[str, str]]:
    """Each text, with the state whose colour it has."""
    if row.exceptions:
        yield one_line(f"but {row.exceptions}."), "fail"
    for python, cells in row.cells.items():
        if python:
            yield one_line(f"{python}:"), ""
        for value, entry in cells:
            words = "" if entry.is_plain_pass else f": {entry.label}{entry.count}"
            *first, last = one_line(f"{STATES[entry.state][0]} {value}").split(", ")  # several pins may be wrapped
            for pin in first:
                yield f"{pin},", entry.state
            yield last + words, entry.state


def _widest(texts: Sequence[str]) -> int:
    return max(wcwidth.width(text) for text in set(texts))


def _split(widths: Sequence[int], room: int) -> list[slice]:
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
    """A cell's sign in a chart. A small letter already says that it is inferred."""
    letter = LETTERS[entry.state]
    marks = list(entry.marks)
    if entry.record.inferred and entry.state in INFERRED_LETTERS:
        letter = INFERRED_LETTERS[entry.state]
        marks.remove("inferred")
    return letter + "".join(MARK_LETTERS[mark] for mark in marks)


def _chart(grid: Grid, screen: Screen, labels: list[list[str]], heads: list[str]) -> list[str]:
    """A letter a cell, under headings that read downwards. Empty if even that does not fit."""
    legend = {_letter(entry): entry.label for _, entry in grid.cells}
    head, *sides = tabulate(labels, heads, "plain", disable_numparse=True, preserve_whitespace=True).split("\n")
    margin = _widest([head, *sides]) + 1
    step = max(map(len, legend))  # the width of a column
    columns = [one_line(column) for column in grid.columns]
    if margin + 10 * step > screen.width or not all(column.isascii() for column in columns):
        return []
    lines = screen.wrap(f"columns: {grid.column_axis}, read downwards", style=FAINT)
    for part in _split([step] * len(columns), screen.width - margin):
        for letters in zip_longest(*columns[part], fillvalue=" "):
            lines.append(one_line(" " * margin + "".join(letter.ljust(step) for letter in letters)).rstrip())
        lines.append(head)
        for side, line in zip(sides, grid.squares, strict=True):
            lines.append((wcwidth.ljust(side, margin) + "".join(_letters(line[part], step, screen))).rstrip())
        lines.append("")
    return lines + screen.wrap("   ".join(f"{letter} {label}" for letter, label in sorted(legend.items())))


def _letters(line: Sequence[ReportCell | None], step: int, screen: Screen) -> Iterator[str]:
    for entry in line:
        yield screen.paint_state(_letter(entry).ljust(step), entry.state) if entry else " " * step


def _listed(grid: Grid, screen: Screen) -> list[str]:
    lines = []
    for row, line in zip(grid.rows, grid.squares, strict=True):
        for column, entry in zip(grid.columns, line, strict=True):
            if entry:
                place = dict(zip(grid.row_axes, row, strict=True))
                if grid.column_axis:
                    place[grid.column_axis] = column
                text = f"{_words(entry)}  {one_line(spell(place))}".rstrip()
                lines += screen.wrap(text, hang=4, style=COLOURS.get(entry.state, FAINT))
    return lines
