"""Makes axes of what differs between environments, and a scenario of each different command."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from packaging.utils import canonicalize_name

from compatgrid.commands.init.ends import Releases
from compatgrid.commands.init.stated.requirements import WantedVersions, axis_values, requirements_in, wanted_versions
from compatgrid.commands.init.stated.selection import PYTHON
from compatgrid.commands.init.tool_versions import read_constraints, read_needs
from compatgrid.model.axes import is_package, read_requirement
from compatgrid.model.settings import without_version
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs, PlannedCell

log = logging.getLogger(__name__)
UNRELEASED = "unreleased"  # the profile of cells that follow a repository


def with_axes(cells: Sequence[PlannedCell], package: Package, releases: Releases) -> list[PlannedCell]:
    """Takes a cell for each environment, whose scenario is still named after that environment."""
    cells = _with_package_axes(cells, package, releases)
    cells = _with_scenario_names(cells)
    return [_with_variable_axes(cell, cells) for cell in cells]


def _with_package_axes(cells: Sequence[PlannedCell], package: Package, releases: Releases) -> list[PlannedCell]:
    """Makes an axis of each package whose version differs. Cells of a repository get a profile of their own."""
    wanted = [_wanted(cell, package) for cell in cells]
    released = [one for one in wanted if not one.follows_a_repository]
    has_unreleased = len(released) < len(wanted)
    is_mixed = has_unreleased and bool(released)
    if is_mixed:
        log.warning("Environments that install from a repository run only with --profile %s.", UNRELEASED)

    # Cells of releases are compared only with each other, so that a repository adds no axis to them.
    axes_among_released = axis_values(released, releases)
    axes_among_all = axis_values(wanted, releases) if has_unreleased else []
    made = []
    for number, cell in enumerate(cells):
        settings = dict(cell.settings)
        if wanted[number].follows_a_repository:
            axes = axes_among_all[number]
            if is_mixed:
                settings["profiles"] = [UNRELEASED]
        else:
            axes = axes_among_released[released.index(wanted[number])]
        needs = _without_axes(cell.needs, axes)
        made.append(replace(cell, axes={**axes, **cell.axes}, needs=needs, settings=settings))
    return made


def _wanted(cell: PlannedCell, package: Package) -> WantedVersions:
    """Returns the bounds that a cell's own lines set, and those that its files set for the project's dependencies."""
    dependencies = {canonicalize_name(need.name) for need in package.dependencies}
    needs = requirements_in(cell.needs.requirements)
    for need in (*read_needs(package, cell.needs), *read_constraints(package, cell.needs)):
        if canonicalize_name(need.name) in dependencies:
            needs.append(need)
    versions = wanted_versions(needs, cell.target)
    versions.pop(package.name, None)
    return WantedVersions(cell.target, {name: text for name, text in versions.items() if is_package(name)})


def _without_axes(needs: Needs, axes: Mapping[str, str]) -> Needs:
    """Drops the requirements that have become axes. Of such a package, only its extras stay."""
    kept = []
    for text in needs.requirements:
        need = read_requirement(text)
        if need is None or canonicalize_name(need.name) not in axes:
            kept.append(text)
        elif need.extras:
            kept.append(without_version(text))
    return replace(needs, requirements=tuple(kept))


def _with_scenario_names(cells: Sequence[PlannedCell]) -> list[PlannedCell]:
    """Puts the cells that have the same command into one scenario."""
    names: dict[tuple[str, ...], str] = {}
    for cell in cells:
        if cell.command not in names:
            names[cell.command] = _scenario_name(cell.scenario, taken=list(names.values()))
    return [replace(cell, scenario=names[cell.command]) for cell in cells]


def _scenario_name(environment: str, taken: Sequence[str]) -> str:
    """Names a command. The first is `tests`, and another is named after the first environment that has it."""
    if not taken:
        return "tests"
    factors = [factor for factor in environment.split("-") if not PYTHON.fullmatch(factor)]
    name = "-".join(factors) or f"tests-{environment}"
    name = re.sub(r"[^\w-]", "_", name)
    if name in taken:
        return f"{name}-{len(taken) + 1}"
    return name


def _with_variable_axes(cell: PlannedCell, cells: Sequence[PlannedCell]) -> PlannedCell:
    """Makes an axis of each of the cell's variables that is not the same throughout its scenario."""
    of_scenario = [_variables(other) for other in cells if other.scenario == cell.scenario]
    axes = dict(cell.axes)
    shared = {}
    for name, value in _variables(cell).items():
        if all(variables.get(name) == value for variables in of_scenario):
            shared[name] = value
        else:
            axes[f"env.{name}"] = value
    return replace(cell, axes=axes, settings={**cell.settings, "env": shared})


def _variables(cell: PlannedCell) -> Mapping[str, str]:
    return cast(Mapping[str, str], cell.settings["env"])
