"""The commands that make a cure's changes, for the tool that the user has."""

import shlex
from collections.abc import Sequence

from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.settling import ABSENT
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.starting_point import Start
from compatgrid.commands.fix.statement import Statement
from compatgrid.project.pasted.reading import Tool

# For each tool, the words that install and those that remove.
_VERBS = {
    Tool.PIP: ("pip install", "pip uninstall"),
    Tool.UV: ("uv pip install", "uv pip uninstall"),
    Tool.CONDA: ("conda install -c conda-forge", "conda remove"),
    Tool.POETRY: ("poetry add", "poetry remove"),
    Tool.PDM: ("pdm add", "pdm remove"),
    Tool.PIPENV: ("pipenv install", "pipenv uninstall"),
}
_UV_PROJECT = ("uv add", "uv remove")
_CONDA_NAMES = {"torch": "pytorch", "tables": "pytables", "msgpack": "msgpack-python", "tzdata": "python-tzdata"}


def install_commands(statement: Statement, cure: Experiment, start: Start) -> list[str]:
    """New dependencies are pinned too, since a later release of one was not tried."""
    new_dependencies = cure.versions.keys() - start.versions.keys() - start.left_out.keys()
    installed = sorted({*cure.changed, *new_dependencies} & cure.versions.keys() - {PYTHON})
    if PYTHON in cure.changed:  # that takes a new environment
        installed = sorted(cure.versions.keys() - {PYTHON})
    pins = {name: cure.versions[name] for name in installed}
    removed = [change.package for change in cure.changes if change.new == ABSENT]
    return commands_for(statement, pins, removed)


def commands_for(statement: Statement, pins: dict[str, str], removed: Sequence[str]) -> list[str]:
    tool = statement.reading.tool or Tool.PIP
    install, remove = _VERBS[tool]
    if tool is Tool.UV and statement.file and statement.file.name in ("uv.lock", "pyproject.toml"):
        install, remove = _UV_PROJECT
    spelled = _CONDA_NAMES if tool is Tool.CONDA else {}

    commands = []
    if removed:
        commands.append(f"{remove} {shlex.join(spelled.get(name, name) for name in removed)}")
    if pins:
        requirements = [f"{spelled.get(name, name)}=={version}" for name, version in pins.items()]
        commands.append(f"{install} {shlex.join(requirements)}")
    return commands
