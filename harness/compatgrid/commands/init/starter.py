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
from compatgrid.commands.init.member_suites import workspace_cells
from compatgrid.commands.init.projects import Workspace
from compatgrid.commands.init.readers import READERS, carry_over
from compatgrid.commands.init.system_needs import with_system_packages
from compatgrid.commands.init.tool_versions import files_in, fitted, outlives_pins, pin_sources, read_needs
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


def first_files(matrix: Path, workflow: Path | None, *, tools: Sequence[str], force: bool = False) -> dict[Path, str]:
    """The text of each file that is not there yet, or with `force` of every file."""

    def is_to_write(path: Path) -> bool:
        return force or not os.path.lexists(path)

    files = {}
    if is_to_write(matrix):
        files[matrix] = _matrix_beside(matrix.parent, tools=tools)
        schema = matrix.with_name(SCHEMA.name)
        if is_to_write(schema):
            files[schema] = SCHEMA.read_text(encoding="utf-8")
    if workflow and is_to_write(workflow):
        files[workflow] = workflow_text(matrix)
    return files


def _matrix_beside(folder: Path, *, tools: Sequence[str]) -> str:
    """Returns a matrix for the project in that folder, or else for the one that we are in."""
    package = read_package(folder if is_project(folder) else Path())
    any_cell = Cell(id="", scenario=Scenario(name="", root=folder), axes={}, settings=Settings())
    with open_catalog() as catalog:
        releases = cache(partial(catalog.releases, cell=any_cell))
        return first_matrix(package, folder, releases, tools=tools)


def first_matrix(package: Package, folder: Path, releases: Releases, *, tools: Sequence[str] = tuple(READERS)) -> str:
    """The text of a matrix file that is to lie in this folder. `tools` are those whose matrix it may follow."""
    suite = find_suite(package)
    targets = supported_pythons(package, releases)
    carried = carry_over(tools, package, suite, targets, releases)
    workspace = Workspace.at(package)
    cells = list(carried.cells)
    if not cells and workspace.members:
        cells = _from_members(workspace, targets)
    if cells:
        # A file that only some environments have is what they are about, so its pins must hold.
        shared_files = _files_of_every_cell(cells)
    else:
        cells = _from_metadata(workspace, suite, targets)
        shared_files = list(suite.pinned_in)

    groups: list[str] = []
    for cell in cells:
        groups += cell.needs.groups
    pins_from = pin_sources(package.root, shared_files, groups, uses_lock=any(cell.uses_lock for cell in cells))

    cells = _with_virtualenvs_packages(cells, suite, releases)
    cells = _with_installable_tools(cells, package, pins_from, releases)
    cells = with_system_packages(cells, [package, *workspace.members])
    if pins_from and not carried.file and not workspace.members and is_open_ended(package):
        newer = [_unlocked(cell, package, pins_from, releases) for cell in cells[SUPPORTED_AT_ONCE:]]
        cells = cells[:SUPPORTED_AT_ONCE] + newer
    return matrix_text(
        os.path.relpath(package.root, folder),
        cells,
        _dependencies(workspace, cells, releases),
        pins_from=pins_from,
        followed=carried.file,
        notes=carried.notes,
    )


def _with_installable_tools(
    cells: Sequence[PlannedCell], package: Package, pins_from: Sequence[str], releases: Releases
) -> list[PlannedCell]:
    """Drops from each cell the versions of tools that its Python cannot install."""

    @cache  # so that cells with the same needs and Python give one warning
    def fit(needs: Needs, target: Target) -> Needs:
        return fitted(package, needs, pins_from, target, releases)

    return [replace(cell, needs=fit(cell.needs, cell.target)) for cell in cells]


def _files_of_every_cell(cells: Sequence[PlannedCell]) -> list[str]:
    """Returns the requirements files that all the cells include."""
    shared = files_in(cells[0].needs)
    for cell in cells[1:]:
        shared = [name for name in shared if name in files_in(cell.needs)]
    return shared


def _from_members(workspace: Workspace, targets: Sequence[Target]) -> list[PlannedCell]:
    try:
        return workspace_cells(workspace, targets)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _from_metadata(workspace: Workspace, suite: SuiteSetup, targets: Sequence[Target]) -> list[PlannedCell]:
    """Returns a cell of the project's tests for each Python."""
    package = workspace.root
    needs = suite.needs
    if suite.name == "import" and not package.is_installable:
        raise UsageError("the project is no package and has no tests that can be found, so write matrix.yaml by hand")
    if suite.name == "import":
        log.warning("No tests were found, so each cell only imports the package.")
    if suite.lacks_settings:
        log.warning("The tests need Django's settings, and none were found. Change `command` to one that loads them.")
    try:
        read_needs(package, needs)
    except ValueError as error:
        log.warning("The requirements of the tests are copied, since they cannot be referred to: %s", error)
        needs = Needs(requirements=tuple(suite.requirements))
    checkouts, needs = workspace.checkouts([package], needs)
    cells = []
    for target in targets:
        cell = PlannedCell(
            scenario=suite.name,
            command=tuple(suite.command),
            files=tuple(suite.files) if package.is_installable else (".",),
            python=minor_of(target),
            target=target,
            checkouts=checkouts,
            needs=needs,
        )
        cells.append(cell)
    return cells


def _with_virtualenvs_packages(
    cells: Sequence[PlannedCell], suite: SuiteSetup, releases: Releases
) -> list[PlannedCell]:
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
    unpinned = tuple(str(need) for need in read_needs(package, cell.needs, pins_from))
    return replace(cell, needs=Needs(requirements=unpinned), settings={**cell.settings, "pins_from": []})


def _with_indexed_dependencies(package: Package) -> Package:
    """Leaves out the dependencies that a cell takes from the checkout, such as the other members of a workspace."""
    try:
        local = {package.name, *local_sources(package.root)}
    except ValueError as error:
        raise UsageError(str(error)) from None
    indexed = [need for need in package.dependencies if canonicalize_name(need.name) not in local]
    return replace(package, dependencies=indexed)


def _dependencies(
    workspace: Workspace, cells: Sequence[PlannedCell], releases: Releases
) -> list[tuple[PlannedCell, DependencyRange]]:
    """Returns each dependency's ends, with the cell to vary it in. There are none if a package varies already."""
    usual = [cell for cell in cells if "profiles" not in cell.settings]
    if _varies_a_package(usual):
        return []
    found = []
    for project in (workspace.root, *workspace.members):
        with_it = [cell for cell in usual if project.name in cell.checkouts]
        if project is not workspace.root:  # a member's dependencies vary where it is tested alone
            with_it = [cell for cell in with_it if len(cell.checkouts) == 1]
        if with_it:
            found += _ends_in(with_it, project, releases)
    return found


def _ends_in(
    cells: Sequence[PlannedCell], package: Package, releases: Releases
) -> list[tuple[PlannedCell, DependencyRange]]:
    plainest = _plainest_on_each_python(cells)
    by_python = {minor_of(target): cell for target, cell in plainest.items()}
    found = []
    for end in dependency_ends(_with_indexed_dependencies(package), list(plainest), releases):
        cell = by_python[end.python]
        if is_package(end.name) and end.name not in cell.axes:
            found.append((cell, end))
    return found


def _plainest_on_each_python(cells: Sequence[PlannedCell]) -> dict[Target, PlannedCell]:
    """Returns the first scenario's cell with the fewest axes on each Python, oldest Python first."""

    def order(cell: PlannedCell) -> tuple[Version, int, str]:
        return Version(minor_of(cell.target)), len(cell.axes), cell.python

    plainest: dict[Target, PlannedCell] = {}
    for cell in sorted(cells, key=order):
        if cell.scenario == cells[0].scenario and "resolution" not in cell.settings:
            plainest.setdefault(cell.target, cell)
    return plainest


def _varies_a_package(cells: Sequence[PlannedCell]) -> bool:
    values: dict[str, set[str]] = {}
    for cell in cells:
        for name, value in cell.axes.items():
            if is_package(name):
                values.setdefault(name, set()).add(value)
    return any(len(different) > 1 for different in values.values())
