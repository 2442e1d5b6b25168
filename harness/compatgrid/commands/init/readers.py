"""Finds the matrix that a project already has, and carries it over."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from compatgrid.base.errors import HarnessError
from compatgrid.commands.init.ends import Releases
from compatgrid.commands.init.stated.carrying import Carried, Carrier
from compatgrid.commands.init.stated.environments import StatedMatrix
from compatgrid.commands.init.tox.expansion import find_tox_file
from compatgrid.commands.init.tox.tox_reader import read_tox
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup
from compatgrid.project.package import Package

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatrixReader:
    find: Callable[[Path], Path | None]  # takes the project's folder, and runs nothing
    read: Callable[[Path], StatedMatrix]  # takes what was found; raises HarnessError


READERS = {  # in the order in which they are tried
    "tox": MatrixReader(find_tox_file, read_tox),
}


def carry_over(
    tools: Sequence[str], package: Package, suite: SuiteSetup, supported: Sequence[Target], releases: Releases
) -> Carried:
    """Follows the first of these tools that states a test environment. If none does, there are no cells."""
    notes: list[str] = []

    def note(text: str) -> None:
        log.warning("%s", text)
        notes.append(text)

    for tool in tools:
        file = READERS[tool].find(package.root)
        if not file:
            continue
        try:
            matrix = READERS[tool].read(file)
        except HarnessError as error:
            note(f"{tool} cannot read {file.name}, so the matrix does not follow it: {error}")
            continue
        carried = Carrier(package=package, suite=suite, matrix=matrix, supported=supported, releases=releases).carry()
        for text in carried.notes:
            note(text)
        if carried.cells:
            return Carried(file=matrix.file, cells=carried.cells, notes=notes)
        note(f"No test environment of {matrix.file} can be carried over, so the matrix does not follow it.")
    return Carried(notes=notes)
