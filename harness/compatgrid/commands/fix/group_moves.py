"""Moves many packages at once, where no traceback says which to move, and then takes back what is not needed."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

from packaging.version import Version

from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.lab import Lab
from compatgrid.commands.fix.settling import Moves
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.walks import Walk
from compatgrid.model.axes import ABSENT
from compatgrid.search.line import Mark
from compatgrid.search.subset import Changes, enough
from compatgrid.search.version_lines import towards

DAYS_BACK = (0, 30, 120, 365, 730)  # before the newest release in the environment


def all_upgraded(lab: Lab, base: Experiment) -> Moves:
    """Returns the moves that bring every package up to the last day."""
    return _moves_to(lab.versions_on(None, base), base, upwards=True)


def earlier_days(lab: Lab, base: Experiment, failing: Sequence[str]) -> Iterator[Moves]:
    """Yields the moves that undo ever more of the latest releases.

    It goes back at least to the day on which each `failing` package came out, since that worked with what there was.
    """
    released = [lab.day_of(name, version) for name, version in base.versions.items() if _may_move(name, base)]
    newest = max(filter(None, released), default=None)
    if not newest:
        return
    days = [(date.fromisoformat(newest) - timedelta(days=days_back + 1)).isoformat() for days_back in DAYS_BACK]
    for name in failing:
        day = lab.day_of(name, base.versions[name])
        if day and day < days[-1]:
            days.append(day)
    for day in days:
        yield _moves_to(lab.versions_on(day, base), base, upwards=False)


def spare_removed(lab: Lab, base: Experiment) -> Moves:
    """Returns the moves that remove all that nothing needs."""
    return dict.fromkeys(lab.spare_packages(base), ABSENT)


def _moves_to(versions: Mapping[str, str], base: Experiment, *, upwards: bool) -> Moves:
    moves = {}
    for name, version in versions.items():
        if name not in base.versions or not _may_move(name, base):
            continue
        now = Version(base.versions[name])
        if Version(version) != now and (Version(version) > now) == upwards:
            moves[name] = version
    return moves


def _may_move(name: str, base: Experiment) -> bool:
    return name != PYTHON and name not in base.moves


def pared_down(lab: Lab, base: Experiment, cure: Experiment, likeliest: Sequence[str]) -> Experiment:
    """Takes back the moves that a cure does not need, and shortens each of the others as far as it still passes."""
    own = [name for name, version in cure.moves.items() if base.moves.get(name) != version]
    own.sort(key=lambda name: likeliest.index(name) if name in likeliest else len(likeliest))

    def with_only(names: Changes) -> Moves:
        return {**base.moves, **{name: cure.moves[name] for name in own if name in names}}

    def ask(sets: Sequence[Changes]) -> list[Mark]:
        # `enough` looks for a small set that is BAD, which here is one that passes.
        experiments = lab.run_all([with_only(names) for names in sets])
        return [Mark.BAD if experiment.passes else Mark.GOOD for experiment in experiments]

    needed = enough(own, ask, jobs=lab.jobs)
    smaller = lab.run(with_only(needed))
    if not smaller.passes:
        return cure
    for name in own:
        if name in needed:
            smaller = _shortened(lab, base, smaller, name)
    return smaller


def _shortened(lab: Lab, base: Experiment, cure: Experiment, name: str) -> Experiment:
    """Returns the cure with this package at the passing release that is nearest to the base's."""
    if name not in base.versions or cure.moves[name] == ABSENT:
        return cure
    line = towards(lab.versions_of(name, cure.moves), base.versions[name], cure.moves[name])
    return Walk.to_the_end(lab, cure, name, line).quick_look() or cure
