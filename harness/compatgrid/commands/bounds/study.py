"""Searches each dependency on each Python, and joins the answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unrunnable, UsageError, did_you_mean
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import plural
from compatgrid.commands.bounds.declared_ranges import (
    Dependencies,
    check_extras,
    has_wheel,
    is_ready,
    read_dependencies,
    releases_of,
)
from compatgrid.commands.bounds.dependency import search_dependency
from compatgrid.commands.bounds.pinned_project import PinnedProject
from compatgrid.commands.bounds.ranges import admits, admitted, has_floor
from compatgrid.commands.bounds.reference import improve, repair
from compatgrid.commands.bounds.result import Bounds, FloorsTogether, FoundRange
from compatgrid.commands.bounds.scan import Coverage
from compatgrid.commands.bounds.together import floors_together
from compatgrid.model.axes import package_of
from compatgrid.model.cell import Cell
from compatgrid.model.releases import Release
from compatgrid.model.status import Status
from compatgrid.model.target import Target
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.search.trials import describe


@dataclass(frozen=True, kw_only=True)
class BoundsOptions:
    only: Sequence[str] = ()
    coverage: Coverage = Coverage.CLAIMED
    confirm: int = 2


def find_bounds(runner: CellRunner, results: Path, cells: Sequence[Cell], axis: str, options: BoundsOptions) -> Bounds:
    """Measures the project's ranges. `cells` are one for each Python, oldest first, with the project on `axis`."""
    runner.keep_to_one_kind(cells)
    check_extras(runner, cells, axis)
    readable, unreadable = _read_projects(runner, results, cells, axis, options)
    projects = [pinned.project for pinned in readable]
    names = _chosen(projects, options.only, axis)
    supported = _supported(runner, cells[0], projects)

    searched = _search_each_python(readable, names, supported, axis, options)
    ranges = searched.ranges
    if options.coverage is Coverage.SAMPLE:
        ranges = _cross_checked(searched.measured, ranges, supported)
    ranges = [_with_dead_floor(runner, cells[0], found, ranges, supported) for found in ranges]
    others = _not_measured(supported, searched.measured)
    ranges = [_with_other_pythons(runner, cells[0], found, others) for found in ranges]
    together = _floors_on_each_python(searched.measured, ranges)

    notes = searched.notes
    if not options.only:
        notes += _notes_on_untested(projects, names)
    return Bounds(
        project=f"{axis} {projects[0].version}" if projects else axis,
        as_of=cells[0].settings.as_of,
        pythons=[pinned.cell.python for pinned in searched.measured],
        ranges=_blaming_floors(ranges, together),
        together=together,
        unmeasured=unreadable | searched.unmeasured,
        notes=notes,
        runs=sum(pinned.trials.runs for pinned in readable),
    )


def _read_projects(
    runner: CellRunner, results: Path, cells: Sequence[Cell], axis: str, options: BoundsOptions
) -> tuple[list[PinnedProject], dict[str, str]]:
    """The project on each Python where its metadata can be read, and the other Pythons with the reason."""
    readable = []
    unreadable = {}
    for cell in cells:
        try:
            project = read_dependencies(runner, cell, axis)
        except (Unrunnable, HarnessError):
            unreadable[cell.python] = f"{axis} {describe(runner.measure(cell))}"
        else:
            readable.append(PinnedProject(runner, results, cell, project, options.confirm))
    return readable, unreadable


class _NothingWorks(Exception):
    """On this Python, no releases were found with which the scenario runs to its end."""


@dataclass
class _Searched:
    """What the searches on all Pythons found."""

    ranges: list[FoundRange] = field(default_factory=list)
    measured: list[PinnedProject] = field(default_factory=list)
    unmeasured: dict[str, str] = field(default_factory=dict)  # the Pythons on which nothing worked, and why
    notes: list[str] = field(default_factory=list)


def _search_each_python(
    readable: Sequence[PinnedProject],
    names: Sequence[str],
    supported: Sequence[Target],
    axis: str,
    options: BoundsOptions,
) -> _Searched:
    """Takes the Pythons in turn, so that each can start from the boundaries found on the one before."""
    searched = _Searched()
    for pinned in readable:
        hints = {found.name: found.boundaries for found in searched.ranges}
        try:
            ranges = _search(pinned, names, supported, hints, options)
        except HarnessError as error:
            searched.unmeasured[pinned.cell.python] = f"{axis} could not be measured ({error})"
            continue
        except _NothingWorks:
            searched.unmeasured[pinned.cell.python] = _why_unmeasured(pinned, axis)
            continue
        searched.measured.append(pinned)
        if ranges:
            searched.ranges += ranges
            searched.notes += _notes_on_reference(pinned, names)
    return searched


def _not_measured(supported: Sequence[Target], measured: Sequence[PinnedProject]) -> list[Target]:
    minors = {pinned.project.target.markers["python_version"] for pinned in measured}
    return [target for target in supported if target.markers["python_version"] not in minors]


def _floors_on_each_python(measured: Sequence[PinnedProject], ranges: Sequence[FoundRange]) -> list[FloorsTogether]:
    together: list[FloorsTogether] = []
    for pinned in measured:
        on_this_python = [found for found in ranges if found.python == pinned.cell.python]
        together += floors_together(pinned, on_this_python)
    return together


def _blaming_floors(ranges: Sequence[FoundRange], together: Sequence[FloorsTogether]) -> list[FoundRange]:
    """Marks the ranges whose declared floor fails together with another."""
    blamed: set[tuple[str, str]] = set()
    for floors in together:
        if floors.is_declared:
            blamed.update((floors.python, name) for name in floors.culprits)
    return [replace(found, fails_with_others=(found.python, found.name) in blamed) for found in ranges]


def _notes_on_untested(projects: Sequence[Dependencies], tested: Sequence[str]) -> list[str]:
    untested: dict[str, str] = {}
    for project in projects:
        untested.update(project.untested)
    return [f"{name} was not tested: {why}." for name, why in untested.items() if name not in tested]


def _chosen(projects: Sequence[Dependencies], only: Sequence[str], axis: str) -> list[str]:
    """The dependencies to test: those of `--only`, which must exist, or else all."""
    declared: set[str] = set()
    for project in projects:
        declared.update(project.ranges)
    if projects:
        for name in only:
            if name not in declared:
                raise _not_a_dependency(name, projects, axis, declared)
    return list(only) or sorted(declared)


def _not_a_dependency(name: str, projects: Sequence[Dependencies], axis: str, declared: set[str]) -> UsageError:
    for project in projects:
        if name in project.untested:
            return UsageError(f"--only {name}: {project.untested[name]}")
    hint = f"(an extra's dependencies need --of '{package_of(axis)}[EXTRA]'){did_you_mean(name, declared)}"
    return UsageError(f"--only: {axis} does not depend on {name} {hint}")


def _supported(runner: CellRunner, cell: Cell, projects: Sequence[Dependencies]) -> list[Target]:
    """The Pythons that were selected, and the others that requires-python allows. With none stated, it allows all."""
    targets = [project.target for project in projects]
    if not projects:
        return targets
    versions = projects[0].python.filter(runner.catalog.versions("python", cell))
    newest_of_each_minor = {Version(version).minor: version for version in versions}
    others = [Target(version, targets[0].platform) for version in newest_of_each_minor.values()]
    return targets + others


def _search(
    pinned: PinnedProject,
    names: Sequence[str],
    supported: Sequence[Target],
    hints: Mapping[str, Sequence[str]],
    options: BoundsOptions,
) -> list[FoundRange]:
    """Finds each dependency's range on one Python. Raises _NothingWorks."""
    names = [name for name in names if name in pinned.project.ranges]
    if not names:
        return []

    def search(name: str) -> FoundRange:
        releases = _releases(pinned, name)
        return search_dependency(pinned, name, releases, supported, hints.get(name, ()), options.coverage)

    _find_reference(pinned, names, options)
    while pinned.reference.ran_through:
        # Those that are held come first and in turn, since the others are tried beside their newest working release.
        found = {}
        for name in names:
            if name in pinned.held:
                found[name] = search(name)
                _hold_newest_working(pinned, found[name])
        rest = [name for name in names if name not in found]
        for found_range in in_parallel(search, rest, pinned.runner.jobs):
            found[found_range.name] = found_range

        ranges = [found[name] for name in names]
        if not improve(pinned, _working_pins(ranges)):  # a better reference calls for a new search
            return ranges
    raise _NothingWorks


def _find_reference(pinned: PinnedProject, names: Sequence[str], options: BoundsOptions) -> None:
    """Holds older releases, if the scenario fails with the newest and does better with those."""
    if not pinned.reference.ran_through and pinned.reference.record.status is Status.FAIL:
        lines = {name: _ready_releases(pinned, name) for name in pinned.project.ranges}
        pinned.held = repair(pinned, lines, names, linear=options.coverage is Coverage.DECLARED)
    if pinned.reference.ran_through and pinned.reference.failing:
        # The floors are tried in any case, so they may as well come first.
        floors = []
        for name in names:
            inside = _releases_in(pinned.project.ranges[name], _ready_releases(pinned, name))
            if inside:
                floors.append({name: inside[0].version})
        improve(pinned, floors)


def _hold_newest_working(pinned: PinnedProject, found: FoundRange) -> None:
    """The other dependencies are tried beside the newest release that works, as a corrected range would give."""
    working = _declared_working(found)
    if working:
        pinned.held = {**pinned.held, found.name: working[-1]}


def _working_pins(ranges: Sequence[FoundRange]) -> list[dict[str, str]]:
    pins = []
    for found in ranges:
        pins += [{found.name: version} for version in _declared_working(found)]
    return pins


def _releases(pinned: PinnedProject, name: str) -> list[Release]:
    return releases_of(pinned.runner, pinned.cell, name, pinned.reference.record.installed.get(name))


def _ready_releases(pinned: PinnedProject, name: str) -> list[Release]:
    return [release for release in _releases(pinned, name) if is_ready(release, pinned.project.target)]


def _releases_in(declared: SpecifierSet, releases: Sequence[Release]) -> list[Release]:
    return [release for release in releases if admits(declared, release.version)]


def _cross_checked(
    measured: Sequence[PinnedProject], ranges: Sequence[FoundRange], supported: Sequence[Target]
) -> list[FoundRange]:
    """Tries each release that failed on one Python on the others too, where sampling skipped it."""
    by_python = {pinned.cell.python: pinned for pinned in measured}
    failing: dict[str, set[str]] = {}
    for found in ranges:
        failing.setdefault(found.name, set()).update(found.failing)

    checked = []
    for found in ranges:
        missed = sorted(failing[found.name] & found.untried, key=Version)
        if not missed:
            checked.append(found)
            continue
        pinned = by_python[found.python]
        releases = _releases(pinned, found.name)
        hints = [*found.attempts, *missed]
        checked.append(search_dependency(pinned, found.name, releases, supported, hints, Coverage.SAMPLE))
    return checked


def _declared_working(found: FoundRange) -> list[str]:
    return admitted(found.declared, found.working)


def _why_unmeasured(pinned: PinnedProject, axis: str) -> str:
    record = pinned.reference.record
    why = f"{axis} {describe(record)}"
    if record.status is Status.FAIL:
        why += ", also with other releases of its dependencies"
    if record.stopped_early:
        why += ". pytest stopped at that failure, so pass it --maxfail=0 to run the other tests"
    return f"{why}; see `compatgrid show {record.id}`"


def _notes_on_reference(pinned: PinnedProject, names: Sequence[str]) -> Iterator[str]:
    start = f"On Python {pinned.cell.python},"
    has_other_dependencies = len({*names, *pinned.held}) > 1
    if pinned.held and has_other_dependencies:
        pins = " and ".join(f"{name} {version}" for name, version in pinned.held.items())
        yield (
            f"{start} the scenario failed with the newest declared releases,"
            f" so the other dependencies were tried with {pins}."
        )
    failing = sorted(pinned.reference.failing)
    if failing:
        yield (
            f"{start} {plural(len(failing), 'test')} failed before any dependency was changed and did not count,"
            f" such as {failing[0]}."
        )


def _with_other_pythons(runner: CellRunner, cell: Cell, found: FoundRange, others: Sequence[Target]) -> FoundRange:
    """Adds the releases that have a file for each Python that was not measured."""
    releases = releases_of(runner, cell, found.name, None)
    installable: dict[Target, list[str]] = {}
    for target in others:
        installable[target] = [release.version for release in releases if target.best(release.files)]
    return replace(found, other_pythons=installable)


def _with_dead_floor(
    runner: CellRunner, cell: Cell, found: FoundRange, ranges: Sequence[FoundRange], supported: Sequence[Target]
) -> FoundRange:
    """Marks a floor that installs on no supported Python, and finds the release to put in its place."""
    alike = [other for other in ranges if other.name == found.name and other.declared == found.declared]
    inside = _releases_in(found.declared, releases_of(runner, cell, found.name, None))
    if not has_floor(found.declared) or not inside:
        return found
    floor = inside[0]
    if not _installs_nowhere(floor, alike, supported):
        return found
    return replace(found, dead_floor=floor.version, live_floor=_first_that_may_install(inside, alike, supported))


def _installs_nowhere(release: Release, ranges: Sequence[FoundRange], supported: Sequence[Target]) -> bool:
    """Whether it has no wheel for any supported Python, and built on none of those that were tried."""
    if has_wheel(release, supported):
        return False
    attempts = [found.attempts[release.version] for found in ranges if release.version in found.attempts]
    if not attempts:  # it may build on a Python that was not tried
        return not any(target.best(release.files) for target in supported)
    return all(attempt.status is Status.UNAVAILABLE for attempt in attempts)


def _first_that_may_install(
    releases: Sequence[Release], ranges: Sequence[FoundRange], supported: Sequence[Target]
) -> str | None:
    possible: set[str] = set()
    for found in ranges:
        possible.update(found.working, found.failing, found.undecided)
    for release in releases:
        if release.version in possible or has_wheel(release, supported):
            return release.version
    return None
