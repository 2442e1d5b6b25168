"""Takes from the checkout the packages that `[tool.uv.sources]` says are there, such as a workspace's other members."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import HarnessError
from compatgrid.index.client import Index
from compatgrid.index.http import local_path
from compatgrid.model.axes import DIRECT, ValueKind, kind_of, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.target import Target
from compatgrid.project.uv_sources import local_sources
from compatgrid.resolve.builds import BuildContext
from compatgrid.resolve.commits import GitValue
from compatgrid.resolve.request import Builder, Request
from compatgrid.resolve.wheel_requirements import requirements_of


def find_siblings(cell: Cell, builds: BuildContext, target: Target) -> dict[str, str]:
    """The value to build for each package that one of the cell's checkouts holds, and that the cell does not choose."""
    values = [value for value in cell.packages.values() if kind_of(value) in DIRECT]
    chosen = {package_of(axis) for axis in cell.packages}
    for requirement in map(Requirement, cell.settings.requirements):
        if requirement.url and (requirement.marker is None or requirement.marker.evaluate(target.markers)):
            values.append(requirement.url)
            chosen.add(canonicalize_name(requirement.name))

    siblings: dict[str, str] = {}
    for value in values:  # which grows, since a sibling has sources of its own
        try:
            found = _siblings_of(value, cell.scenario.root, builds, target.markers)
        except ValueError as error:
            raise HarnessError(str(error)) from None
        for name, place in found.items():
            if name not in chosen and name not in siblings:
                siblings[name] = place
                values.append(place)
    return siblings


def _siblings_of(value: str, root: Path, builds: BuildContext, markers: Mapping[str, str]) -> dict[str, str]:
    kind = kind_of(value)
    if kind is ValueKind.GIT:
        source = builds.trees.get(value, lambda: builds.sources.git(value))
        found = local_sources(source.folder / source.subdirectory, markers, within=source.folder)
        repository = GitValue.parse(value)
        values = {}
        for name, path in found.items():
            subdirectory = os.path.relpath(path, source.folder.resolve())
            values[name] = str(replace(repository, fragment=f"subdirectory={subdirectory}"))
        return values
    folder = root / value if kind is ValueKind.PATH else local_path(value)
    if folder is None or not folder.is_dir():
        return {}
    return {name: path.as_uri() for name, path in local_sources(folder, markers).items()}


def with_siblings(
    request: Request,
    siblings: Mapping[str, str],
    also_needed: Collection[str],
    index: Index,
    target: Target,
    builder: Builder,
) -> Request:
    """Builds the siblings that the request or its checkouts require, and pins each to its wheel."""
    if not siblings:
        return request
    wheels = {artifact.name: artifact for artifact in request.direct}
    pins = []
    pending = [requirement for _, requirement in request.parsed]
    pending.extend(Requirement(name) for name in also_needed)
    seen = set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        if (name, frozenset(requirement.extras)) in seen:
            continue
        seen.add((name, frozenset(requirement.extras)))
        if name in siblings and name not in wheels and name not in request.pins:
            wheels[name] = builder.from_value(name, siblings[name], request)
            pins.append(f"{name}=={wheels[name].version}")
        if name in wheels:
            pending.extend(requirements_of(index.metadata(wheels[name].file), target, requirement.extras))
    requirements = tuple(sorted({*request.requirements, *pins}))
    return replace(request, requirements=requirements, direct=tuple(wheels.values()))
