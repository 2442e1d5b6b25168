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
from compatgrid.commands.init.tool_versions import read_constraints, read_needs
from compatgrid.commands.init.tox.commands import Steps, in_cell, one_command, sort_commands
from compatgrid.commands.init.tox.expansion import ToxConfig
from compatgrid.commands.init.tox.requirements import as_setting, axis_values, names_in, wanted_versions
from compatgrid.model.axes import VARIABLE, is_package, read_requirement
from compatgrid.model.settings import without_version
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup
from compatgrid.project.package import Package
from compatgrid.project.planned import Needs, PlannedCell
from compatgrid.project.requirement_files import lines_of

log = logging.getLogger(__name__)
UNRELEASED = "unreleased"  # the profile of cells that follow a repository
NOT_TESTS = re.compile(
    r"lint.*|docs?|style|format|fmt|typ(e|es|ing|echeck|e_check)|mypy|pyright|flake8|pep8|release|packaging|pkg_.*"
)
PYTHON = re.compile(r"(?:py|c?python)?(?P<major>[23])\.?(?P<minor>\d\d?)(\.\d+)?(?P<build>t?)")
# tox's own variables, and those that only matter to coverage or to the host.
OWN_VARIABLES = re.compile(
    r"(TOX|PIP|UV|VIRTUALENV|COVERAGE|COV_CORE)_.*|VIRTUAL_ENV|PYTHONIOENCODING|PATH|HOME|TMPDIR"
)
UNCARRIED = ("commands_post", "pip_pre", "system_site_packages", "pylock")


class LeftOut(Exception):
    """Holds why an environment has no cell."""


@dataclass(frozen=True, kw_only=True)
class ToxReader:
    package: Package
    suite: SuiteSetup
    config: ToxConfig
    supported: Sequence[Target]
    releases: Releases

    @cached_property
    def allowed(self) -> list[Target]:
        return python_targets(self.package, self.releases)

    def cells(self) -> list[PlannedCell]:
        found: list[tuple[str | None, PlannedCell]] = []
        left_out: dict[str, list[str]] = defaultdict(list)
        lost: dict[str, None] = {}
        for name, settings in self.config.environments.items():
            try:
                steps = _test_steps(name, settings)
                python = _python(settings)
                found.append((python, self._cell(name, settings, steps, python)))
                lost |= dict.fromkeys(self._lost(settings, steps))
            except (LeftOut, ValueError) as reason:
                left_out[in_cell(str(reason), ".", self.config).rstrip(".")].append(name)
        for why, names in left_out.items():
            log.warning("%s", without_credentials(f"Left out of tox's list: {', '.join(names)} ({why})."))
        if lost:
            log.warning("Not carried over from tox: %s.", ", ".join(lost))
        return self._with_axes(self._on_pythons(found))

    def _cell(self, name: str, settings: Mapping[str, Any], steps: Steps, python: str | None) -> PlannedCell:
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
        """One outside the project only keeps the checkout from being imported, which a cell does anyway."""
        folder = os.path.relpath(settings["change_dir"], self.config.root)
        return "." if folder.startswith("..") or not (self.package.root / folder).is_dir() else folder

    def _target(self, python: str) -> Target:
        if not (target := next((t for t in self.allowed if minor_of(t) == python.removesuffix("t")), None)):
            raise LeftOut("requires-python rules that Python out, or there is no release of it to run")
        return target

    def _variables(self, settings: Mapping[str, Any]) -> dict[str, str]:
        given = {name: value for name, value in settings["set_env"].items() if not OWN_VARIABLES.fullmatch(name)}
        usable = {name: value for name, value in given.items() if VARIABLE.fullmatch(name) and value}
        return {name: in_cell(value, self._folder(settings), self.config) for name, value in usable.items()}

    def _lines(self, settings: Mapping[str, Any]) -> list[str]:
        constraints = [line if line.startswith("-") else f"-c {line}" for line in settings.get("constraints", ())]
        return lines_of(in_cell("\n".join([*settings.get("deps", ()), *constraints]), ".", self.config))

    @cached_property
    def _known_names(self) -> set[str]:
        """The packages that any environment or the project names, one of which a bare address may hold."""
        names = set(map(_name, self.package.dependencies))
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

        installed = map(_name, (*read_needs(package, needs), *package.dependencies))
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
        yield from (key for key in UNCARRIED if settings.get(key))
        if names := [name for name in settings["pass_env"] if not OWN_VARIABLES.fullmatch(name)]:
            yield f"pass_env ({' '.join(names)})"
        yield from (f"the {program} command" for program in steps.left_out if program != "coverage")
        if re.search(r"'coverage'|--cov", str(settings["commands"])):
            yield "the measuring of coverage"
        if not one_command(steps, ".", self.config, has_coverage=False):
            yield "its test command (it cannot run in a cell, so check the one that replaces it)"

    def _on_pythons(self, found: Sequence[tuple[str | None, PlannedCell]]) -> list[PlannedCell]:
        """An environment that names no Python takes the oldest, or each supported one if none names any."""
        named = [cell.target for python, cell in found if python]
        targets = self.supported
        if named:
            targets = [min(named, key=lambda target: Version(minor_of(target)))]
        cells = []
        for python, cell in found:
            if python:
                cells.append(cell)
            else:
                cells += [replace(cell, python=minor_of(target), target=target) for target in targets]
        return cells

    def _with_axes(self, cells: Sequence[PlannedCell]) -> list[PlannedCell]:
        """Makes axes of what differs between environments, and a scenario of each command."""
        wanted = [(cell.target, self._wanted_versions(cell)) for cell in cells]
        from_git = [_follows_a_repository(versions) for _, versions in wanted]
        is_mixed = any(from_git) and not all(from_git)
        # Cells of releases are compared only with each other, so that a repository adds no axis to them.
        released = [pair for pair, follows in zip(wanted, from_git, strict=True) if not follows]
        axes_among_released = iter(axis_values(released, self.releases))
        axes_among_all = axis_values(wanted, self.releases) if any(from_git) else []

        scenarios: dict[tuple[str, ...], str] = {}
        made = []
        for number, cell in enumerate(cells):
            axes = axes_among_all[number] if from_git[number] else next(axes_among_released)
            settings = dict(cell.settings)
            if is_mixed and from_git[number]:
                settings["profiles"] = [UNRELEASED]
            if cell.command not in scenarios:
                scenarios[cell.command] = _scenario_name(cell.scenario, list(scenarios.values()))
            needs = _without(cell.needs, axes)
            made.append(replace(cell, scenario=scenarios[cell.command], axes=axes, needs=needs, settings=settings))
        if is_mixed:
            log.warning("Environments that install from a repository run only with --profile %s.", UNRELEASED)
        return [_variables_as_axes(cell, made) for cell in made]

    def _wanted_versions(self, cell: PlannedCell) -> dict[str, str]:
        """The bounds that a cell's own lines set, and those that its files set for the project's dependencies."""
        dependencies = set(map(_name, self.package.dependencies))
        needs = list(filter(None, map(read_requirement, cell.needs.requirements)))
        for need in (*read_needs(self.package, cell.needs), *read_constraints(self.package, cell.needs)):
            if _name(need) in dependencies:
                needs.append(need)
        versions = wanted_versions(needs, cell.target)
        return {name: text for name, text in versions.items() if is_package(name) and name != self.package.name}


def _follows_a_repository(versions: Mapping[str, str]) -> bool:
    return any(text.startswith("git+") for text in versions.values())


def _test_steps(name: str, settings: Mapping[str, Any]) -> Steps:
    if any(NOT_TESTS.fullmatch(factor) for factor in name.split("-")):
        raise LeftOut("not tests")
    if "error" in settings:
        raise LeftOut(f"tox cannot read it: {settings['error']}")
    steps = sort_commands([*settings["commands_pre"], *settings["commands"]])
    # An unknown command counts as tests if it runs on a named Python, with the project installed.
    may_test = steps.kept and re.match(r"py\d*\b|\d", name) and not settings.get("skip_install")
    if not (steps.run_tests or may_test):
        raise LeftOut("not tests")
    if settings["platform"] and not re.fullmatch(settings["platform"], "linux"):
        raise LeftOut("not for Linux")
    if settings["ignore_outcome"]:
        raise LeftOut("allowed to fail")
    return steps


def _python(settings: Mapping[str, Any]) -> str | None:
    """None where tox would take whichever Python runs it."""
    names = [os.path.basename(text) for text in settings["base_python"] if not os.path.isabs(text)]
    if not names or re.fullmatch(r"(py|c?python)?3?", names[0]):
        return None
    if not (found := PYTHON.fullmatch(names[0])):
        raise LeftOut("not CPython")
    return f"{found['major']}.{found['minor']}{found['build']}"


def _name(need: Requirement) -> str:
    return canonicalize_name(need.name)


def _without(needs: Needs, axes: Mapping[str, str]) -> Needs:
    """Of a package that is an axis, only its extras stay."""
    kept = []
    for text in needs.requirements:
        if not (need := read_requirement(text)) or _name(need) not in axes:
            kept.append(text)
        elif need.extras:
            kept.append(without_version(text))
    return replace(needs, requirements=tuple(kept))


def _scenario_name(environment: str, taken: Sequence[str]) -> str:
    """Names a command. The first is `tests`, and another is named after the first environment that has it."""
    if not taken:
        return "tests"
    factors = [factor for factor in environment.split("-") if not PYTHON.fullmatch(factor)]
    name = re.sub(r"[^\w-]", "_", "-".join(factors) or f"tests-{environment}")
    return f"{name}-{len(taken) + 1}" if name in taken else name


def _variables_as_axes(cell: PlannedCell, cells: Sequence[PlannedCell]) -> PlannedCell:
    """Those variables that are not the same throughout its scenario."""
    tables: list[Any] = [other.settings["env"] for other in (cell, *cells) if other.scenario == cell.scenario]
    shared = {name: value for name, value in tables[0].items() if all(table.get(name) == value for table in tables)}
    varying = {f"env.{name}": value for name, value in tables[0].items() if name not in shared}
    return replace(cell, axes={**cell.axes, **varying}, settings={**cell.settings, "env": shared})
