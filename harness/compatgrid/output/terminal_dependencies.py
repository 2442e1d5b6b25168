"""Draws a table of dependencies for a terminal."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import wcwidth
from tabulate import tabulate

from compatgrid.output.dependencies import HEADS, DependencyTable
from compatgrid.output.dependency_rows import DependencyRow
from compatgrid.output.screen import COLOURS, FAINT, Screen, one_line
from compatgrid.output.terminal_grids import GAP, split_columns, widest


class _Square(NamedTuple):
    """A piece of the last column. A line may break between two of them."""

    text: str
    state: str  # whose colour it has


def draw_dependencies(found: DependencyTable, screen: Screen) -> list[str]:
    """Draws a table whose last column wraps, or else a paragraph for each dependency."""
    lines = _table(found.rows, screen)
    if lines is None:
        lines = _paragraphs(found.rows, screen)
    return lines + screen.wrap(one_line(" ".join(found.remarks)), style=FAINT)


def _table(rows: Sequence[DependencyRow], screen: Screen) -> list[str] | None:
    """Returns None if it does not fit. tabulate lays out all columns but the last, which is wrapped beside them."""
    *left_heads, last_head = [head.lower() for head in HEADS]
    left_rows = []
    texts = []
    for row in rows:
        left_rows += _left_columns(row)
        texts += [square.text for square in _squares(row)]
    head, rule, *left_lines = tabulate(left_rows, left_heads, disable_numparse=True).split("\n")
    margin = len(rule) + GAP
    if margin + widest(texts) > screen.width:
        return None

    lines = [head.ljust(margin) + last_head, rule.ljust(margin) + "-" * len(last_head)]
    for row in rows:
        lefts = [left_lines.pop(0) for _ in _left_columns(row)]
        rights = _wrap_squares(_squares(row), screen.width - margin, screen)
        for left, right in zip_longest(lefts, rights, fillvalue=""):
            lines.append((wcwidth.ljust(left, margin) + right).rstrip())
    return lines


def _left_columns(row: DependencyRow) -> list[list[str]]:
    """Returns a line with the row's name and its two ends, and a second line if these need another pin."""
    versions = [row.name]
    pins = [""]
    for end in (row.oldest, row.newest):
        if end:
            versions.append(f"{end.version} {end.pythons}".strip())
            pins.append(end.pin)
        else:
            versions.append(row.blank)
            pins.append("")
    lines = [list(map(one_line, versions))]
    if any(pins):
        lines.append(list(map(one_line, pins)))
    return lines


def _squares(row: DependencyRow) -> list[_Square]:
    squares = []
    if row.exceptions:
        squares.append(_Square(one_line(f"but {row.exceptions}."), "fail"))
    for python, cells in row.cells.items():
        if python:
            squares.append(_Square(one_line(f"{python}:"), ""))
        for values, entry in cells:
            # A cell with several pins gets a square for each, so that it can be wrapped.
            texts = [f"{value}," for value in values[:-1]]
            texts.append(values[-1] if values else "")
            texts[0] = f"{entry.symbol} {texts[0]}"
            if not entry.is_plain_pass:
                texts[-1] += f": {entry.label}{entry.count}"
            squares += [_Square(one_line(text), entry.state) for text in texts]
    return squares


def _wrap_squares(squares: Sequence[_Square], width: int, screen: Screen) -> list[str]:
    widths = [wcwidth.width(square.text) + GAP for square in squares]
    painted = [screen.paint_state(square.text, square.state) for square in squares]
    gap = " " * GAP
    return [gap.join(painted[part]) for part in split_columns(widths, width + GAP)]


def _paragraphs(rows: Sequence[DependencyRow], screen: Screen) -> list[str]:
    lines = []
    for row in rows:
        title = row.name
        if row.oldest:
            title += f": the oldest that passed is {row.oldest}, and the newest is {row.newest}"
        lines += screen.wrap(one_line(title), hang=2)
        for square in _squares(row):
            lines += screen.wrap(square.text, indent=4, style=COLOURS.get(square.state, FAINT))
    return lines
