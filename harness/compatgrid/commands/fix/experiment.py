"""One environment that was tried, and how good a cure it is."""

from collections.abc import Mapping
from dataclasses import dataclass

from compatgrid.commands.fix.settling import Moves
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.model.axes import ABSENT
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trial


@dataclass(frozen=True, kw_only=True)
class Experiment:
    moves: Moves  # what was asked for
    changes: tuple[VersionChange, ...]  # those, and what they forced. New dependencies are not among them
    versions: Mapping[str, str]
    trial: Trial
    record: Record
    passes: bool  # and runs every test that the start ran

    def fails_like(self, other: "Experiment") -> bool:
        return not self.passes and fails_alike(other.record, self.record)

    @property
    def changed(self) -> list[str]:
        return [change.package for change in self.changes]

    @property
    def cost(self) -> tuple[bool, int, int, int]:
        """Sorts the best cure first: the same Python, the fewest changes, then upgrades before downgrades."""
        removals = sum(change.new == ABSENT for change in self.changes)
        downgrades = sum(change.is_downgrade for change in self.changes)
        return PYTHON in self.changed, len(self.changes), removals, downgrades
