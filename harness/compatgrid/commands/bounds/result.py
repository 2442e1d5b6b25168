"""What `bounds` found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.errors import ExitCode
from compatgrid.commands.bounds.judging import Attempt
from compatgrid.commands.bounds.ranges import Correction, admits, correction_for, spell, widened
from compatgrid.model.record import FORMAT_VERSION
from compatgrid.model.status import Status
from compatgrid.model.target import Target
from compatgrid.search.line import Mark


class Holds(StrEnum):
    """Whether a declared range is true. The answers are in order, from the best to the worst."""

    YES = "yes"
    UNKNOWN = "unknown"
    NO = "no"


@dataclass(frozen=True, kw_only=True)
class OwnDay:
    """Releases that fail with today's versions of their own dependencies, but work with those of their release date."""

    oldest: str
    newest: str
    pins: Mapping[str, str]  # with which the newest works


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

    def marked(self, mark: Mark) -> list[str]:
        return [version for version, attempt in self.attempts.items() if attempt.mark is mark]

    @property
    def working(self) -> list[str]:
        return self.marked(Mark.GOOD)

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
        failing = any(admits(self.declared, version) for version in self.marked(Mark.BAD))
        return bool(failing or self.dead_floor or self.fails_with_others)

    @property
    def is_settled(self) -> bool:
        """Whether a declared release works, and every other was tried and gave a clear result."""
        works = any(admits(self.declared, version) for version in self.working)
        return works and not any(admits(self.declared, version) for version in (*self.undecided, *self.untried))

    @property
    def holds(self) -> Holds:
        if self.is_wrong:
            return Holds.NO
        return Holds.YES if self.is_settled and not self.unused else Holds.UNKNOWN

    @property
    def correction(self) -> Correction:
        needed = correction_for(self.declared, self.working, self.marked(Mark.BAD), self.undecided)
        return needed | Correction(floor=self.live_floor)

    @property
    def corrected(self) -> str:
        return self.correction.apply(self.declared) if self.correction else spell(self.declared)

    @property
    def suggested(self) -> str:
        return self.corrected if self.unused else widened(self.corrected, self.working, self.marked(Mark.BAD))

    @property
    def untried(self) -> set[str]:
        """The releases that were never run, of those in the corrected range or between two that work."""
        corrected = SpecifierSet(self.corrected)
        claimed = {version for version in self.releases if admits(corrected, version)}
        if self.working:
            claimed.update(self.releases[self.releases.index(self.working[0]) : self.releases.index(self.working[-1])])
        return claimed - self.attempts.keys()

    def beyond(self, *, newer: bool) -> tuple[str, str] | None:
        """The nearest release beyond those that work, and why it does not work. One that fails is preferred."""
        if not self.working:
            return None
        reasons = dict(self.passed_over)
        for version, attempt in self.attempts.items():
            reasons[version] = attempt.said
        outwards = sorted(reasons, key=Version, reverse=not newer)
        last_working = self.working[-1] if newer else self.working[0]
        outside = outwards[outwards.index(last_working) + 1 :]
        if not outside:
            return None
        failing = self.marked(Mark.BAD)
        nearest = next((version for version in outside if version in failing), outside[0])
        return nearest, reasons[nearest]

    def to_json(self) -> dict[str, Any]:
        ends = {"below": self.beyond(newer=False), "above": self.beyond(newer=True)}
        return {
            "python": self.python,
            "declared": spell(self.declared),
            "oldest_working": self.working[0] if self.working else None,
            "newest_working": self.working[-1] if self.working else None,
            "declared_holds": {Holds.YES: True, Holds.NO: False, Holds.UNKNOWN: None}[self.holds],
            "suggested": self.suggested,
            "corrected": self.corrected,
            **{side: end and {"version": end[0], "reason": end[1]} for side, end in ends.items()},
            "failing": self.marked(Mark.BAD),
            "undecided": {version: self.attempts[version].said for version in self.undecided},
            "sampled": bool(self.untried),
            "not_built": self.not_built,
            "skipping": self.skipping,
            "unused": self.unused,
            "floor_installs": not self.dead_floor,
            "work_in_their_day": self.own_day and asdict(self.own_day),
            "cells": {version: attempt.record.id for version, attempt in self.attempts.items() if attempt.record},
        }


@dataclass(frozen=True, kw_only=True)
class FloorsTogether:
    python: str
    floors: Mapping[str, str]  # as they were installed
    attempt: Attempt
    is_declared: bool  # the declared ranges admit them all
    culprits: Sequence[str] = ()  # the fewest that fail together

    def to_json(self) -> dict[str, Any]:
        works = {Mark.GOOD: True, Mark.BAD: False}.get(self.attempt.mark)
        record, reason = self.attempt.record, None if works else self.attempt.said
        found = {"works": works, "reason": reason, "culprits": self.culprits, "cell": record and record.id}
        return {"python": self.python, "floors": self.floors, **found}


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
        return any(attempt.record and attempt.record.status is Status.ERROR for attempt in attempts)

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "project": self.project,
            "runs": self.runs,
            "dependencies": [
                {"name": name, **_strictest(found).to_json(), "pythons": [each.to_json() for each in found]}
                for name, found in self.by_name.items()
            ],
            "together": [floors.to_json() for floors in self.together],
            "unmeasured": self.unmeasured,
            "notes": self.notes,
        }


def _strictest(ranges: Iterable[FoundRange]) -> FoundRange:
    """Of the Pythons with the worst answer, the one that needs the highest floor, or else the oldest."""
    return max(ranges, key=lambda found: (list(Holds).index(found.holds), Version(found.correction.floor or "0")))
