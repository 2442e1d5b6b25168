"""Expands the matrix for a view. Where it can, it takes versions from the records and leaves the index alone."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from compatgrid.base.errors import HarnessError
from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.matrix.expand import Catalog, Selection, expand, select_blocks
from compatgrid.model.axes import Range, is_python, is_unordered, is_version
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.record import Record
from compatgrid.output.grid_axes import resolved
from compatgrid.results.search_steps import is_search_step

log = logging.getLogger(__name__)

OpenCatalog = Callable[[], AbstractContextManager[Catalog]]


class MatrixCells(NamedTuple):
    cells: list[Cell]
    in_doubt: set[str]  # the ids of those that the index might rule out, so that none of them is called missing


def matrix_cells(
    matrix: Matrix, selection: Selection, records: Sequence[Record], open_catalog: OpenCatalog | None, *, exact: bool
) -> MatrixCells:
    """Returns the selected cells of the matrix.

    The index is asked about ranges; with `exact`, also about a floating value that an `exclude` tests.
    """
    chosen = select_blocks(matrix, selection)
    needs_index = any(_ranges(block) for block in chosen)
    if exact and any(_tests_floating_value(block) for block in chosen):
        needs_index = True
    if needs_index and open_catalog:
        try:
            with open_catalog() as catalog:
                return MatrixCells(expand(matrix, selection, catalog, to_run=False), in_doubt=set())
        except HarnessError as error:
            log.warning("%s\nRanges are read from the records instead, so their missing cells do not show.", error)
    return _from_records(matrix, selection, chosen, records)


def _from_records(
    matrix: Matrix, selection: Selection, chosen: Sequence[Block], records: Sequence[Record]
) -> MatrixCells:
    """Expands those blocks in which each range has some recorded version."""
    catalog = _RecordedCatalog(records)
    blocks = tuple(block for block in matrix.blocks if catalog.fills(block))
    if chosen and not any(block in blocks for block in chosen):
        return MatrixCells([], in_doubt=set())
    filled = {block.scenario.name for block in blocks}
    scenarios = tuple(name for name in selection.scenarios if name in filled)
    cells = expand(replace(matrix, blocks=blocks), replace(selection, scenarios=scenarios), catalog, to_run=False)

    with_ranges = {block.scenario.name for block in chosen if _ranges(block)}
    in_doubt = set()
    for cell in cells:
        if cell.scenario.name in with_ranges or catalog.lacked_version_for(cell):
            in_doubt.add(cell.id)
    return MatrixCells(cells, in_doubt)


def _ranges(block: Block) -> list[tuple[str, Range]]:
    ranges = []
    for axis, values in block.axes.items():
        ranges += [(axis, value) for value in values if isinstance(value, Range)]
    return ranges


def _tests_floating_value(block: Block) -> bool:
    """Returns whether an `exclude` tests an axis that has a value such as `latest`."""
    for selector in block.exclude:
        for condition in selector:
            axis = condition.subject(block.axes)
            if not axis or is_unordered(axis):
                continue
            if not all(is_version(str(value)) for value in block.axes[axis]):
                return True
    return False


def _axes_key(cell: Cell) -> str:
    return cell_id(cell.scenario.name, cell.axes, {})


class _RecordedCatalog:
    """Stands in for the index: it takes releases and resolved versions from the records."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._unanswered: set[str] = set()

    def fills(self, block: Block) -> bool:
        """Returns whether each of the block's ranges has some recorded version."""
        context = Cell(id="", scenario=block.scenario, axes={}, settings=block.settings)
        return all(value.pick(self.versions(axis, context)) for axis, value in _ranges(block))

    def lacked_version_for(self, cell: Cell) -> bool:
        """Returns whether `resolve` was asked about the cell, and had no record of it."""
        return bool(self._unanswered) and _axes_key(cell) in self._unanswered

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        """Returns the versions that the scenario's grid had on this axis: for the cell's date, if that was run."""
        if yanked:
            return []
        of_any_date = set()
        of_its_date = set()
        for record in self._records:
            value = record.axes.get(axis, "")
            if record.scenario != cell.scenario.name or not is_version(value) or is_search_step(record):
                continue
            if is_python(axis) and value.count(".") == 1:
                value += ".0"  # a catalog lists whole versions
            of_any_date.add(value)
            if record.recipe.get("as_of", "today") == cell.settings.as_of:
                of_its_date.add(value)
        return list(of_its_date or of_any_date)

    def resolve(self, cell: Cell, axis: str) -> str | None:
        record = self._newest_by_axes.get(_axes_key(cell))
        if record:
            return resolved(record, axis)
        self._unanswered.add(_axes_key(cell))
        return None

    @cached_property
    def _newest_by_axes(self) -> dict[str, Record]:
        oldest_first = sorted(self._records, key=lambda record: record.recorded)
        return {cell_id(record.scenario, record.axes, {}): record for record in oldest_first}
