"""The user's project, from all the files that describe it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from compatgrid.base.errors import UsageError
from compatgrid.model.axes import read_requirement
from compatgrid.project import pyproject
from compatgrid.project import setuptools_files as legacy
from compatgrid.project.declared import Declared
from compatgrid.project.file_contents import Table, optional_text, optional_toml
from compatgrid.project.requirement_files import requirements_in

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Package:
    root: Path
    name: str
    python: SpecifierSet
    classifiers: Sequence[str]
    dependencies: Sequence[Requirement]
    extras: Mapping[str, Sequence[str]]
    groups: Mapping[str, Sequence[str]]
    is_installable: bool = True  # False for an application, or a workspace's root, that only lists dependencies


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))


def read_package(root: Path) -> Package:
    """Reads the project in this folder, without building it. Raises UsageError."""
    if not is_project(root):
        raise UsageError(
            f"{root.resolve()} has no pyproject.toml or setup.py; run `init` in your project's folder, "
            "or try a script with `compatgrid run repro.py --axis python=3.12`"
        )
    toml = optional_toml(root / "pyproject.toml")
    try:
        sources = [pyproject.standard(toml, root), pyproject.poetry(toml)]
        sources += [legacy.setup_cfg(root), legacy.setup_py(root), legacy.pkg_info(root)]
        if _is_installable(root, toml):
            return _combine(root, sources)
        unnamed = Declared(name="workspace", dependencies=[])
        return replace(_combine(root, [*sources, unnamed]), is_installable=False)
    except (AttributeError, KeyError, TypeError) as error:
        raise UsageError(f"the project's metadata has a field of the wrong type ({error}); correct it") from None


def _is_installable(root: Path, toml: Table) -> bool:
    """uv builds only a project that names a build system. Without uv, pip would fall back on setuptools."""
    uv = toml.get("tool", {}).get("uv", {})
    if "package" in uv:
        return bool(uv["package"])
    if toml.get("tool", {}).get("poetry", {}).get("package-mode") is False:
        return False
    return "build-system" in toml or (root / "setup.py").is_file() or "workspace" not in uv


def _combine(root: Path, sources: Sequence[Declared]) -> Package:
    """Joins what the files declare. For each fact, the first file that states it wins."""

    def first(fact: str) -> Any:
        for source in sources:
            if getattr(source, fact) is not None:
                return getattr(source, fact)
        return None

    name = first("name")
    dependencies = first("dependencies")
    if not name or not read_requirement(name):
        raise UsageError("the project has no valid name that can be read without a build; give [project] a `name`")
    if isinstance(dependencies, str):
        raise TypeError("dependencies must be a list")
    if dependencies is None and _mentions_requirements_txt(root):
        dependencies = requirements_in([root / "requirements.txt"], root)
    if dependencies is None:
        log.warning("No dependency can be read without a build. If there are any, add a block for each.")
    try:
        python = SpecifierSet(first("python") or "")
    except InvalidSpecifier:
        raise UsageError(f"requires-python is {first('python')!r}; write a range such as '>=3.9'") from None
    return Package(
        root=root,
        name=canonicalize_name(name),
        python=python,
        classifiers=[str(classifier) for classifier in first("classifiers") or ()],
        dependencies=parsed(dependencies or ()),
        extras=_merged(source.extras for source in sources),
        groups=_merged(source.groups for source in sources),
    )


def _mentions_requirements_txt(root: Path) -> bool:
    return any("requirements.txt" in optional_text(root / name) for name in ("setup.py", "pyproject.toml"))


def _merged(tables: Iterable[Mapping[str, Sequence[str]]]) -> dict[str, Sequence[str]]:
    """Joins tables of extras or groups. For each name, the first that is not empty wins."""
    pairs = []
    for table in tables:
        pairs += [(canonicalize_name(name), items) for name, items in table.items() if items]
    return {name: list(map(str, items)) for name, items in reversed(pairs)}


def parsed(lines: Iterable[str]) -> list[Requirement]:
    """Returns the requirements in these lines, and warns of each line that is none."""
    found = []
    for line in dict.fromkeys(lines):
        if requirement := read_requirement(line):
            found.append(requirement)
        else:
            log.warning("%r is not a requirement, and is left out.", line)
    return found
