"""Reads `bisect CELL`: finds the recorded cell, its last pass, and the test to follow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.bisector import Bisector, SearchOptions
from compatgrid.commands.bisect.one_test import all_tests, find_test, newly_failing, result_of, suite_with
from compatgrid.commands.bisect.question import BisectRequest, expand_for_search
from compatgrid.commands.bisect.result import Bisection, FollowedTest
from compatgrid.commands.bisect.sides import bisect_recorded
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Selection
from compatgrid.model.record import Record
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.results.history import History, find_histories, read_histories
from compatgrid.results.recipes import cell_of
from compatgrid.results.record_reader import read_records
from compatgrid.results.suite_runs import TestResults
from compatgrid.results.test_results import read_test_results


def since_last_pass(
    wanted: str, matrix: Matrix | None, results: Path, settings: Settings, options: SearchOptions
) -> BisectRequest:
    """The search between a recorded cell's last pass and its current lock.

    The matrix file's definition of the cell is preferred, since a record lacks its `indexes`.
    """
    if matrix and wanted in matrix.scenarios:
        raise UsageError(f"{wanted} is a scenario; add --over, --good and --bad, or give the id of one of its cells")
    try:
        found = find_histories(read_histories(results), wanted)
    except UsageError as error:
        raise UsageError(f"{error}\nTo bisect a script or a scenario, add --over, --good and --bad.") from None
    history = _history_to_search(found)
    current = history.current
    test, last_pass = _test_to_follow(history, results, options)
    if last_pass is None:
        raise UsageError(
            f"{test.id if test else current.id} has never passed, so there is no lock to compare with;"
            " name a good end yourself, with --over, --good and --bad"
        )

    recorded = cell_of(current, matrix.root if matrix else Path.cwd())

    def search(bisector: Bisector) -> Iterator[Bisection]:
        bisector.test = test
        cell = recorded
        if matrix and current.scenario in matrix.scenarios:
            every = expand_for_search(matrix, Selection(scenarios=(current.scenario,), profiles=None), bisector)
            cell = next((defined for defined in every if defined.id == current.id), cell)
        if cell.scenario.script and not (cell.scenario.root / cell.scenario.script).is_file():
            raise UsageError(f"there is no script {cell.scenario.script}; run this in the folder that holds it")
        return bisect_recorded(bisector, replace(cell, settings=cell.settings.overlaid(settings)), last_pass, current)

    return BisectRequest("lock", [recorded.settings.base_image], search, current.scenario)


def _history_to_search(histories: Sequence[History]) -> History:
    """Of several kinds of host and card, one on which the cell used to pass and no longer does."""
    machines: list[History] = []
    for history in histories:
        if history.current.platform == histories[0].current.platform:
            machines += history.per_machine
    return max(machines, key=lambda one: (bool(one.last_pass), one.current is not one.last_pass))


def _test_to_follow(
    history: History, results: Path, options: SearchOptions
) -> tuple[FollowedTest | None, Record | None]:
    """The test that was asked for, or else the first that newly fails; and the last record in which it passed."""
    current = history.current
    says_what_is_bad = options.match is not None or options.any_failure
    follows_whole_cell = current.status is not Status.FAIL or (says_what_is_bad and history.last_pass)
    if follows_whole_cell and not options.test:
        return None, history.last_pass

    suites = _recorded_suites(current, results)
    stored: dict[str | None, TestResults | None] = {}
    for record in suites:
        if record.test_results not in stored:
            stored[record.test_results] = read_test_results(results, record)

    def read(record: Record) -> TestResults | None:
        return stored.get(record.test_results)

    if options.test:
        test = find_test(options.test, all_tests(suites, read))
        if not test:
            raise UsageError(f"--test: no recorded test of {current.id} matches {options.test!r}")
        for record in suites:
            if result_of(test, suite_with(test, record, suites, read)) == "passed":
                return FollowedTest(id=test), record
        return FollowedTest(id=test), None

    for record in suites:
        if _has_same_versions(record, current):
            continue  # it can show no release's fault
        new = newly_failing(record, current, read)
        if new:
            return FollowedTest(id=new[0], others=tuple(new[1:])), record
    return None, history.last_pass


def _recorded_suites(current: Record, results: Path) -> list[Record]:
    """The records of the same cell on the same kind of host that have test results, newest first."""
    suites = []
    for record in read_records(results, cells={current.id}):
        is_same = record.platform == current.platform and record.card == current.card
        if is_same and record.ran_like(current) and record.test_results:
            suites.append(record)
    return sorted(suites, key=lambda record: record.recorded, reverse=True)


def _has_same_versions(one: Record, other: Record) -> bool:
    return (
        one.lock == other.lock
        and one.runtime == other.runtime
        and one.build_tools == other.build_tools
        and one.all_installed == other.all_installed
    )
