"""A planned cell for each test environment, and a note for all that is not carried over."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.text import first_few, without_credentials
from compatgrid.commands.init.ends import Releases, minor_of, python_targets
from compatgrid.commands.init.projects import Workspace
from compatgrid.commands.init.stated.commands import Steps, one_command, sort_commands
from compatgrid.commands.init.stated.differences import with_axes
from compatgrid.commands.init.stated.environments import LeftOut, StatedEnvironment, StatedMatrix
from compatgrid.commands.init.stated.installs import Installs
from compatgrid.commands.init.stated.needs import NeedsReader
from compatgrid.commands.init.stated.paths import in_cell, variable_in_cell
from compatgrid.commands.init.stated.requirements import names_in
from compatgrid.commands.init.stated.selection import python_of, steps_of
from compatgrid.commands.init.tool_versions import LOCKS, read_needs
from compatgrid.model.axes import VARIABLE
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs, PlannedCell
from compatgrid.project.requirement_files import lines_of

# The tools' own variables, and those that only matter to coverage or to the host.
OWN_VARIABLES = re.compile(
    r"(TOX|PIP|UV|VIRTUALENV|COVERAGE|COV_CORE)_.*|VIRTUAL_ENV|PYTHONIOENCODING|PATH|HOME|TMPDIR"
)
CHOOSES_RELEASES = re.compile(r"(PIP|UV)_(\w*INDEX(_URL)?|FIND_LINKS|PRE|PRERELEASE|OVERRIDE|EXCLUDE_NEWER)")
MOST_NAMED = 12  # environments that are left out for one reason
SERVER_AXES = {"postgresql": "conda/postgresql", "redis": "conda/redis-server"}


@dataclass(frozen=True, kw_only=True)
class Carried:
    """What became of the matrix that a project already has."""

    file: str | None = None  # the one that the cells follow
    cells: Sequence[PlannedCell] = ()
    notes: Sequence[str] = ()  # on what was not carried over, for the terminal and the file


@dataclass(frozen=True, kw_only=True)
class Carrier:
    """Makes cells of a project's environments. `supported` are the Pythons that the project supports."""

    package: Package
    suite: SuiteSetup
    matrix: StatedMatrix
    supported: Sequence[Target]
    releases: Releases

    @cached_property
    def allowed(self) -> list[Target]:
        return python_targets(self.package, self.releases)

    def carry(self) -> Carried:
        cells = []
        left_out: dict[str, list[str]] = defaultdict(list)  # the names of environments, by the reason
        lost: list[str] = []
        runs_known_tests = any(sort_commands(one.commands).run_tests for one in self.matrix.environments)
        for environment in self.matrix.environments:
            try:
                steps = steps_of(environment)
                if runs_known_tests and not (steps.run_tests or environment.suite):
                    raise LeftOut("not tests")
                cells.append(self._cell(environment, steps))
                lost += self._lost(environment, steps)
            except (LeftOut, ValueError) as error:
                reason = in_cell(str(error), ".", self.matrix.folders).rstrip(".")
                left_out[reason].append(environment.name)
        tool = self.matrix.tool
        notes = []
        for reason, names in left_out.items():
            listed = first_few(dict.fromkeys(names), MOST_NAMED)
            notes.append(without_credentials(f"Left out of {tool}'s list: {listed} ({reason})."))
        if lost:
            notes.append(without_credentials(f"Not carried over from {tool}: {', '.join(dict.fromkeys(lost))}."))
        cells = with_axes(self._on_pythons(cells), self.package, self.releases)
        return Carried(file=self.matrix.file, cells=cells, notes=notes)

    def _cell(self, environment: StatedEnvironment, steps: Steps) -> PlannedCell:
        """Returns an environment's cell. Its `python` is empty if the environment names none."""
        python = python_of(environment)
        installs = self._installs(environment, steps)
        folder = self._folder(environment, installs)
        command = one_command(steps, folder, self.matrix.folders, has_coverage="--no-cov" in self.suite.command)
        if not command and self.suite.name == "import":
            raise LeftOut("its commands cannot run in a cell")
        others: dict[str, object] = {"env": self._variables(environment)}
        if installs.takes_lowest:
            others["resolution"] = "lowest-direct"
        if environment.apt:
            others["apt"] = list(environment.apt)
        if environment.services:
            others["services"] = {service.name: service.options for service in environment.services}
        command = command or list(self.suite.command)
        checkouts, needs = self._needs(installs, folder, command)
        return PlannedCell(
            scenario=environment.suite or environment.name,
            command=tuple(command),
            files=(".",),
            python=python or "",
            target=self._target(python) if python else self.supported[0],
            checkouts=checkouts,
            needs=needs,
            uses_lock=bool(installs.manager),
            axes=_server_axes(environment),
            settings=others,
        )

    def _folder(self, environment: StatedEnvironment, installs: Installs) -> str:
        """Returns where the commands run, within the project.

        A folder outside the project only keeps the checkout from being imported, which a cell does anyway.
        """
        root = self.matrix.folders.root
        folder = os.path.relpath(os.path.join(root, environment.folder, installs.folder), root)
        if folder.startswith("..") or not (self.package.root / folder).is_dir():
            return "."
        return folder

    def _target(self, python: str) -> Target:
        for target in self.allowed:
            if minor_of(target) == python.removesuffix("t"):
                return target
        raise LeftOut("requires-python rules that Python out, or there is no release of it to run")

    def _variables(self, environment: StatedEnvironment) -> dict[str, str]:
        folders = self.matrix.folders
        variables = {}
        for name, written in environment.variables.items():
            value = variable_in_cell(written, folders)
            is_own_folder = name in ("HOME", "TMPDIR") and value.startswith("$COMPATGRID_")
            is_as_in_any_cell = (name, value) == ("TMPDIR", "$COMPATGRID_TMP") or written == f"{folders.scratch}/home"
            if is_as_in_any_cell and is_own_folder:
                continue
            if is_own_folder or (value and VARIABLE.fullmatch(name) and not OWN_VARIABLES.fullmatch(name)):
                variables[name] = value
        return variables

    def _installs(self, environment: StatedEnvironment, steps: Steps) -> Installs:
        """Joins what an environment's settings install with what its commands then do."""
        installs = steps.installs
        lines = [*environment.requirements, *installs.lines]
        for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
            file = environment.variables.get(name, "")
            if (self.package.root / file).is_file():
                lines.append(f"-c {file}")
        resolution = environment.variables.get("UV_RESOLUTION", "")
        return replace(
            installs,
            lines=lines_of("\n".join(in_cell(line, ".", self.matrix.folders) for line in lines)),
            extras=[*environment.extras, *installs.extras],
            groups=[*environment.groups, *installs.groups],
            takes_lowest=environment.takes_lowest or installs.takes_lowest or resolution.startswith("lowest"),
        )

    @cached_property
    def _needs_reader(self) -> NeedsReader:
        names = {_name(need) for need in self.package.dependencies}
        for environment in self.matrix.environments:
            names |= names_in(lines_of("\n".join(environment.requirements)))
        return NeedsReader(workspace=Workspace.at(self.package), known_names=names, releases=self.releases)

    def _needs(self, installs: Installs, folder: str, command: Sequence[str]) -> tuple[Mapping[str, str], Needs]:
        """Returns what is built from the checkout, and what is installed beside that."""
        package = self.package
        checkouts, needs = self._needs_reader.read(installs, folder)
        installed = [_name(need) for need in (*read_needs(package, needs), *package.dependencies)]
        has_unread_extras = any(text.startswith(f"{name}[") for text in needs.requirements for name in checkouts)
        if package.extras and checkouts.keys() == {package.name}:
            has_unread_extras = False
        may_have_pytest = has_unread_extras or any(name.startswith("pytest") for name in installed)
        if "pytest" in " ".join(command) and not may_have_pytest:  # something that was not followed installs it
            needs += self.suite.needs if self.suite.name != "import" else Needs(requirements=("pytest",))
        return checkouts, needs

    def _lost(self, environment: StatedEnvironment, steps: Steps) -> Iterator[str]:
        """Yields the name of each thing in an environment that its cell lacks."""
        yield from environment.lost
        yield from steps.installs.lost
        has_lock = any((self.package.root / name).is_file() for name in LOCKS)
        if steps.installs.manager and has_lock and self.package.dependencies:
            yield "the locked versions of the project's own dependencies (cells take the newest)"
        for name, value in environment.variables.items():
            names_project = self.matrix.folders.root in value
            if (value and CHOOSES_RELEASES.fullmatch(name)) or (name == "PATH" and names_project):
                yield f"the variable {name}"
        for program in steps.left_out:
            if program != "coverage":
                yield f"the {program} command"
        if re.search(r"'coverage'|--cov", str(environment.commands)):
            yield "the measuring of coverage"
        if not one_command(steps, ".", self.matrix.folders, has_coverage=False):
            yield "its test command (it cannot run in a cell, so check the one that replaces it)"

    def _on_pythons(self, cells: Sequence[PlannedCell]) -> list[PlannedCell]:
        """Gives a Python to each cell that has none: the oldest that is named, or each supported one if none is."""
        named = [cell.target for cell in cells if cell.python]
        targets = self.supported
        if named:
            targets = [min(named, key=lambda target: Version(minor_of(target)))]
        placed = []
        for cell in cells:
            if cell.python:
                placed.append(cell)
            else:
                placed += [replace(cell, python=minor_of(target), target=target) for target in targets]
        return placed


def _server_axes(environment: StatedEnvironment) -> dict[str, str]:
    axes = {}
    for service in environment.services:
        if service.version:
            axes[SERVER_AXES[service.name]] = service.version
    return axes


def _name(need: Requirement) -> str:
    return canonicalize_name(need.name)
