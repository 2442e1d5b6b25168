"""Divides cells into even parts, for shards and for nights, from the matrix file alone."""

import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from compatgrid.base.digests import digest
from compatgrid.cuda.toolkit import LARGE
from compatgrid.matrix.blocks import Matrix
from compatgrid.model.axes import ABSENT, package_of, read_requirement
from compatgrid.model.cell import Cell

NEWEST = (sys.maxsize,)  # sorts after every release


class LargeFiles(NamedTuple):
    """What is large among a cell's files. In sorted order, neighbours have the most in common."""

    name: str = ""  # of the largest part, such as torch. Empty if nothing is large
    minor: tuple[int, ...] = ()  # of that part. The releases of one minor version share NVIDIA's wheels
    build: str = ""
    files: tuple[str, ...] = ()  # cells that agree in this too have the very same large files

    @property
    def group(self) -> "LargeFiles":
        return self._replace(files=())


def divide(matrix: Matrix, cells: Sequence[Cell], count: int) -> list[list[Cell]]:
    """Divides cells into even parts, in which those that share a large download stay together if they can."""
    large_files = {cell.id: _large_files_of(cell) for cell in cells}
    # A release that comes out between two shards' starts may add cells to a range, but must move no others.
    # So only the cells whose values are all written out are divided evenly.
    written = _written_values(matrix)
    fixed = [cell for cell in cells if cell.axes.items() <= written]
    fixed.sort(key=lambda cell: (large_files[cell.id], cell.python, cell.id))
    cuts = _cuts([large_files[cell.id] for cell in fixed], count)
    place_of_cell = {}
    place_of_group = {}
    for number, (start, end) in enumerate(pairwise(cuts)):
        for cell in fixed[start:end]:
            place_of_cell[cell.id] = number
            place_of_group[large_files[cell.id].group] = number

    parts: list[list[Cell]] = [[] for _ in range(count)]
    for cell in cells:
        own = large_files[cell.id]
        if cell.id in place_of_cell:
            place = place_of_cell[cell.id]
        elif not own.name:
            place = _scatter(cell.id, count)
        elif own.group in place_of_group:
            place = place_of_group[own.group]
        else:
            place = _scatter(own, count)
        parts[place].append(cell)
    return parts


def large_packages(cell: Cell) -> dict[str, str]:
    """Returns the value of each large package that the cell names. A requirement that is no pin counts as `latest`."""
    values = {}
    for text in cell.settings.requirements:
        requirement = read_requirement(text) if text.startswith(LARGE) else None
        if requirement:
            pins = [clause.version for clause in requirement.specifier if clause.operator == "=="]
            values[requirement.name] = pins[0] if pins else "latest"
    for axis, value in cell.packages.items():
        if axis.startswith(LARGE) and value != ABSENT:
            values[package_of(axis)] = value
    return values


def largest_of(packages: dict[str, str]) -> str:
    """Returns torch if it is among these large packages, and else the first by name."""
    return "torch" if "torch" in packages else min(packages)


def _large_files_of(cell: Cell) -> LargeFiles:
    packages = large_packages(cell)
    if not packages:
        return LargeFiles()
    name = largest_of(packages)
    version = packages[name]
    toolkit = cell.axes.get("cuda", "")
    pins = [f"{package}=={value}" for package, value in sorted(packages.items())]
    files = (version, cell.python, toolkit, *pins)
    if toolkit and name != "torch":  # a toolkit is larger than any cupy
        return LargeFiles("cuda", _minor(toolkit), "", files)
    return LargeFiles(name, _minor(version), cell.torch_backend or "", files)


def _minor(value: str) -> tuple[int, ...]:
    """Returns (2, 10) for 2.10.1 and for 2.10.*. A value with no number, such as `latest`, goes with the newest."""
    found = re.match(r"(\d{1,9})(?:\.(\d{1,9}))?", value)
    if not found:
        return NEWEST
    return int(found[1]), int(found[2] or 0)


def _written_values(matrix: Matrix) -> set[tuple[str, object]]:
    """Returns each axis of the matrix file, paired with each value that it has there."""
    written: set[tuple[str, object]] = set()
    for block in matrix.blocks:
        for axis, values in block.axes.items():
            written.update((axis, value) for value in values)
    return written


def _scatter(key: object, count: int) -> int:
    return int(digest(key), 16) % count


def _cuts(ordered: Sequence[LargeFiles], count: int) -> list[int]:
    """Returns where the parts begin and end: evenly, or at the nearest edge between two downloads if one is close."""
    between_groups = []
    between_files = []
    for place, (before, after) in enumerate(pairwise(ordered), start=1):
        if before.group != after.group:
            between_groups.append(place)
        elif before != after:
            between_files.append(place)

    share = len(ordered) / count
    cuts = [0]
    for number in range(1, count):
        even = round(share * number)
        close = _close_to(even, between_groups, share / 2) or _close_to(even, between_files, share / 2) or [even]
        cuts.append(max(cuts[-1], close[0]))
    return [*cuts, len(ordered)]


def _close_to(place: int, edges: Sequence[int], distance: float) -> list[int]:
    """Returns the edges within this distance, the nearest first."""
    close = [edge for edge in edges if abs(edge - place) < distance]
    return sorted(close, key=lambda edge: abs(edge - place))
