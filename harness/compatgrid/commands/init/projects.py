"""The projects of a checkout: the one at its root, which need not be a package, and a uv workspace's members."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from compatgrid.base.errors import UsageError
from compatgrid.commands.init.tool_versions import read_needs
from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import name_in, without_version
from compatgrid.project.file_contents import optional_toml
from compatgrid.project.package import Package, read_package
from compatgrid.project.planned import Needs
from compatgrid.project.uv_sources import member_folders


@dataclass(frozen=True)
class Workspace:
    root: Package
    members: Sequence[Package]

    @staticmethod
    def at(root: Package) -> "Workspace":
        """Reads the members, if this project is the root of a workspace. Raises UsageError."""
        try:
            folders = member_folders(root.root)
        except ValueError as error:
            raise UsageError(str(error)) from None
        return Workspace(root, [read_package(folder) for folder in folders])

    def place_of(self, project: Package) -> str:
        """Returns a project's folder, as seen from the root."""
        return os.path.relpath(project.root.resolve(), self.root.root.resolve())

    def project_at(self, folder: str) -> Package:
        """Returns the innermost project that holds this folder of the root."""
        path = Path(os.path.normpath(folder))
        holding = [member for member in self.members if path.is_relative_to(self.place_of(member))]
        return max(holding, key=lambda member: len(member.root.parts), default=self.root)

    def checkouts(self, projects: Sequence[Package], needs: Needs) -> tuple[Mapping[str, str], Needs]:
        """Returns the folder of each package to build for these projects and needs, and the needs that remain.

        Of a project that is no package, only the dependencies are installed. Raises ValueError.
        """
        for project in projects:
            if not project.is_installable:
                needs += Needs(requirements=tuple(map(str, project.dependencies)))
        needed = {canonicalize_name(need.name) for need in read_needs(self.root, needs)}
        built = [project for project in projects if project.is_installable]
        built += [member for member in self.members if member.name in needed]
        checkouts = {project.name: self.place_of(project) for project in built}

        requirements = []
        for text in needs.requirements:
            need = read_requirement(text)
            if not need or name_in(text) not in checkouts:
                requirements.append(text)
            elif need.extras:
                requirements.append(without_version(text))
        return checkouts, replace(needs, requirements=tuple(requirements))


def default_groups(project: Package, manager: str) -> list[str]:
    """Returns the groups that `uv`, `poetry` or `pdm` installs unless it is told otherwise."""
    settings = optional_toml(project.root / "pyproject.toml").get("tool", {}).get(manager, {})
    if manager == "uv":
        names = settings.get("default-groups", ["dev"])
        if names == "all":
            return list(project.groups)
        return [name for name in map(canonicalize_name, names) if name in project.groups]
    optional = [canonicalize_name(name) for name, group in settings.get("group", {}).items() if group.get("optional")]
    return [name for name in project.groups if name not in optional]


def needs_of_groups(names: Iterable[str], project: Package, place: str) -> Needs:
    """Refers to the standard groups of the project in this place, and copies those that are a tool's own."""
    table = optional_toml(project.root / "pyproject.toml").get("dependency-groups", ())
    standard = set(map(canonicalize_name, table))
    needs = Needs()
    for name in names:
        lines = project.groups.get(canonicalize_name(name))
        if lines and canonicalize_name(name) not in standard:
            needs += Needs(requirements=tuple(filter(read_requirement, lines)))
        elif place == "." or ":" in name:
            needs += Needs(groups=(name,))
        else:
            needs += Needs(groups=(f"{place}/pyproject.toml:{name}",))
    return needs


def with_extras(project: Package, extras: Collection[str]) -> Needs:
    """Returns what asks for these extras of the project. As pip does, it passes over one that does not exist."""
    if project.extras:
        extras = [extra for extra in extras if canonicalize_name(extra) in project.extras]
    if not extras:
        return Needs()
    if project.is_installable:
        return Needs(requirements=(f"{project.name}[{','.join(sorted(extras))}]",))
    lines: list[str] = []
    for extra in sorted(extras):
        lines += project.extras.get(canonicalize_name(extra), ())
    return Needs(requirements=tuple(lines))
