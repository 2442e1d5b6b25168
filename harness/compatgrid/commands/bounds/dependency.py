"""Finds the range of one dependency on one Python."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from compatgrid.commands.bounds.declared_ranges import has_wheel, is_ready
from compatgrid.commands.bounds.judging import Attempt
from compatgrid.commands.bounds.pinned_project import PinnedProject, Pins
from compatgrid.commands.bounds.ranges import admits, admitted, has_floor, is_hole
from compatgrid.commands.bounds.result import FoundRange
from compatgrid.commands.bounds.scan import Coverage, Scan
from compatgrid.model.releases import Release
from compatgrid.model.status import Status
from compatgrid.model.target import Target
from compatgrid.results.bounds_facts import OwnDay
from compatgrid.search.line import Bracket, Mark, narrowest
from compatgrid.search.trials import MOST_ERRORS

MOST_HOLES = 3  # of those that the project declares, so many are tried


def search_dependency(
    pinned: PinnedProject,
    name: str,
    releases: Sequence[Release],
    supported: Sequence[Target],
    hints: Sequence[str],
    coverage: Coverage,
) -> FoundRange:
    """Tries a dependency's releases. `hints` come first, such as the boundaries that were found on another Python."""
    declared = pinned.project.ranges[name]
    target = pinned.project.target
    working = pinned.reference.record.installed[name]
    ready = _worth_trying(releases, declared, working, target, supported)
    holes = [version for version in ready if version != working and is_hole(declared, version)]
    line = [version for version in ready if version not in holes]
    attempts = _LineOfReleases(pinned, name, line).scan(working, hints, coverage)

    if coverage is not Coverage.DECLARED:
        holes = holes[:MOST_HOLES]
    needless_holes = [version for version in holes if pinned.works_with({name: version})]

    passed_over = {}
    not_built = []
    for release in releases:
        if release.version in ready:
            continue
        passed_over[release.version] = _why_not(release, target)
        if admits(declared, release.version) and target.best(release.files):
            not_built.append(release.version)

    found = FoundRange(
        name=name,
        python=pinned.cell.python,
        target=target,
        declared=declared,
        attempts=attempts,
        releases=line,
        passed_over=passed_over,
        not_built=not_built,
        needless_holes=needless_holes,
    )
    if not found.failing:
        return replace(found, unused=pinned.works_with({name: "none"}))
    return replace(found, own_day=_own_day(pinned, found, releases))


def _worth_trying(
    releases: Sequence[Release], declared: SpecifierSet, working: str, target: Target, supported: Sequence[Target]
) -> list[str]:
    """The versions to try on this Python. Those that have wheels only for older Pythons can take hours to compile."""
    floor = next((release for release in releases if admits(declared, release.version)), None)

    def stays_worth_trying(release: Release) -> bool:
        return release.version == working or has_wheel(release, [target]) or admits(declared, release.version)

    chosen: list[Release] = []
    had_wheel = False
    for release in releases:
        if has_wheel(release, [target]):
            had_wheel = True
        if release.version == working or is_ready(release, target):
            chosen.append(release)
        elif not target.best(release.files):
            continue
        elif had_wheel and admits(declared, release.version):
            chosen.append(release)  # it is of this Python's time, so pip would compile it for a user
        elif release is floor and has_floor(declared) and not has_wheel(release, supported):
            chosen.append(release)  # only a build can tell whether this floor installs anywhere
        else:
            # Source that is older than a release with no wheel here is as hopeless, unless the range declares it.
            chosen = [older for older in chosen if stays_worth_trying(older)]
    return [release.version for release in chosen]


class _LineOfReleases:
    """Runs the releases that a `Scan` asks for. A point is a release's place in `versions`."""

    def __init__(self, pinned: PinnedProject, name: str, versions: Sequence[str]) -> None:
        self._pinned = pinned
        self._name = name
        self._versions = versions
        declared = pinned.project.ranges[name]
        self._admitted = [point for point, version in enumerate(versions) if admits(declared, version)]
        self._attempts: dict[int, Attempt] = {}  # several threads add to it, so it is read through copies

    def scan(self, working: str, hints: Sequence[str], coverage: Coverage) -> dict[str, Attempt]:
        """Searches outwards from a release that works. Returns the attempt of each that was tried, oldest first."""
        versions = self._versions
        hinted_points = [versions.index(version) for version in hints if version in versions]
        scan = Scan(len(versions), self._admitted, self._try, self._confirm, self._pinned.runner.jobs)
        scan.run(versions.index(working), coverage, hinted_points)

        ever_passed = any(attempt.mark is Mark.GOOD for attempt in self._attempts.values())
        failures_count = ever_passed and not self._is_flaky()
        by_version = {}
        for point in sorted(self._attempts):
            attempt = self._attempts[point]
            if attempt.mark is Mark.BAD and not failures_count:
                reason = f"{attempt.reason}, but that does not count, since the scenario is flaky or never passed"
                attempt = attempt.as_undecided(reason)
            by_version[versions[point]] = attempt
        return by_version

    def _try(self, point: int) -> Mark:
        self._attempts[point] = self._attempt(point)
        return self._attempts[point].mark

    def _confirm(self, point: int) -> Mark:
        self._attempts[point] = self._pinned.confirm({self._name: self._versions[point]})
        return self._attempts[point].mark

    def _attempt(self, point: int) -> Attempt:
        is_declared = point in self._admitted
        if self._has_too_many_errors(declared=is_declared) or self._is_flaky():
            reason = "was not tried, since other releases ended in errors or were flaky"
            return Attempt(mark=Mark.OTHER, reason=reason, undecided=True)
        pins = {self._name: self._versions[point]}
        attempt = self._pinned.attempt(pins)
        if is_declared and attempt.status is Status.CONFLICT and self._pinned.users_can_install(pins):
            return attempt.as_undecided(f"installs with the project alone, but in the scenario it {attempt.reason}")
        return attempt

    def _is_flaky(self) -> bool:
        """Whether the scenario itself is flaky. One flaky release may be that release's fault."""
        return sum(attempt.flaky for attempt in self._attempts.copy().values()) > 1

    def _has_too_many_errors(self, *, declared: bool) -> bool:
        """Whether too many of the declared releases ended in errors, or too many of the others.

        They are counted apart, so that ancient source that needs a compiler does not stop the search within the range.
        """
        errors = 0
        for point, attempt in self._attempts.copy().items():
            is_declared = point in self._admitted
            if is_declared == declared and attempt.status is Status.ERROR:
                errors += 1
        return errors >= MOST_ERRORS


def _why_not(release: Release, target: Target) -> str:
    """Says why a release is not worth trying on this Python."""
    python = target.markers["python_version"]
    if target.best(release.files):
        return f"has no wheel for Python {python}"
    return f"does not support Python {python}"


def _own_day(pinned: PinnedProject, found: FoundRange, releases: Sequence[Release]) -> OwnDay | None:
    """Finds old releases that fail today, but work with their own dependencies as of their release date.

    It searches down from the newest failing release below those that work, as far as the declared floor.
    """
    below = found.below
    if below is None or below.version not in found.failing:
        return None
    newest = below.version
    older = found.releases[: found.releases.index(newest)]
    line = [newest, *reversed(admitted(found.declared, older))]
    release_times = {release.version: release.released for release in releases}

    def pins_of_its_day(version: str) -> Pins:
        released = release_times[version]
        if not released:
            return {}
        return pinned.of_its_day(found.name, version, day=released[:10])

    def works_in_its_day(version: str) -> bool:
        return pinned.works_with({**pins_of_its_day(version), found.name: version})

    def ask(points: Sequence[int]) -> list[Mark]:
        return [Mark.GOOD if works_in_its_day(line[point]) else Mark.BAD for point in points]

    pins = pins_of_its_day(newest)
    if not pins or not works_in_its_day(newest):
        return None
    bracket = narrowest(Bracket(good=0, bad=len(line)), ask)
    return OwnDay(oldest=line[bracket.good], newest=newest, pins=pins)
