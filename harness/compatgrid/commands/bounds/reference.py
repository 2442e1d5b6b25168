"""Finds releases with which the project works, when the newest that it allows do not."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from compatgrid.base.run_context import in_parallel
from compatgrid.commands.bounds.judging import improves_on
from compatgrid.commands.bounds.pinned_project import PinnedProject, Pins
from compatgrid.commands.bounds.ranges import admits
from compatgrid.model.releases import Release
from compatgrid.results.suite_runs import RecordedSuite
from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.subset import Changes, smallest_set

GUESSES = 8  # for each dependency; two more are tried outside its declared range


def repair(
    pinned: PinnedProject, lines: Mapping[str, Sequence[Release]], first: Sequence[str], *, linear: bool
) -> Pins:
    """The fewest pins that let the scenario run to its end, or none. Packages in `first` are tried first."""
    names = sorted(lines, key=lambda name: name not in first)
    for versions in zip_longest(*(_guesses(pinned, name, lines[name], linear=linear) for name in names)):
        guess = {name: version for name, version in zip(names, versions, strict=True) if version}
        singles = [{name: version} for name, version in guess.items()]
        early = 1 if len(first) < len(names) else 0
        # Two dependencies may both have broken it.
        for pins in [*singles[:early], guess, *singles[early:]]:
            if (trial := pinned.measure(pins)).ran_through:
                return _fewest_pins(pinned, trial)
    return {}


def improve(pinned: PinnedProject, candidates: Sequence[Pins]) -> bool:
    """Keeps a candidate's pins if they fix a test that fails with the newest releases. Returns whether it did."""
    reference = pinned.reference
    tried = in_parallel(pinned.beside_held, candidates if reference.failing else (), pinned.runner.jobs)
    better = [trial for trial in tried if improves_on(trial, reference)]
    pins = _fewest_pins(pinned, min(better, key=lambda trial: len(trial.failing))) if better else {}
    pinned.held = {**pinned.held, **pins}
    return bool(pins)


def _fewest_pins(pinned: PinnedProject, better: RecordedSuite) -> Pins:
    """The fewest of this trial's versions that make it better than the reference."""
    reference, installed = pinned.reference, better.record.installed

    def moved(trial: RecordedSuite) -> list[str]:
        before, after = reference.record.installed, trial.record.installed
        return [name for name in pinned.project.ranges if after.get(name) not in (None, before.get(name))]

    def measure(names: Changes) -> RecordedSuite:
        return pinned.measure({**pinned.held, **{name: installed[name] for name in sorted(names)}})

    def helps(names: Changes) -> bool:
        return improves_on(measure(names), reference)

    if not moved(better):
        return {}
    names = smallest_set(moved(better), lambda sets: [Mark.BAD if helps(each) else Mark.GOOD for each in sets])
    # A pin may help only because it drags another package along, which is then the one to hold.
    dragged = (frozenset({name}) for name in moved(measure(names)) if name not in names and name in installed)
    names = next(filter(helps, dragged), names)
    return {name: installed[name] for name in sorted(names)} if helps(names) else {}


def _guesses(pinned: PinnedProject, name: str, line: Sequence[Release], *, linear: bool) -> Iterator[str]:
    """Versions to try, in order: the newest when the project was released, the second newest, the floor, the rest."""
    declared, released = pinned.project.ranges[name], pinned.project.released
    inside = [release.version for release in line if admits(declared, release.version)]
    of_its_day = [r.version for r in line if r.version in inside and released and (r.released or "~") <= released]
    likely = [*of_its_day[-1:], *inside[-2:-1], *inside[:1]]

    def note(points: Sequence[int]) -> list[Mark]:
        likely.extend(inside[point] for point in points)
        return [Mark.OTHER for _ in points]

    list(narrow(Bracket(good=0, bad=len(inside)), note))
    tried, versions = pinned.reference.record.installed.get(name), [release.version for release in line]
    yield from [version for version in dict.fromkeys(likely) if version != tried][: None if linear else GUESSES]
    if inside:
        yield from versions[versions.index(inside[-1]) + 1 :][:1]
        yield from versions[: versions.index(inside[0])][-1:]
