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
    """The selected cells, or one shard of them, which may be empty."""
    number, count = _read_shard(shard) if shard else (1, 1)
    cells = expand(matrix, selection, catalog)
    return divide(matrix, cells, count)[number - 1] if count > 1 else cells


def github_jobs(cells: Sequence[Cell], most: int) -> list[dict[str, object]]:
    """Each job runs with `--where` and `--shard` as given here."""
    jobs: list[dict[str, object]] = []
    for kind, where, gpu in (("cpu", "device!=cuda", False), ("gpu", "device=cuda", True)):
        count = min(most, sum((cell.device == "cuda") is gpu for cell in cells))
        jobs += (
            {"name": f"{kind}-{n}", "gpu": gpu, "where": where, "shard": f"{n}/{count}"} for n in range(1, count + 1)
        )
    return jobs


def _read_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard {text}: write I/N with I from 1 to N, such as 2/8")
    return int(found[1]), int(found[2])


def divide(matrix: Matrix, cells: Sequence[Cell], count: int) -> list[list[Cell]]:
    """Even shards, in which cells that share a large download stay together as far as they can."""
    written = {(axis, value) for block in matrix.blocks for axis, values in block.axes.items() for value in values}
    # A release that comes out between two shards' starts may add cells to a range, but must move no others.
    fixed = [cell for cell in cells if cell.axes.items() <= written]
    place = {cell.id: int(digest(_download(cell) or cell.id), 16) % count for cell in cells}
    ordered = sorted(fixed, key=lambda cell: (_download(cell), cell.python, cell.id))
    for number, (start, end) in enumerate(pairwise(_cuts(ordered, count))):
        place |= {cell.id: number for cell in ordered[start:end]}
    shards: list[list[Cell]] = [[] for _ in range(count)]
    for cell in cells:
        shards[place[cell.id]].append(cell)
    return shards


def _download(cell: Cell) -> tuple[str, ...]:
    pins = [f"{axis}=={value}" for axis, value in cell.packages.items() if value != "none"]
    large = sorted((pin for pin in (*pins, *cell.settings.requirements) if pin.startswith(LARGE)), reverse=True)
    return (*large, cell.axes.get("cuda", ""), cell.python) if large else ()


def _cuts(ordered: Sequence[Cell], count: int) -> list[int]:
    """Even cuts, each moved to the nearest edge between two downloads if one is close."""
    edges = [n + 1 for n, (one, other) in enumerate(pairwise(map(_download, ordered))) if one != other]
    share = len(ordered) / count
    cuts = [0]
    for even in (round(share * n) for n in range(1, count)):
        nearest = min(edges, key=lambda edge: abs(edge - even), default=even)
        cuts.append(max(cuts[-1], nearest if abs(nearest - even) < share / 2 else even))
    return [*cuts, len(ordered)]
