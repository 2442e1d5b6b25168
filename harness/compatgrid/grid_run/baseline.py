"""What `--fail-on regression` compares a run with. Whether a change is a regression is for `output/changes.py`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.changes import CellChange, ChangeKind, DiffContext, compare, pairs_of
from compatgrid.output.report_content import for_display
from compatgrid.results.clock import age_order
from compatgrid.results.history import history_key, read_histories
from compatgrid.results.record_reader import read_records


class AcceptedVerdicts:
    """Each cell's last verdict on each machine, passing over the regressions that gated runs have recorded.

    So a regression stays one in every later gated run, until it is mended or a plain run accepts it.
    """

    def __init__(self, folder: Path, cells: Sequence[Cell], context: DiffContext) -> None:
        self._verdicts: dict[tuple[str, str], list[Record]] = defaultdict(list)  # by a cell's id and platform
        newest = []
        for history in read_histories(folder, cells={cell.id for cell in cells}):
            newest += [machine.verdict for machine in history.per_machine if machine.verdict]

        # Only a gated run that did not pass can have been a regression. The history of those cells is gone through.
        doubted = {record.id for record in newest if record.gated and record.status is not Status.PASS}
        records = [record for record in newest if record.id not in doubted]
        if doubted:
            records += [record for record in read_records(folder, cells=doubted) if record.is_verdict]
        for record in sorted(records, key=age_order):
            if not (record.gated and record.id in doubted and self.regression(record, context)):
                self._accept(for_display(record, context.known))

    def _accept(self, record: Record) -> None:
        verdicts = self._verdicts[record.id, record.platform]
        verdicts[:] = [other for other in verdicts if history_key(other) != history_key(record)]
        verdicts.insert(0, record)

    def has(self, record: Record) -> bool:
        """Whether there is anything to compare the record with."""
        return bool(self._verdicts[record.id, record.platform])

    def regression(self, record: Record, context: DiffContext) -> CellChange | None:
        """Returns what became of the record's cell, if that is a regression."""
        pairs = pairs_of(self._verdicts[record.id, record.platform], [for_display(record, context.known)])
        regressions = compare(pairs, context).of(ChangeKind.REGRESSION)
        return regressions[0] if regressions else None


def check_has_results(folder: Path) -> None:
    """Refuses a baseline that was named and holds nothing, against which every run would pass."""
    if next(read_records(folder), None) is None:
        raise UsageError(f"nothing is recorded in {folder}; the baseline is a results folder, or a run's file in one")
