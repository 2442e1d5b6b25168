"""The result of trying the candidate on one dependent."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compatgrid.model.change import VersionChange
from compatgrid.model.record import Failure, Record
from compatgrid.results.downstream_facts import Effect, Tested


@dataclass(frozen=True, kw_only=True)
class NewFailure:
    failure: Failure  # it has no test where the command failed as a whole
    is_warning: bool = False  # it is only a warning, which the suite turns into an error


@dataclass(frozen=True, kw_only=True)
class DependentResult:
    name: str
    version: str
    axes: Mapping[str, str] = field(default_factory=dict)  # those that every dependent is tried on
    outcome: Effect
    tested: Tested = Tested.SUITE
    reason: str | None = None
    notes: tuple[str, ...] = ()
    baseline: Record | None = None
    candidate: Record | None = None
    failures: tuple[NewFailure, ...] = ()
    newly_passing: tuple[str, ...] = ()
    no_longer_run: tuple[str, ...] = ()  # these passed, and are now skipped or gone
    flaky: tuple[str, ...] = ()
    changed: tuple[VersionChange, ...] = ()  # the other packages that had to move
