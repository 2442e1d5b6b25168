"""Bisects over the day as of which a cell is resolved, and then names the packages."""

from collections.abc import Iterator
from datetime import date, timedelta

from harness.model.cell import Cell
from harness.studies.search.culprits import check_pin, find_culprits
from harness.studies.search.finding import Bisection
from harness.studies.search.line import Bracket
from harness.studies.search.sides import mixer_of
from harness.studies.search.trials import Trial, Trials


def bisect_dates(trials: Trials, cell: Cell, good: date, bad: date) -> Iterator[Bisection]:
    """Days come first since each is an environment that somebody really got, and so resolves as no mix may."""
    step = timedelta(days=1 if good < bad else -1)
    days = [(good + step * count).isoformat() for count in range(abs((bad - good).days) + 1)]
    tried: dict[int, Trial] = {}

    def trial_at(point: int) -> Trial:
        return tried.setdefault(point, Trial(name=f"as of {days[point]}", cell=cell.vary(as_of=days[point])))

    last = len(days) - 1
    trials.check_ends(trial_at(0), trial_at(last))
    for bracket in trials.narrow(Bracket(good=0, bad=last), trial_at):
        finding = Bisection(
            over="date",
            last_good=days[bracket.good],
            first_bad=days[bracket.bad],
            untested=tuple(item for point in sorted(tried) for item in trials.untested(days[point], tried[point])),
            good_cell=trials.record(tried[bracket.good]),
            bad_cell=trials.record(tried[bracket.bad]),
        )
        yield finding

    # That day's releases are needed, but one from an earlier day may be needed too. So mixes start from the good end.
    start, before, after, end = (trials.record(tried[point]) for point in (0, bracket.good, bracket.bad, last))
    that_day = [name for name in after.installed if before.installed.get(name) != after.installed[name]]
    latest = cell.vary(as_of=max(days[0], days[bracket.bad]))
    mixer = mixer_of(trials, latest, start, after, bad_cell=tried[bracket.bad].cell)
    finding = yield from find_culprits(trials, mixer, latest, finding, likeliest=that_day)
    if end.installed:
        whole = mixer_of(trials, cell.vary(as_of=max(days[0], days[last])), start, end, bad_cell=tried[last].cell)
        yield check_pin(trials, whole, finding)
