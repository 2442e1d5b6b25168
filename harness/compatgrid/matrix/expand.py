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
from compatgrid.model.axes import SETTING_AXES, WRITER, Range, identity, is_python
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.settings import Settings

log = logging.getLogger(__name__)


class Catalog(Protocol):
    """What only an index knows. It is asked about ranges and floating values alone."""

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        """Returns the releases that a range on this axis may stand for, or else the `yanked` ones it leaves out.

        The cell holds the other axes that are settled.
        """

    def resolve(self, cell: Cell, axis: str) -> str | None:
        """Returns the version that the axis's value stands for, if there is one."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    scenarios: tuple[str, ...] = ()
    profiles: tuple[str, ...] | None = ("default",)  # None is every profile
    where: Selector = ()
    ids: tuple[str, ...] = ()
    settings: Settings | None = None  # these win over the file's, and change no id


def expand(matrix: Matrix, selection: Selection, catalog: Catalog, *, to_run: bool = True) -> list[Cell]:
    """Returns the selected cells, in the file's order. Raises UsageError rather than return none.

    For cells that are `to_run`, it also refuses a script that Python cannot read, warns of an idle `exclude`,
    and names the yanked releases that each range leaves out.
    """
    blocks = select_blocks(matrix, selection)
    _refuse_over(sum(math.prod(map(len, block.axes.values())) for block in blocks))
    if to_run:
        _name_yanked(blocks, selection, catalog)
    cells = _cells_of(blocks, Siblings(matrix.blocks), selection, catalog, warn_of_idle=to_run)
    selected = _with_ids(cells, selection.ids)
    if to_run:
        scenarios = {cell.scenario.name: cell.scenario for cell in selected}
        for scenario in scenarios.values():
            check_script(scenario)
    return selected


def select_blocks(matrix: Matrix, selection: Selection) -> list[Block]:
    """Returns the blocks that may hold selected cells. Raises UsageError for a name that the matrix lacks."""
    if matrix.downstream and not matrix.blocks:
        raise UsageError("the matrix file has no scenario, only `downstream`; run `compatgrid downstream`")
    _check_names(matrix, selection)
    blocks = [block for block in matrix.blocks if _is_named(block.scenario.name, selection)]
    if blocks and selection.profiles is not None:
        blocks = _in_profiles(blocks, selection.profiles)
    _check_where(matrix, selection.where)
    return blocks


def _check_names(matrix: Matrix, selection: Selection) -> None:
    for name in selection.scenarios:
        if name not in matrix.scenarios:
            raise UsageError(f"there is no scenario {name!r}{did_you_mean(name, matrix.scenarios)}")
    for name in selection.profiles or ():
        if name not in matrix.profiles:
            raise UsageError(f"no cell has the profile {name!r}{did_you_mean(name, matrix.profiles)}")


def _is_named(scenario: str, selection: Selection) -> bool:
    """Whether the selection's names and ids admit the scenario. An id starts with its scenario's name."""
    if selection.scenarios and scenario not in selection.scenarios:
        return False
    return not selection.ids or any(wanted.startswith(f"{scenario}-") for wanted in selection.ids)


def _in_profiles(blocks: list[Block], profiles: tuple[str, ...]) -> list[Block]:
    selected = [block for block in blocks if set(profiles) & set(block.settings.profiles)]
    if not selected:
        offered: set[str] = set()
        for block in blocks:
            offered.update(block.settings.profiles)
        raise UsageError(f"no cell is selected in this profile; add --profile {' or '.join(sorted(offered))}")
    return selected


def _check_where(matrix: Matrix, where: Selector) -> None:
    axes: set[str] = set()
    for block in matrix.blocks:
        axes.update(block.scenario.default_axes, block.axes)
    for condition in where:
        if not condition.subject(axes):
            shown = without_credentials(str(condition))
            raise UsageError(f"--where {shown}: {condition.name} is not an axis{did_you_mean(condition.name, axes)}")


def _cells_of(
    blocks: list[Block], siblings: Siblings, selection: Selection, catalog: Catalog, *, warn_of_idle: bool
) -> dict[str, Cell]:
    """Returns the cells that no `exclude` removes and that `--where` admits, by id."""
    from_flags: tuple[str, ...] = ()
    if selection.settings:
        from_flags = tuple(sorted(selection.settings.model_dump(by_alias=True, exclude_unset=True)))
    where = SelectorIndex([selection.where])
    cells: dict[str, Cell] = {}
    count = 0
    for block in blocks:
        settings = _settings(block, selection)
        used_exclusions = 0  # a bit for each, as SelectorIndex gives them
        for axes in _product(block, selection, catalog, count):
            count += 1
            cell = Cell(id="", scenario=block.scenario, axes=axes, settings=settings, from_flags=from_flags)
            values = cell.values
            resolve = partial(catalog.resolve, cell)
            exclusions = block.exclusions.matching(values, resolve) if block.exclude else 0
            used_exclusions |= exclusions
            if exclusions or (selection.where and not where.matching(values, resolve)):
                continue
            marks = siblings.marks(block, cell)
            _add(cells, replace(cell, id=cell_id(block.scenario.name, axes, marks)))
        if warn_of_idle:
            _warn_of_idle_exclusions(block, used_exclusions)
    return cells


def _warn_of_idle_exclusions(block: Block, used: int) -> None:
    for number, selector in enumerate(block.exclude):
        if not used & (1 << number):
            shown = without_credentials(" and ".join(map(str, selector)))
            log.warning("%s: the `exclude` of %s matches no cell; correct it, or remove it", block.scenario.name, shown)


def _with_ids(cells: Mapping[str, Cell], ids: tuple[str, ...]) -> list[Cell]:
    """Returns the cells that have these ids, or all if no id is given."""
    for wanted in ids:
        if wanted not in cells:
            raise UsageError(f"the matrix has no cell {wanted}; `compatgrid plan` lists them")
    if not cells:
        raise UsageError("no cell is selected; loosen --where or `exclude`. `compatgrid plan` lists the cells")
    chosen = set(ids or cells)
    return [cell for cell in cells.values() if cell.id in chosen]


def _settings(block: Block, selection: Selection) -> Settings:
    return block.settings.overlaid(selection.settings) if selection.settings else block.settings


def _contexts(block: Block, selection: Selection) -> Iterator[Cell]:
    """Yields a partial cell for each toolkit, image and build of torch, in which ranges are read.

    The releases of cupy depend on the toolkit, and Python's on the image's platform, and torch's on its back end.
    """
    deciding = ["cuda", *SETTING_AXES]
    if block.settings.torch_backend == "auto" or "auto" in block.axes.get("torch_backend", ()):
        deciding.append("device")
    axes = [axis for axis in (*deciding, *(WRITER + axis for axis in deciding)) if axis in block.axes]
    for values in product(*(block.axes[axis] for axis in axes)):
        settled = dict(zip(axes, map(str, values), strict=True))
        yield Cell(id="", scenario=block.scenario, axes=settled, settings=_settings(block, selection))


def _name_yanked(blocks: list[Block], selection: Selection, catalog: Catalog) -> None:
    """Warns of the yanked releases that each range would otherwise hold."""
    left_out: dict[tuple[str, Range], set[str]] = {}
    for block in blocks:
        for context, (axis, span) in product(_contexts(block, selection), _ranges_in(block)):
            yanked = set(catalog.versions(axis, context, yanked=True)).difference(block.axes[axis])
            if yanked:
                picked = span.pick([*catalog.versions(axis, context), *yanked])
                left_out.setdefault((axis, span), set()).update(yanked.intersection(picked))
    for (axis, span), versions in left_out.items():
        if versions:
            listed = ", ".join(sorted(versions, key=Version))
            advice = "To run one, list it on the axis."
            log.warning("The range %s%s leaves out these yanked releases: %s. %s", axis, span.specifier, listed, advice)


def _ranges_in(block: Block) -> Iterator[tuple[str, Range]]:
    for axis, values in block.axes.items():
        for value in values:
            if isinstance(value, Range):
                yield axis, value


def _product(block: Block, selection: Selection, catalog: Catalog, count: int) -> Iterator[dict[str, str]]:
    """Yields every combination of the block's values. `count` is how many the earlier blocks had."""
    for context in _contexts(block, selection):
        columns = [_column(block, axis, context, catalog) for axis in block.axes]
        count += math.prod(map(len, columns))
        _refuse_over(count)
        for values in product(*columns):
            yield dict(zip(block.axes, values, strict=True))


def _column(block: Block, axis: str, context: Cell, catalog: Catalog) -> list[str]:
    """Returns the values of one axis, with each range replaced by its releases."""
    if axis in context.axes:
        return [context.axes[axis]]
    column = []
    for value in block.axes[axis]:
        if isinstance(value, str):
            column.append(value)
            continue
        picked = value.pick(catalog.versions(axis, context))
        if not picked:
            as_of = context.settings.as_of
            raise UsageError(
                f"{block.scenario.name}: {axis} has no release in {value.specifier} as of {as_of}; widen it"
            )
        if is_python(axis) and value.each != "release":  # 3.9, which floats, rather than 3.9.20
            picked = [version.rpartition(".")[0] for version in picked]
        column += picked
    return column


def _refuse_over(count: int) -> None:
    if count > MOST_CELLS:
        raise UsageError(f"the matrix has {count:,} cells, over the limit of {MOST_CELLS:,}; narrow it, or use `map`")


def _add(cells: dict[str, Cell], cell: Cell) -> None:
    """Enters a cell under its id. One that two blocks hold is one cell, in the profiles of both."""
    twin = cells.get(cell.id)
    while twin and _spelled(twin.axes) != _spelled(cell.axes):
        # Eight hex digits do collide in a large grid, and no cell may be lost to that.
        cell = replace(cell, id=cell_id(cell.scenario.name, cell.axes, {"after": cell.id}))
        twin = cells.get(cell.id)
    if twin:
        profiles = tuple(dict.fromkeys(twin.settings.profiles + cell.settings.profiles))
        cell = twin.with_settings(profiles=profiles)
    cells[cell.id] = cell


def _spelled(axes: Mapping[str, str]) -> dict[str, str]:
    return {axis: identity(axis, value) for axis, value in axes.items()}
