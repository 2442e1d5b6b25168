"""Blocks may hold the same axes under different settings. What tells such cells apart then enters their ids."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from compatgrid.matrix.blocks import Block
from compatgrid.model.axes import Range, identity, is_python
from compatgrid.model.cell import Cell
from compatgrid.model.settings import Settings

ID_SETTINGS = tuple(name for name in Settings.model_fields if name != "profiles")
MOST_PATCHES = 40  # of one minor release of Python


class Siblings:
    """Finds a cell's twins. It looks at every block and asks no index, so an id depends on no selection or release."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        groups = defaultdict(list)
        for block in blocks:
            groups[block.scenario.name, frozenset(block.axes)].append(block)
        self._groups = {key: _Group(group) for key, group in groups.items() if _varying(group)}

    def marks(self, block: Block, cell: Cell) -> dict[str, object]:
        """Returns the settings that enter the cell's id.

        Only what the block itself changes counts, so that a new block moves no id of its scenario's own.
        """
        marks = dict(block.marks)
        group = self._groups.get((block.scenario.name, frozenset(block.axes)))
        if not group:
            return marks
        own = block.written or block.settings
        inherited = block.inherited or Settings()
        for name in group.varying_at(cell):
            if getattr(own, name) != getattr(inherited, name):
                marks[name] = getattr(own, name)
        return marks


class _Group:
    """One scenario's blocks that have the same axes, indexed by value."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._listed: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._ranged: dict[tuple[str, Range], set[int]] = defaultdict(set)
        self._found: dict[frozenset[tuple[str, str]], list[str]] = {}
        self._blocks_with = cache(self._find_blocks_with)
        for n, block in enumerate(blocks):
            for axis, values in block.axes.items():
                for value in values:
                    if isinstance(value, Range):
                        self._ranged[axis, value].add(n)
                    else:
                        self._listed[axis, identity(axis, value)].add(n)

    def varying_at(self, cell: Cell) -> list[str]:
        """Returns the settings that differ between the blocks which hold a cell with these axes."""
        spot = frozenset((axis, identity(axis, value)) for axis, value in cell.axes.items())
        if spot not in self._found:
            holders = [block for block in self._blocks_at(spot) if not _surely_excludes(block, cell)]
            self._found[spot] = _varying(holders)
        return self._found[spot]

    def _blocks_at(self, spot: frozenset[tuple[str, str]]) -> Sequence[Block]:
        """Returns the blocks that have each of these axes' values."""
        if not spot:
            return self._blocks
        for_each_value = [self._blocks_with(axis, value) for axis, value in spot]
        numbers = set.intersection(*sorted(for_each_value, key=len))  # the smallest first, which is fastest
        return [self._blocks[number] for number in numbers]

    def _find_blocks_with(self, axis: str, value: str) -> set[int]:
        """Returns the numbers of the blocks that list the value, or have a range that may hold it."""
        releases = [value]
        if is_python(axis) and value.count(".") == 1:
            releases = [f"{value}.{patch}" for patch in range(MOST_PATCHES)]
        numbers = set(self._listed[axis, value])
        for (name, span), with_span in self._ranged.items():
            if name == axis and span.pick(releases):
                numbers |= with_span
        return numbers


def _surely_excludes(block: Block, cell: Cell) -> bool:
    """Whether the block excludes the cell, whatever its floating values stand for."""
    return bool(block.exclude and block.exclusions.matching(cell.values, lambda axis: None))


def _varying(blocks: Sequence[Block]) -> list[str]:
    """Returns the settings in which these blocks differ."""
    if len(blocks) < 2:
        return []
    first, *rest = [block.written or block.settings for block in blocks]
    others = [settings for settings in rest if settings is not first]  # each `include` shares its block's
    varying = []
    for name in ID_SETTINGS:
        if any(getattr(other, name) != getattr(first, name) for other in others):
            varying.append(name)
    return varying
