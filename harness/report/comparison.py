"""Which records a diff sets side by side."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from harness.errors import UsageError
from harness.matrix.blocks import Matrix
from harness.matrix.expand import Selection
from harness.model.record import Record
from harness.report.changes import Diff, compare
from harness.report.report import Report, viewed
from harness.report.standing import NOTHING_SELECTED, select
from harness.results.history import History


def last_two(
    found: Sequence[History],
    matrix: Matrix | None,
    selection: Selection,
    since: datetime | None,
    options: Sequence[str],
) -> Diff:
    """As in a report, cells that have left the matrix file are left out."""
    standing = select(found, matrix, selection)
    if not standing.recorded:
        raise UsageError(NOTHING_SELECTED)
    known = matrix.known if matrix else ()
    return Report(standing=replace(standing, missing=[]), known=known, since=since, options=options).diff


def two_sides(
    old: Sequence[History], new: Sequence[History], matrix: Matrix | None, selection: Selection, options: Sequence[str]
) -> Diff:
    """Every cell of either, in the matrix file or not, since both may be older than it."""

    def standing(found: Sequence[History]) -> dict[tuple[str, str], Record]:
        records = (history.standing for history, _ in select(found, None, selection).recorded)
        return {(record.id, record.platform): viewed(record, matrix.known if matrix else ()) for record in records}

    before, after = standing(old), standing(new)
    if not (before or after):
        raise UsageError(NOTHING_SELECTED)
    return compare(((before.get(key), after.get(key)) for key in after | before), options)
