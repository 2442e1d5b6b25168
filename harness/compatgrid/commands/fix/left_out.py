"""Checks that a cure resolves together with the stated packages that the trials leave out. It builds nothing."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from compatgrid.base.errors import Unrunnable
from compatgrid.base.text import first_few
from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.commands.fix.starting_point import Start
from compatgrid.model.axes import ABSENT
from compatgrid.model.cell import Cell
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import Trials

log = logging.getLogger(__name__)


class LeftOutPackages:
    def __init__(self, trials: Trials, shelf: Shelf, start: Start) -> None:
        self._trials = trials
        self._start = start
        self._shelf = shelf

    def in_the_way_of(self, cure: Experiment) -> dict[str, str]:
        """Returns the packages with which the cure does not resolve, at their stated versions."""
        if not cure.changes:
            return {}
        others = {name: version for name, version in self._resolving.items() if name not in cure.versions}
        removed = {name: ABSENT for name, version in cure.moves.items() if version == ABSENT}
        blamed = self._blamed(cure.trial.cell, {**cure.versions, **removed}, others)
        return {name: others[name] for name in sorted(blamed)}

    def unchecked_for(self, cure: Experiment) -> list[str]:
        """Lists the packages that the cure's run lacked, and that `in_the_way_of` passes over."""
        left_out = self._start.left_out.keys() - cure.versions.keys()
        if not cure.changes:
            return sorted(left_out)
        return sorted(left_out - self._resolving.keys())

    @cached_property
    def _resolving(self) -> dict[str, str]:
        """Those that resolve together with the start. A cure need not mend what was wrong with the others."""
        start = self._start
        kept = dict(start.left_out)
        while blamed := self._blamed(start.trial.cell, start.versions, kept):
            kept = {name: version for name, version in kept.items() if name not in blamed}
        dropped = sorted(start.left_out.keys() - kept.keys())
        if dropped:
            log.warning("These do not resolve with the start, so no fix is held to them: %s", first_few(dropped, 10))
        return kept

    def _blamed(self, cell: Cell, versions: Mapping[str, str], others: Mapping[str, str]) -> Collection[str]:
        """Returns those of the others that keep all of them from resolving with these versions."""
        if not others:
            return ()
        # A checkout is left aside, since only a build tells what it requires.
        axes = {axis: value for axis, value in cell.axes.items() if axis not in cell.packages}
        bare = replace(cell, axes=axes).vary(requirements=(), **self._shelf.dates)
        packages = {name: version for name, version in versions.items() if name != PYTHON}
        self._trials.check_time()
        try:
            self._trials.runner.lock(pinned(bare, {**others, **packages}), build=False)
        except Unrunnable as problem:
            return problem.blamed & others.keys() or others.keys()
        return ()
