"""What `bounds` found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.errors import ExitCode
from compatgrid.commands.bounds.judging import Attempt
from compatgrid.commands.bounds.ranges import Correction, admits, correction_for, spell, widened
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.model.target import Target
from compatgrid.results.bounds_facts import Neighbour, Obstacle, OwnDay
from compatgrid.search.line import Mark


class Holds(StrEnum):
    """Whether a declared range is true. The answers are in order, from the best to the worst."""

    YES = "yes"
    UNKNOWN = "unknown"
    NO = "no"


@dataclass(frozen=True, kw_only=True)
class FoundRange:
    """One dependency on one Python."""

    name: str
    python: str
    target: Target
    declared: SpecifierSet
    attempts: Mapping[str, Attempt]  # by version, oldest first
    releases: Sequence[str]  # all that could have been tried
    passed_over: Mapping[str, str] = field(default_factory=dict)  # the others, and why
    not_built: Sequence[str] = ()  # the declared ones among those, which have wheels only for older Pythons
    needless_holes: Sequence[str] = ()  # they work, though a `!=` leaves them out
    own_day: OwnDay | None = None
    unused: bool = False  # the scenario passes without it
    dead_floor: str | None = None  # the declared floor, if it installs on no supported Python
    live_floor: str | None = None  # and the release to put in its place
    fails_with_others: bool = False  # at a release that the range admits
    # The supported Pythons that were not measured, and the releases that have a file for each.
    other_pythons: Mapping[Target, Sequence[str]] = field(default_factory=dict)

    @property
    def working(self) -> list[str]:
        return [version for version, attempt in self.attempts.items() if attempt.mark is Mark.GOOD]

    @property
    def failing(self) -> list[str]:
        return [version for version, attempt in self.attempts.items() if attempt.mark is Mark.BAD]

    @property
    def records(self) -> dict[str, Record]:
        """The record of each release that was run."""
        return {version: attempt.record for version, attempt in self.attempts.items() if attempt.record}

    @property
    def undecided(self) -> list[str]:
        return [version for version, attempt in self.attempts.items() if attempt.undecided]

    @property
    def skipping(self) -> dict[str, list[str]]:
        """The working releases that skip tests which the reference passes, with those tests.

        A release between the oldest and the newest is listed only if it skips a test that no listed one does.
        """
        ends = [*self.working[:1], *self.working[-1:]]
        found = {}
        named: set[str] = set()
        for version in [*ends, *self.working[1:-1]]:
            skipped = self.attempts[version].newly_skipped
            if skipped and (version in ends or not skipped <= named):
                found[version] = sorted(skipped)
                named |= skipped
        return found

    @property
    def boundaries(self) -> list[str]:
        """The oldest release that works, and both sides of each change between working and failing."""
        decided = [version for version, attempt in self.attempts.items() if attempt.mark is not Mark.OTHER]
        versions = self.working[:1]
        for older, newer in pairwise(decided):
            if self.attempts[older].mark is not self.attempts[newer].mark:
                versions += [older, newer]
        return versions

    @property
    def is_wrong(self) -> bool:
        if self.dead_floor or self.fails_with_others:
            return True
        return any(admits(self.declared, version) for version in self.failing)

    @property
    def is_settled(self) -> bool:
        """Whether a declared release works, and every other was tried and gave a clear result."""
        if any(admits(self.declared, version) for version in (*self.undecided, *self.untried)):
            return False
        return any(admits(self.declared, version) for version in self.working)

    @property
    def holds(self) -> Holds:
        if self.is_wrong:
            return Holds.NO
        if self.unused or not self.is_settled:
            return Holds.UNKNOWN
        return Holds.YES

    @property
    def correction(self) -> Correction:
        needed = correction_for(self.declared, self.working, self.failing, self.undecided)
        return needed | Correction(floor=self.live_floor)

    @property
    def corrected(self) -> str:
        """The declared range without the releases that fail, as `--write` gives it."""
        if not self.correction:
            return spell(self.declared)
        return self.correction.apply(self.declared)

    @property
    def suggested(self) -> str:
        """The corrected range, widened over the releases beyond it that work."""
        if self.unused:
            return self.corrected
        return widened(self.corrected, self.working, self.failing)

    @property
    def untried(self) -> set[str]:
        """The releases that were never run, of those in the corrected range or between two that work."""
        corrected = SpecifierSet(self.corrected)
        claimed = {version for version in self.releases if admits(corrected, version)}
        if self.working:
            oldest = self.releases.index(self.working[0])
            newest = self.releases.index(self.working[-1])
            claimed.update(self.releases[oldest:newest])
        return claimed - self.attempts.keys()

    @property
    def below(self) -> Neighbour | None:
        """The nearest release that is older than those that work."""
        return self._beyond_working(newest_first=True)

    @property
    def above(self) -> Neighbour | None:
        """The nearest release that is newer than those that work."""
        return self._beyond_working(newest_first=False)

    def _beyond_working(self, *, newest_first: bool) -> Neighbour | None:
        """Returns the first release, in this order, after all that work. One that fails is preferred."""
        if not self.working:
            return None
        versions = sorted({*self.passed_over, *self.attempts}, key=Version, reverse=newest_first)
        last_working = max(versions.index(version) for version in self.working)
        beyond = versions[last_working + 1 :]
        if not beyond:
            return None
        failing = [version for version in beyond if version in self.failing]
        return self._neighbour(failing[0] if failing else beyond[0])

    def _neighbour(self, version: str) -> Neighbour:
        attempt = self.attempts.get(version)
        if attempt is None:
            return Neighbour(version=version, reason=self.passed_over[version], obstacle=Obstacle.NO_WHEEL)
        if attempt.mark is Mark.BAD:
            obstacle = Obstacle.FAILS
        elif attempt.undecided:
            obstacle = Obstacle.UNDECIDED
        else:
            obstacle = Obstacle.NOT_INSTALLABLE
        return Neighbour(version=version, reason=attempt.reason, obstacle=obstacle)


@dataclass(frozen=True, kw_only=True)
class FloorsTogether:
    """A run with every dependency at its floor."""

    python: str
    floors: Mapping[str, str]  # as they were installed
    attempt: Attempt
    is_declared: bool  # the declared ranges admit them all
    culprits: Sequence[str] = ()  # the fewest that fail together


@dataclass(frozen=True, kw_only=True)
class Bounds:
    project: str  # its name, extras and version
    as_of: str
    pythons: Sequence[str]
    ranges: Sequence[FoundRange]
    together: Sequence[FloorsTogether]
    unmeasured: Mapping[str, str]  # the Pythons on which nothing worked, and why
    notes: Sequence[str]
    runs: int

    @property
    def by_name(self) -> dict[str, list[FoundRange]]:
        grouped: dict[str, list[FoundRange]] = {}
        for found in sorted(self.ranges, key=lambda found: found.name):
            grouped.setdefault(found.name, []).append(found)
        return grouped

    @property
    def exit_code(self) -> ExitCode:
        if any(found.is_wrong for found in self.ranges):
            return ExitCode.NEWS
        if self.unmeasured or self._has_errors() or not all(found.is_settled for found in self.ranges):
            return ExitCode.BROKEN
        if any(floors.is_declared and floors.attempt.undecided for floors in self.together):
            return ExitCode.BROKEN
        return ExitCode.OK

    def _has_errors(self) -> bool:
        attempts = [floors.attempt for floors in self.together]
        for found in self.ranges:
            attempts += found.attempts.values()
        return any(attempt.status is Status.ERROR for attempt in attempts)
