"""What a run's records come to."""

from collections.abc import Sequence

from compatgrid.base.errors import ExitCode
from compatgrid.base.text import plural
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status


def conclude(
    cells: Sequence[Cell], records: Sequence[Record], *, require_gpu: bool, unrecorded: int, require_card: bool = False
) -> tuple[ExitCode, str]:
    """The exit code, and a sentence on why. Records have their `known` applied."""
    expect = {cell.id: cell.settings.expect for cell in cells}
    no_gpu = [r for r in records if r.device == "cuda" and r.status is Status.SKIPPED and not r.executed]
    if require_gpu and no_gpu:
        return (
            ExitCode.BROKEN,
            f"--require-gpu: this host skipped {plural(len(no_gpu), 'cuda cell')}: {no_gpu[0].reason}",
        )
    excused = {record.id for record in no_gpu if require_card and record.beyond_card}
    if require_card and (unexcused := [record for record in no_gpu if record.id not in excused]):
        return (
            ExitCode.BROKEN,
            f"--require-card: no working GPU could run {plural(len(unexcused), 'cuda cell')}: {unexcused[0].reason}",
        )
    records = [record for record in records if record.id not in excused]
    if errors := [record for record in records if record.status is Status.ERROR]:
        return ExitCode.BROKEN, f"{plural(len(errors), 'cell')} could not be measured: {errors[0].reason}"
    if unrecorded:
        return ExitCode.BROKEN, f"{plural(unrecorded, 'result')} could not be written to the results folder."
    if not (any(record.executed for record in records) or (excused and not records)):
        return ExitCode.BROKEN, "No cell was executed or reused, so nothing was measured."
    if news := [record for record in records if record.status not in expect[record.id]]:
        return (
            ExitCode.NEWS,
            f"{plural(len(news), 'cell')} did not end as expected, such as {news[0].id} ({news[0].status}).",
        )
    unwritten = [record for record in records if record.writer and record.writer.failed]
    if unwritten:
        return (
            ExitCode.NEWS,
            f"The writer of {plural(len(unwritten), 'cell')} failed, such as that of {unwritten[0].id}.",
        )
    beyond = f" This host's card or driver cannot run {plural(len(excused), 'cell')}." if excused else ""
    return ExitCode.OK, f"All as expected.{beyond}"
