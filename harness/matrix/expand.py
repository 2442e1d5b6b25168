"""Turns a matrix's blocks into the cells that a command selects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Protocol

from harness.errors import UsageError, did_you_mean
from harness.matrix.model import Block, Cell, Matrix, cell_id
from harness.matrix.selectors import Selector, matches
from harness.matrix.settings import Settings
from harness.matrix.values import Range, identity

MOST_CELLS = 100_000


class Catalog(Protocol):
    """What only an index knows. It is asked about ranges and floating values alone."""

    def versions(self, axis: str, cell: Cell) -> list[str]:
        """The releases that a range on this axis may stand for. The cell holds the other axes that are settled."""

    def resolve(self, cell: Cell, axis: str) -> str | None:
        """The version that the axis's value stands for, if there is one."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    scenarios: tuple[str, ...] = ()
    profiles: tuple[str, ...] | None = ("default",)  # None is every profile
    where: Selector = ()
    ids: tuple[str, ...] = ()
    settings: Settings | None = None  # these win over the file's, and change no id


def expand(matrix: Matrix, selection: Selection, catalog: Catalog) -> list[Cell]:
    """The selected cells, in the file's order. Raises UsageError rather than return none."""
    blocks = select_blocks(matrix, selection)
    _refuse_over(sum(math.prod(map(len, block.axes.values())) for block in blocks))
    cells: dict[str, Cell] = {}
    seen = 0
    for block in blocks:
        rivals = [_Rival(other, block) for other in matrix.blocks if _may_collide(block, other)]
        settings = block.settings.overlaid(selection.settings) if selection.settings else block.settings
        for axes in _product(replace(block, settings=settings), catalog, seen):
            seen += 1
            cell = Cell(id="", scenario=block.scenario, axes=axes, settings=settings)
            values, resolve = cell.values, partial(catalog.resolve, cell)
            if any(matches(selector, values, resolve) for selector in block.exclude):
                continue
            if matches(selection.where, values, resolve):
                marks = {key: mark for rival in rivals if rival.holds(cell) for key, mark in rival.differences.items()}
                _add(cells, replace(cell, id=cell_id(block.scenario.name, axes, {**block.marks, **marks})))
    for wanted in selection.ids:
        if wanted not in cells:
            raise UsageError(f"the matrix has no cell {wanted}; `compatgrid plan` lists them")
    if not cells:
        raise UsageError("no cell is selected; loosen --where or `exclude`. `compatgrid plan` lists the cells")
    return [cell for cell in cells.values() if not selection.ids or cell.id in selection.ids]


def select_blocks(matrix: Matrix, selection: Selection) -> list[Block]:
    for name in selection.scenarios:
        if name not in matrix.scenarios:
            raise UsageError(f"there is no scenario {name!r}{did_you_mean(name, matrix.scenarios)}")
    for name in selection.profiles or ():
        if name not in matrix.profiles:
            raise UsageError(f"no cell has the profile {name!r}{did_you_mean(name, matrix.profiles)}")
    named = [block for block in matrix.blocks if block.scenario.name in (selection.scenarios or [block.scenario.name])]
    if selection.ids:
        named = [block for block in named if any(i.startswith(f"{block.scenario.name}-") for i in selection.ids)]
    blocks = [b for b in named if selection.profiles is None or set(selection.profiles) & set(b.settings.profiles)]
    if named and not blocks:
        profiles = sorted({name for block in named for name in block.settings.profiles})
        raise UsageError(f"no cell is selected in this profile; add --profile {' or '.join(profiles)}")
    axes = {"python", "device", *(axis for block in matrix.blocks for axis in block.axes)}
    for condition in selection.where:
        if not condition.subject(axes):
            raise UsageError(f"--where {condition}: {condition.name} is no axis{did_you_mean(condition.name, axes)}")
    return blocks


def _product(block: Block, catalog: Catalog, seen: int) -> Iterator[dict[str, str]]:
    # The releases of cupy depend on the toolkit, so each toolkit is a product of its own.
    for cuda in block.axes.get("cuda", [None]):
        settled = {"cuda": cuda} if isinstance(cuda, str) else {}
        context = Cell(id="", scenario=block.scenario, axes=settled, settings=block.settings)
        columns = [
            [settled[axis]] if axis in settled else _column(block, axis, context, catalog) for axis in block.axes
        ]
        seen += math.prod(map(len, columns))
        _refuse_over(seen)
        yield from (dict(zip(block.axes, values, strict=True)) for values in product(*columns))


def _column(block: Block, axis: str, context: Cell, catalog: Catalog) -> list[str]:
    column = []
    for value in block.axes[axis]:
        if isinstance(value, str):
            column.append(value)
            continue
        if not (picked := value.pick(catalog.versions(axis, context))):
            as_of = block.settings.as_of
            raise UsageError(
                f"{block.scenario.name}: {axis} has no release in {value.specifier} as of {as_of}; widen it"
            )
        column += [v.rpartition(".")[0] for v in picked] if axis == "python" and value.each != "release" else picked
    return column


def _refuse_over(count: int) -> None:
    if count > MOST_CELLS:
        raise UsageError(f"the matrix has {count:,} cells, over the limit of {MOST_CELLS:,}; narrow it, or use `map`")


def _add(cells: dict[str, Cell], cell: Cell) -> None:
    """A cell that two blocks hold is one cell, in the profiles of both."""
    while (twin := cells.get(cell.id)) and _spelled(twin.axes) != _spelled(cell.axes):
        # Eight hex digits do collide in a large grid, and no cell may be lost to that.
        cell = replace(cell, id=cell_id(cell.scenario.name, cell.axes, {"after": cell.id}))
    if twin:
        profiles = tuple(dict.fromkeys(twin.settings.profiles + cell.settings.profiles))
        cell = replace(twin, settings=twin.settings.model_copy(update={"profiles": profiles}))
    cells[cell.id] = cell


def _spelled(axes: Mapping[str, str]) -> dict[str, str]:
    return {axis: identity(axis, value) for axis, value in axes.items()}


def _may_collide(block: Block, other: Block) -> bool:
    return (
        other.settings is not block.settings
        and other.scenario.name == block.scenario.name
        and other.axes.keys() == block.axes.keys()
    )


class _Rival:
    """A block, selected or not, that may hold the same axes under other settings. Those then enter the id."""

    def __init__(self, rival: Block, own: Block) -> None:
        self.block = rival
        self.differences = {
            name: getattr(own.settings, name)
            for name in Settings.model_fields
            if name != "profiles" and getattr(own.settings, name) != getattr(rival.settings, name)
        }

    def holds(self, cell: Cell) -> bool:
        return all(self._offers(axis, value, self.block.axes[axis]) for axis, value in cell.axes.items()) and not any(
            matches(selector, cell.values) for selector in self.block.exclude
        )

    @staticmethod
    def _offers(axis: str, value: str, offered: Sequence[str | Range]) -> bool:
        return any(value in v if isinstance(v, Range) else identity(axis, v) == identity(axis, value) for v in offered)
