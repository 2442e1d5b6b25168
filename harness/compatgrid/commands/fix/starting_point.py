"""The environment in which the problem shows, and from which every change is counted."""

from collections.abc import Mapping
from dataclasses import dataclass

from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record
from compatgrid.model.target import Target
from compatgrid.search.pinning import direct_sources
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
