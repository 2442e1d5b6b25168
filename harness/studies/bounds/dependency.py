"""Finds the range of one dependency on one Python."""

from collections.abc import Sequence
from dataclasses import replace

from harness.model.releases import Release
from harness.model.status import Status
from harness.model.target import Target
from harness.studies.bounds.judging import Attempt
from harness.studies.bounds.project import has_wheel, is_ready
from harness.studies.bounds.ranges import admits, has_floor, is_hole
from harness.studies.bounds.result import FoundRange, OwnDay
from harness.studies.bounds.scan import Scan
from harness.studies.bounds.trials import PinnedTrials
from harness.studies.search.line import Bracket, Mark, narrow
from harness.studies.search.trials import MOST_ERRORS

MOST_HOLES = 3  # of those that the project declares, so many are tried


def search_dependency(
    trials: PinnedTrials,
    name: str,
    releases: Sequence[Release],
    supported: Sequence[Target],
    hints: Sequence[str],
    *,
    linear: bool,
) -> FoundRange:
    """`hints` are releases to try first, such as the boundaries that were found on another Python."""
    declared, target = trials.project.ranges[name], trials.project.target
    working = trials.reference.record.installed[name]
    floor = next((r for r in releases if has_floor(declared) and admits(declared, r.version)), None)
    # Only a build can tell whether a floor with no wheel for any supported Python installs.
    to_build = floor if floor and not has_wheel(floor, supported) and target.best(floor.files) else None
    ready = [r for r in releases if is_ready(r, target) or r.version == working or r is to_build]
    # Source that is older than a release with no wheel here is as hopeless, so only the declared range merits it.
    gap = max((n for n, r in enumerate(releases) if target.lacks_wheel(r.files) and r not in ready), default=0)
    older = {r.version for r in releases[:gap] if not has_wheel(r, [target]) and not admits(declared, r.version)}
    ready = [release for release in ready if release.version not in older or release.version == working]
    line = [
        release.version for release in ready if release.version == working or not is_hole(declared, release.version)
    ]
    attempts = _scan(trials, name, line, working, hints, linear=linear)
    holes = [release.version for release in ready if release.version not in line][: None if linear else MOST_HOLES]
    found = FoundRange(
        name=name,
        python=trials.cell.python,
        target=target,
        declared=declared,
        attempts=attempts,
        releases=line,
        passed_over={r.version: _why_not(r, target) for r in releases if r not in ready},
        needless_holes=[version for version in holes if trials.attempt({name: version}).mark is Mark.GOOD],
    )
    if not found.marked(Mark.BAD):
        return replace(found, unused=trials.attempt({name: "none"}).mark is Mark.GOOD)
    return replace(found, own_day=_own_day(trials, found, releases))


def _scan(
    trials: PinnedTrials, name: str, line: Sequence[str], working: str, hints: Sequence[str], *, linear: bool
) -> dict[str, Attempt]:
    attempts: dict[str, Attempt] = {}
    admitted = [point for point, version in enumerate(line) if admits(trials.project.ranges[name], version)]

    def is_flaky() -> bool:
        return sum(attempt.flaky for attempt in attempts.values()) > 1  # one may be a release's fault

    def ask(point: int) -> Mark:
        # Errors outside the range, as from ancient source that needs a compiler, do not stop the search within it.
        side = [a for v, a in attempts.items() if (line.index(v) in admitted) == (point in admitted) and a.record]
        if sum(a.record is not None and a.record.status is Status.ERROR for a in side) >= MOST_ERRORS or is_flaky():
            attempts[line[point]] = Attempt(mark=Mark.OTHER).doubted(
                "was not tried, since other releases ended in errors or were flaky"
            )
        else:
            attempts[line[point]] = trials.attempt({name: line[point]})
        return attempts[line[point]].mark

    def confirm(point: int) -> Mark:
        attempts[line[point]] = trials.confirm({name: line[point]})
        return attempts[line[point]].mark

    points = [line.index(version) for version in hints if version in line]
    Scan(len(line), admitted, ask, confirm).run(line.index(working), points, linear=linear)
    if is_flaky() or not any(attempt.mark is Mark.GOOD for attempt in attempts.values()):
        for version, attempt in attempts.items():
            if attempt.mark is Mark.BAD:
                attempts[version] = attempt.doubted(
                    f"{attempt.said}, but that does not count, since the scenario is flaky or never passed"
                )
    return {version: attempts[version] for version in line if version in attempts}


def _why_not(release: Release, target: Target) -> str:
    python = target.markers["python_version"]
    return f"has no wheel for Python {python}" if target.best(release.files) else f"does not support Python {python}"


def _own_day(trials: PinnedTrials, found: FoundRange, releases: Sequence[Release]) -> OwnDay | None:
    """Finds old releases that fail today, but work with their own dependencies as of their release date.

    It searches down from the newest failing release below those that work, as far as the declared floor.
    """
    below = found.beyond(newer=False)
    if not below or below[0] not in found.marked(Mark.BAD):
        return None
    days = {release.version: (release.released or "")[:10] for release in releases}
    older = found.releases[: found.releases.index(below[0])]
    line = [below[0], *(version for version in reversed(older) if admits(found.declared, version))]

    def pins_for(version: str) -> dict[str, str]:
        return dict(trials.of_its_day(found.name, version, days[version])) if days[version] else {}

    def ask(points: Sequence[int]) -> list[Mark]:
        marks = (trials.attempt({**pins_for(line[point]), found.name: line[point]}).mark for point in points)
        return [Mark.GOOD if mark is Mark.GOOD else Mark.BAD for mark in marks]

    if not (pins := pins_for(line[0])) or ask([0]) != [Mark.GOOD]:
        return None
    *_, bracket = narrow(Bracket(good=0, bad=len(line)), ask)
    return OwnDay(oldest=line[bracket.good], newest=line[0], pins=pins)
