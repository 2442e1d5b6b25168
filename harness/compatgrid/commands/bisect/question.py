"""Reads what `bisect` is asked, and finds the one cell that it is asked about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.bisector import Bisector, SearchOptions
from compatgrid.commands.bisect.one_test import all_tests, find_test, newly_failing, result_of, suite_with
from compatgrid.commands.bisect.over_axis import bisect_axis
from compatgrid.commands.bisect.over_commits import are_refs_of_one_project, bisect_commits
from compatgrid.commands.bisect.over_dates import bisect_dates
from compatgrid.commands.bisect.over_freezes import bisect_freezes
from compatgrid.commands.bisect.result import Bisection, FollowedTest
from compatgrid.commands.bisect.sides import bisect_recorded
from compatgrid.matrix.blocks import Matrix, base_images
from compatgrid.matrix.expand import Selection, expand, select_blocks
from compatgrid.matrix.scripts import check_script
from compatgrid.matrix.values import read_value
from compatgrid.model.axes import package_of, read_axis
from compatgrid.model.cell import Cell
from compatgrid.model.dates import read_as_of
from compatgrid.model.record import Record
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.project.freeze import Listing, read_listing
from compatgrid.results.history import History, find_histories, read_histories
from compatgrid.results.recipes import cell_of
from compatgrid.results.record_reader import read_records
from compatgrid.results.suite_runs import TestResults
from compatgrid.results.test_results import read_test_results


@dataclass(frozen=True)
class BisectRequest:
    """A request that has passed every check which needs no index or back end."""

    over: str
    base_images: Sequence[str]
    search: Callable[[Bisector], Iterator[Bisection]]
    recorded_scenario: str | None = None  # where the search starts from a recorded cell


def between_ends(matrix: Matrix, selection: Selection, over: str, good: str, bad: str) -> BisectRequest:
    def cells(bisector: Bisector) -> list[Cell]:
        return _expand(matrix, selection, bisector)

    images = base_images(select_blocks(matrix, selection))
    if over == "date":
        days = _read_day("--good", good), _read_day("--bad", bad)
        if days[0] == days[1]:
            raise UsageError(f"--good and --bad are both {days[0]}; give two different days")
        return BisectRequest(over, images, lambda bisector: bisect_dates(bisector, _only(cells(bisector)), *days))
    if over == "freeze":
        listings = read_listing(Path(good)), read_listing(Path(bad))
        return BisectRequest(
            over, images, lambda bisector: _bisect_listings(bisector, _only(cells(bisector)), listings)
        )
    try:
        axis = read_axis(over, has_writer=any(block.scenario.writer for block in select_blocks(matrix, selection)))
    except ValueError as error:
        raise UsageError(f"--over: {error}; or write date or freeze") from None
    name = package_of(axis)
    values = _read_end("--good", axis, good), _read_end("--bad", axis, bad)

    def search(bisector: Bisector) -> Iterator[Bisection]:
        found = cells(bisector)
        if are_refs_of_one_project(axis, *values):
            return bisect_commits(bisector, _only(found, apart_from=name), axis, *values)
        listed = [cell.axes[axis] for cell in found if axis in cell.axes]
        return bisect_axis(bisector, _only(found, apart_from=name), axis, *values, listed)

    return BisectRequest(name, values if axis == "base_image" else images, search)


def since_last_pass(
    wanted: str, matrix: Matrix | None, results: Path, settings: Settings, method: SearchOptions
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
    test, last_pass = _test_to_follow(history, results, method)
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
            every = _expand(matrix, Selection(scenarios=(current.scenario,), profiles=None), bisector)
            cell = next((defined for defined in every if defined.id == current.id), cell)
        if cell.scenario.script and not (cell.scenario.root / cell.scenario.script).is_file():
            raise UsageError(f"there is no script {cell.scenario.script}; run this in the folder that holds it")
        return bisect_recorded(bisector, replace(cell, settings=cell.settings.overlaid(settings)), last_pass, current)

    return BisectRequest("lock", [recorded.settings.base_image], search, current.scenario)


def _history_to_search(histories: Sequence[History]) -> History:
    """Of several kinds of host and card, one on which the cell used to pass and no longer does."""
    cards: list[History] = []
    for history in histories:
        if history.current.platform == histories[0].current.platform:
            cards += history.cards
    return max(cards, key=lambda card: (bool(card.last_pass), card.current is not card.last_pass))


def _test_to_follow(
    history: History, results: Path, method: SearchOptions
) -> tuple[FollowedTest | None, Record | None]:
    """The test that was asked for, or else the first that newly fails; and the last record in which it passed."""
    current = history.current
    is_specific = method.match is not None or method.any_failure
    if not method.test and (current.status is not Status.FAIL or (is_specific and history.last_pass)):
        return None, history.last_pass

    suites = _recorded_suites(current, results)
    stored: dict[str | None, TestResults | None] = {}
    for record in suites:
        if record.test_results not in stored:
            stored[record.test_results] = read_test_results(results, record)

    def read(record: Record) -> TestResults | None:
        return stored.get(record.test_results)

    if method.test:
        test = find_test(method.test, all_tests(suites, read))
        if not test:
            raise UsageError(f"--test: no recorded test of {current.id} matches {method.test!r}")
        passes = (record for record in suites if result_of(test, suite_with(test, record, suites, read)) == "passed")
        return FollowedTest(id=test), next(passes, None)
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
        is_same = (record.id, record.platform, record.card) == (current.id, current.platform, current.card)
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


def _expand(matrix: Matrix, selection: Selection, bisector: Bisector) -> list[Cell]:
    """The selected cells, without the warning about yanked releases, since a search does try those."""
    cells = expand(matrix, selection, bisector.runner.catalog, to_run=False)
    check_script(cells[0].scenario)
    return cells


def _bisect_listings(bisector: Bisector, cell: Cell, listings: Sequence[Listing]) -> Iterator[Bisection]:
    """Bisects between two lists. A lock for many Pythons is read for the one that its cells will have."""
    good, bad = listings
    if "python" not in cell.axes and (good.python or bad.python):
        good_python = good.python or bad.python
        bad_python = bad.python or good.python
    else:
        good_python = bad_python = bisector.runner.catalog.resolve(cell, "python")
    hint = "the cell's Python, as in --axis python=3.12"
    good_end = Path(good.source), good.freeze(good_python, hint=hint)
    bad_end = Path(bad.source), bad.freeze(bad_python, hint=hint)
    return bisect_freezes(bisector, cell, good_end, bad_end)


def _read_day(flag: str, text: str) -> date:
    today = datetime.now(UTC).date()
    try:
        day = today if text == "today" else date.fromisoformat(read_as_of(text))
    except ValueError:
        raise UsageError(f"{flag}: {text!r} is not a date; write YYYY-MM-DD or today") from None
    if not date(2000, 1, 1) <= day <= today:
        raise UsageError(f"{flag}: {day} is out of range; write a day from 2000 to today")
    return day


def _read_end(flag: str, axis: str, text: str) -> str:
    try:
        value = read_value(axis, text)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None
    if not isinstance(value, str):
        raise UsageError(f"{flag}: {text!r} is a range; give one end to --good, and the other to --bad")
    return value


def _only(cells: Sequence[Cell], apart_from: str | None = None) -> Cell:
    """The one cell that is selected, whatever its value on the axis that is searched."""
    first = cells[0]
    if len({cell.scenario.name for cell in cells}) > 1:
        raise UsageError(
            f"bisect takes one scenario, but several are selected; name one, such as {first.scenario.name}"
        )
    several = [axis for axis in _varying_axes(cells) if package_of(axis) != apart_from]
    if several:
        example = " ".join(f"--where {package_of(axis)}={first.axes.get(axis, 'none')}" for axis in several)
        raise UsageError(
            f"bisect starts from one cell, but several values of {', '.join(several)} are selected; add {example}"
        )
    ignored = {"profiles": None}
    if apart_from == "base_image":
        ignored["base_image"] = None
    settings = [cell.settings.as_written() | ignored for cell in cells]
    if any(other != settings[0] for other in settings):
        raise UsageError(
            "bisect starts from one cell, but the selected cells have different settings;"
            f" choose one, as in --cell {first.id}"
        )
    return first


def _varying_axes(cells: Sequence[Cell]) -> list[str]:
    """The axes on which the cells differ, also by one lacking it."""
    axes: dict[str, str] = {}
    for cell in cells:
        axes.update(cell.axes)
    return [axis for axis, value in axes.items() if any(cell.axes.get(axis) != value for cell in cells)]
