"""Turns a run's records into its exit code."""

from collections.abc import Sequence

from compatgrid.base.errors import ExitCode
from compatgrid.base.text import plural
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.card_use import card_use


def conclude(
    cells: Sequence[Cell],
    records: Sequence[Record],
    *,
    require_gpu: bool,
    unrecorded: int,
    require_card: bool = False,
    is_shard: bool = False,
) -> tuple[ExitCode, str]:
    """Returns the exit code, and why. The records must have their `known` applied.

    One shard or night of several may hold only conflicts, or only cells that are beyond the card. The whole may not.
    """
    without_gpu = [record for record in records if _was_skipped_for_gpu(record)]
    if require_gpu and without_gpu:
        count = plural(len(without_gpu), "cuda cell")
        return ExitCode.BROKEN, f"--require-gpu: this host skipped {count}: {without_gpu[0].reason}"

    excused: set[str] = set()  # the cells that a working card had to skip
    if require_card:
        excused = {record.id for record in without_gpu if record.beyond_card}
        unexcused = [record for record in without_gpu if record.id not in excused]
        if unexcused:
            count = plural(len(unexcused), "cuda cell")
            return ExitCode.BROKEN, f"--require-card: no working GPU could run {count}: {unexcused[0].reason}"
    counted = [record for record in records if record.id not in excused]

    use = card_use(records)
    code, why = _outcome(cells, counted, unrecorded, card_was_idle=require_card and use.is_idle, is_shard=is_shard)
    if use.ran or use.beyond:
        why = f"{why} {use.sentence}"
    return code, why


def _outcome(
    cells: Sequence[Cell], records: Sequence[Record], unrecorded: int, *, card_was_idle: bool, is_shard: bool
) -> tuple[ExitCode, str]:
    errors = [record for record in records if record.status is Status.ERROR]
    if errors:
        return ExitCode.BROKEN, f"{plural(len(errors), 'cell')} could not be measured: {errors[0].reason}"
    if unrecorded:
        return ExitCode.BROKEN, f"{plural(unrecorded, 'result')} could not be written to the results folder."
    if card_was_idle and not is_shard:
        return ExitCode.BROKEN, "A card was required, and no cell ran on it."
    is_settled_shard = is_shard and all(record.is_verdict for record in records)
    if not is_settled_shard and not any(record.executed for record in records):
        return ExitCode.BROKEN, "No cell was executed or reused, so nothing was measured."
    news = _news(cells, records)
    if news:
        return ExitCode.NEWS, news
    return ExitCode.OK, "All as expected."


def is_news(cell: Cell, record: Record) -> bool:
    """Whether the cell did not end as the matrix file expects. The record must have its `known` applied."""
    writer_failed = record.writer is not None and record.writer.failed
    return record.status not in cell.settings.expect or writer_failed


def _was_skipped_for_gpu(record: Record) -> bool:
    return record.device == "cuda" and record.status is Status.SKIPPED and not record.executed


def _news(cells: Sequence[Cell], records: Sequence[Record]) -> str | None:
    """Says which cells did not end as the matrix file expects. None if all did."""
    expected = {cell.id: cell.settings.expect for cell in cells}
    surprises = [record for record in records if record.status not in expected[record.id]]
    if surprises:
        first = surprises[0]
        return f"{plural(len(surprises), 'cell')} did not end as expected, such as {first.id} ({first.status})."
    unwritten = [record for record in records if record.writer and record.writer.failed]
    if unwritten:
        return f"The writer of {plural(len(unwritten), 'cell')} failed, such as that of {unwritten[0].id}."
    return None
