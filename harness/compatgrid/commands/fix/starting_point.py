"""The environment in which the problem shows, and from which every change is counted."""

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement

from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.model.axes import DIRECT, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record
from compatgrid.model.target import Target
from compatgrid.resolve.pins import name_of
from compatgrid.search.pinning import requirement_name
from compatgrid.search.trials import Trial


@dataclass(frozen=True, kw_only=True)
class Start:
    trial: Trial
    record: Record
    target: Target
    versions: Mapping[str, str]  # of Python, and of each package that can be moved
    needed: tuple[str, ...]  # the packages that the script imports, or that the scenario asks for
    left_out: Mapping[str, str]  # stated packages that the failure does not need
    assumed: tuple[str, ...]  # the packages whose versions nobody stated


def movable_versions(lock: Lock, cell: Cell) -> dict[str, str]:
    """Returns the lock's Python, and its packages that come from an index."""
    fixed = direct_sources(cell)
    versions = {package.name: package.version for package in lock.packages if package.name not in fixed}
    return {PYTHON: lock.runtime.python, **versions}


def direct_sources(cell: Cell) -> dict[str, str]:
    """Returns the path or address of each package that the cell does not take from an index."""
    sources = {name_of(axis, cell): value for axis, value in cell.packages.items() if kind_of(value) in DIRECT}
    for text in cell.settings.requirements:
        address = Requirement(text).url
        if address:
            sources[requirement_name(text, cell)] = address
    return sources
