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
    """It looks at every block, selected or not, and asks no index, so that an id depends on neither."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        groups = defaultdict(list)
        for block in blocks:
            groups[block.scenario.name, frozenset(block.axes)].append(block)
        self._groups = {key: _Group(group) for key, group in groups.items() if _varying(group)}

    def marks(self, block: Block, cell: Cell) -> dict[str, object]:
        """The settings that enter the cell's id.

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
        self._offering = cache(self._find_offering)
        for n, block in enumerate(blocks):
            for axis, values in block.axes.items():
                for value in values:
                    if isinstance(value, Range):
                        self._ranged[axis, value].add(n)
                    else:
                        self._listed[axis, identity(axis, value)].add(n)

    def varying_at(self, cell: Cell) -> list[str]:
        spot = frozenset((axis, identity(axis, value)) for axis, value in cell.axes.items())
        if spot not in self._found:
            offers = sorted((self._offering(*pair) for pair in spot), key=len) or [set(range(len(self._blocks)))]
            holders = (self._blocks[n] for n in set.intersection(*offers))
            self._found[spot] = _varying([block for block in holders if not _surely_excludes(block, cell)])
        return self._found[spot]

    def _find_offering(self, axis: str, value: str) -> set[int]:
        minor = is_python(axis) and value.count(".") == 1
        releases = [f"{value}.{patch}" for patch in range(MOST_PATCHES)] if minor else [value]
        spans = (held for (name, span), held in self._ranged.items() if name == axis and span.pick(releases))
        return self._listed[axis, value].union(*spans)


def _surely_excludes(block: Block, cell: Cell) -> bool:
    return bool(block.exclude and block.exclusions.matching(cell.values, lambda axis: None))


def _varying(blocks: Sequence[Block]) -> list[str]:
    if len(blocks) < 2:
        return []
    first, *others = (block.written or block.settings for block in blocks)
    others = [other for other in others if other is not first]
    return [name for name in ID_SETTINGS if any(getattr(other, name) != getattr(first, name) for other in others)]
