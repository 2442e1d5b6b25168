"""Orders cells so that what is large need be downloaded only once, on a disk that cannot hold it all."""

from collections.abc import Mapping, Sequence
from pathlib import Path

LARGE_SHARE = 1 / 100  # of the largest cell. Smaller entries do not bear on the order


def sharing_order(cells: Sequence[Mapping[Path, int]], present: set[Path]) -> list[int]:
    """Returns the cells' positions in the order in which to run them. A cell is given as its entries with their sizes.

    The first shares the most with what is `present`, and each of the rest with the one before it.
    """
    least = max((sum(cell.values()) for cell in cells), default=0) * LARGE_SHARE
    groups: dict[frozenset[tuple[Path, int]], list[int]] = {}  # of the cells that have the same large entries
    for position, cell in enumerate(cells):
        large = frozenset((path, size) for path, size in cell.items() if size >= least)
        groups.setdefault(large, []).append(position)

    order = []
    while groups:
        shared = {group: _bytes_among(group, present) for group in groups}
        closest = max(shared, key=shared.__getitem__)
        order += groups.pop(closest)
        present = {path for path, _ in closest}
    return order


def _bytes_among(entries: frozenset[tuple[Path, int]], paths: set[Path]) -> int:
    return sum(size for path, size in entries if path in paths)
