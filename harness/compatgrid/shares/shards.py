"""Divides cells between machines that do not talk to each other."""

import re
from collections.abc import Sequence

from compatgrid.base.errors import UsageError
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Catalog, Selection, expand
from compatgrid.model.cell import Cell
from compatgrid.shares.dividing import divide
from compatgrid.shares.nights import WHOLE, Share


def select(
    matrix: Matrix, selection: Selection, catalog: Catalog, shard: str | None, share: Share = WHOLE
) -> list[Cell]:
    """Returns the selected cells of a night's share, or one shard of them. Either may be empty."""
    number, count = read_part("--shard", shard)
    share.check(matrix, selection)
    cells = share.among(matrix, expand(matrix, selection, catalog))
    if count == 1:
        return cells
    return divide(matrix, cells, count)[number - 1]


def is_one_of_several(shard: str | None) -> bool:
    """Whether `--shard` leaves cells to other shards. 1/1 is the whole."""
    _, count = read_part("--shard", shard)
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


def read_part(flag: str, text: str | None) -> tuple[int, int]:
    """Reads a flag's I/N. With no text it is the whole, 1/1."""
    if not text:
        return 1, 1
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"{flag} {text}: write I/N with I from 1 to N, such as 2/8")
    return int(found[1]), int(found[2])
