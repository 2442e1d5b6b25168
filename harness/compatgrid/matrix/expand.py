"""Turns a matrix's blocks into the cells that a command selects."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Protocol

from packaging.version import Version

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.base.text import without_credentials
from compatgrid.matrix.blocks import MOST_CELLS, Block, Matrix
from compatgrid.matrix.scripts import check_script
from compatgrid.matrix.selector_index import SelectorIndex
from compatgrid.matrix.selectors import Selector
from compatgrid.matrix.twin_cells import Siblings
from compatgrid.model.axes import WRITER, Range, identity, is_python
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.settings import Settings

log = logging.getLogger(__name__)


class Catalog(Protocol):
    """What only an index knows. It is asked about ranges and floating values alone."""

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        """The releases that a range on this axis may stand for, or else the `yanked` ones that it leaves out.

        The cell holds the other axes that are settled.
        """

    def resolve(self, cell: Cell, axis: str) -> str | None:
        """The version that the axis's value stands for, if there is one."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    scenarios: tuple[str, ...] = ()
    profiles: tuple[str, ...] | None = ("default",)  # None is every profile
    where: Selector = ()
    ids: tuple[str, ...] = ()
    settings: Settings | None = None  # these win over the file's, and change no id


def expand(matrix: Matrix, selection: Selection, catalog: Catalog, *, to_run: bool = True) -> list[Cell]:
    """The selected cells, in the file's order. Raises UsageError rather than return none.

    For cells that are `to_run`, it also refuses a script that Python cannot read, warns of an idle `exclude`,
    and names the yanked releases that each range leaves out.
    """
    blocks = select_blocks(matrix, selection)
    _refuse_over(sum(math.prod(map(len, block.axes.values())) for block in blocks))
    if to_run:
        _name_yanked(blocks, selection, catalog)
    cells: dict[str, Cell] = {}
    from_flags = (
        tuple(sorted(selection.settings.model_dump(by_alias=True, exclude_unset=True))) if selection.settings else ()
    )
    siblings, where, seen = Siblings(matrix.blocks), SelectorIndex([selection.where]), 0
    for block in blocks:
        settings = _settings(block, selection)
        used = 0
        for axes in _product(block, selection, catalog, seen):
            seen += 1
            cell = Cell(id="", scenario=block.scenario, axes=axes, settings=settings, from_flags=from_flags)
            values, resolve = cell.values, partial(catalog.resolve, cell)
            if block.exclude and (excluding := block.exclusions.matching(values, resolve)):
                used |= excluding
            elif not selection.where or where.matching(values, resolve):
                _add(cells, replace(cell, id=cell_id(block.scenario.name, axes, siblings.marks(block, cell))))
        for selector in (selector for n, selector in enumerate(block.exclude) if to_run and not used >> n & 1):
            shown = without_credentials(" and ".join(map(str, selector)))
            log.warning("%s: the `exclude` of %s matches no cell; correct it, or remove it", block.scenario.name, shown)
    for wanted in selection.ids:
        if wanted not in cells:
            raise UsageError(f"the matrix has no cell {wanted}; `compatgrid plan` lists them")
    if not cells:
        raise UsageError("no cell is selected; loosen --where or `exclude`. `compatgrid plan` lists the cells")
    ids = set(selection.ids)
    selected = [cell for cell in cells.values() if not ids or cell.id in ids]
    if to_run:
        for scenario in {cell.scenario.name: cell.scenario for cell in selected}.values():
            check_script(scenario)
    return selected


def select_blocks(matrix: Matrix, selection: Selection) -> list[Block]:
    if matrix.downstream and not matrix.blocks:
        raise UsageError("the matrix file has no scenario, only `downstream`; run `compatgrid downstream`")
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
    axes = {axis for block in matrix.blocks for axis in (*block.scenario.default_axes, *block.axes)}
    for condition in selection.where:
        if not condition.subject(axes):
            shown = without_credentials(str(condition))
            raise UsageError(f"--where {shown}: {condition.name} is not an axis{did_you_mean(condition.name, axes)}")
    return blocks


def _settings(block: Block, selection: Selection) -> Settings:
    return block.settings.overlaid(selection.settings) if selection.settings else block.settings


def _contexts(block: Block, selection: Selection) -> Iterator[Cell]:
    """The releases of cupy depend on the toolkit, and Python's on the image's platform. Ranges are read for each."""
    axes = [axis for axis in ("cuda", "base_image", f"{WRITER}cuda", f"{WRITER}base_image") if axis in block.axes]
    for values in product(*(block.axes[axis] for axis in axes)):
        settled = dict(zip(axes, map(str, values), strict=True))
        yield Cell(id="", scenario=block.scenario, axes=settled, settings=_settings(block, selection))


def _name_yanked(blocks: list[Block], selection: Selection, catalog: Catalog) -> None:
    left_out: dict[tuple[str, Range], set[str]] = {}
    for block in blocks:
        ranges = [(axis, value) for axis, values in block.axes.items() for value in values if isinstance(value, Range)]
        for context, (axis, value) in product(_contexts(block, selection), ranges):
            if yanked := set(catalog.versions(axis, context, yanked=True)).difference(block.axes[axis]):
                picked = value.pick([*catalog.versions(axis, context), *yanked])
                left_out.setdefault((axis, value), set()).update(yanked.intersection(picked))
    for (axis, value), versions in left_out.items():
        if listed := ", ".join(sorted(versions, key=Version)):
            advice = "To run one, list it on the axis."
            log.warning(
                "The range %s%s leaves out these yanked releases: %s. %s", axis, value.specifier, listed, advice
            )


def _product(block: Block, selection: Selection, catalog: Catalog, seen: int) -> Iterator[dict[str, str]]:
    for context in _contexts(block, selection):
        settled = context.axes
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
            as_of = context.settings.as_of
            raise UsageError(
                f"{block.scenario.name}: {axis} has no release in {value.specifier} as of {as_of}; widen it"
            )
        column += [v.rpartition(".")[0] for v in picked] if is_python(axis) and value.each != "release" else picked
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
        cell = twin.with_settings(profiles=profiles)
    cells[cell.id] = cell


def _spelled(axes: Mapping[str, str]) -> dict[str, str]:
    return {axis: identity(axis, value) for axis, value in axes.items()}
