"""Reads what `bisect` is asked, and finds the one cell that it is asked about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.good_end import find_good_day, find_good_release, has_releases
from compatgrid.commands.bisect.over_axis import bisect_axis
from compatgrid.commands.bisect.over_commits import are_refs_of_one_project, bisect_commits
from compatgrid.commands.bisect.over_dates import bisect_dates
from compatgrid.commands.bisect.over_freezes import bisect_freezes
from compatgrid.commands.bisect.result import Bisection
from compatgrid.commands.bisect.stated_versions import VersionsText
from compatgrid.matrix.blocks import Matrix, base_images
from compatgrid.matrix.expand import Selection, expand, select_blocks
from compatgrid.matrix.scripts import check_script
from compatgrid.matrix.values import read_value
from compatgrid.model.axes import SETTING_AXES, package_of, read_axis
from compatgrid.model.cell import Cell
from compatgrid.model.dates import last_second, read_moment
from compatgrid.project.pasted.reader import load_text, source_name


@dataclass(frozen=True)
class BisectRequest:
    """A request that has passed every check which needs no index or back end."""

    over: str
    base_images: Sequence[str]
    search: Callable[[Bisector], Iterator[Bisection]]
    recorded_scenario: str | None = None  # where the search starts from a recorded cell


def between_ends(matrix: Matrix, selection: Selection, over: str, good: str | None, bad: str) -> BisectRequest:
    """The search that --over, --good and --bad ask for. With no --good, the search starts by finding one."""
    if over == "date":
        return _over_dates(matrix, selection, good, bad)
    if over == "freeze":
        if good is None:
            raise UsageError(f"give --good, a list with which it passes; or run `compatgrid fix --from {bad}`")
        return _over_freezes(matrix, selection, good, bad)
    return _over_axis(matrix, selection, over, good, bad)


def _over_dates(matrix: Matrix, selection: Selection, good: str | None, bad: str) -> BisectRequest:
    if good is not None:
        good = _read_moment("--good", good)
    bad = _read_moment("--bad", bad)
    if good and last_second(good) == last_second(bad):
        raise UsageError(f"--good and --bad are both {good}; give two different days")

    def search(bisector: Bisector) -> Iterator[Bisection]:
        cell = _only(expand_for_search(matrix, selection, bisector))
        yield from bisect_dates(bisector, cell, good or find_good_day(bisector, cell, bad), bad)

    return BisectRequest("date", base_images(select_blocks(matrix, selection)), search)


def _over_freezes(matrix: Matrix, selection: Selection, good: str, bad: str) -> BisectRequest:
    if good == bad:
        raise UsageError(f"--good and --bad are both {good}; give two different lists")
    good_text = VersionsText(source=source_name(good), text=load_text(good))
    bad_text = VersionsText(source=source_name(bad), text=load_text(bad))

    def search(bisector: Bisector) -> Iterator[Bisection]:
        cell = _only(expand_for_search(matrix, selection, bisector))
        return bisect_freezes(bisector, cell, good_text, bad_text)

    return BisectRequest("freeze", base_images(select_blocks(matrix, selection)), search)


def _over_axis(matrix: Matrix, selection: Selection, over: str, good: str | None, bad: str) -> BisectRequest:
    blocks = select_blocks(matrix, selection)
    try:
        axis = read_axis(over, has_writer=any(block.scenario.writer for block in blocks))
    except ValueError as error:
        raise UsageError(f"--over: {error}; or write date or freeze") from None
    name = package_of(axis)
    if good is not None:
        good = _read_end("--good", axis, good)
    elif not has_releases(axis):
        raise UsageError(f"give --good; {name} has no releases among which to look for a good end")
    bad = _read_end("--bad", axis, bad)

    def search(bisector: Bisector) -> Iterator[Bisection]:
        cells = expand_for_search(matrix, selection, bisector)
        cell = _only(cells, apart_from=name)
        if good and are_refs_of_one_project(axis, good, bad):
            return bisect_commits(bisector, cell, axis, good, bad)
        listed = [one.axes[axis] for one in cells if axis in one.axes]
        if good is None:
            return _bisect_from_found_end(bisector, cell, axis, bad)
        return bisect_axis(bisector, cell, axis, good, bad, listed)

    images = [good, bad] if good and axis == "base_image" else base_images(blocks)
    return BisectRequest(name, images, search)


def _bisect_from_found_end(bisector: Bisector, cell: Cell, axis: str, bad: str) -> Iterator[Bisection]:
    yield from bisect_axis(bisector, cell, axis, find_good_release(bisector, cell, axis, bad), bad, listed=())


def expand_for_search(matrix: Matrix, selection: Selection, bisector: Bisector) -> list[Cell]:
    """The selected cells, without the warning about yanked releases, since a search does try those."""
    cells = expand(matrix, selection, bisector.runner.catalog, to_run=False)
    check_script(cells[0].scenario)
    return cells


def _read_moment(flag: str, text: str) -> str:
    """Reads an end of a search over dates: a day or an instant."""
    today = datetime.now(UTC).date().isoformat()
    if text == "today":
        return today
    try:
        moment = read_moment(text)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None
    if not "2000-01-01" <= moment[:10] <= today:
        raise UsageError(f"{flag}: {moment} is out of range; write a day from 2000 to today")
    return moment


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
    settings = [_settings_to_compare(cell, apart_from) for cell in cells]
    if any(other != settings[0] for other in settings):
        raise UsageError(
            "bisect starts from one cell, but the selected cells have different settings;"
            f" choose one, as in --cell {first.id}"
        )
    return first


def _settings_to_compare(cell: Cell, searched_axis: str | None) -> dict[str, object]:
    """The cell's settings, without those in which the cells of one search may differ."""
    settings = cell.settings.as_written()
    settings.pop("profiles", None)
    if searched_axis in SETTING_AXES:
        settings.pop(searched_axis, None)
    return settings


def _varying_axes(cells: Sequence[Cell]) -> list[str]:
    """The axes on which the cells differ, also by one lacking it."""
    axes: dict[str, str] = {}
    for cell in cells:
        axes.update(cell.axes)
    return [axis for axis, value in axes.items() if any(cell.axes.get(axis) != value for cell in cells)]
