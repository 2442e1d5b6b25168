"""Environments between a good one and a bad one: some packages as in the first, and the rest as in the second."""

from collections.abc import Iterable, Mapping, Sequence

from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.model.axes import as_writers, is_conda, is_python, is_version, without_writer
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.search.line import Mark
from compatgrid.search.pinning import pinned
from compatgrid.search.subset import Changes, enough

Versions = Mapping[str, str]
"""Each package's version or address, and `python` if that differs. One that is missing is not installed."""


class Mixer:
    """Makes mixes. A mix pins each package to its good or its bad version, and unpins the fewest that let it resolve.

    A follower is a package that only one side has, and only because another requires it. It is no change of its
    own: it comes and goes with the package that requires it.
    """

    def __init__(
        self, bisector: Bisector, cell: Cell, good: Versions, bad: Versions, *, may_unpin: bool = True
    ) -> None:
        self._bisector = bisector
        self._cell = cell
        self._may_unpin = may_unpin
        self._locks: dict[str, Versions | None] = {}
        self._closures: dict[Changes, Changes] = {}
        names = sorted({*good, *bad})
        self.good = {name: good.get(name, "none") for name in names}
        self.bad = {name: bad.get(name, "none") for name in names}

        # At first, every package that only one side has is taken for a follower.
        either_side = {**good, **bad}
        self._followers = {name: either_side[name] for name in sorted(good.keys() ^ bad.keys())}
        self._keep_followers_of(self.good)
        self._keep_followers_of(self.bad)
        differing = [name for name in names if self.good[name] != self.bad[name]]
        self.changes = [name for name in differing if name not in self._followers]

    def _keep_followers_of(self, side: Versions) -> None:
        """Keeps as followers only those that the resolver, left to itself, adds or omits just as this side does."""
        if not self._followers:
            return
        installed = self._lock(self._with_followers(self._without_followers(side)))
        if installed is None:
            self._followers = {}
            return
        for name, value in list(self._followers.items()):
            is_on_this_side = side[name] != "none"
            if (name in installed) != is_on_this_side or not is_version(value):
                del self._followers[name]

    def versions(self, record: Record) -> Versions:
        """The record's versions of the packages that this mixer varies."""
        return record.all_installed

    def closure(self, changed: Changes) -> Changes:
        """The changes, and those that their metadata demands."""
        if changed not in self._closures:
            unchanged = [name for name in self.changes if name not in changed]
            demanded = self._fewest_to_unpin(self._values(changed), unchanged)
            self._closures[changed] = self.closure(changed | demanded) if demanded else changed
        return self._closures[changed]

    def mix(self, changed: Changes) -> Cell:
        """The good side, with these packages and those that they demand at their bad versions."""
        return self._with_followers(self._values(self.closure(changed)))

    def around(self, firm: Versions, preferred: Versions) -> Cell:
        """A cell that has the `firm` versions, and for the rest the preferred ones, or else the good side's."""
        values = {**self._without_followers(self.good), **preferred, **firm}
        may_move = [name for name in values if name not in firm]
        return self._with_followers(self._unpin(values, self._fewest_to_unpin(values, may_move)))

    def _values(self, changed: Changes) -> Versions:
        return self._without_followers(self.good) | {name: self.bad[name] for name in changed}

    def _without_followers(self, side: Versions) -> dict[str, str]:
        return {name: value for name, value in side.items() if name not in self._followers}

    def _with_followers(self, values: Versions) -> Cell:
        """The cell for these values. Packages that only one side has get that side's version, if that resolves."""
        cell = self._pinned(values)
        installed = self._lock(cell) or {}
        if all(installed.get(name, value) == value for name, value in self._followers.items()):
            return cell
        followers = {name: value for name, value in self._followers.items() if name in installed}
        exact = self._pinned({**followers, **values})
        if self._lock(exact) is None:
            return cell
        return exact

    def _fewest_to_unpin(self, values: Versions, held: Sequence[str]) -> Changes:
        """The fewest of the held packages that must move for the cell to resolve. It is empty if none would help."""

        def lock(names: Iterable[str]) -> Versions | None:
            return self._lock(self._pinned(self._unpin(values, names)))

        def ask(sets: Sequence[Changes]) -> list[Mark]:
            # `enough` looks for a small set that is BAD, which here is one that lets the cell resolve.
            return [Mark.GOOD if lock(names) is None else Mark.BAD for names in sets]

        if not self._may_unpin or lock(()) is not None:
            return frozenset()
        free = lock(held)
        if free is None:
            return frozenset()
        moved = [name for name in held if free.get(name, "none") != values[name]]
        return enough(moved, ask)

    def _unpin(self, values: Versions, names: Iterable[str]) -> Versions:
        """Unpins these packages, so that each may be any version between its good one and its bad one."""
        loose = dict(values)
        for name in names:
            ends = self.good[name], self.bad[name]
            if is_python(name) or is_conda(without_writer(name)):
                loose[name] = self.bad[name]
            elif ends[0] == ends[1] or "none" in ends:
                del loose[name]
            elif all(map(is_version, ends)):
                low, high = sorted(map(Version, ends))
                loose[name] = f">={low.public},<={high.public}"
            else:
                loose[name] = self.bad[name]
        return loose

    def _lock(self, cell: Cell) -> Versions | None:
        """The versions that the cell resolves to, or None if it does not resolve."""
        if cell.id not in self._locks:
            self._bisector.trials.check_time()
            self._locks[cell.id] = self._resolve(cell)
        return self._locks[cell.id]

    def _resolve(self, cell: Cell) -> Versions | None:
        runner = self._bisector.runner
        try:
            versions = dict(runner.lock(cell).versions)
            if cell.writer:
                versions |= as_writers(runner.lock(cell.writer).versions)
        except (Unrunnable, HarnessError):  # the harness's own error shows when the cell is measured
            return None
        return versions

    def _pinned(self, values: Versions) -> Cell:
        return pinned(self._cell, values)
