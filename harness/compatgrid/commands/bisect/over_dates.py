"""Bisects over the moment as of which a cell is resolved, and then names the packages.

A moment is a day, which stands for its end, or an instant. Moments come before packages, since each is an
environment that users really got, and so it resolves.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.commands.bisect.culprits import check_pin, find_culprits
from compatgrid.commands.bisect.dated_python import DatedPython
from compatgrid.commands.bisect.result import Bisection, Conclusion, Stop
from compatgrid.commands.bisect.sides import blame_tools, mixer_of
from compatgrid.model.cell import Cell
from compatgrid.model.change import version_changes
from compatgrid.model.dates import last_second
from compatgrid.model.status import Status
from compatgrid.search.line import Bracket
from compatgrid.search.trials import Trial, describe

# An index gives no date for a yank. Most come within days; the others are tried where the ends do not fit that guess.
YANKED_AFTER = (14, 36500, 0)


@dataclass(frozen=True)
class _Past:
    """One assumption on what users got: how long yanked releases stayed, and whether their Python was of its day."""

    cell: Cell
    python: DatedPython | None

    def trial(self, moment: str) -> Trial:
        axes = self.python.axes_at(moment) if self.python else {}
        name = f"as of {moment}"
        if "python" in axes:
            name += f" on Python {axes['python']}"
        return Trial(name=name, cell=self.cell.vary(axes, as_of=moment))


def bisect_dates(bisector: Bisector, cell: Cell, good: str, bad: str) -> Iterator[Bisection]:
    past = _past_that_fits(bisector, cell, good, bad)
    line = Candidates(bisector, moments_between(good, bad), past.trial, barred={})
    bisector.check_ends(line[0], line[-1])
    # Each day is a whole environment to install, so more cores alone are no reason to try more of them.
    for bracket in line.narrow_to_first_bad(jobs=bisector.options.jobs or 1):
        finding = Bisection(
            over="date",
            last_good=line.values[bracket.good],
            first_bad=line.values[bracket.bad],
            untested=line.untested(),
            good_cell=line.record(bracket.good),
            bad_cell=line.record(bracket.bad),
        )
        yield finding

    finding = yield from _find_packages(bisector, line, bracket.bad, finding)
    if bracket.between and not _culprit_arrived_at(line, bracket.bad, finding):
        # Another failure hid ours on the day before, so ours began earlier.
        for earlier in line.narrow(bracket):
            yield _with_days(finding, line, earlier)


def moments_between(good: str, bad: str) -> list[str]:
    """Both ends and each day that ends between them, from good to bad."""
    first, last = sorted([good, bad], key=last_second)
    moments = [first]
    day = date.fromisoformat(first[:10])
    while last_second(day.isoformat()) < last_second(last):
        if last_second(day.isoformat()) > last_second(first):
            moments.append(day.isoformat())
        day += timedelta(days=1)
    moments.append(last)
    if first != good:
        moments.reverse()
    return moments


def _past_that_fits(bisector: Bisector, cell: Cell, good: str, bad: str) -> _Past:
    """The first assumption under which the good end passes and the bad end does not, or else the likeliest."""
    delays = list(YANKED_AFTER)
    if cell.settings.yanked_after:
        delays.insert(0, cell.settings.yanked_after)
    cells = [cell.vary(yanked_after=days) for days in delays]
    python = DatedPython(bisector.runner.catalog, cell, max(good, bad, key=last_second))
    with_todays_python = [_Past(one, None) for one in cells]
    with_dated_python = [_Past(one, python) for one in cells] if python.moves else []

    pasts = with_dated_python + with_todays_python
    for past in pasts:
        first, last = bisector.ends(past.trial(good), past.trial(bad))
        if not (first.is_verdict and last.is_verdict):
            return past  # checking the ends says what is wrong
        if first.status is Status.PASS and last.status is not Status.PASS:
            return past
    if python.moves:
        _stop_if_a_later_python_fails(bisector, with_dated_python[0], with_todays_python[0], bad)
    return pasts[0]


def _stop_if_a_later_python_fails(bisector: Bisector, dated: _Past, todays: _Past, bad: str) -> None:
    """Users of python.org may have had a patch release weeks before conda-forge built it."""
    then, now = bisector.records([dated.trial(bad), todays.trial(bad)])
    if then.status is Status.PASS and now.status is Status.FAIL and now.python not in (None, then.python):
        raise Stop(
            Conclusion.NO_BOUNDARY,
            f"The bad end passes on Python {then.interpreter}, which was conda-forge's newest as of {bad}."
            f" On Python {now.interpreter} it {describe(now)}. To find the patch release, search with"
            f" --over python --good {then.interpreter} --bad {now.interpreter} --as-of {bad}",
        )


def _find_packages(
    bisector: Bisector, line: Candidates, first_bad: int, finding: Bisection
) -> Generator[Bisection, None, Bisection]:
    """Names the culprits among all that changed between the good end and the first bad moment.

    That day's releases are the likeliest, but one from an earlier day may be needed too.
    """
    start = line.record(0)
    broken = line.record(first_bad)
    cell = _later_cell(line, 0, first_bad)
    guilty = yield from blame_tools(bisector, cell, start, broken, line[-1].cell, finding)
    if guilty:
        yield guilty
        return guilty

    mixer = mixer_of(bisector, cell, start, broken, bad_cell=line[first_bad].cell)
    finding = yield from find_culprits(bisector, mixer, cell, finding, likeliest=_changed_at(line, first_bad))
    end = line.record(-1)
    if end.installed:
        whole = mixer_of(bisector, _later_cell(line, 0, -1), start, end, bad_cell=line[-1].cell)
        finding = check_pin(bisector, whole, finding)
        yield finding
    return finding


def _later_cell(line: Candidates, one: int, other: int) -> Cell:
    """The cell of the later of two moments, in which the releases of both are on offer."""
    later = max(one, other, key=lambda point: last_second(line.values[point]))
    return line[later].cell


def _changed_at(line: Candidates, point: int) -> set[str]:
    """The packages, and Python, whose versions at this moment differ from those of the one before."""
    changes = version_changes(line.record(point - 1).versions, line.record(point).versions)
    return {change.package for change in changes}


def _culprit_arrived_at(line: Candidates, point: int, finding: Bisection) -> bool:
    if not line.record(point - 1).installed:
        return False  # nothing is known of the moment before
    changed = _changed_at(line, point)
    return any(culprit.package in changed for culprit in finding.culprits)


def _with_days(finding: Bisection, line: Candidates, bracket: Bracket) -> Bisection:
    releases = [item for item in finding.untested if item.value not in line.values]
    return replace(
        finding,
        last_good=line.values[bracket.good],
        first_bad=line.values[bracket.bad],
        untested=(*line.untested(), *releases),
    )
