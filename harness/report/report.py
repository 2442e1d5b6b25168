"""All that a report says, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from harness.judge.known import apply_known
from harness.matrix.blocks import Known
from harness.model.cell import Cell
from harness.model.record import Record
from harness.model.status import Status
from harness.report.causes import headline
from harness.report.changes import Diff, compare
from harness.report.entries import ReportCell
from harness.report.issues import Issue, issues
from harness.report.public import public
from harness.report.standing import Standing
from harness.report.times import moment
from harness.report.working import WorkingSet, working_sets
from harness.results.history import History
from harness.text import plural


@dataclass(frozen=True, kw_only=True)
class Report:
    standing: Standing
    known: Sequence[Known] = ()
    evidence: Sequence[History] = ()  # every recorded cell, selected or not, for the rules of known issues
    since: datetime | None = None  # a cell that no run has vouched for since then is stale
    title: str = "Compatibility"
    options: Sequence[str] = ()  # what a command needs to find the matrix file and the records

    @cached_property
    def entries(self) -> list[ReportCell]:
        entries = [self._entry(history, cell) for history, cell in self.standing.recorded]
        for cell in self.standing.missing:
            recipe = cell.settings.as_written()
            recipe.pop("indexes", None)
            blank = Record(
                id=cell.id, scenario=cell.scenario.name, axes=cell.axes, status=Status.SKIPPED, recipe=recipe
            )
            entries.append(ReportCell(record=public(blank), missing=True, cell=cell))
        return entries

    @cached_property
    def diff(self) -> Diff:
        return compare(self._pairs(), self.options)

    @property
    def earlier(self) -> Iterator[Record]:
        """Older verdicts that ended otherwise with other versions. They show which of the unpinned packages matter."""
        for history, _ in self.standing.recorded:
            now = history.standing
            for old in {record.run: record for record in (history.previous, history.last_pass) if record}.values():
                if old.executed and old.status is not now.status and old.versions != now.versions:
                    yield viewed(old, self.known)

    @cached_property
    def issues(self) -> list[Issue]:
        records = {id(record): record for history in self.evidence if self.known for record in history.records}
        return issues(self.known, self.entries, [apply_known(record, self.known) for record in records.values()])

    @cached_property
    def working(self) -> list[WorkingSet]:
        return working_sets(self.entries)

    @property
    def measured(self) -> str:
        """`on 2026-01-05`, or a span of days. Never relative to now, so the same records give the same text."""
        days = sorted({entry.record.time[:10] for entry in self.entries} - {""})
        return f"from {days[0]} to {days[-1]}" if days[1:] else f"on {days[0]}" if days else ""

    @property
    def gaps(self) -> str:
        """Empty if every cell is there and fresh."""
        counts = {"missing": len(self.standing.missing), "stale": sum(entry.stale for entry in self.entries)}
        return " and ".join(plural(count, f"{word} cell") for word, count in counts.items() if count)

    @property
    def attempts(self) -> list[str]:
        """A line for each reason why a newer run gave no verdict."""
        groups: dict[tuple[str, str], list[ReportCell]] = {}
        for entry in self.entries:
            if entry.attempt:
                groups.setdefault((entry.attempt.status, headline(entry.attempt)), []).append(entry)
        return [
            f"{plural(len(group), 'cell')} (such as {group[0].record.id}, measured on {group[0].record.time[:10]}) "
            f"kept an older verdict, as the latest attempt ended in {status}: {reason}"
            for (status, reason), group in sorted(groups.items(), key=lambda item: -len(item[1]))[:5]
        ]

    def _entry(self, history: History, cell: Cell | None) -> ReportCell:
        record = history.standing
        return ReportCell(
            record=viewed(record, self.known),
            stale=bool(self.since and moment(record.recorded or record.time) < self.since),
            attempt=history.attempt and public(history.attempt),
            cell=cell,
        )

    def _pairs(self) -> Iterator[tuple[Record | None, Record]]:
        """Each cell's last two verdicts. What a stale cell did is no longer news."""
        for (history, _), entry in zip(self.standing.recorded, self.entries, strict=False):
            if history.verdict and not entry.stale:
                yield history.previous and viewed(history.previous, self.known), entry.record


def viewed(record: Record, known: Sequence[Known]) -> Record:
    return public(apply_known(record, known))
