"""Makes an environment out of the start and some moves, changing as little else as the metadata allows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.commands.fix.starting_point import Start, movable_versions
from compatgrid.model.axes import ABSENT
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock
from compatgrid.model.target import Target
from compatgrid.search.line import Bracket, Mark, narrowest
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import Trials

ANY_RELEASE = ">=0"

Moves = Mapping[str, str]
"""The version that each of some packages is given, or ABSENT."""


@dataclass(frozen=True, kw_only=True)
class Settled:
    cell: Cell
    lock: Lock | None  # None if it does not resolve; running the cell then says why
    blamed: frozenset[str] = frozenset()


class Settler:
    def __init__(self, trials: Trials, shelf: Shelf, start: Start, *, held: Collection[str]) -> None:
        self._trials = trials
        self._shelf = shelf
        self._start = start
        self._held = held
        # An answer must install with plain pip, so no declared bound is ignored.
        self._cell = start.trial.cell.vary(**shelf.dates, override=(), ignore_bounds={}, resolution="highest")
        self._locks: dict[str, Settled] = {}

    def settle(self, moves: Moves, joining: Moves) -> Settled:
        """Returns the start with these moves. Another package moves only if it must, and to the nearest release.

        `joining` are stated packages that the start left out. So are those that a move brings along.
        """
        pins = {**self._start.versions, **joining, **moves}
        left_out = self._start.left_out
        while True:
            settled = self._with_fewest_unpinned(pins, firm={*moves, *self._held, PYTHON}, moves=moves)
            if not settled.lock:
                return settled
            new = settled.lock.versions.keys() - pins.keys()
            brought_along = {name: left_out[name] for name in new if name in left_out}
            if not brought_along:
                return self._if_it_still_builds(settled.cell, settled.lock)
            pins |= brought_along

    def _if_it_still_builds(self, cell: Cell, lock: Lock) -> Settled:
        """Whatever the last day is, pip builds source with today's tools. If they fail, this returns their cell."""
        versions = movable_versions(lock, cell)
        if any(package.built_from and package.name in versions for package in lock.packages):
            today = self._lock(self._cell_with(versions).vary(as_of="today"))
            if not today.lock:
                return today
        return Settled(cell=cell, lock=lock)

    def newest_within(self, ranges: Mapping[str, str], pins: Moves, now: Moves) -> dict[str, str]:
        """Returns the newest versions in these ranges that go together. Empty if there are none.

        Packages whose ranges conflict stay as they are `now`. One from a later year may need what is newer.
        """
        pins = dict(pins)
        while True:
            settled = self._lock(self._cell_with({**ranges, **pins}))
            if settled.lock:
                return movable_versions(settled.lock, settled.cell)
            in_the_way = {name: now[name] for name in ranges if name in settled.blamed and name not in pins}
            if not in_the_way:
                return {}
            pins |= in_the_way

    def target_of(self, moves: Moves) -> Target:
        return replace(self._start.target, python=moves.get(PYTHON, self._start.target.python))

    def _with_fewest_unpinned(self, pins: Moves, firm: Collection[str], moves: Moves) -> Settled:
        """Unpins the packages that are in the way, and then pins each again as near to its old version as it can."""
        values = dict(pins)
        loose = [name for name in self._without_a_wheel(pins, moves) if name not in firm]
        while True:
            values |= {name: self._any_usable(name, moves) for name in loose}
            settled = self._lock(self._cell_with(values))
            if settled.lock:
                break
            in_the_way = [name for name in pins if name in settled.blamed and name not in (*firm, *loose)]
            if not in_the_way or ABSENT in moves.values():  # what another package needs is not worth removing
                return settled
            loose += in_the_way

        for name in loose:
            assert settled.lock
            values[name] = self._nearest_that_resolves(values, name, pins[name], settled.lock.versions[name], moves)
            settled = self._lock(self._cell_with(values))
            if not settled.lock:
                break
        return settled

    def _any_usable(self, name: str, moves: Moves) -> str:
        """Returns a range that keeps the resolver from releases that are slow to build."""
        usable = self._shelf.usable_versions(name, self.target_of(moves))
        return version_range(usable[0], usable[-1]) if usable else ANY_RELEASE

    def _without_a_wheel(self, pins: Moves, moves: Moves) -> list[str]:
        """Returns the packages whose pinned release has no wheel for another Python."""
        if PYTHON not in moves:
            return []
        target = self.target_of(moves)
        names = []
        for name, version in pins.items():
            if name == PYTHON or version == ABSENT:
                continue
            release = self._shelf.find(name, version)
            if release and (not target.best(release.files) or target.lacks_wheel(release.files)):
                names.append(name)
        return names

    def _nearest_that_resolves(self, values: Moves, name: str, old: str, newest: str, moves: Moves) -> str:
        """Returns the version nearest to `old` with which the rest resolves. `newest` is known to."""

        def resolves(version: str) -> bool:
            return self._lock(self._cell_with({**values, name: version})).lock is not None

        if Version(newest) <= Version(old):
            return newest
        if name not in self._without_a_wheel({name: old}, moves) and resolves(old):
            return old
        usable = self._shelf.usable_versions(name, self.target_of(moves))
        line = [version for version in usable if Version(old) < Version(version) < Version(newest)] + [newest]

        def ask(points: Sequence[int]) -> list[Mark]:
            # `narrowest` looks for the first BAD point, which here is one that resolves.
            return [Mark.BAD if resolves(line[point]) else Mark.GOOD for point in points]

        place = len(line) - 1
        while True:
            place = narrowest(Bracket(good=-1, bad=place), ask).bad
            # The release before it may be one that a `!=` excludes, with more that resolve beyond.
            if place < 2 or not resolves(line[place - 2]):
                return line[place]
            place -= 2

    def _cell_with(self, values: Moves) -> Cell:
        values = dict(values)
        if values.get(PYTHON) == self._start.versions[PYTHON]:
            del values[PYTHON]  # the start's own axis already gives it
        elif PYTHON in values:
            values[PYTHON] += self._start.target.abi_flags
        return pinned(self._cell, values)

    def _lock(self, cell: Cell) -> Settled:
        if cell.id not in self._locks:
            try:
                self._locks[cell.id] = Settled(cell=cell, lock=self._trials.lock(cell))
            except Unrunnable as problem:
                self._locks[cell.id] = Settled(cell=cell, lock=None, blamed=problem.blamed)
            except HarnessError:  # it shows when the cell is run
                self._locks[cell.id] = Settled(cell=cell, lock=None)
        return self._locks[cell.id]


def version_range(oldest: str, newest: str) -> str:
    return f">={Version(oldest).public},<={Version(newest).public}"
