"""Runs the floors together, since floors that each work alone may not."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.commands.bounds.pinned_trials import PinnedTrials, Pins
from compatgrid.commands.bounds.ranges import admits
from compatgrid.commands.bounds.result import FloorsTogether, FoundRange
from compatgrid.search.line import Mark
from compatgrid.search.subset import Changes, smallest_set


def floors_together(trials: PinnedTrials, ranges: Sequence[FoundRange]) -> Iterator[FloorsTogether]:
    """Tries the floors that `--write` would declare, and then the suggested floors, if any of those is lower."""
    tried = []
    for specifiers in ({r.name: r.corrected for r in ranges}, {r.name: r.suggested for r in ranges}):
        working = {r.name: [v for v in r.working if admits(SpecifierSet(specifiers[r.name]), v)] for r in ranges}
        floors = {name: versions[0] for name, versions in working.items() if versions}
        if not floors or floors in tried:
            continue
        tried.append(floors)
        floors = dict(_resolved(trials, floors, specifiers))
        attempt, culprits = trials.attempt(floors), frozenset[str]()
        if attempt.mark is Mark.BAD and (attempt := trials.confirm(floors)).mark is Mark.BAD:
            culprits = _culprits(trials, floors)
        yield FloorsTogether(
            python=trials.cell.python,
            floors=floors,
            attempt=attempt,
            is_declared=all(admits(trials.project.ranges[name], floors[name]) for name in culprits or floors),
            culprits=sorted(culprits),
        )


def _resolved(trials: PinnedTrials, floors: Pins, specifiers: Mapping[str, str]) -> Pins:
    """Raises a floor where another floor needs a newer release of it, as `resolution: lowest-direct` does."""
    ranges = {name: ",".join(filter(None, [f">={floor}", specifiers[name]])) for name, floor in floors.items()}
    cell = trials.cell_with({**trials.held, **ranges}).vary(dict.fromkeys(floors, "oldest"))
    for candidate in (trials.cell_with({**trials.held, **floors}), cell):
        try:
            versions = trials.runner.lock(candidate).versions
        except (Unrunnable, HarnessError):
            continue  # the trial says why
        return {name: versions[name] for name in floors}
    return floors


def _culprits(trials: PinnedTrials, floors: Pins) -> Changes:
    def ask(sets: Sequence[Changes]) -> list[Mark]:
        return [trials.attempt({name: floors[name] for name in sorted(names)}).mark for names in sets]

    return smallest_set(sorted(floors), ask)
