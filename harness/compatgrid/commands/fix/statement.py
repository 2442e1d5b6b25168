"""Reads `--from`: a report, a lock, a project's requirements, or a live interpreter."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import UsageError
from compatgrid.commands.check.environment import find_interpreter, of_interpreter
from compatgrid.index.http import local_path
from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import check_constraint
from compatgrid.project import pyproject
from compatgrid.project.file_contents import read_toml
from compatgrid.project.lockfiles import is_lock
from compatgrid.project.pasted.reader import load_text, parse_text, source_name
from compatgrid.project.pasted.reading import Catalogue, Reading, Tool
from compatgrid.project.requirement_files import requirements_in

_REQUIREMENTS_FILE = re.compile(r"(.*[-_.])?requirements([-_.].*)?\.(txt|in)")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?(\.exe)?")


@dataclass(frozen=True, kw_only=True)
class Statement:
    reading: Reading
    is_own: bool = False  # it is the user's own environment or project, and no report
    loose: tuple[str, ...] = ()  # a project's requirements that are more, or less, than one pin
    constraints: tuple[str, ...] = ()  # from the files that its `-c` lines name
    interpreter: Path | None = None
    file: Path | None = None

    @property
    def pinned_by_constraints(self) -> list[str]:
        requirements = [Requirement(line) for line in self.constraints]
        return [canonicalize_name(requirement.name) for requirement in requirements if _is_pin(requirement)]


NOTHING_STATED = Statement(reading=Reading(source="the command"))


def is_requirements_file(path: Path) -> bool:
    in_its_folder = path.parent.name == "requirements" and path.suffix in (".txt", ".in")
    return in_its_folder or bool(_REQUIREMENTS_FILE.fullmatch(path.name))


def is_interpreter(source: str) -> bool:
    """Whether `--from` names a Python or a virtual environment. Any other file is only read, never started."""
    path = Path(source)
    return path.is_dir() or bool(_INTERPRETER.fullmatch(path.name) and which(os.path.expanduser(source)))


def read_statement(source: str, catalogue: Catalogue, python: str | None) -> Statement:
    """`python` is the user's choice, which wins over the text's."""
    if source != "-" and is_interpreter(source):
        return _of_interpreter(source)
    text = load_text(source)
    path = Path(source)
    try:
        if path.name == "pyproject.toml":
            return _of_project(path, _dependencies_in(path), catalogue, python)
        if is_requirements_file(path):
            statement = _of_project(path, requirements_in([path], Path.cwd()), catalogue, python)
            return replace(statement, constraints=_constraints_in(path))
    except ValueError as error:
        raise UsageError(f"--from: {error}") from None
    reading = parse_text(text, source_name(source), catalogue, python=python, python_flag="--axis python=VERSION")
    is_own_lock = path.suffix in (".lock", ".toml") and is_lock(text)
    return Statement(reading=reading, is_own=is_own_lock, file=None if source == "-" else path)


def _of_interpreter(source: str) -> Statement:
    try:
        interpreter = find_interpreter(source)
    except UsageError:
        raise UsageError(f"--from: {source} is no virtual environment; name a file, or a Python") from None
    environment = of_interpreter(interpreter, "cpu")
    from_elsewhere = environment.direct & environment.installed.keys()
    reading = Reading(
        source=str(interpreter),
        python=environment.python,
        versions={name: version for name, version in environment.installed.items() if name not in from_elsewhere},
        direct=dict.fromkeys(from_elsewhere, "a path or an address"),
        complete=True,
        tool=_tool_of(interpreter.parent.parent),
    )
    return Statement(reading=reading, is_own=True, interpreter=interpreter)


def _tool_of(prefix: Path) -> Tool:
    if (prefix / "conda-meta").is_dir():
        return Tool.CONDA
    settings = prefix / "pyvenv.cfg"
    if settings.is_file() and re.search(r"(?m)^uv\s*=", settings.read_text(errors="replace")):
        return Tool.UV
    return Tool.PIP


def _dependencies_in(path: Path) -> list[str]:
    toml = read_toml(path)
    return list(pyproject.standard(toml, path.parent).dependencies or pyproject.poetry(toml).dependencies or ())


def _constraints_in(path: Path) -> tuple[str, ...]:
    """Raises ValueError for a line that pip would refuse as a constraint."""
    lines = requirements_in([path], Path.cwd(), constraints=True)
    return tuple(check_constraint(line) for line in lines)


def _of_project(path: Path, lines: list[str], catalogue: Catalogue, python: str | None) -> Statement:
    """Its pins are stated versions. Its other lines are asked for as they stand, as with `--with`."""
    pins = []
    loose = []
    for line in lines:
        requirement = read_requirement(line)
        if not requirement or _is_on_another_machine(requirement):
            raise UsageError(f"--from: {path} has a line that cannot be installed here; correct or remove {line!r}")
        if _is_pin(requirement):
            pins.append(line)
        if requirement.extras or not _is_pin(requirement):
            loose.append(line)
    reading = parse_text("\n".join(pins), str(path), catalogue, python=python, python_flag="--axis python=VERSION")
    reading = replace(reading, complete=True, tool=_project_tool(path))
    return Statement(reading=reading, is_own=True, loose=tuple(loose), file=path)


def _is_pin(requirement: Requirement) -> bool:
    return any(clause.operator == "==" and not clause.version.endswith("*") for clause in requirement.specifier)


def _is_on_another_machine(requirement: Requirement) -> bool:
    path = local_path(requirement.url or "")
    return path is not None and not path.exists()


def _project_tool(path: Path) -> Tool:
    if path.name == "pyproject.toml":
        if (path.parent / "poetry.lock").is_file() or "poetry" in read_toml(path).get("tool", {}):
            return Tool.POETRY
        if (path.parent / "uv.lock").is_file():
            return Tool.UV
    return Tool.PIP
