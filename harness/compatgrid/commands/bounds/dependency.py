"""Finds the range of one dependency on one Python."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from compatgrid.commands.bounds.declared_ranges import has_wheel, is_ready
from compatgrid.commands.bounds.judging import Attempt
from compatgrid.commands.bounds.pinned_project import PinnedProject
from compatgrid.commands.bounds.ranges import admits, has_floor, is_hole
from compatgrid.commands.bounds.result import FoundRange, OwnDay
from compatgrid.commands.bounds.scan import Coverage, Scan
from compatgrid.model.releases import Release
from compatgrid.model.status import Status
from compatgrid.model.target import Target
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
    attempts = _scan(pinned, name, line, working, hints, coverage)
    if coverage is not Coverage.DECLARED:
        holes = holes[:MOST_HOLES]
    others = [release for release in releases if release.version not in ready]
    found = FoundRange(
        name=name,
        python=pinned.cell.python,
        target=target,
        declared=declared,
        attempts=attempts,
        releases=line,
        passed_over={release.version: _why_not(release, target) for release in others},
        not_built=[r.version for r in others if admits(declared, r.version) and target.best(r.files)],
        needless_holes=[version for version in holes if pinned.attempt({name: version}).mark is Mark.GOOD],
    )
    if not found.marked(Mark.BAD):
        return replace(found, unused=pinned.attempt({name: "none"}).mark is Mark.GOOD)
    return replace(found, own_day=_own_day(pinned, found, releases))


def _worth_trying(
    releases: Sequence[Release], declared: SpecifierSet, working: str, target: Target, supported: Sequence[Target]
) -> list[str]:
    """The versions to try on this Python. Those that have wheels only for older Pythons can take hours to compile."""
    floor = next((release for release in releases if admits(declared, release.version)), None)
    chosen: list[Release] = []
    had_wheel = False
    for release in releases:
        had_wheel = had_wheel or has_wheel(release, [target])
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
            chosen = [
                older
                for older in chosen
                if older.version == working or has_wheel(older, [target]) or admits(declared, older.version)
            ]
    return [release.version for release in chosen]


def _scan(
    pinned: PinnedProject, name: str, line: Sequence[str], working: str, hints: Sequence[str], coverage: Coverage
) -> dict[str, Attempt]:
    """The attempt of each release on the line that was tried, oldest first."""
    attempts: dict[int, Attempt] = {}  # several threads add to it, so it is read through copies
    admitted = [point for point, version in enumerate(line) if admits(pinned.project.ranges[name], version)]

    def is_flaky() -> bool:
        return sum(attempt.flaky for attempt in attempts.copy().values()) > 1  # one may be a release's fault

    def has_too_many_errors(inside: bool) -> bool:
        """Errors outside the range, as from ancient source that needs a compiler, do not stop the search within it."""
        records = [attempt.record for point, attempt in attempts.copy().items() if (point in admitted) == inside]
        return sum(record.status is Status.ERROR for record in records if record) >= MOST_ERRORS

    def ask(point: int) -> Mark:
        inside = point in admitted
        pins = {name: line[point]}
        if has_too_many_errors(inside) or is_flaky():
            attempt = Attempt(mark=Mark.OTHER).doubted(
                "was not tried, since other releases ended in errors or were flaky"
            )
        else:
            attempt = pinned.attempt(pins)
        conflicts = attempt.record is not None and attempt.record.status is Status.CONFLICT
        if inside and conflicts and pinned.users_can_install(pins):
            attempt = attempt.doubted(f"installs with the project alone, but in the scenario it {attempt.said}")
        attempts[point] = attempt
        return attempt.mark

    def confirm(point: int) -> Mark:
        attempts[point] = pinned.confirm({name: line[point]})
        return attempts[point].mark

    points = [line.index(version) for version in hints if version in line]
    Scan(len(line), admitted, ask, confirm, pinned.runner.jobs).run(line.index(working), coverage, points)
    if is_flaky() or not any(attempt.mark is Mark.GOOD for attempt in attempts.values()):
        for point, attempt in attempts.items():
            if attempt.mark is Mark.BAD:
                attempts[point] = attempt.doubted(
                    f"{attempt.said}, but that does not count, since the scenario is flaky or never passed"
                )
    return {line[point]: attempts[point] for point in sorted(attempts)}


def _why_not(release: Release, target: Target) -> str:
    python = target.markers["python_version"]
    return f"has no wheel for Python {python}" if target.best(release.files) else f"does not support Python {python}"


def _own_day(pinned: PinnedProject, found: FoundRange, releases: Sequence[Release]) -> OwnDay | None:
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
        return dict(pinned.of_its_day(found.name, version, days[version])) if days[version] else {}

    def ask(points: Sequence[int]) -> list[Mark]:
        marks = (pinned.attempt({**pins_for(line[point]), found.name: line[point]}).mark for point in points)
        return [Mark.GOOD if mark is Mark.GOOD else Mark.BAD for mark in marks]

    pins = pins_for(line[0])
    if not pins or ask([0]) != [Mark.GOOD]:
        return None
    bracket = narrowest(Bracket(good=0, bad=len(line)), ask)
    return OwnDay(oldest=line[bracket.good], newest=line[0], pins=pins)
