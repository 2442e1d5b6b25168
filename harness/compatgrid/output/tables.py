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
    labels = [[one_line(value) for value in row] for row in grid.rows]
    heads = [one_line(axis) for axis in grid.row_axes]
    margin = sum(_widest(values) + GAP for values in zip(*labels, [f"{head}  " for head in heads], strict=True))
    room = screen.width - margin + GAP
    columns = [one_line(column) for column in grid.columns] if grid.column_axis else ["result"]
    words = [[entry and entry.word + entry.count for entry in line] for line in grid.squares]
    widths = [_widest([f"{head}  ", *column]) + GAP for head, *column in zip(columns, *words, strict=True)]
    parts = _split(widths, room)
    if len(parts) > MOST_PARTS and len(columns) > 4 * MOST_PARTS and (chart := _chart(grid, screen, labels, heads)):
        return chart
    if max(widths) > room:
        return _listed(grid, screen)
    lines = []
    for part in parts:
        body = [
            [
                *label,
                *(screen.paint_state(entry.word + entry.count, entry.state) if entry else "" for entry in line[part]),
            ]
            for label, line in zip(labels, grid.squares, strict=True)
            if any(line[part])
        ]
        table = tabulate(body, [*heads, *columns[part]], disable_numparse=True, preserve_whitespace=True)
        if grid.column_axis:
            above = " " * margin + one_line(grid.column_axis)
            lines += [above] if screen.fits([above]) else screen.wrap(f"columns: {grid.column_axis}")
        lines += [*(line.rstrip() for line in table.split("\n")), ""]
    return lines[:-1]


def draw_dependencies(found: DependencyTable, screen: Screen) -> list[str]:
    """As a table whose last column wraps, or else as a paragraph for each dependency."""
    sides = [_beside_squares(row) for row in found.rows]
    heads = [head.lower() for head in HEADS]
    head, rule, *texts = tabulate(list(chain(*sides)), heads[:3], disable_numparse=True).split("\n")
    margin, rest = len(rule) + GAP, iter(texts)
    squares = [list(_squares(row)) for row in found.rows]
    fits = margin + _widest([text for text, _ in chain(*squares)]) <= screen.width
    lines = [head.ljust(margin) + heads[3], rule.ljust(margin) + "-" * len(heads[3])] if fits else []
    for row, side, own in zip(found.rows, sides, squares, strict=True):
        if fits:
            parts = _split([wcwidth.width(text) + GAP for text, _ in own], screen.width - margin + GAP)
            painted = ((" " * GAP).join(screen.paint_state(*square) for square in own[part]) for part in parts)
            pairs = zip_longest(list(islice(rest, len(side))), painted, fillvalue="")
            lines += ((wcwidth.ljust(left, margin) + right).rstrip() for left, right in pairs)
        else:
            ends = f": the oldest that passed is {row.oldest}, and the newest is {row.newest}" if row.oldest else ""
            lines += screen.wrap(one_line(row.name + ends), hang=2)
            lines += (x for text, state in own for x in screen.wrap(text, indent=4, style=COLOURS.get(state, FAINT)))
    return lines + screen.wrap(one_line(" ".join(found.remarks)), style=FAINT)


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
            yield from ((text, entry.state) for text in (*(f"{pin}," for pin in first), last + words))


def _widest(texts: Sequence[str | None]) -> int:
    return max(wcwidth.width(text or "") for text in set(texts))


def _split(widths: Sequence[int], room: int) -> list[slice]:
    starts, used = [0], 0
    for n, width in enumerate(widths):
        if used and used + width > room:
            starts.append(n)
            used = 0
        used += width
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _letter(entry: ReportCell) -> str:
    small = INFERRED_LETTERS.get(entry.state) if entry.record.inferred else None
    marks = (MARK_LETTERS[mark] for mark in entry.marks if not (small and mark == "inferred"))
    return (small or LETTERS[entry.state]) + "".join(marks)


def _chart(grid: Grid, screen: Screen, labels: list[list[str]], heads: list[str]) -> list[str]:
    """A letter a cell, under headings that read downwards. Empty if even that does not fit."""
    legend = {_letter(entry): entry.label for _, entry in grid.cells}
    head, *sides = tabulate(labels, heads, "plain", disable_numparse=True, preserve_whitespace=True).split("\n")
    margin, step = _widest([head, *sides]) + 1, max(map(len, legend))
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
                place |= {grid.column_axis: column} if grid.column_axis else {}
                text = f"{entry.word}{entry.count}  {one_line(spell(place))}".rstrip()
                lines += screen.wrap(text, hang=4, style=COLOURS.get(entry.state, FAINT))
    return lines
