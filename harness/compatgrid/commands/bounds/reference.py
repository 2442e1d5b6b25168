"""Finds releases with which the project works, when the newest that it allows do not."""

from collections.abc import Iterator, Mapping, Sequence

from compatgrid.base.run_context import in_parallel
from compatgrid.commands.bounds.judging import improves_on
from compatgrid.commands.bounds.pinned_project import PinnedProject, Pins
from compatgrid.commands.bounds.ranges import admits
from compatgrid.model.releases import Release
from compatgrid.results.suite_runs import RecordedSuite
from compatgrid.search.line import Bracket, Mark, narrowest
from compatgrid.search.subset import Changes, smallest_set

GUESSES = 8  # for each dependency; two more are tried outside its declared range


def repair(
    pinned: PinnedProject, lines: Mapping[str, Sequence[Release]], first: Sequence[str], *, linear: bool
) -> Pins:
    """The fewest pins that let the scenario run to its end, or none. Packages in `first` are tried first."""
    names = sorted(lines, key=lambda name: name not in first)
    guesses = {name: _guesses(pinned, name, lines[name], linear=linear) for name in names}
    for pins in _pins_to_try(guesses, singled_out=len(first) < len(names)):
        trial = pinned.measure(pins)
        if trial.ran_through:
            return _fewest_pins(pinned, trial)
    return {}


def _pins_to_try(guesses: Mapping[str, Sequence[str]], *, singled_out: bool) -> Iterator[Pins]:
    """Yields every dependency's first guess, all at once and then each alone. Then the second guesses, and so on."""
    rounds = max((len(versions) for versions in guesses.values()), default=0)
    for number in range(rounds):
        all_at_once = {name: versions[number] for name, versions in guesses.items() if number < len(versions)}
        each_alone = [{name: version} for name, version in all_at_once.items()]
        # Two dependencies may both have broken it. Only one that the user singled out is likelier than that.
        if singled_out:
            first, *others = each_alone
            yield from (first, all_at_once, *others)
        else:
            yield from (all_at_once, *each_alone)


def improve(pinned: PinnedProject, candidates: Sequence[Pins]) -> bool:
    """Keeps a candidate's pins if they fix a test that fails with the newest releases. Returns whether it did."""
    reference = pinned.reference
    if not reference.failing:
        return False
    tried = in_parallel(pinned.beside_held, candidates, pinned.runner.jobs)
    better = [trial for trial in tried if improves_on(trial, reference)]
    if not better:
        return False
    best = min(better, key=lambda trial: len(trial.failing))
    pins = _fewest_pins(pinned, best)
    pinned.held = {**pinned.held, **pins}
    return bool(pins)


def _fewest_pins(pinned: PinnedProject, better: RecordedSuite) -> Pins:
    """The fewest of this trial's versions that make it better than the reference."""
    reference = pinned.reference
    installed = better.record.installed

    def pins_of(names: Changes) -> Pins:
        return {name: installed[name] for name in sorted(names)}

    def measure(names: Changes) -> RecordedSuite:
        return pinned.measure({**pinned.held, **pins_of(names)})

    def ask(sets: Sequence[Changes]) -> list[Mark]:
        # `smallest_set` looks for a set that is BAD, which here is one that helps.
        return [Mark.BAD if helps(names) else Mark.GOOD for names in sets]

    def helps(names: Changes) -> bool:
        return improves_on(measure(names), reference)

    moved = _moved_dependencies(pinned, better)
    if not moved:
        return {}
    names = smallest_set(moved, ask)
    # A pin may help only because it drags another package along, which is then the one to hold.
    for name in _moved_dependencies(pinned, measure(names)):
        dragged = frozenset({name})
        if name not in names and name in installed and helps(dragged):
            return pins_of(dragged)
    if helps(names):
        return pins_of(names)
    return {}


def _moved_dependencies(pinned: PinnedProject, trial: RecordedSuite) -> list[str]:
    """Returns the project's dependencies that the trial has at other versions than the reference."""
    before = pinned.reference.record.installed
    after = trial.record.installed
    return [name for name in pinned.project.ranges if name in after and after[name] != before.get(name)]


def _guesses(pinned: PinnedProject, name: str, line: Sequence[Release], *, linear: bool) -> list[str]:
    """Versions to try, in order: the newest when the project was released, the second newest, the floor, the rest."""
    inside = [release for release in line if admits(pinned.project.ranges[name], release.version)]
    if not inside:
        return []
    likely = _released_by(inside, pinned.project.released)[-1:]
    if len(inside) > 1:
        likely.append(inside[-2])
    likely.append(inside[0])
    likely += [inside[point] for point in _coarse_to_fine(len(inside))]

    tried = pinned.reference.record.installed.get(name)
    guesses = list(dict.fromkeys(release.version for release in likely if release.version != tried))
    if not linear:
        guesses = guesses[:GUESSES]

    oldest = line.index(inside[0])
    newest = line.index(inside[-1])
    if newest + 1 < len(line):
        guesses.append(line[newest + 1].version)
    if oldest > 0:
        guesses.append(line[oldest - 1].version)
    return guesses


def _released_by(releases: Sequence[Release], time: str | None) -> list[Release]:
    """Returns the releases that are known to have been out at that time."""
    if not time:
        return []
    return [release for release in releases if release.released and release.released <= time]


def _coarse_to_fine(count: int) -> list[int]:
    """The points after the first, in the order in which a search that never gets an answer would try them."""
    order: list[int] = []

    def note(points: Sequence[int]) -> list[Mark]:
        order.extend(points)
        return [Mark.OTHER for _ in points]

    narrowest(Bracket(good=0, bad=count), note)
    return order
