"""Moves one package at a time, away from its version, to the nearest release at which a failure ends."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.lab import Lab
from compatgrid.model.status import Status
from compatgrid.search.line import Bracket, Mark, narrowest

MOST_OTHER_FAILURES = 2  # beyond these, releases are most likely too far from the rest to work


@dataclass(frozen=True, kw_only=True)
class Walk:
    lab: Lab
    base: Experiment  # it fails
    name: str
    line: Sequence[str]  # the versions to try, the nearest first
    probes: Sequence[int]  # the places in the line to look at before searching between them
    _seen: dict[int, Experiment] = field(default_factory=dict, init=False)

    @classmethod
    def to_the_end(cls, lab: Lab, base: Experiment, name: str, line: Sequence[str]) -> "Walk":
        """Returns a walk that looks at the far end of the line first."""
        return cls(lab=lab, base=base, name=name, line=line, probes=[len(line) - 1] if line else [])

    def before(self, place: int) -> Experiment:
        """Returns the experiment one step nearer to the base, which may be the base itself."""
        return self.at(place - 1) if place else self.base

    def at(self, place: int) -> Experiment:
        return self._at_all([place])[0]

    def _at_all(self, places: Sequence[int]) -> list[Experiment]:
        new = [place for place in places if place not in self._seen]
        experiments = self.lab.run_all([{**self.base.moves, self.name: self.line[place]} for place in new])
        self._seen.update(zip(new, experiments, strict=True))
        return [self._seen[place] for place in places]

    def quick_look(self) -> Experiment | None:
        """Tries the probes. If one passes, returns the nearest release that does."""
        other_failures = 0
        for place in self.probes:
            experiment = self.at(place)
            if not experiment.fails_like(self.base):
                other_failures += 1
            if experiment.passes or other_failures == MOST_OTHER_FAILURES:
                break
        return self.nearest_pass()

    def end_of_failure(self) -> int | None:
        """Returns the first place at which the base's failure is gone, whether or not another takes its place."""

        def mark(experiment: Experiment) -> Mark:
            return Mark.GOOD if experiment.fails_like(self.base) else Mark.BAD

        same = -1
        for place in self.probes:
            if not self.at(place).fails_like(self.base):
                return self._first_marked_bad(same, place, mark)
            same = place
        return None

    def nearest_pass(self) -> Experiment | None:
        """If any release that was tried passes, returns the nearest of those that pass with the fewest changes."""
        counts = [len(experiment.changes) for experiment in self._seen.values() if experiment.passes]
        if not counts:
            return None
        nearest = self._nearest_with(most_changes=sys.maxsize)
        if len(nearest.changes) <= min(counts):
            return nearest
        # A release that works round a break may do so with a bound, which forces another package to move.
        return self._nearest_with(most_changes=min(counts))

    def _nearest_with(self, most_changes: int) -> Experiment:
        """Searches between the first release that is known to do, and the one before it that is known not to."""

        def mark(experiment: Experiment) -> Mark:
            if experiment.passes and len(experiment.changes) <= most_changes:
                return Mark.BAD
            return Mark.GOOD if experiment.record.status in (Status.FAIL, Status.PASS) else Mark.OTHER

        marks = {place: mark(experiment) for place, experiment in self._seen.items()}
        far = min(place for place in marks if marks[place] is Mark.BAD)
        near = max((place for place in marks if place < far and marks[place] is Mark.GOOD), default=-1)
        return self.at(self._first_marked_bad(near, far, mark))

    def _first_marked_bad(self, near: int, far: int, mark: Callable[[Experiment], Mark]) -> int:
        """To the search along a line, GOOD is the near side and BAD the far side, whichever of them passes."""

        def ask(places: Sequence[int]) -> list[Mark]:
            return [mark(experiment) for experiment in self._at_all(places)]

        return narrowest(Bracket(good=near, bad=far), ask, jobs=self.lab.jobs).bad
