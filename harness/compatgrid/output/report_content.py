"""All that a report says, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from compatgrid.base.text import plural, shorten
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known, Matrix
from compatgrid.model.cell import Cell, recorded_program, recorded_settings, recorded_writer
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.changes import Diff, DiffContext, compare
from compatgrid.output.entries import CellGroup, ReportCell, by_cause
from compatgrid.output.known_issues import Issue, issues
from compatgrid.output.measured_project import MeasuredProject, main_packages, project_of
from compatgrid.output.public import public
from compatgrid.output.selected import SelectedCells
from compatgrid.output.study_sections import BoundsSummary, DownstreamSummary
from compatgrid.output.times import parse_time
from compatgrid.output.version_table import VersionTable, version_table
from compatgrid.output.working import WorkingSet, working_sets
from compatgrid.results.causes import headline
from compatgrid.results.counted_records import of_newest_definition
from compatgrid.results.definition import CurrentDefinitions, changed_inputs, changes_the_test
from compatgrid.results.history import History
from compatgrid.results.suite_runs import only_imports_failed
from compatgrid.results.test_results import SuiteResultReader


@dataclass(frozen=True, kw_only=True)
class Report:
    selected: SelectedCells
    matrix: Matrix | None = None
    evidence: Sequence[History] = ()  # every recorded cell, selected or not, for the rules of known issues
    definitions: CurrentDefinitions | None = None  # a cell whose scenario has changed is stale
    since: datetime | None = None  # so is one that was not run or reused since then
    resting: frozenset[str] = frozenset()  # the ids of other nights' cells, to which `since` does not apply
    stored: SuiteResultReader = field(default_factory=SuiteResultReader)  # each test's result
    title: str | None = None  # as the user gave it
    bounds: Sequence[BoundsSummary] = ()
    dependents: Sequence[DownstreamSummary] = ()
    options: Sequence[str] = ()  # what a command needs to find the matrix file and the records

    @property
    def known(self) -> Sequence[Known]:
        return self.matrix.known if self.matrix else ()

    def title_of(self, scenario: str) -> str:
        """Returns what readers see in place of a scenario's name, which is that name if it has no title."""
        defined = self.matrix.scenarios.get(scenario) if self.matrix else None
        return defined.title if defined and defined.title else scenario

    def description_of(self, scenario: str) -> str:
        defined = self.matrix.scenarios.get(scenario) if self.matrix else None
        return defined.description if defined else ""

    @cached_property
    def entries(self) -> list[ReportCell]:
        """The recorded cells, in the order of `selected`, and then the missing ones."""
        recorded = [self._entry(history, cell) for history, cell in self.selected.recorded]
        return recorded + [_missing_entry(cell) for cell in self.selected.missing]

    @cached_property
    def project(self) -> MeasuredProject | None:
        return project_of(entry.record for entry in self.entries)

    @property
    def heading(self) -> str:
        """The title, which names the project, or else the packages that the matrix is mostly about."""
        if self.title:
            return self.title
        if self.project:
            names = [self.project.newest.release]
        else:
            names = main_packages([entry.record for entry in self.entries])
        if not names:
            return "Compatibility"
        *others, last = names
        subject = f"{', '.join(others)} and {last}" if others else last
        return f"Compatibility of {subject}"

    @property
    def provenance(self) -> str:
        """Such as `17 cells, measured on 2026-01-05 at commit 3f9a1c2e5b`."""
        cells = plural(len(self.entries), "cell")
        if not self.measured:
            return cells
        some = f"{len(self.selected.recorded):,} of them " if self.selected.missing else ""
        text = f"{cells}, {some}measured {self.measured}"
        if not self.project:
            return text
        code = self.project.newest
        if self.title:  # then the heading does not name the project
            return f"{text} with {code}"
        return f"{text} at {code.revision}" if code.commit else text

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.gaps:
            warnings.append(f"This report is incomplete: {self.gaps}.")
        if self.project and self.project.warning:
            warnings.append(self.project.warning)
        return warnings

    @cached_property
    def causes(self) -> list[CellGroup]:
        """The cells that did not pass, and that no known issue describes, by cause."""
        return [cause for cause in by_cause(self.entries, self.known) if cause.state != "known"]

    @property
    def main_failure(self) -> tuple[str, str] | None:
        """The start of a sentence on the commonest failure, and the one test or the error that ends it."""
        failing = [cause for cause in self.causes if cause.state == "fail"]
        if not failing:
            return None
        commonest = failing[0]
        count = len(commonest.entries)
        total = sum(len(cause.entries) for cause in failing)
        if count == total:
            start = "Every failing cell fails"
        else:
            verb = "fails" if count == 1 else "fail"
            start = f"{count:,} of the {total:,} failing cells {verb}"
        test = _only_failed_test(commonest)
        if test:
            return f"{start} one test:", shorten(test, 100)
        return f"{start} with", shorten(commonest.headline, 100)

    @property
    def has_earlier_run(self) -> bool:
        return bool(self.diff.unchanged) or any(change.old for change in self.diff.changes)

    @cached_property
    def diff(self) -> Diff:
        return compare(self._pairs(), DiffContext(known=self.known, stored=self.stored, options=self.options))

    @property
    def earlier(self) -> Iterator[Record]:
        """Older verdicts that ended otherwise with other versions. They show which of the unpinned packages matter."""
        for history, _ in self.selected.recorded:
            by_run = {record.run: record for record in (history.previous, history.last_pass) if record}
            for old in by_run.values():
                if _differs_by_versions(old, history.current):
                    yield for_display(old, self.known)

    @cached_property
    def issues(self) -> list[Issue]:
        if not self.known:
            return []
        records: dict[int, Record] = {}  # histories may share a record
        for history in self.evidence:
            records.update((id(record), record) for record in history.records)
        evidence = of_newest_definition(records.values(), self.matrix.blocks if self.matrix else ())
        return issues(self.known, self.entries, [apply_known(record, self.known) for record in evidence])

    @cached_property
    def version_table(self) -> VersionTable | None:
        return version_table(self.entries, self.known)

    @cached_property
    def working(self) -> list[WorkingSet]:
        return working_sets(self.entries, self.known)

    @property
    def measured(self) -> str:
        """`on 2026-01-05`, or a span of days. Never relative to now, so the same records give the same text."""
        days = sorted({entry.record.time[:10] for entry in self.entries} - {""})
        if len(days) > 1:
            return f"from {days[0]} to {days[-1]}"
        return f"on {days[0]}" if days else ""

    @property
    def gaps(self) -> str:
        """Such as `1 missing cell and 2 stale cells`. It is empty if every cell is there and fresh."""
        parts = []
        if self.selected.missing:
            parts.append(plural(len(self.selected.missing), "missing cell"))
        stale = sum(entry.stale for entry in self.entries)
        if stale:
            parts.append(plural(stale, "stale cell"))
        return " and ".join(parts)

    @property
    def is_complete(self) -> bool:
        """Whether each cell that was due has a record from `since` on, from any card, even of an edited scenario."""
        fresh = {(entry.record.id, entry.record.platform) for entry in self.entries if not entry.overdue}
        every = {(entry.record.id, entry.record.platform) for entry in self.entries}
        return fresh == every and all(cell.id in self.resting for cell in self.selected.missing)

    @property
    def attempts(self) -> list[str]:
        """A line for each reason why a newer run gave no verdict."""
        groups: dict[tuple[str, str], list[ReportCell]] = {}
        for entry in self.entries:
            if entry.attempt:
                groups.setdefault((entry.attempt.status, headline(entry.attempt)), []).append(entry)
        lines = []
        commonest_first = sorted(groups, key=lambda key: -len(groups[key]))
        for status, reason in commonest_first[:5]:
            group = groups[status, reason]
            example = group[0].record
            lines.append(
                f"{plural(len(group), 'cell')} (such as {example.id}, measured on {example.time[:10]}) "
                f"kept an older verdict, because the latest attempt ended in {status}: {reason}"
            )
        return lines

    def _entry(self, history: History, cell: Cell | None) -> ReportCell:
        record = history.current
        return ReportCell(
            record=for_display(record, self.known),
            overdue=record.id not in self.resting and self._is_overdue(record),
            edited=self.definitions.changes(record, cell) if self.definitions else (),
            attempt=public(history.attempt) if history.attempt else None,
            cell=cell,
        )

    def _is_overdue(self, record: Record) -> bool:
        if not self.since:
            return False
        # A bundle's cells are recorded as of its packing, and run later.
        return max(parse_time(record.recorded), parse_time(record.time)) < self.since

    def _pairs(self) -> Iterator[tuple[Record | None, Record]]:
        """Yields the last two verdicts of each host and card."""
        for history, _ in self.selected.recorded:
            for machine in history.per_machine:
                if not machine.verdict or self._is_overdue(machine.verdict):
                    continue
                old = machine.previous or _verdict_of_other_machine(machine, history)
                if old:
                    old = for_display(old, self.known)
                yield old, for_display(machine.verdict, self.known)


def _missing_entry(cell: Cell) -> ReportCell:
    """Makes the entry of a cell that has not run, with what the matrix says of it in place of a record."""
    recipe = recorded_settings(cell.settings) | recorded_writer(cell.scenario)
    if not cell.scenario.script:
        recipe = recorded_program(cell.scenario) | recipe
    blank = Record(id=cell.id, scenario=cell.scenario.name, axes=cell.axes, status=Status.SKIPPED, recipe=recipe)
    return ReportCell(record=public(blank), missing=True, cell=cell)


def _differs_by_versions(old: Record, new: Record) -> bool:
    """Returns whether the same test ended otherwise, with other versions."""
    if not old.executed or old.status is new.status or old.versions == new.versions:
        return False
    return not any(changes_the_test(name) for name in changed_inputs(old, new))


def _verdict_of_other_machine(machine: History, cell: History) -> Record | None:
    """Returns what a machine's first verdict is compared with: that of another run, on one that agrees with it."""
    for other in cell.per_machine:
        if other.current.ran_like(machine.current) and other.current.run != machine.current.run:
            return other.current
    return None


def _only_failed_test(cause: CellGroup) -> str | None:
    """Returns the one test that fails in all of these cells, if no other does."""
    if only_imports_failed(cause.entries[0].record):
        return None
    tests: set[str | None] = set()
    for entry in cause.entries:
        tests.update(failure.test for failure in entry.record.all_failures)
    return tests.pop() if len(tests) == 1 else None


def for_display(record: Record, known: Sequence[Known]) -> Record:
    """Returns the record with its known issue, and without secrets or the host's paths."""
    return public(apply_known(record, known))
