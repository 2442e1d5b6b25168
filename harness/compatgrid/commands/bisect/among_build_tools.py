"""Looks for the culprit among the tools that built a package from source."""

from collections.abc import Generator
from dataclasses import replace

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.culprits import find_culprits, with_pin_tried
from compatgrid.commands.bisect.mixes import Mixer, Versions
from compatgrid.commands.bisect.result import Bisection
from compatgrid.model.cell import Cell
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.resolve.replay import with_tools
from compatgrid.search.line import Mark
from compatgrid.search.trials import Trial


class ToolMixer(Mixer):
    """Mixes the build tools of one package. What the cell installs stays as it is."""

    def __init__(self, bisector: Bisector, cell: Cell, package: str, good: Versions, bad: Versions) -> None:
        self._package = package
        shared = good.keys() & bad.keys()  # the others come and go with one of these
        super().__init__(bisector, cell, {name: good[name] for name in shared}, {name: bad[name] for name in shared})

    def versions(self, record: Record) -> Versions:
        return record.build_tools.get(self._package, {})

    def _pinned(self, values: Versions) -> Cell:
        return with_tools(self._cell, {self._package: values})

    def _resolve(self, cell: Cell) -> Versions | None:
        try:
            return self._bisector.runner.lock(cell).build_tools.get(self._package)
        except Unrunnable as failure:  # the tools did resolve if the build got as far as failing
            return failure.build_tools.get(self._package)
        except HarnessError:
            return None


def find_guilty_tools(
    bisector: Bisector, cell: Cell, good: Record, bad: Record, bad_cell: Cell, finding: Bisection
) -> Generator[Bisection, None, Bisection | None]:
    """Names the build tool to blame, or returns None if other tools alone do not make the cell fail.

    `cell` has the packages of the good record.
    """
    cell = with_tools(cell, good.build_tools)
    for package in sorted(good.build_tools.keys() & bad.build_tools.keys()):
        mixer = ToolMixer(bisector, cell, package, good.build_tools[package], bad.build_tools[package])
        if not mixer.changes:
            continue
        name = f"the good end, with {package} built by"
        ends = [
            Trial(name=f"{name} the good end's tools", cell=mixer.mix(frozenset())),
            Trial(name=f"{name} the bad end's tools", cell=mixer.mix(frozenset(mixer.changes))),
        ]
        if bisector.ask(ends) != [Mark.GOOD, Mark.BAD]:
            continue
        for found in find_culprits(bisector, mixer, cell, finding):
            finding = _as_tools(found, package)
            yield finding
        return check_tool_pin(bisector, bad_cell, finding)
    return None


def _as_tools(finding: Bisection, package: str) -> Bisection:
    """Marks each change in the finding as one of this package's build tools."""

    def marked(changes: tuple[VersionChange, ...]) -> tuple[VersionChange, ...]:
        return tuple(replace(change, builds=package) for change in changes)

    return replace(
        finding, culprits=marked(finding.culprits), along=marked(finding.along), suspects=marked(finding.suspects)
    )


def check_tool_pin(bisector: Bisector, bad_cell: Cell, finding: Bisection) -> Bisection:
    """Builds with the first culprit's good release in the failing cell, to learn whether there is a second cause."""
    culprit = finding.culprits[0]
    cell = with_tools(bad_cell, {str(culprit.builds): {culprit.package: culprit.old}})
    return with_pin_tried(bisector, finding, Trial(name=f"the bad end, built with {culprit.pin}", cell=cell))
