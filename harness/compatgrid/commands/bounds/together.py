"""Runs the floors together, since floors that each work alone may not."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.commands.bounds.pinned_project import PinnedProject, Pins
from compatgrid.commands.bounds.ranges import admits
from compatgrid.commands.bounds.result import FloorsTogether, FoundRange
from compatgrid.search.line import Mark
from compatgrid.search.subset import Changes, smallest_set


def floors_together(pinned: PinnedProject, ranges: Sequence[FoundRange]) -> Iterator[FloorsTogether]:
    """Tries the floors that `--write` would declare, and then the suggested floors, if any of those is lower."""
    tried = []
    for specifiers in ({r.name: r.corrected for r in ranges}, {r.name: r.suggested for r in ranges}):
        working = {r.name: [v for v in r.working if admits(SpecifierSet(specifiers[r.name]), v)] for r in ranges}
        floors = {name: versions[0] for name, versions in working.items() if versions}
        if not floors or floors in tried:
            continue
        tried.append(floors)
        floors = dict(_resolved(pinned, floors, specifiers))
        attempt, culprits = pinned.attempt(floors), frozenset[str]()
        if attempt.mark is Mark.BAD and (attempt := pinned.confirm(floors)).mark is Mark.BAD:
            culprits = _culprits(pinned, floors)
        yield FloorsTogether(
            python=pinned.cell.python,
            floors=floors,
            attempt=attempt,
            is_declared=all(admits(pinned.project.ranges[name], floors[name]) for name in culprits or floors),
            culprits=sorted(culprits),
        )


def _resolved(pinned: PinnedProject, floors: Pins, specifiers: Mapping[str, str]) -> Pins:
    """Raises a floor where another floor needs a newer release of it, as `resolution: lowest-direct` does."""
    ranges = {name: ",".join(filter(None, [f">={floor}", specifiers[name]])) for name, floor in floors.items()}
    cell = pinned.cell_with({**pinned.held, **ranges}).vary(dict.fromkeys(floors, "oldest"))
    for candidate in (pinned.cell_with({**pinned.held, **floors}), cell):
        try:
            versions = pinned.runner.lock(candidate).versions
        except (Unrunnable, HarnessError):
            continue  # the trial says why
        return {name: versions[name] for name in floors}
    return floors


def _culprits(pinned: PinnedProject, floors: Pins) -> Changes:
    def ask(sets: Sequence[Changes]) -> list[Mark]:
        return [pinned.attempt({name: floors[name] for name in sorted(names)}).mark for names in sets]

    return smallest_set(sorted(floors), ask)
