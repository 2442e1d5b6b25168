"""Turns what the searches found into the facts that `bounds` prints and stores."""

from collections.abc import Sequence

from packaging.version import Version

from compatgrid.base.text import without_credentials
from compatgrid.commands.bounds.ranges import spell
from compatgrid.commands.bounds.result import Bounds, FloorsTogether, FoundRange, Holds
from compatgrid.output.measured_project import measured_code
from compatgrid.results.bounds_facts import BoundsFacts, DependencyFacts, FloorsFacts, RangeFacts
from compatgrid.search.line import Mark

_HOLDS = {Holds.YES: True, Holds.NO: False, Holds.UNKNOWN: None}
_WORKS = {Mark.GOOD: True, Mark.BAD: False, Mark.OTHER: None}


def bounds_facts(bounds: Bounds, package: str) -> BoundsFacts:
    """Returns the facts. `package` is the project's name."""
    return BoundsFacts(
        project=bounds.project,
        revision=_revision(bounds, package),
        as_of=bounds.as_of,
        pythons=bounds.pythons,
        runs=bounds.runs,
        dependencies=[_dependency_facts(name, ranges) for name, ranges in bounds.by_name.items()],
        together=[_floors_facts(floors) for floors in bounds.together],
        unmeasured={python: without_credentials(why) for python, why in bounds.unmeasured.items()},
        notes=[without_credentials(note) for note in bounds.notes],
    )


def _revision(bounds: Bounds, package: str) -> str | None:
    """Returns the revision of the project's code that was measured, if any record has one."""
    for found in bounds.ranges:
        for record in found.records.values():
            revision = measured_code(record, package).revision
            if revision:
                return revision
    return None


def _dependency_facts(name: str, ranges: Sequence[FoundRange]) -> DependencyFacts:
    strictest = _range_facts(max(ranges, key=_strictness))
    return DependencyFacts(name=name, pythons=[_range_facts(found) for found in ranges], **dict(strictest))


def _strictness(found: FoundRange) -> tuple[int, Version]:
    """Ranks a Python first by how bad its answer is, and then by the floor that it needs."""
    return list(Holds).index(found.holds), Version(found.correction.floor or "0")


def _range_facts(found: FoundRange) -> RangeFacts:
    working = found.working
    reasons = {version: attempt.reason for version, attempt in found.attempts.items() if version not in working}
    return RangeFacts(
        python=found.python,
        declared=spell(found.declared),
        oldest_working=working[0] if working else None,
        newest_working=working[-1] if working else None,
        newest_release=found.releases[-1] if found.releases else None,
        declared_holds=_HOLDS[found.holds],
        suggested=found.suggested,
        corrected=found.corrected,
        below=found.below,
        above=found.above,
        failing=found.failing,
        undecided={version: reasons[version] for version in found.undecided},
        reasons=reasons,
        sampled=bool(found.untried),
        untried=len(found.untried),
        not_built=found.not_built,
        needless_holes=found.needless_holes,
        skipping=found.skipping,
        unused=found.unused,
        floor_installs=not found.dead_floor,
        dead_floor=found.dead_floor,
        work_in_their_day=found.own_day,
        cells={version: record.id for version, record in found.records.items()},
    )


def _floors_facts(floors: FloorsTogether) -> FloorsFacts:
    attempt = floors.attempt
    works = _WORKS[attempt.mark]
    return FloorsFacts(
        python=floors.python,
        floors=floors.floors,
        declared=floors.is_declared,
        works=works,
        reason=None if works else attempt.reason,
        culprits=floors.culprits,
        cell=attempt.record.id if attempt.record else None,
    )
