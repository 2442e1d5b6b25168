"""Makes a search over a package vary the build of another, where it is one of that package's build tools."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from compatgrid.base.errors import Unrunnable
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.commands.bisect.releases_between import Releases
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.resolve.replay import with_tools


@dataclass(frozen=True, kw_only=True)
class VariedBuild:
    releases: Releases  # the tool's, marked with the package that it builds
    line: Candidates
    holds_others: bool  # other packages are built with the good release all along, since they need it


def build_to_vary(bisector: Bisector, cell: Cell, tool: str, values: Sequence[str]) -> VariedBuild | None:
    """The first build that the tool's two ends make pass and fail. None if there is no such build."""
    packages, needing_good = _builds_with(bisector, cell, tool, values[0])
    for package in packages:
        others = {name: {tool: values[0]} for name in needing_good if name != package}
        releases = Releases(bisector, tool, cell, builds=package)
        line = _line_of_builds(with_tools(cell, others), package, releases, values)
        if _differ(bisector.ends(line[0], line[-1])):
            return VariedBuild(releases=releases, line=line, holds_others=bool(others))
    return None


def built_with(tool: str, build_tools: Mapping[str, Mapping[str, str]]) -> list[str]:
    """The packages that have this among their build tools."""
    return sorted(package for package, tools in build_tools.items() if tool in tools)


def _builds_with(bisector: Bisector, cell: Cell, tool: str, good: str) -> tuple[list[str], list[str]]:
    """The packages that the tool builds, and those of them that do not build with the cell's own release of it.

    Resolving stops at the first build that fails, so each such package hides the next.
    """
    needing_good: list[str] = []
    while True:
        bisector.trials.check_time()
        try:
            lock = bisector.runner.lock(with_tools(cell, {name: {tool: good} for name in needing_good}))
        except Unrunnable as failure:
            new = [name for name in built_with(tool, failure.build_tools) if name not in needing_good]
            if not new:
                return needing_good, needing_good
            needing_good += new
        else:
            return built_with(tool, lock.build_tools), needing_good


def _line_of_builds(cell: Cell, package: str, releases: Releases, values: Sequence[str]) -> Candidates:
    def cell_with(value: str, needed: Mapping[str, str]) -> Cell:
        return with_tools(cell, {package: {**needed, releases.name: value}})

    return releases.candidates(values, cell_with)


def _differ(ends: Iterable[Record]) -> bool:
    """Whether just one end passes. An end whose tools cannot even be installed shows nothing."""
    passes = {record.status is Status.PASS for record in ends if record.build_tools}
    return passes == {True, False}
