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

    def _needs(self, settings: Mapping[str, Any], steps: Steps, command: Sequence[str]) -> Needs:
        package = self.package
        names = names_in(line for other in self.config.environments.values() for line in self._lines(other))
        names |= {canonicalize_name(need.name) for need in package.dependencies}
        lines = [*self._lines(settings), *(in_cell(line, ".", self.config) for line in steps.installed)]
        texts = [text for line in lines for text in as_setting(line, package, names)]
        own = [found for found in map(read_requirement, texts) if found and _name(found) == package.name]
        extras = {*settings.get("extras", ()), *(extra for found in own for extra in found.extras)}
        if package.extras:  # pip passes over one that does not exist
            extras = {extra for extra in extras if canonicalize_name(extra) in package.extras}
        texts = [text for text in texts if read_requirement(text) not in own]
        texts += [f"{package.name}[{','.join(sorted(extras))}]"] if extras else []
        needs = Needs(requirements=tuple(dict.fromkeys(texts)), groups=tuple(settings.get("dependency_groups", ())))
        installed = set(map(_name, (*read_needs(package, needs), *package.dependencies)))
        unread = extras and not package.extras
        if "pytest" in " ".join(command) and not (unread or any(name.startswith("pytest") for name in installed)):
            found = self.suite.needs  # Poetry, PDM or uv installs them for tox
            return Needs(requirements=(*needs.requirements, *found.requirements), groups=(*needs.groups, *found.groups))
        return needs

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
        named = sorted({cell.target for python, cell in found if python}, key=lambda t: int(minor_of(t)[2:]))
        targets = named[:1] or self.supported
        return [
            replace(cell, python=python or minor_of(target), target=target)
            for python, cell in found
            for target in ([cell.target] if python else targets)
        ]

    def _with_axes(self, cells: Sequence[PlannedCell]) -> list[PlannedCell]:
        """What differs between environments becomes axes, and each command a scenario."""
        own = {canonicalize_name(need.name) for need in self.package.dependencies}
        wanted = []
        for cell in cells:
            written = filter(None, map(read_requirement, cell.needs.requirements))
            read = (*read_needs(self.package, cell.needs), *read_constraints(self.package, cell.needs))
            versions = wanted_versions([*written, *(need for need in read if _name(need) in own)], cell.target)
            versions.pop(self.package.name, None)
            wanted.append((cell.target, {name: text for name, text in versions.items() if is_package(name)}))
        follows = [any(text.startswith("git+") for text in versions.values()) for _, versions in wanted]
        released = iter(axis_values([w for w, git in zip(wanted, follows, strict=True) if not git], self.releases))
        every = axis_values(wanted, self.releases) if any(follows) else []
        scenarios: dict[tuple[str, ...], str] = {}
        made = []
        for n, cell in enumerate(cells):
            axes = every[n] if follows[n] else next(released)
            settings = dict(cell.settings) | ({"profiles": [UNRELEASED]} if follows[n] and not all(follows) else {})
            cell = replace(cell, axes=axes, needs=_without(cell.needs, axes), settings=settings)
            made.append(replace(cell, scenario=_scenario(cell, scenarios)))
        if any(follows) and not all(follows):
            log.warning("Environments that install from a repository run only with --profile %s.", UNRELEASED)
        return [_variables_as_axes(cell, made) for cell in made]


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


def _scenario(cell: PlannedCell, scenarios: dict[tuple[str, ...], str]) -> str:
    """The first command is `tests`. Another is named after the first environment that has it."""
    factors = [factor for factor in cell.scenario.split("-") if not PYTHON.fullmatch(factor)]
    name = re.sub(r"[^\w-]", "_", "-".join(factors) or f"tests-{cell.scenario}") if scenarios else "tests"
    return scenarios.setdefault(cell.command, f"{name}-{len(scenarios) + 1}" if name in scenarios.values() else name)


def _variables_as_axes(cell: PlannedCell, cells: Sequence[PlannedCell]) -> PlannedCell:
    """Those variables that are not the same throughout its scenario."""
    tables: list[Any] = [other.settings["env"] for other in (cell, *cells) if other.scenario == cell.scenario]
    shared = {name: value for name, value in tables[0].items() if all(table.get(name) == value for table in tables)}
    varying = {f"env.{name}": value for name, value in tables[0].items() if name not in shared}
    return replace(cell, axes={**cell.axes, **varying}, settings={**cell.settings, "env": shared})
