"""Which cells a matrix has now, asking the index only where it must."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from harness.errors import HarnessError
from harness.matrix.blocks import Block, Matrix
from harness.matrix.expand import Catalog, Selection, expand, select_blocks
from harness.model.axes import Range, is_version
from harness.model.cell import Cell, cell_id
from harness.model.record import Record
from harness.report.axes import resolved
from harness.results.search_steps import is_search_step

log = logging.getLogger(__name__)

OpenCatalog = Callable[[], AbstractContextManager[Catalog]]


def matrix_cells(
    matrix: Matrix, selection: Selection, records: Sequence[Record], open_catalog: OpenCatalog | None, exact: bool
) -> tuple[list[Cell], Callable[[Cell], bool]]:
    """The matrix's cells, and a test of whether one that has no record is certain to be among them."""
    chosen = select_blocks(matrix, selection)
    ranged = {block.scenario.name for block in chosen if any(_ranges(block))}
    if open_catalog and (ranged or (exact and any(map(_tests_floating_value, chosen)))):
        try:
            with open_catalog() as catalog:
                return expand(matrix, selection, catalog, to_run=False), lambda cell: True
        except HarnessError as error:
            log.warning("%s\nRanges are read from the records instead, so their missing cells do not show.", error)
    remembered = _RecordedCatalog(records)
    blocks = tuple(block for block in matrix.blocks if remembered.fills(block))
    if chosen and not any(block in blocks for block in chosen):
        return [], lambda cell: False
    names = tuple(name for name in selection.scenarios if any(block.scenario.name == name for block in blocks))
    cells = expand(replace(matrix, blocks=blocks), replace(selection, scenarios=names), remembered, to_run=False)
    return cells, lambda cell: cell.scenario.name not in ranged and _axes_key(cell) not in remembered.unanswered


def _ranges(block: Block) -> Iterator[tuple[str, Range]]:
    return ((axis, value) for axis, values in block.axes.items() for value in values if isinstance(value, Range))


def _tests_floating_value(block: Block) -> bool:
    tested = (condition.subject(block.axes) for selector in block.exclude for condition in selector)
    return any(not is_version(str(value)) for axis in tested if axis and axis != "device" for value in block.axes[axis])


def _axes_key(cell: Cell) -> str:
    return cell_id(cell.scenario.name, cell.axes, {})


class _RecordedCatalog:
    """Answers from the records what only an index knows."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.unanswered: set[str] = set()
        self._by_axes: dict[str, Record] = {}

    def fills(self, block: Block) -> bool:
        context = Cell(id="", scenario=block.scenario, axes={}, settings=block.settings)
        return all(value.pick(self.versions(axis, context)) for axis, value in _ranges(block))

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        if yanked:
            return []
        held = [r for r in self.records if r.scenario == cell.scenario.name and is_version(r.axes.get(axis, ""))]
        held = [record for record in held if not is_search_step(record)]
        dated = [record for record in held if record.recipe.get("as_of", "today") == cell.settings.as_of]
        values = {record.axes[axis] for record in dated or held}
        return [f"{value}.0" if axis == "python" and value.count(".") == 1 else value for value in values]

    def resolve(self, cell: Cell, axis: str) -> str | None:
        if not self._by_axes:
            oldest_first = sorted(self.records, key=lambda record: record.recorded)
            self._by_axes = {cell_id(record.scenario, record.axes, {}): record for record in oldest_first}
        if record := self._by_axes.get(_axes_key(cell)):
            return resolved(record, axis)
        self.unanswered.add(_axes_key(cell))
        return None
