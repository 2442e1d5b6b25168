"""Runs the floors together, since floors that each work alone may not."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.commands.bounds.pinned_project import PinnedProject, Pins
from compatgrid.commands.bounds.ranges import admits, admitted
from compatgrid.commands.bounds.result import FloorsTogether, FoundRange
from compatgrid.search.line import Mark
from compatgrid.search.subset import Changes, smallest_set


def floors_together(pinned: PinnedProject, ranges: Sequence[FoundRange]) -> Iterator[FloorsTogether]:
    """Tries the floors that `--write` would declare, and then the suggested floors, if any of those is lower."""
    corrected = {found.name: found.corrected for found in ranges}
    suggested = {found.name: found.suggested for found in ranges}
    tried = []
    for specifiers in (corrected, suggested):
        floors = _oldest_working(ranges, specifiers)
        if floors and floors not in tried:
            tried.append(floors)
            yield _try_floors(pinned, _resolved(pinned, floors, specifiers))


def _oldest_working(ranges: Sequence[FoundRange], specifiers: Mapping[str, str]) -> Pins:
    floors = {}
    for found in ranges:
        working = admitted(SpecifierSet(specifiers[found.name]), found.working)
        if working:
            floors[found.name] = working[0]
    return floors


def _try_floors(pinned: PinnedProject, floors: Pins) -> FloorsTogether:
    attempt = pinned.attempt(floors)
    if attempt.mark is Mark.BAD:
        attempt = pinned.confirm(floors)
    culprits = []
    if attempt.mark is Mark.BAD:
        culprits = sorted(_culprits(pinned, floors))
    in_question = culprits or list(floors)
    is_declared = all(admits(pinned.project.ranges[name], floors[name]) for name in in_question)
    return FloorsTogether(
        python=pinned.cell.python, floors=floors, attempt=attempt, is_declared=is_declared, culprits=culprits
    )


def _resolved(pinned: PinnedProject, floors: Pins, specifiers: Mapping[str, str]) -> Pins:
    """Raises a floor where another floor needs a newer release of it, as `resolution: lowest-direct` does."""
    ranges = {}
    for name, floor in floors.items():
        ranges[name] = f">={floor},{specifiers[name]}".removesuffix(",")
    exact = pinned.cell_with({**pinned.held, **floors})
    oldest_in_ranges = pinned.cell_with({**pinned.held, **ranges}).vary(dict.fromkeys(floors, "oldest"))
    for candidate in (exact, oldest_in_ranges):
        try:
            versions = pinned.runner.lock(candidate).versions
        except (Unrunnable, HarnessError):
            continue  # the trial says why
        return {name: versions[name] for name in floors}
    return floors


def _culprits(pinned: PinnedProject, floors: Pins) -> Changes:
    """The fewest floors that fail together."""

    def mark(names: Changes) -> Mark:
        return pinned.attempt({name: floors[name] for name in sorted(names)}).mark

    def ask(sets: Sequence[Changes]) -> list[Mark]:
        return [mark(names) for names in sets]

    return smallest_set(sorted(floors), ask)
