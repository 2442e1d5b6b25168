"""Bisects over the day as of which a cell is resolved, and then names the packages."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.commands.bisect.culprits import check_pin, find_culprits
from compatgrid.commands.bisect.result import Bisection
from compatgrid.commands.bisect.sides import blame_tools, mixer_of
from compatgrid.model.cell import Cell
from compatgrid.model.status import Status
from compatgrid.search.trials import Trial

# An index gives no date for a yank. Most come within days; the others are tried where the ends do not fit that guess.
YANKED_AFTER = (14, 36500, 0)


def bisect_dates(bisector: Bisector, cell: Cell, good: date, bad: date) -> Iterator[Bisection]:
    """Searches days before packages, since each day is an environment that users really got, and so it resolves."""
    step = timedelta(days=1 if good < bad else -1)
    days = [(good + step * count).isoformat() for count in range(abs((bad - good).days) + 1)]
    cell = _with_yanked(bisector, cell, days[0], days[-1])
    line = Candidates(bisector, days, partial(_trial, cell), barred={})
    bisector.check_ends(line[0], line[-1])
    for bracket in line.narrow():
        finding = Bisection(
            over="date",
            last_good=days[bracket.good],
            first_bad=days[bracket.bad],
            untested=line.untested(),
            good_cell=bisector.record(line[bracket.good]),
            bad_cell=bisector.record(line[bracket.bad]),
        )
        yield finding

    # That day's releases are needed, but one from an earlier day may be needed too. So mixes start from the good end.
    start = bisector.record(line[0])
    before = bisector.record(line[bracket.good])
    after = bisector.record(line[bracket.bad])
    end = bisector.record(line[-1])
    that_day = [name for name, version in after.all_installed.items() if before.all_installed.get(name) != version]
    latest = cell.vary(as_of=max(days[0], days[bracket.bad]))
    guilty = yield from blame_tools(bisector, latest, start, after, line[-1].cell, finding)
    if guilty:
        yield guilty
        return
    mixer = mixer_of(bisector, latest, start, after, bad_cell=line[bracket.bad].cell)
    finding = yield from find_culprits(bisector, mixer, latest, finding, likeliest=that_day)
    if end.installed:
        whole = mixer_of(bisector, cell.vary(as_of=max(days[0], days[-1])), start, end, bad_cell=line[-1].cell)
        yield check_pin(bisector, whole, finding)


def _trial(cell: Cell, day: str) -> Trial:
    return Trial(name=f"as of {day}", cell=cell.vary(as_of=day))


def _with_yanked(bisector: Bisector, cell: Cell, good: str, bad: str) -> Cell:
    """The cell with the first guess in YANKED_AFTER under which the good day passes and the bad day does not."""
    delays = list(YANKED_AFTER)
    if cell.settings.yanked_after:
        delays.insert(0, cell.settings.yanked_after)
    guesses = [cell.vary(yanked_after=days) for days in delays]
    for guess in guesses:
        first, last = bisector.ends(_trial(guess, good), _trial(guess, bad))
        if not (first.is_verdict and last.is_verdict):
            return guess  # checking the ends says what is wrong
        if first.status is Status.PASS and last.status is not Status.PASS:
            return guess
    return guesses[0]
