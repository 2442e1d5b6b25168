"""Pairs the records of two runs, two results folders or two cells, for `diff OLD NEW`."""

from collections.abc import Sequence

from compatgrid.base.errors import UsageError
from compatgrid.matrix.expand import Selection
from compatgrid.model.record import Record
from compatgrid.output.changes import CellChange, ChangeKind, Diff, DiffContext, change_between, compare, pairs_of
from compatgrid.output.report_content import for_display
from compatgrid.output.selected import NOTHING_SELECTED, select
from compatgrid.results.history import History
from compatgrid.results.suite_runs import is_suite
from compatgrid.results.test_changes import SuiteChanges


def two_cells(old: Record, new: Record, context: DiffContext) -> CellChange:
    """Returns what differs from the first cell to the second, which may be nothing."""
    old = for_display(old, context.known)
    new = for_display(new, context.known)
    change = change_between(old, new, context)
    if change:
        return change
    tests = SuiteChanges() if is_suite(old) and is_suite(new) else None
    return CellChange(kind=ChangeKind.CHANGED, record=new, old=old, context=context, tests=tests)


def two_sides(old: Sequence[History], new: Sequence[History], selection: Selection, context: DiffContext) -> Diff:
    """Compares every cell of either side, in the matrix file or not, since both sides may be older than it."""
    before = _by_cell(old, selection, context)
    after = _by_cell(new, selection, context)
    if not (before or after):
        raise UsageError(NOTHING_SELECTED)
    pairs: list[tuple[Record | None, Record | None]] = []
    for key in after | before:
        pairs += pairs_of(before.get(key, []), after.get(key, []))
    return compare(pairs, context)


def _by_cell(
    found: Sequence[History], selection: Selection, context: DiffContext
) -> dict[tuple[str, str], list[Record]]:
    """Returns the newest verdict of each host and card, by the cell's id and platform."""
    cells: dict[tuple[str, str], list[Record]] = {}
    for history, _ in select(found, None, selection).recorded:
        for machine in history.per_machine:
            record = for_display(machine.current, context.known)
            cells.setdefault((record.id, record.platform), []).append(record)
    return cells
