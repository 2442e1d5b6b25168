"""Chooses the cells of a first matrix."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.commands.init.ends import (
    DependencyRange,
    Releases,
    dependency_ends,
    is_open_ended,
    minor_of,
    supported_pythons,
)
from compatgrid.commands.init.layout import matrix_text
from compatgrid.commands.init.tool_versions import files_in, fitted, outlives_pins, pin_sources, read_needs
from compatgrid.commands.init.tox.environments import ToxReader
from compatgrid.commands.init.tox.expansion import expand_tox, find_tox_file
from compatgrid.commands.init.workflow import workflow_text
from compatgrid.matrix.json_schema import SCHEMA
from compatgrid.model.axes import is_package
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.settings import Settings
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup, find_suite
from compatgrid.project.package import Package, is_project, read_package
from compatgrid.project.planned import Needs, PlannedCell
from compatgrid.project.uv_sources import local_sources
from compatgrid.resolve.catalog import open_catalog

log = logging.getLogger(__name__)
OLD_SETUPTOOLS = "setuptools<67.5; python_version < '3.8'"  # from 67.5, importing pkg_resources warns
SUPPORTED_AT_ONCE = 5  # Pythons; a project that names none has tried at most these


def first_files(matrix: Path, workflow: Path | None, *, tox: bool = True, force: bool = False) -> dict[Path, str]:
    """The text of each file that is not there yet, or with `force` of every file."""
    files = {}
    if force or not os.path.lexists(matrix):
        # For the project beside the file, or else the one that we are in.
        package = read_package(matrix.parent if is_project(matrix.parent) else Path())
        with open_catalog() as catalog:
            cell = Cell(id="", scenario=Scenario(name="", root=matrix.parent), axes={}, settings=Settings())
            files[matrix] = first_matrix(package, matrix.parent, cache(partial(catalog.releases, cell=cell)), tox=tox)
        files[matrix.with_name(SCHEMA.name)] = SCHEMA.read_text(encoding="utf-8")
    if workflow:
        files[workflow] = workflow_text(matrix)
    return {path: text for path, text in files.items() if force or not os.path.lexists(path)}


def first_matrix(package: Package, folder: Path, releases: Releases, *, tox: bool = True) -> str:
    """The text of a matrix file that is to lie in this folder."""
    suite = find_suite(package)
    targets = supported_pythons(package, releases)
    tox_file = find_tox_file(package.root) if tox else None
    cells = _from_tox(tox_file, package, suite, targets, releases) if tox_file else []
    if cells:
        # A file that only some environments have is what they are about, so its pins must hold.
        shared_files = _files_of_every_cell(cells)
    else:
        tox_file = None
        cells = _from_metadata(package, suite, targets)
        shared_files = list(suite.pinned_in)

    groups: list[str] = []
    for cell in cells:
        groups += cell.needs.groups
    pins_from = pin_sources(package.root, shared_files, groups)

    cells = _seeded(cells, suite, releases)
    fit = cache(partial(fitted, package, pins_from=tuple(pins_from), releases=releases))
    cells = [replace(cell, needs=fit(cell.needs, target=cell.target)) for cell in cells]
    if pins_from and not tox_file and is_open_ended(package):
        newest = cells[SUPPORTED_AT_ONCE:]
        cells[SUPPORTED_AT_ONCE:] = [_unlocked(cell, package, pins_from, releases) for cell in newest]
    return matrix_text(
        package,
        os.path.relpath(package.root, folder),
        cells,
        _dependencies(package, cells, releases),
        pins_from=pins_from,
        tox_file=tox_file.name if tox_file else None,
    )


def _files_of_every_cell(cells: Sequence[PlannedCell]) -> list[str]:
    shared = files_in(cells[0].needs)
    for cell in cells[1:]:
        shared = [name for name in shared if name in files_in(cell.needs)]
    return shared


def _from_tox(
    file: Path, package: Package, suite: SuiteSetup, targets: Sequence[Target], releases: Releases
) -> list[PlannedCell]:
    try:
        config = expand_tox(file)
    except HarnessError as error:
        log.warning("tox cannot read %s, so the matrix does not follow it: %s", file.name, error)
        return []
    cells = ToxReader(package=package, suite=suite, config=config, supported=targets, releases=releases).cells()
    if not cells:
        log.warning("No test environment of %s can be carried over, so the matrix does not follow it.", file.name)
    return cells


def _from_metadata(package: Package, suite: SuiteSetup, targets: Sequence[Target]) -> list[PlannedCell]:
    needs = suite.needs
    if suite.name == "import":
        log.warning("No tests were found, so each cell only imports the package.")
    if suite.lacks_settings:
        log.warning("The tests need Django's settings, and none were found. Change `command` to one that loads them.")
    try:
        read_needs(package, needs)
    except ValueError as error:
        log.warning("The requirements of the tests are copied, since they cannot be referred to: %s", error)
        needs = Needs(requirements=tuple(suite.requirements))
    command, files = tuple(suite.command), tuple(suite.files)
    return [
        PlannedCell(scenario=suite.name, command=command, files=files, python=minor_of(t), target=t, needs=needs)
        for t in targets
    ]


def _seeded(cells: Sequence[PlannedCell], suite: SuiteSetup, releases: Releases) -> list[PlannedCell]:
    """Adds what virtualenv would put in every environment. Before Python 3.8, tools count on pkg_resources."""
    seeds = ["pip"] if "pip" in suite.imported else []
    if suite.imported & {"setuptools", "pkg_resources"}:
        seeds.append("setuptools")
    elif suite.name != "import" and any(cell.python in ("3.6", "3.7") for cell in cells):
        with suppress(HarnessError):
            if releases("setuptools"):
                seeds.append(OLD_SETUPTOOLS)
    seeded = []
    for cell in cells:
        requirements = tuple(dict.fromkeys([*cell.needs.requirements, *seeds]))
        seeded.append(replace(cell, needs=replace(cell.needs, requirements=requirements)))
    return seeded


def _unlocked(cell: PlannedCell, package: Package, pins_from: Sequence[str], releases: Releases) -> PlannedCell:
    """The cell without `pins_from`, if its Python is too new for the pinned tools."""
    if not outlives_pins(package, cell.needs, pins_from, cell.target, releases):
        return cell
    log.warning("Python %s is years newer than the tools in %s, so it takes newer ones.", cell.python, pins_from[0])
    unpinned = tuple(map(str, read_needs(package, cell.needs, pins_from)))
    return replace(cell, needs=Needs(requirements=unpinned), settings={"pins_from": []})


def _with_indexed_dependencies(package: Package) -> Package:
    """Leaves out the dependencies that a cell takes from the checkout, such as the other members of a workspace."""
    try:
        local = {package.name, *local_sources(package.root)}
    except ValueError as error:
        raise UsageError(str(error)) from None
    indexed = [need for need in package.dependencies if canonicalize_name(need.name) not in local]
    return replace(package, dependencies=indexed)


def _dependencies(
    package: Package, cells: Sequence[PlannedCell], releases: Releases
) -> list[tuple[PlannedCell, DependencyRange]]:
    """Each dependency's range, with the cell to vary it in. None where tox already lists the combinations to try."""
    usual = [cell for cell in cells if "profiles" not in cell.settings]
    if _varies_a_package(usual):
        return []
    plainest: dict[Target, PlannedCell] = {}
    for cell in sorted(usual, key=lambda cell: (Version(minor_of(cell.target)), len(cell.axes), cell.python)):
        if cell.scenario == usual[0].scenario and "resolution" not in cell.settings:
            plainest.setdefault(cell.target, cell)
    by_python = {minor_of(target): cell for target, cell in plainest.items()}
    found = []
    for end in dependency_ends(_with_indexed_dependencies(package), list(plainest), releases):
        cell = by_python[end.python]
        if is_package(end.name) and end.name not in cell.axes:
            found.append((cell, end))
    return found


def _varies_a_package(cells: Sequence[PlannedCell]) -> bool:
    first_values: dict[str, str] = {}
    for cell in cells:
        for name, value in cell.axes.items():
            if is_package(name) and first_values.setdefault(name, value) != value:
                return True
    return False
