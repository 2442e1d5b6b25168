"""The commands that make a cure's changes, for the tool that the user has."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from packaging.utils import canonicalize_name

from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.starting_point import Start
from compatgrid.commands.fix.statement import Statement
from compatgrid.model.axes import ABSENT
from compatgrid.project.listings import CONDA_NAMES
from compatgrid.project.pasted.reading import Tool
from compatgrid.search.version_lines import minor_of


class Verbs(NamedTuple):
    install: str
    remove: str


_VERBS = {
    Tool.PIP: Verbs("pip install", "pip uninstall"),
    Tool.UV: Verbs("uv pip install", "uv pip uninstall"),
    Tool.CONDA: Verbs("conda install -c conda-forge", "conda remove"),
    Tool.POETRY: Verbs("poetry add", "poetry remove"),
    Tool.PDM: Verbs("pdm add", "pdm remove"),
    Tool.PIPENV: Verbs("pipenv install", "pipenv uninstall"),
}
_UV_PROJECT = Verbs("uv add", "uv remove")
_CONDA_ROW = re.compile(r"[\s-]*(?P<name>[\w.-]+)(?:\s+|=)\d[^\s=]*(?:\s+|=)(?P<build>\w*py\w*)")


def install_commands(statement: Statement, cure: Experiment, start: Start) -> list[str]:
    """Returns the commands for a cure. New dependencies are pinned too, since a later release of one was not tried."""
    packages = cure.versions.keys() - {PYTHON}
    if PYTHON in cure.changed:  # that takes a new environment
        first = python_commands(statement, start.versions[PYTHON], cure.versions[PYTHON])
        installed = sorted(packages)
    else:
        first = []
        installed = sorted(packages.intersection(cure.changed).union(new_dependencies(cure, start)))
    pins = {name: cure.versions[name] for name in installed}
    removed = [change.package for change in cure.changes if change.new == ABSENT]
    return first + commands_for(statement, pins, removed)


def new_dependencies(cure: Experiment, start: Start) -> list[str]:
    """Returns the packages that a cure's changes bring along."""
    return sorted(cure.versions.keys() - {*start.versions, *start.left_out, *cure.changed})


def python_commands(statement: Statement, old: str, new: str) -> list[str]:
    """Returns the commands that give the user an environment with another Python."""
    minor = "{}.{}".format(*minor_of(new))
    version = new if minor_of(old) == minor_of(new) else minor
    folder = f".venv-{version}"
    activate = f". {folder}/bin/activate"
    if _is_uv_project(statement):
        return [f"uv python pin {version}"]
    commands = {
        Tool.PIP: [f"python{minor} -m venv {folder}", activate],
        Tool.UV: [f"uv venv --python {version} {folder}", activate],
        Tool.CONDA: [f"conda install -c conda-forge python={version}"],
        Tool.POETRY: [f"poetry env use {minor}"],
        Tool.PDM: [f"pdm use {version}"],
        Tool.PIPENV: [f"pipenv --python {version}"],
    }
    return commands[statement.reading.tool or Tool.PIP]


def _is_uv_project(statement: Statement) -> bool:
    file = statement.file
    return statement.reading.tool is Tool.UV and file is not None and file.name in ("uv.lock", "pyproject.toml")


def commands_for(statement: Statement, pins: Mapping[str, str], removed: Sequence[str]) -> list[str]:
    """Returns one command for each tool and verb, with the removals first."""
    words: dict[str, list[str]] = {}
    for name in removed:
        verbs, spelling = _how_to_change(statement, name)
        words.setdefault(verbs.remove, []).append(spelling)
    for name, version in pins.items():
        verbs, spelling = _how_to_change(statement, name)
        words.setdefault(verbs.install, []).append(f"{spelling}=={version}")
    return [f"{verb} {shlex.join(arguments)}" for verb, arguments in words.items()]


def _how_to_change(statement: Statement, name: str) -> tuple[Verbs, str]:
    """Returns the tool's verbs, and its name for the package."""
    tool = statement.reading.tool or Tool.PIP
    if _is_uv_project(statement):
        return _UV_PROJECT, name
    if tool is not Tool.CONDA:
        return _VERBS[tool], name
    # A conda environment may have any package from pip, and conda has names of its own.
    conda_name = _installed_by_conda_as(statement, name)
    if conda_name:
        return _VERBS[Tool.CONDA], conda_name
    return _VERBS[Tool.PIP], name


def _installed_by_conda_as(statement: Statement, name: str) -> str | None:
    for spelling in _conda_packages(statement):
        if canonicalize_name(CONDA_NAMES.get(spelling, spelling)) == name:
            return spelling
    return None


def _conda_packages(statement: Statement) -> list[str]:
    """Returns the names of the packages that conda installed, in a live environment or by a list."""
    if statement.interpreter:
        records = (statement.interpreter.parent.parent / "conda-meta").glob("*.json")
        return sorted(record.name.rsplit("-", 2)[0] for record in records)
    lines = statement.reading.text.split("\n")
    names = []
    for mention in statement.reading.mentions:
        if not 0 < mention.line <= len(lines):
            continue
        row = _CONDA_ROW.match(lines[mention.line - 1])
        if row and not row["build"].startswith("pypi"):
            names.append(row["name"])
    return names
