"""Pairs the records of two runs, two results folders or two cells, for `diff OLD NEW`."""

from collections.abc import Iterator, Sequence

from compatgrid.base.errors import UsageError
from compatgrid.matrix.expand import Selection
from compatgrid.model.record import Record
from compatgrid.output.changes import CellChange, ChangeKind, Diff, DiffContext, change_between, compare
from compatgrid.output.report_content import for_display
from compatgrid.output.selected import NOTHING_SELECTED, select
from compatgrid.results.causes import cause_of
from compatgrid.results.history import History
from compatgrid.results.suite_runs import is_suite
from compatgrid.results.test_changes import SuiteChanges


def two_cells(old: Record, new: Record, context: DiffContext) -> CellChange:
    """What differs from the first to the second, which may be nothing."""
    old, new = for_display(old, context.known), for_display(new, context.known)
    tests = SuiteChanges() if is_suite(old) and is_suite(new) else None
    alike = CellChange(kind=ChangeKind.CHANGED, record=new, old=old, context=context, tests=tests)
    return change_between(old, new, context) or alike


def two_sides(old: Sequence[History], new: Sequence[History], selection: Selection, context: DiffContext) -> Diff:
    """Compares every cell of either side, in the matrix file or not, since both sides may be older than it."""
    before = _by_cell(old, selection, context)
    after = _by_cell(new, selection, context)
    if not (before or after):
        raise UsageError(NOTHING_SELECTED)
    pairs: list[tuple[Record | None, Record | None]] = []
    for key in after | before:
        pairs += _pairs(before.get(key, []), after.get(key, []))
    return compare(pairs, context)


def _by_cell(
    found: Sequence[History], selection: Selection, context: DiffContext
) -> dict[tuple[str, str], list[Record]]:
    """The newest verdict of each host and card, by the cell's id and platform."""
    cells: dict[tuple[str, str], list[Record]] = {}
    for history, _ in select(found, None, selection).recorded:
        for card in history.cards:
            record = for_display(card.current, context.known)
            cells.setdefault((record.id, record.platform), []).append(record)
    return cells


def _pairs(before: list[Record], after: list[Record]) -> Iterator[tuple[Record | None, Record | None]]:
    """One cell's verdicts. Those of two models of card are compared only if they agree.

    Those of two back ends or kinds of host are compared only if neither has a counterpart of its own kind.
    """
    matched = [old for old in before if any(map(old.ran_like, after))]
    unpaired = list(before)
    for new in after:
        earlier = [old for old in before if old.ran_like(new)] or [old for old in before if old not in matched]
        same_card = [old for old in earlier if old.card == new.card or None in (old.card, new.card)]
        olds: Sequence[Record | None] = same_card or [old for old in earlier if cause_of(old) == cause_of(new)]
        for old in olds or [None]:
            unpaired = [other for other in unpaired if other is not old]
            yield old, new
    yield from ((old, None) for old in unpaired)
