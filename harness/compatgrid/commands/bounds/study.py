"""Searches each dependency on each Python, and joins the answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
from compatgrid.commands.bounds.ranges import admits, has_floor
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
from compatgrid.search.line import Mark
from compatgrid.search.trials import describe


@dataclass(frozen=True, kw_only=True)
class BoundsOptions:
    only: Sequence[str] = ()
    coverage: Coverage = Coverage.CLAIMED
    confirm: int = 2


def find_bounds(runner: CellRunner, results: Path, cells: Sequence[Cell], axis: str, options: BoundsOptions) -> Bounds:
    """`cells` are one for each Python, oldest first, with the project on `axis`."""
    runner.keep_to_one_kind(cells)
    check_extras(runner, cells, axis)
    unmeasured, readable = {}, []
    notes: list[str] = []
    for cell in cells:
        try:
            project = read_dependencies(runner, cell, axis)
            readable.append(PinnedProject(runner, results, cell, project, options.confirm))
        except (Unrunnable, HarnessError):
            unmeasured[cell.python] = f"{axis} {describe(runner.measure(cell))}"
    projects = [pinned.project for pinned in readable]
    names = _chosen(projects, options.only, axis)
    supported = _supported(runner, cells[0], projects)
    ranges: list[FoundRange] = []
    measured = []
    for pinned in readable:
        try:
            found = _search(pinned, names, supported, {found.name: found.boundaries for found in ranges}, options)
        except HarnessError as error:
            unmeasured[pinned.cell.python] = f"{axis} could not be measured ({error})"
            continue
        if found is None:
            unmeasured[pinned.cell.python] = _why_unmeasured(pinned, axis)
            continue
        ranges += found
        measured.append(pinned)
        notes += _notes_on_reference(pinned, names) if found else ()
    by_python = {pinned.cell.python: pinned for pinned in measured}
    if options.coverage is Coverage.SAMPLE:
        ranges = [_cross_checked(by_python[found.python], found, ranges, supported) for found in ranges]
    ranges = [_with_dead_floor(runner, cells[0], found, ranges, supported) for found in ranges]
    minors = {pinned.project.target.markers["python_version"] for pinned in measured}
    others = [target for target in supported if target.markers["python_version"] not in minors]
    ranges = [_with_other_pythons(runner, cells[0], found, others) for found in ranges]
    together: list[FloorsTogether] = []
    for pinned in measured:
        together += floors_together(pinned, [found for found in ranges if found.python == pinned.cell.python])
    blamed = {(floors.python, name) for floors in together if floors.is_declared for name in floors.culprits}
    untested = {n: why for p in projects for n, why in p.untested.items() if n not in names and not options.only}
    return Bounds(
        project=f"{axis} {projects[0].version}" if projects else axis,
        as_of=cells[0].settings.as_of,
        pythons=[pinned.cell.python for pinned in measured],
        ranges=[replace(found, fails_with_others=(found.python, found.name) in blamed) for found in ranges],
        together=together,
        unmeasured=unmeasured,
        notes=[*notes, *(f"{name} was not tested: {why}." for name, why in untested.items())],
        runs=sum(pinned.trials.runs for pinned in readable),
    )


def _chosen(projects: Sequence[Dependencies], only: Sequence[str], axis: str) -> list[str]:
    names = sorted({name for project in projects for name in project.ranges})
    for name in only if projects else ():
        if name not in names:
            if why := next((project.untested[name] for project in projects if name in project.untested), None):
                raise UsageError(f"--only {name}: {why}")
            hint = f"(an extra's dependencies need --of '{package_of(axis)}[EXTRA]'){did_you_mean(name, names)}"
            raise UsageError(f"--only: {axis} does not depend on {name} {hint}")
    return list(only) or names


def _supported(runner: CellRunner, cell: Cell, projects: Sequence[Dependencies]) -> list[Target]:
    """The Pythons that were selected, and the others that requires-python allows. With none stated, it allows all."""
    targets = [project.target for project in projects]
    if not projects:
        return targets
    versions = projects[0].python.filter(runner.catalog.versions("python", cell))
    newest = {Version(version).minor: version for version in versions}
    return [*targets, *(Target(version, targets[0].platform) for version in newest.values())]


def _search(
    pinned: PinnedProject,
    names: Sequence[str],
    supported: Sequence[Target],
    hints: Mapping[str, Sequence[str]],
    options: BoundsOptions,
) -> list[FoundRange] | None:
    """None if nothing was found that works on this Python."""
    project, names = pinned.project, [name for name in names if name in pinned.project.ranges]
    if not names:
        return []

    def releases(name: str) -> list[Release]:
        return releases_of(pinned.runner, pinned.cell, name, pinned.reference.record.installed.get(name))

    def search(name: str) -> FoundRange:
        return search_dependency(pinned, name, releases(name), supported, hints.get(name, ()), options.coverage)

    def line(name: str) -> list[Release]:
        return [release for release in releases(name) if is_ready(release, project.target)]

    if not pinned.reference.ran_through and pinned.reference.record.status is Status.FAIL:
        lines = {name: line(name) for name in project.ranges}
        pinned.held = repair(pinned, lines, names, linear=options.coverage is Coverage.DECLARED)
    if pinned.reference.ran_through and pinned.reference.failing:
        # The floors are tried in any case, so they may as well come first.
        inside = {name: [r.version for r in line(name) if admits(project.ranges[name], r.version)] for name in names}
        improve(pinned, [{name: versions[0]} for name, versions in inside.items() if versions])
    while pinned.reference.ran_through:
        found = {}
        for name in filter(pinned.held.__contains__, names):
            found[name] = search(name)
            # The others are tried beside the newest release that works, as a corrected range would give.
            pinned.held = {**pinned.held, name: (_declared_working(found[name]) or [pinned.held[name]])[-1]}
        rest = [name for name in names if name not in found]
        found |= zip(rest, in_parallel(search, rest, pinned.runner.jobs), strict=True)
        if not improve(pinned, [{name: v} for name in names for v in _declared_working(found[name])]):
            return [found[name] for name in names]
    return None


def _cross_checked(
    pinned: PinnedProject, found: FoundRange, ranges: Sequence[FoundRange], supported: Sequence[Target]
) -> FoundRange:
    """Tries the releases that failed on another Python on this one too, if sampling skipped them here."""
    failing = {version for other in ranges if other.name == found.name for version in other.marked(Mark.BAD)}
    if not (missed := sorted(failing & found.untried, key=Version)):
        return found
    releases = releases_of(pinned.runner, pinned.cell, found.name, pinned.reference.record.installed[found.name])
    return search_dependency(pinned, found.name, releases, supported, [*found.attempts, *missed], Coverage.SAMPLE)


def _declared_working(found: FoundRange) -> list[str]:
    return [version for version in found.working if admits(found.declared, version)]


def _why_unmeasured(pinned: PinnedProject, axis: str) -> str:
    record = pinned.reference.record
    tried = ", also with other releases of its dependencies" if record.status is Status.FAIL else ""
    stopped = ". pytest stopped at that failure, so pass it --maxfail=0 to run the other tests" * record.stopped_early
    return f"{axis} {describe(record)}{tried}{stopped}; see `compatgrid show {record.id}`"


def _notes_on_reference(pinned: PinnedProject, names: Sequence[str]) -> Iterator[str]:
    start = f"On Python {pinned.cell.python},"
    if pinned.held and {*names, *pinned.held} != {names[0]}:
        pins = " and ".join(f"{name} {version}" for name, version in pinned.held.items())
        yield (
            f"{start} the scenario failed with the newest declared releases,"
            f" so the other dependencies were tried with {pins}."
        )
    if failing := sorted(pinned.reference.failing):
        yield (
            f"{start} {plural(len(failing), 'test')} failed before any dependency was changed and did not count,"
            f" such as {failing[0]}."
        )


def _with_other_pythons(runner: CellRunner, cell: Cell, found: FoundRange, others: Sequence[Target]) -> FoundRange:
    releases = releases_of(runner, cell, found.name, None)
    return replace(found, other_pythons={t: [r.version for r in releases if t.best(r.files)] for t in others})


def _with_dead_floor(
    runner: CellRunner, cell: Cell, found: FoundRange, ranges: Sequence[FoundRange], supported: Sequence[Target]
) -> FoundRange:
    """Marks a floor that has no wheel for any supported Python, and that built on none of those that were tried."""
    alike = [other for other in ranges if (other.name, other.declared) == (found.name, found.declared)]
    inside = [r for r in releases_of(runner, cell, found.name, None) if admits(found.declared, r.version)]
    if not (has_floor(found.declared) and inside) or has_wheel(inside[0], supported):
        return found
    floor, attempts = inside[0].version, [other.attempts.get(inside[0].version) for other in alike]
    built = [attempt for attempt in attempts if attempt]
    if any(not attempt.record or attempt.record.status is not Status.UNAVAILABLE for attempt in built):
        return found
    if not built and any(target.best(inside[0].files) for target in supported):
        return found  # it may build on a Python that was not tried
    possible = {v for other in alike for v, a in other.attempts.items() if a.undecided or a.mark is not Mark.OTHER}
    live = next((r.version for r in inside if r.version in possible or has_wheel(r, supported)), None)
    return replace(found, dead_floor=floor, live_floor=live)
