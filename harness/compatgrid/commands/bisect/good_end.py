"""Finds a good end where --good is not given, by leaping ever further from the bad end, as `fix` does."""

import logging
from collections.abc import Callable, Sequence
from datetime import date, timedelta

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.result import Conclusion, Stop
from compatgrid.commands.fix.guesses import target_for
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.model.axes import is_package, is_version, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.status import Status
from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.pinning import pinned
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trial, describe
from compatgrid.search.version_lines import leaps, newer, older

log = logging.getLogger(__name__)

DAYS_BACK = (7, 30, 90, 180, 365, 730, 1460)


def has_releases(axis: str) -> bool:
    return axis == PYTHON or is_package(axis)


def find_good_release(bisector: Bisector, cell: Cell, axis: str, bad: str) -> str:
    """Returns an older release that passes, or else a newer one. Raises Stop."""

    def trial(version: str) -> Trial:
        return Trial(name=f"{package_of(axis)} {version}", cell=pinned(cell, {axis: version}, as_axes=True))

    record = bisector.record(trial(bad))
    version = bad if is_version(bad) else record.versions.get(package_of(axis), "")
    if not is_version(version):
        raise Stop(Conclusion.NO_BOUNDARY, f"{bad} is no release to search from. Name a good end with --good.")
    versions = Shelf(bisector.runner, cell).usable_versions(package_of(axis), target_for(record.python or cell.python))
    for line in (older(versions, version), newer(versions, version)):
        good = _first_pass(bisector, trial(bad), line, leaps(line, version), trial)
        if good:
            return good
    raise _none_passes(f"No release of {package_of(axis)}")


def find_good_day(bisector: Bisector, cell: Cell, bad: str) -> str:
    """Returns an earlier day as of which the cell passes. Raises Stop."""

    def trial(moment: str) -> Trial:
        return Trial(name=f"as of {moment}", cell=cell.vary(as_of=moment))

    last = date.fromisoformat(bad[:10])
    days = [(last - timedelta(days=count)).isoformat() for count in range(1, DAYS_BACK[-1] + 1)]
    good = _first_pass(bisector, trial(bad), days, [count - 1 for count in DAYS_BACK], trial)
    if not good:
        raise _none_passes("No earlier day")
    return good


def _first_pass(
    bisector: Bisector, bad: Trial, line: Sequence[str], probes: Sequence[int], trial: Callable[[str], Trial]
) -> str | None:
    """Returns a value of the line that passes, if it finds one. The line leads away from the bad end.

    It tries the places in `probes`. If none passes, it looks where the bad end's failure gives way to another.
    """
    failure = bisector.record(bad)
    if failure.status is Status.PASS or not failure.is_verdict:
        outcome = Conclusion.NO_BOUNDARY if failure.is_verdict else Conclusion.ERROR
        raise Stop(outcome, f"The bad end, {bad.name}, {describe(failure)}. Choose a bad end that fails.")
    passing: list[int] = []

    def ask(places: Sequence[int]) -> list[Mark]:
        # The line starts at the bad end, so here GOOD is the side that still has its failure.
        records = bisector.records([trial(line[place]) for place in places])
        for place, record in zip(places, records, strict=True):
            if record.status is Status.PASS:
                passing.append(place)
        return [Mark.GOOD if fails_alike(failure, record) else Mark.BAD for record in records]

    previous = -1  # the bad end
    first_change: Bracket | None = None  # the two probes between which the failure first gives way to another
    for place in probes:
        [mark] = ask([place])
        if passing:
            break
        if mark is Mark.BAD and not first_change:
            first_change = Bracket(good=previous, bad=place)
        previous = place
    if first_change:
        for _ in narrow(first_change, ask):  # of this search, only a pass that it meets on the way matters
            if passing:
                break
    if not passing:
        return None
    log.info("The good end is %s.", trial(line[passing[0]]).name)
    return line[passing[0]]


def _none_passes(what: str) -> Stop:
    return Stop(
        Conclusion.NO_BOUNDARY,
        f"{what} that was tried passes. Name a good end with --good, or let `compatgrid fix` search more widely.",
    )
