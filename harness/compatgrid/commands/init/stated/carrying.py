"""A planned cell for each test environment, and a note for all that is not carried over."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.text import without_credentials
from compatgrid.commands.init.ends import Releases, minor_of, python_targets
from compatgrid.commands.init.stated.commands import Steps, in_cell, one_command
from compatgrid.commands.init.stated.differences import with_axes
from compatgrid.commands.init.stated.environments import LeftOut, StatedEnvironment, StatedMatrix
from compatgrid.commands.init.stated.requirements import as_setting, names_in
from compatgrid.commands.init.stated.selection import python_of, steps_of
from compatgrid.commands.init.tool_versions import read_needs
from compatgrid.model.axes import VARIABLE, read_requirement
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs, PlannedCell
from compatgrid.project.requirement_files import lines_of

# The tools' own variables, and those that only matter to coverage or to the host.
OWN_VARIABLES = re.compile(
    r"(TOX|PIP|UV|VIRTUALENV|COVERAGE|COV_CORE)_.*|VIRTUAL_ENV|PYTHONIOENCODING|PATH|HOME|TMPDIR"
)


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
        for environment in self.matrix.environments:
            try:
                steps = steps_of(environment)
                cells.append(self._cell(environment, steps))
                lost += self._lost(environment, steps)
            except (LeftOut, ValueError) as error:
                reason = in_cell(str(error), ".", self.matrix.folders).rstrip(".")
                left_out[reason].append(environment.name)
        tool = self.matrix.tool
        notes = []
        for reason, names in left_out.items():
            notes.append(without_credentials(f"Left out of {tool}'s list: {', '.join(names)} ({reason})."))
        if lost:
            notes.append(f"Not carried over from {tool}: {', '.join(dict.fromkeys(lost))}.")
        cells = with_axes(self._on_pythons(cells), self.package, self.releases)
        return Carried(file=self.matrix.file, cells=cells, notes=notes)

    def _cell(self, environment: StatedEnvironment, steps: Steps) -> PlannedCell:
        """Returns an environment's cell. Its `python` is empty if the environment names none."""
        python = python_of(environment)
        folder = self._folder(environment)
        command = one_command(steps, folder, self.matrix.folders, has_coverage="--no-cov" in self.suite.command)
        if not command and self.suite.name == "import":
            raise LeftOut("its commands cannot run in a cell")
        others: dict[str, object] = {"env": self._variables(environment)}
        if environment.takes_lowest:
            others["resolution"] = "lowest-direct"
        command = command or list(self.suite.command)
        return PlannedCell(
            scenario=environment.name,
            command=tuple(command),
            files=(".",),
            python=python or "",
            target=self._target(python) if python else self.supported[0],
            needs=self._needs(environment, steps, command),
            settings=others,
        )

    def _folder(self, environment: StatedEnvironment) -> str:
        """Returns where the commands run, within the project.

        A folder outside the project only keeps the checkout from being imported, which a cell does anyway.
        """
        root = self.matrix.folders.root
        folder = os.path.relpath(os.path.join(root, environment.folder), root)
        if folder.startswith("..") or not (self.package.root / folder).is_dir():
            return "."
        return folder

    def _target(self, python: str) -> Target:
        for target in self.allowed:
            if minor_of(target) == python.removesuffix("t"):
                return target
        raise LeftOut("requires-python rules that Python out, or there is no release of it to run")

    def _variables(self, environment: StatedEnvironment) -> dict[str, str]:
        folder = self._folder(environment)
        variables = {}
        for name, value in environment.variables.items():
            if value and VARIABLE.fullmatch(name) and not OWN_VARIABLES.fullmatch(name):
                variables[name] = in_cell(value, folder, self.matrix.folders)
        return variables

    def _lines(self, environment: StatedEnvironment) -> list[str]:
        return lines_of(in_cell("\n".join(environment.requirements), ".", self.matrix.folders))

    @cached_property
    def _known_names(self) -> set[str]:
        """The packages that any environment or the project names, one of which a bare address may hold."""
        names = {_name(need) for need in self.package.dependencies}
        for environment in self.matrix.environments:
            names |= names_in(self._lines(environment))
        return names

    def _needs(self, environment: StatedEnvironment, steps: Steps, command: Sequence[str]) -> Needs:
        """What an environment installs beside the project."""
        package = self.package
        requirements, extras = self._requirements_and_extras(environment, steps)
        if extras:
            requirements.append(f"{package.name}[{','.join(sorted(extras))}]")
        groups = tuple(environment.groups)
        needs = Needs(requirements=tuple(dict.fromkeys(requirements)), groups=groups)

        installed = [_name(need) for need in (*read_needs(package, needs), *package.dependencies)]
        has_unread_extras = extras and not package.extras
        may_have_pytest = has_unread_extras or any(name.startswith("pytest") for name in installed)
        if "pytest" in " ".join(command) and not may_have_pytest:
            found = self.suite.needs  # Poetry, PDM or uv installs them
            return Needs(requirements=(*needs.requirements, *found.requirements), groups=(*needs.groups, *found.groups))
        return needs

    def _requirements_and_extras(self, environment: StatedEnvironment, steps: Steps) -> tuple[list[str], set[str]]:
        """An environment's values for `with`, less the project itself; and the extras that it asks of the project."""
        lines = self._lines(environment)
        lines += [in_cell(line, ".", self.matrix.folders) for line in steps.installed]
        requirements = []
        extras = set(environment.extras)
        for line in lines:
            for text in as_setting(line, self.package, self._known_names):
                need = read_requirement(text)
                if need and _name(need) == self.package.name:
                    extras |= need.extras
                else:
                    requirements.append(text)
        if self.package.extras:  # pip passes over one that does not exist
            extras = {extra for extra in extras if canonicalize_name(extra) in self.package.extras}
        return requirements, extras

    def _lost(self, environment: StatedEnvironment, steps: Steps) -> Iterator[str]:
        """Yields the name of each thing in an environment that its cell lacks."""
        yield from environment.lost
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


def _name(need: Requirement) -> str:
    return canonicalize_name(need.name)
