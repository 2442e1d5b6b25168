"""Bisects one axis of a cell: a package, a build tool, Python, or any other."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from packaging.version import Version

from compatgrid.commands.bisect.among_build_tools import check_tool_pin
from compatgrid.commands.bisect.axis_values import AxisValues
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.commands.bisect.over_build_tool import build_to_vary, built_with
from compatgrid.commands.bisect.releases_between import Releases
from compatgrid.commands.bisect.result import Bisection, Untested
from compatgrid.model.axes import WRITER, is_python, is_version, split_python
from compatgrid.model.cell import Cell
from compatgrid.model.status import Status
from compatgrid.search.line import Mark
from compatgrid.search.pinning import pinned


def bisect_axis(
    bisector: Bisector, cell: Cell, axis: str, good: str, bad: str, listed: Sequence[str]
) -> Iterator[Bisection]:
    """Finds the axis's first bad value, and yields each narrower finding on the way.

    An axis that has no releases, such as env.NAME, is searched along the values `listed` for it in the matrix.
    """
    releases = Releases(bisector, axis, cell)
    values = AxisValues(bisector.runner.catalog, cell, axis, releases).between(good, bad, listed)
    line = releases.candidates(values, partial(_cell_with, cell, axis))
    build = None
    if _may_matter_only_to_a_build(bisector, releases.name, line):
        build = build_to_vary(bisector, cell, releases.name, values)
    if build:
        releases = build.releases
        line = build.line

    bisector.check_ends(line[0], line[-1])
    finding = yield from _narrow(releases, line)
    patches = _patches_to_search(bisector, cell, axis, releases, finding) if is_python(axis) else None
    if patches:
        line = patches
        finding = yield from _narrow(releases, line, finding.untested)

    boundary = finding.suspects[0]
    bisector.confirm([line[line.values.index(value)] for value in (boundary.old, boundary.new)])
    finding = replace(finding, culprits=(boundary,), suspects=())
    yield finding
    if build and build.holds_others:
        yield check_tool_pin(bisector, cell, finding)


def _cell_with(cell: Cell, axis: str, value: str, needed: Mapping[str, str]) -> Cell:
    """The cell with this value on the axis, and with the `needed` releases in the same environment."""
    varied = pinned(cell, {axis: value}, as_axes=True)
    owner, _ = varied.owner_of(axis)
    pins = [f"{name}=={version}" for name, version in needed.items()]
    with_pins = owner.vary(requirements=(*owner.settings.requirements, *pins))
    if owner is varied:
        return with_pins
    return varied.with_writer(with_pins).vary()


def _may_matter_only_to_a_build(bisector: Bisector, package: str, line: Candidates) -> bool:
    """Whether installing the package's two ends makes no difference, and it is a build tool in this cell.

    Installing comes first, since a package such as numpy can be both, and pip would not change the build.
    """
    if not (is_version(line.values[0]) and is_version(line.values[-1])):
        return False
    good, bad = bisector.ends(line[0], line[-1])
    if (good.status is Status.PASS) != (bad.status is Status.PASS):
        return False
    return bool(built_with(package, good.build_tools) or built_with(package, bad.build_tools))


def _narrow(
    releases: Releases, line: Candidates, untested: Sequence[Untested] = ()
) -> Generator[Bisection, None, Bisection]:
    for bracket in line.narrow():
        finding = Bisection(
            over=releases.name,
            last_good=line.values[bracket.good],
            first_bad=line.values[bracket.bad],
            suspects=(releases.change(line.values, bracket),),
            untested=(*untested, *line.untested()),
            good_cell=line.record(bracket.good),
            bad_cell=line.record(bracket.bad),
        )
        yield finding
    return finding


def _patches_to_search(
    bisector: Bisector, cell: Cell, axis: str, releases: Releases, finding: Bisection
) -> Candidates | None:
    """A minor version of Python runs as its newest patch, so the boundary may lie among the newer one's patches."""
    values = _older_minor_and_patches(finding, releases.versions)
    if not values:
        return None
    cell_with = partial(_cell_with, cell, axis)
    is_fix = finding.last_good != values[0]
    like_the_newest_patch = Mark.GOOD if is_fix else Mark.BAD
    first_patch = releases.candidates(values, cell_with)[1]
    if bisector.ask([first_patch]) == [like_the_newest_patch]:
        return None
    if is_fix:
        values.reverse()
    return releases.candidates(values, cell_with)


def _older_minor_and_patches(finding: Bisection, versions: Sequence[str]) -> list[str]:
    """Where two minor versions of Python are the boundary: the older, and then each patch of the newer."""
    good, build = split_python(str(finding.last_good))
    bad, _ = split_python(str(finding.first_bad))
    older, newer = sorted([good, bad], key=Version)
    if good == bad or newer.count(".") > 1:
        return []
    record = finding.good_cell if newer == good else finding.bad_cell
    if record and finding.over.startswith(WRITER):
        record = record.writers_view
    if not (record and record.python):
        return []

    patches = [version for version in versions if version.startswith(f"{newer}.")]
    earlier_patches = [version for version in patches if Version(version) < Version(record.python)]
    if not earlier_patches:
        return []
    return [version + build for version in (older, *earlier_patches, record.python)]
