"""Works out what a cell installs for an environment: the checkout's projects, requirements and groups."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import HarnessError
from compatgrid.commands.init.ends import Releases
from compatgrid.commands.init.projects import Workspace, default_groups, needs_of_groups, with_extras
from compatgrid.commands.init.stated.installs import Installs
from compatgrid.commands.init.stated.requirements import as_setting, requirements_in
from compatgrid.commands.init.tool_versions import read_needs
from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import name_in, without_version
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs


@dataclass(frozen=True, kw_only=True)
class NeedsReader:
    workspace: Workspace
    known_names: Collection[str]  # the packages that a bare address may hold
    releases: Releases

    def read(self, installs: Installs, folder: str) -> tuple[Mapping[str, str], Needs]:
        """Returns the checkouts and the needs of a cell whose commands run in this folder. Raises ValueError."""
        root = self.workspace.root
        projects = self._projects(installs, folder)
        needs = Needs()
        for project in projects:
            needs += needs_of_groups(_groups(installs, project, projects), project, self.workspace.place_of(project))

        extras = {project.name: _extras(installs, project) for project in projects}
        requirements = []
        for line in installs.lines:
            for text in as_setting(line, root, self.known_names):
                need = read_requirement(text)
                if need and name_in(text) == root.name:
                    extras.setdefault(root.name, set()).update(need.extras)
                else:
                    requirements.append(text)
        needs += Needs(requirements=tuple(requirements))
        for project in projects:
            needs += with_extras(project, extras[project.name])
        for text in requirements:
            needs = self._overruled_by(text, needs)
        return self.workspace.checkouts(projects, needs)

    def _projects(self, installs: Installs, folder: str) -> list[Package]:
        """Returns the projects that are installed. uv takes the one in whose folder it runs, unless it is told."""
        workspace = self.workspace
        if installs.all_members:
            return [workspace.root, *workspace.members]
        if installs.manager != "uv":
            return [workspace.root]
        projects = []
        for text in installs.members:
            named = [member for member in workspace.members if member.name == canonicalize_name(text)]
            projects += named or [workspace.project_at(os.path.join(folder, text))]
        return projects or [workspace.project_at(folder)]

    def _overruled_by(self, text: str, needs: Needs) -> Needs:
        """Drops the versions that rule this requirement out, as a later `pip install` replaces an earlier one."""
        later = read_requirement(text)
        if not later or later.marker or text not in needs.requirements or not (later.specifier or later.url):
            return needs
        after = needs.requirements[needs.requirements.index(text) + 1 :]
        if any(self._clash(later, other) for other in requirements_in(after)):
            return needs
        root = self.workspace.root
        everything = read_needs(root, needs)
        if not any(self._clash(earlier, later) for earlier in everything):
            return needs
        kept = [without_version(str(need)) if self._clash(need, later) else str(need) for need in everything]
        kept += [line for line in needs.requirements if line.startswith("-c")]
        return Needs(requirements=tuple(dict.fromkeys(kept)))

    def _clash(self, one: Requirement, other: Requirement) -> bool:
        """Whether the two ask for the same package, and no release of it meets both."""
        name = canonicalize_name(one.name)
        if name != canonicalize_name(other.name) or one == other or one.marker or not one.specifier:
            return False
        if other.url:  # which is newer than any release
            return any(clause.operator in ("<", "<=", "==", "~=") for clause in one.specifier)
        with suppress(HarnessError):
            versions = [release.version for release in self.releases(name)]
            return bool(versions) and not any((one.specifier & other.specifier).filter(versions, prereleases=True))
        return False


def _extras(installs: Installs, project: Package) -> set[str]:
    extras = {*installs.extras, *(name for name in installs.either if canonicalize_name(name) in project.extras)}
    if installs.all_extras:
        extras |= project.extras.keys() - set(map(canonicalize_name, installs.without))
    return extras


def _groups(installs: Installs, project: Package, projects: Sequence[Package]) -> list[str]:
    """Returns the groups of this project. One that no project has is kept, so that reading it says so."""
    groups: list[str] = []
    chosen = [name for name in installs.either if canonicalize_name(name) in project.groups]
    if installs.all_groups:
        groups += project.groups
    elif installs.default_groups and not chosen:
        groups += default_groups(project, installs.manager)
    without = [str(canonicalize_name(name)) for name in installs.without]
    if installs.manager == "uv" and not (installs.has_dev or installs.all_groups):
        without.append("dev")
    groups = [name for name in groups if name not in without]
    for name in (*installs.groups, *chosen):
        is_anothers = any(canonicalize_name(name) in other.groups for other in projects)
        if canonicalize_name(name) in project.groups or not (is_anothers or name == "dev"):
            groups.append(name)
    return groups
