"""Finds what a suite takes for granted because a CI runner has it: Debian packages, and the network."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.commands.init.tool_versions import read_needs
from compatgrid.incell.system_tools import PROGRAMS
from compatgrid.project.file_contents import optional_text
from compatgrid.project.find_suite import code_and_tests
from compatgrid.project.package import Package
from compatgrid.project.planned import PlannedCell
from compatgrid.project.suite_tools import TEST_NAMES

# Python packages that do not build, or do not work, without these.
FOR_PACKAGES = {
    "psycopg2": ["libpq-dev"],
    "psycopg-c": ["libpq-dev"],
    "mysqlclient": ["libmariadb-dev", "pkg-config"],
    "python-magic": ["libmagic1"],
    "opencv-python": ["libgl1", "libglib2.0-0"],
    "gitpython": ["git"],
}
_FUNCTIONS = r"which|find_executable|run|call|check_call|check_output|Popen|system|popen|getoutput|cmd_output\w*"
# The start of a command, as the first argument of such a function, or of a list or tuple that has an option next.
_IN_CALL = re.compile(rf"""\b(?:{_FUNCTIONS})\(\s*[\[(]?\s*f?['"]([\w+-]+)['" ]""")
_IN_LIST = re.compile(r"""[\[(]\s*['"]([\w+-]+)['"],\s*(?:['"]-|\*)""")
_GIT = re.compile(r"""[\[(]\s*['"](git)['"]\s*(?:[,\]]\s*[+'"*a-z])""")
_STARTS_PROGRAMS = re.compile(r"subprocess|which|os\.system|os\.popen|find_executable|cmd_output")
_SETS_LOCALE = re.compile(r"""setlocale\(.*['"][a-z]{2}_[A-Z]{2}""")
_COMPILES = re.compile(r"\bcythonize\(|\bpyximport\b|\bbuild_ext\b|ffi\w*\.(compile|verify)\(|\bnew_compiler\(")
_NEEDS_GETTEXT = re.compile(r"""call_command\(\s*['"](compile|make)messages|(django\S*|manage\.py) compilemessages""")
# A test that installs from an index, or that builds in an environment of its own.
_NEEDS_INDEX = re.compile(r"""['"]pip['"],\s*['"]install['"]|['"]-m['"],\s*['"]build['"]""")
_DOES_WITHOUT_INDEX = re.compile(r"--no-index|--no-isolation|\bmock|monkeypatch\.setattr")


def with_system_packages(cells: Sequence[PlannedCell], projects: Sequence[Package]) -> list[PlannedCell]:
    """Adds to each cell's `apt`, and sets `network`. `projects` are the root and then the members of its workspace."""
    in_code = {project.name: _needed_by_code(project) for project in projects}
    use_index = {project.name for project in projects if _tests_use_index(project)}
    made = []
    for cell in cells:
        tested = [project for project in projects if project.name in cell.checkouts] or projects[:1]
        apt = set(cast(Sequence[str], cell.settings.get("apt", ())))
        apt |= _needed_by_command(cell.command)
        requirements = []
        with suppress(ValueError):
            requirements += read_needs(projects[0], cell.needs)
        for project in tested:
            apt |= in_code[project.name]
            requirements += project.dependencies
        apt |= _needed_by_packages(requirements, cell.axes)
        if "redis" in cast(Sequence[str], cell.settings.get("services", ())):  # which brings its programs
            apt.discard("redis-server")
        if "g++" in apt:  # an image that has a compiler gets no other tools for builds
            apt.add("make")
        settings = {**cell.settings, "apt": sorted(apt)}
        builds_project = any(need.name == "pytest-checkdocs" for need in requirements)
        if builds_project or any(project.name in use_index for project in tested):
            settings["network"] = True
        made.append(replace(cell, settings=settings))
    return made


def _needed_by_code(project: Package) -> set[str]:
    """Reads which programs the project's modules and tests start."""
    needed = set()
    for file in code_and_tests(project):
        text = optional_text(file)
        if _STARTS_PROGRAMS.search(text) and not _is_versioneers(file, text):
            names = [*_IN_CALL.findall(text), *_IN_LIST.findall(text), *_GIT.findall(text)]
            needed |= {PROGRAMS[name] for name in names if name in PROGRAMS}
        if not _is_test(file):
            continue
        if _SETS_LOCALE.search(text):
            needed.add("locales-all")
        if _COMPILES.search(text):
            needed.add("g++")
        if _NEEDS_GETTEXT.search(text):
            needed.add("gettext")
    return needed


def _tests_use_index(project: Package) -> bool:
    for file in filter(_is_test, code_and_tests(project)):
        text = optional_text(file)
        if "subprocess" in text and _NEEDS_INDEX.search(text) and not _DOES_WITHOUT_INDEX.search(text):
            return True
    return False


def _is_test(file: Path) -> bool:
    return bool(re.match(r"test|conftest|.*_test\.py", file.name)) or file.parent.name in TEST_NAMES


def _is_versioneers(file: Path, text: str) -> bool:
    """A build replaces this file, which asks git for the version."""
    return file.name == "_version.py" and "versioneer" in text


def _needed_by_command(command: Sequence[str]) -> set[str]:
    line = " ".join(command).removeprefix("sh -c ")
    programs = re.findall(r"(?:^|&& )([\w+-]+)", line)
    needed = {PROGRAMS[name] for name in programs if name in PROGRAMS}
    if _NEEDS_GETTEXT.search(line):
        needed.add("gettext")
    return needed


def _needed_by_packages(requirements: Iterable[Requirement], axes: Iterable[str]) -> set[str]:
    names = set(axes)
    for need in requirements:
        name = canonicalize_name(need.name)
        names.add(name)
        if name == "psycopg":  # whose extras are the packages psycopg-binary and psycopg-c
            names.update(f"{name}-{extra}" for extra in need.extras)
    needed: set[str] = set()
    for package in names:
        needed.update(FOR_PACKAGES.get(package, ()))
    if "psycopg" in names and "psycopg-binary" not in names:
        needed.add("libpq5")
    return needed
