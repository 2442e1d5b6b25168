"""Divides cells between machines that do not talk to each other."""

import re
from collections.abc import Sequence
from itertools import pairwise

from compatgrid.base.digests import digest
from compatgrid.base.errors import UsageError
from compatgrid.cuda.toolkit import LARGE
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Catalog, Selection, expand
from compatgrid.model.cell import Cell


def select(matrix: Matrix, selection: Selection, catalog: Catalog, shard: str | None) -> list[Cell]:
    """Returns the selected cells, or one shard of them, which may be empty."""
    number, count = _read_shard(shard or "1/1")
    cells = expand(matrix, selection, catalog)
    if count == 1:
        return cells
    return divide(matrix, cells, count)[number - 1]


def is_one_of_several(shard: str | None) -> bool:
    """Whether `--shard` leaves cells to other shards. 1/1 is the whole."""
    _, count = _read_shard(shard or "1/1")
    return count > 1


def github_jobs(cells: Sequence[Cell], most: int) -> list[dict[str, object]]:
    """Divides cells between GitHub's jobs, with at most `most` of each kind. Each runs with `--where` and `--shard`."""
    jobs: list[dict[str, object]] = []
    on_gpu = sum(cell.device == "cuda" for cell in cells)
    on_cpu = len(cells) - on_gpu
    for kind, where, cell_count in (("cpu", "device!=cuda", on_cpu), ("gpu", "device=cuda", on_gpu)):
        count = min(most, cell_count)
        for number in range(1, count + 1):
            jobs.append(
                {"name": f"{kind}-{number}", "gpu": kind == "gpu", "where": where, "shard": f"{number}/{count}"}
            )
    return jobs


def _read_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard {text}: write I/N with I from 1 to N, such as 2/8")
    return int(found[1]), int(found[2])


def divide(matrix: Matrix, cells: Sequence[Cell], count: int) -> list[list[Cell]]:
    """Divides cells into even shards, in which those that share a large download stay together if they can."""
    written = _written_values(matrix)
    # A release that comes out between two shards' starts may add cells to a range, but must move no others.
    # So only the cells whose values are all written out are divided evenly, and a digest places each of the rest.
    place = {cell.id: int(digest(_download(cell) or cell.id), 16) % count for cell in cells}
    fixed = [cell for cell in cells if cell.axes.items() <= written]
    fixed.sort(key=lambda cell: (_download(cell), cell.python, cell.id))
    for number, (start, end) in enumerate(pairwise(_cuts(fixed, count))):
        for cell in fixed[start:end]:
            place[cell.id] = number
    shards: list[list[Cell]] = [[] for _ in range(count)]
    for cell in cells:
        shards[place[cell.id]].append(cell)
    return shards


def _written_values(matrix: Matrix) -> set[tuple[str, object]]:
    """Returns each axis of the matrix file, paired with each value that it has there."""
    written: set[tuple[str, object]] = set()
    for block in matrix.blocks:
        for axis, values in block.axes.items():
            written.update((axis, value) for value in values)
    return written


def _download(cell: Cell) -> tuple[str, ...]:
    """Returns a key that cells share if they need the same large download. It is empty if they need none."""
    pins = [f"{axis}=={value}" for axis, value in cell.packages.items() if value != "none"]
    large = [pin for pin in (*pins, *cell.settings.requirements) if pin.startswith(LARGE)]
    if not large:
        return ()
    if cell.torch_backend:
        large.append(cell.torch_backend)
    return (*sorted(large, reverse=True), cell.axes.get("cuda", ""), cell.python)


def _cuts(ordered: Sequence[Cell], count: int) -> list[int]:
    """Returns where the shards begin and end: evenly, or at the nearest edge between two downloads if one is close."""
    downloads = [_download(cell) for cell in ordered]
    edges = [place for place in range(1, len(ordered)) if downloads[place] != downloads[place - 1]]
    share = len(ordered) / count
    cuts = [0]
    for number in range(1, count):
        even = round(share * number)
        nearest = min(edges, key=lambda edge: abs(edge - even), default=even)
        cut = nearest if abs(nearest - even) < share / 2 else even
        cuts.append(max(cuts[-1], cut))
    return [*cuts, len(ordered)]
