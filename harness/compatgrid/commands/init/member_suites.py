"""Plans a scenario for each project of a uv workspace that has tests, where nothing says how they are run."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from compatgrid.commands.init.ends import minor_of
from compatgrid.commands.init.projects import Workspace, default_groups, needs_of_groups
from compatgrid.commands.init.tool_versions import read_needs
from compatgrid.model.arguments import command_line, has_place
from compatgrid.model.settings import name_in
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup, find_suite
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs, PlannedCell


def workspace_cells(workspace: Workspace, targets: Sequence[Target]) -> list[PlannedCell]:
    """The root's own tests get every member, and a member's tests get that member. Raises ValueError.

    Both get the groups that `uv sync` would install.
    """
    root = workspace.root
    cells = []
    run_by_root: list[str] = []
    for project in (root, *workspace.members):
        suite = find_suite(project)
        place = workspace.place_of(project)
        if suite.name == "import" or any(Path(file).is_relative_to(place) for file in run_by_root):
            continue
        if project is root:  # its `testpaths` may lead into the members
            run_by_root = [word for word in command_line(suite.command) if "/" in word]
        projects = [root, *workspace.members] if project is root else [project]
        needs = needs_of_groups(default_groups(project, "uv"), project, place)
        needs += needs_of_groups(default_groups(root, "uv"), root, ".")
        in_groups = {canonicalize_name(need.name) for need in read_needs(root, needs) if not need.marker}
        needs += _seen_from_root(suite, project, place, in_groups)
        checkouts, needs = workspace.checkouts(projects, needs)
        for target in targets:
            if all(target.python in one.python for one in projects):
                cell = PlannedCell(
                    scenario="tests" if project is root else project.name,
                    command=_run_in(place, suite.command),
                    files=(".",),
                    python=minor_of(target),
                    target=target,
                    checkouts=checkouts,
                    needs=needs,
                )
                cells.append(cell)
    return cells


def _seen_from_root(suite: SuiteSetup, project: Package, place: str, installed: Collection[str]) -> Needs:
    """Returns what else a project's tests need, with its files and groups named by their paths in the workspace."""
    requirements = []
    for text in suite.needs.requirements:
        if text.startswith("-r "):
            requirements.append(f"-r {place}/{text.removeprefix('-r ')}")
        elif name_in(text) not in installed:
            requirements.append(text)
    return replace(needs_of_groups(suite.needs.groups, project, place), requirements=tuple(requirements))


def _run_in(place: str, command: Sequence[str]) -> tuple[str, ...]:
    if place == ".":
        return tuple(command)
    words = [word if has_place([word]) else shlex.quote(word) for word in command]
    if not has_place(command):
        words.append("{args}")
    return ("sh", "-c", f"cd {shlex.quote(place)} && {' '.join(words)}")
