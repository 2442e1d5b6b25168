"""A planned cell for each of tox's test environments, and a warning for all that is not carried over."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.text import without_credentials
from compatgrid.commands.init.ends import Releases, minor_of, python_targets
from compatgrid.commands.init.tool_versions import read_needs
from compatgrid.commands.init.tox.commands import Steps, in_cell, one_command
from compatgrid.commands.init.tox.differences import with_axes
from compatgrid.commands.init.tox.expansion import ToxConfig
from compatgrid.commands.init.tox.requirements import as_setting, names_in
from compatgrid.commands.init.tox.selection import LeftOut, python_of, steps_of
from compatgrid.model.axes import VARIABLE, read_requirement
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs, PlannedCell
from compatgrid.project.requirement_files import lines_of

log = logging.getLogger(__name__)
# tox's own variables, and those that only matter to coverage or to the host.
OWN_VARIABLES = re.compile(
    r"(TOX|PIP|UV|VIRTUALENV|COVERAGE|COV_CORE)_.*|VIRTUAL_ENV|PYTHONIOENCODING|PATH|HOME|TMPDIR"
)
UNCARRIED = ("commands_post", "pip_pre", "system_site_packages", "pylock")


@dataclass(frozen=True, kw_only=True)
class ToxReader:
    """Reads the environments that tox has expanded. `supported` are the Pythons that the project supports."""

    package: Package
    suite: SuiteSetup
    config: ToxConfig
    supported: Sequence[Target]
    releases: Releases

    @cached_property
    def allowed(self) -> list[Target]:
        return python_targets(self.package, self.releases)

    def cells(self) -> list[PlannedCell]:
        cells = []
        left_out: dict[str, list[str]] = defaultdict(list)  # the names of environments, by the reason
        lost: list[str] = []
        for name, settings in self.config.environments.items():
            try:
                steps = steps_of(name, settings)
                cells.append(self._cell(name, settings, steps))
                lost += self._lost(settings, steps)
            except (LeftOut, ValueError) as error:
                reason = in_cell(str(error), ".", self.config).rstrip(".")
                left_out[reason].append(name)
        for reason, names in left_out.items():
            log.warning("%s", without_credentials(f"Left out of tox's list: {', '.join(names)} ({reason})."))
        if lost:
            log.warning("Not carried over from tox: %s.", ", ".join(dict.fromkeys(lost)))
        return with_axes(self._on_pythons(cells), self.package, self.releases)

    def _cell(self, name: str, settings: Mapping[str, Any], steps: Steps) -> PlannedCell:
        """Returns an environment's cell. Its `python` is empty if the environment names none."""
        python = python_of(settings)
        folder = self._folder(settings)
        command = one_command(steps, folder, self.config, has_coverage="--no-cov" in self.suite.command)
        if not command and self.suite.name == "import":
            raise LeftOut("its commands cannot run in a cell")
        others: dict[str, object] = {"env": self._variables(settings)}
        if settings.get("uv_resolution", "").startswith("lowest"):
            others["resolution"] = "lowest-direct"
        command = command or list(self.suite.command)
        return PlannedCell(
            scenario=name,
            command=tuple(command),
            files=(".",),
            python=python or "",
            target=self._target(python) if python else self.supported[0],
            needs=self._needs(settings, steps, command),
            settings=others,
        )

    def _folder(self, settings: Mapping[str, Any]) -> str:
        """Returns where the commands run, within the project.

        A folder outside the project only keeps the checkout from being imported, which a cell does anyway.
        """
        folder = os.path.relpath(settings["change_dir"], self.config.root)
        if folder.startswith("..") or not (self.package.root / folder).is_dir():
            return "."
        return folder

    def _target(self, python: str) -> Target:
        for target in self.allowed:
            if minor_of(target) == python.removesuffix("t"):
                return target
        raise LeftOut("requires-python rules that Python out, or there is no release of it to run")

    def _variables(self, settings: Mapping[str, Any]) -> dict[str, str]:
        folder = self._folder(settings)
        variables = {}
        for name, value in settings["set_env"].items():
            if value and VARIABLE.fullmatch(name) and not OWN_VARIABLES.fullmatch(name):
                variables[name] = in_cell(value, folder, self.config)
        return variables

    def _lines(self, settings: Mapping[str, Any]) -> list[str]:
        """Returns `deps` and `constraints` as the lines of one requirements file."""
        lines = list(settings.get("deps", ()))
        for line in settings.get("constraints", ()):
            lines.append(line if line.startswith("-") else f"-c {line}")
        return lines_of(in_cell("\n".join(lines), ".", self.config))

    @cached_property
    def _known_names(self) -> set[str]:
        """The packages that any environment or the project names, one of which a bare address may hold."""
        names = {_name(need) for need in self.package.dependencies}
        for settings in self.config.environments.values():
            names |= names_in(self._lines(settings))
        return names

    def _needs(self, settings: Mapping[str, Any], steps: Steps, command: Sequence[str]) -> Needs:
        """What an environment installs beside the project."""
        package = self.package
        requirements, extras = self._requirements_and_extras(settings, steps)
        if extras:
            requirements.append(f"{package.name}[{','.join(sorted(extras))}]")
        groups = tuple(settings.get("dependency_groups", ()))
        needs = Needs(requirements=tuple(dict.fromkeys(requirements)), groups=groups)

        installed = [_name(need) for need in (*read_needs(package, needs), *package.dependencies)]
        has_unread_extras = extras and not package.extras
        may_have_pytest = has_unread_extras or any(name.startswith("pytest") for name in installed)
        if "pytest" in " ".join(command) and not may_have_pytest:
            found = self.suite.needs  # Poetry, PDM or uv installs them for tox
            return Needs(requirements=(*needs.requirements, *found.requirements), groups=(*needs.groups, *found.groups))
        return needs

    def _requirements_and_extras(self, settings: Mapping[str, Any], steps: Steps) -> tuple[list[str], set[str]]:
        """An environment's values for `with`, less the project itself; and the extras that it asks of the project."""
        lines = self._lines(settings)
        lines += [in_cell(line, ".", self.config) for line in steps.installed]
        requirements = []
        extras = set(settings.get("extras", ()))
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

    def _lost(self, settings: Mapping[str, Any], steps: Steps) -> Iterator[str]:
        """Yields the name of each thing in an environment that its cell lacks."""
        for key in UNCARRIED:
            if settings.get(key):
                yield key
        passed = [name for name in settings["pass_env"] if not OWN_VARIABLES.fullmatch(name)]
        if passed:
            yield f"pass_env ({' '.join(passed)})"
        for program in steps.left_out:
            if program != "coverage":
                yield f"the {program} command"
        if re.search(r"'coverage'|--cov", str(settings["commands"])):
            yield "the measuring of coverage"
        if not one_command(steps, ".", self.config, has_coverage=False):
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
