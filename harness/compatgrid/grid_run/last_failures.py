"""Which cells did not end as expected when they last ran, and which of their tests failed."""

from collections.abc import Sequence
from pathlib import Path

from compatgrid.judge.known import apply_known, failed_tests
from compatgrid.matrix.blocks import Known
from compatgrid.model.arguments import command_line
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.test_ids import dotted_name, whole_scope_of
from compatgrid.pipeline.exit_code import is_news
from compatgrid.results.clock import age_order
from compatgrid.results.history import read_histories
from compatgrid.results.suite_runs import RecordedSuite


class LastRuns:
    """The newest record of each of these cells.

    Partial runs do not count, but for those with the same `arguments`, which are the run that is being repeated.
    """

    def __init__(
        self, results: Path, cells: Sequence[Cell], known: Sequence[Known], arguments: tuple[str, ...]
    ) -> None:
        self._known = known
        self._records: dict[str, list[Record]] = {}  # by the cell's id: one for each machine, the newest first
        if not cells:
            return
        whole_ids = {cell.id: cell.id for cell in cells}
        if arguments:
            whole_ids |= {cell.part(arguments=arguments).id: cell.id for cell in cells}
        for history in read_histories(results, partial=True, cells=whole_ids):
            for machine in history.per_machine:
                record = machine.attempt or machine.current
                self._records.setdefault(whole_ids[record.id], []).append(record)
        for records in self._records.values():
            records.sort(key=age_order, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._records)

    def failure_of(self, cell: Cell, backend: str) -> Record | None:
        """Returns the cell's last record, if that was not as expected. One from this back end goes before others."""
        records = self._records.get(cell.id, [])
        from_here = [record for record in records if record.backend == backend]
        if not records:
            return None
        last = apply_known((from_here or records)[0], self._known)
        return last if is_news(cell, last) else None

    def tests_to_repeat(self, record: Record) -> tuple[str, ...]:
        """Returns the failed tests that no known issue describes. It is empty if the whole scenario must run.

        A class or module that failed as a whole is named too, since its tests have other ids once it is mended.
        """
        if any(not failure.test for failure in record.all_failures):  # such as a crash
            return ()
        command = command_line(record.recipe.get("command", ()), record.arguments)
        tests = []
        for test, known_issue in failed_tests(record, self._known).items():
            if known_issue:
                continue
            tests.append(test)
            scope = whole_scope_of(test, command)
            if scope != dotted_name(test):
                tests.append(scope)
        return tuple(dict.fromkeys(tests))


def tests_not_found(suite: RecordedSuite) -> list[str]:
    """Returns the tests that a partial run was for, and that its suite no longer has."""
    if suite.only_failures:
        return []
    return [test for test in suite.record.only_tests if suite.result_of(test) is None]
