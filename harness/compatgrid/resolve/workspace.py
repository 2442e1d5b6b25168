"""Takes from the checkout the packages that `[tool.uv.sources]` says are there, such as a workspace's other members."""

import os
from collections import deque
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
    """Returns the address of each sibling: a package in one of the cell's checkouts that the cell does not choose."""
    checkouts = deque(value for value in cell.packages.values() if kind_of(value) in DIRECT)
    chosen = {package_of(axis) for axis in cell.packages}
    for requirement in map(Requirement, cell.settings.requirements):
        applies = requirement.marker is None or requirement.marker.evaluate(target.markers)
        if requirement.url and applies:
            checkouts.append(requirement.url)
            chosen.add(canonicalize_name(requirement.name))

    siblings: dict[str, str] = {}
    while checkouts:
        try:
            found = _siblings_of(checkouts.popleft(), cell.scenario.root, builds, target.markers)
        except ValueError as error:
            raise HarnessError(str(error)) from None
        for name, address in found.items():
            if name not in chosen and name not in siblings:
                siblings[name] = address
                checkouts.append(address)  # it may have siblings of its own
    return siblings


def _siblings_of(value: str, root: Path, builds: BuildContext, markers: Mapping[str, str]) -> dict[str, str]:
    """Returns the address of each package that this path or address names as a source on disk."""
    kind = kind_of(value)
    if kind is ValueKind.GIT:
        return _siblings_in_repository(value, builds, markers)
    folder = root / value if kind is ValueKind.PATH else local_path(value)
    if folder is None or not folder.is_dir():
        return {}
    return {name: path.as_uri() for name, path in local_sources(folder, markers).items()}


def _siblings_in_repository(value: str, builds: BuildContext, markers: Mapping[str, str]) -> dict[str, str]:
    """Returns, for each sibling, the same repository and ref with that sibling's subdirectory."""
    source = builds.git_tree(value)
    repository = GitValue.parse(value)
    addresses = {}
    for name, path in local_sources(source.project, markers, within=source.folder).items():
        subdirectory = os.path.relpath(path, source.folder.resolve())
        addresses[name] = str(replace(repository, fragment=f"subdirectory={subdirectory}"))
    return addresses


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
        name_and_extras = (name, frozenset(requirement.extras))
        if name_and_extras in seen:
            continue
        seen.add(name_and_extras)
        if name in siblings and name not in wheels and name not in request.pins:
            wheels[name] = builder.from_value(name, siblings[name], request)
            pins.append(f"{name}=={wheels[name].version}")
        if name in wheels:
            pending.extend(requirements_of(index.metadata(wheels[name].file), target, requirement.extras))
    requirements = tuple(sorted({*request.requirements, *pins}))
    return replace(request, requirements=requirements, direct=tuple(wheels.values()))
