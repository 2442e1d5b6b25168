"""Finds the packages that a project's tests need beside the project."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import without_version
from compatgrid.project.file_contents import optional_ini, optional_toml
from compatgrid.project.package import Package, parsed
from compatgrid.project.planned import Needs
from compatgrid.project.requirement_files import lines_of, requirements_in

TEST_NAMES = ("test", "tests", "testing")
TEST_LISTS = ("requirements/test*", "requirements[-_.]test*", "test*[-_.]requirements", "test*/requirements")
DEVELOPER_LISTS = ("requirements/dev*", "requirements[-_.]dev*", "dev[-_.]requirements", "requirements")


@dataclass(frozen=True, kw_only=True)
class Tools:
    requirements: Sequence[str]  # spelled out, and without a developer's pins, which suit one Python
    needs: Needs  # the same, by reference where that is possible
    file: str | None  # the requirements file that they come from


def find_tools(package: Package, imported: Collection[str], runners: Sequence[str]) -> Tools:
    """Returns the `runners`, and the packages declared for tests, or else the developers' that the tests use."""
    extra = next((name for name in TEST_NAMES if name in package.extras), None)
    declared = _from_groups(package)
    if not (declared or extra):
        declared = _from_test_file(package)
    if not declared or not declared.listed:
        declared = _Declared([], Needs()) if extra else _from_developers(package, imported)

    in_extra = parsed(package.extras[extra]) if extra else []
    names = {canonicalize_name(need.name) for need in (*in_extra, *declared.listed)}
    first = [name for name in runners if name not in names]
    if extra:
        first.append(f"{package.name}[{extra}]")
    unpinned = [_unpinned(need) for need in declared.listed if not need.url]
    referred = tuple(dict.fromkeys([*first, *declared.needs.requirements]))
    return Tools(
        requirements=list(dict.fromkeys([*first, *unpinned])),
        needs=Needs(requirements=referred, groups=declared.needs.groups),
        file=declared.file,
    )


@dataclass(frozen=True)
class _Declared:
    """What one kind of declaration lists, and how a matrix file refers to that."""

    listed: Sequence[Requirement]
    needs: Needs
    file: str | None = None


def _from_groups(package: Package) -> _Declared | None:
    """Reads the dependency groups that are named for tests."""
    groups = [name for name in TEST_NAMES if name in package.groups]
    if not groups:
        return None
    table = optional_toml(package.root / "pyproject.toml").get("dependency-groups", ())
    standard = set(map(canonicalize_name, table))
    lines: list[str] = []
    copied: list[str] = []  # Poetry's groups and the like cannot be referred to
    for name in groups:
        lines += package.groups[name]
        if name not in standard:
            copied += package.groups[name]
    referred = tuple(name for name in groups if name in standard)
    needs = Needs(requirements=_without_addresses(parsed(copied)), groups=referred)
    return _Declared(parsed(lines), needs)


def _from_test_file(package: Package) -> _Declared | None:
    """Reads the requirements file that is named for tests."""
    file = _first_file(package.root, TEST_LISTS)
    if not file:
        return None
    # A cell reads the file itself, so a path or an address in it is not lost.
    lines = filter(read_requirement, requirements_in([package.root / file], package.root))
    listed = []
    for need in _constrained(parsed(lines), package.root, file):
        if not (need.url and canonicalize_name(need.name) == package.name):
            listed.append(need)
        elif need.extras:  # `-e .[dev]`. A cell has the project anyway
            listed.append(Requirement(without_version(str(need))))
    return _Declared(listed, Needs(requirements=(f"-r {file}",)), file)


def _from_developers(package: Package, imported: Collection[str]) -> _Declared:
    """Picks pytest's plugins and what the tests import, from all that the project declares for its developers."""
    file = _first_file(package.root, DEVELOPER_LISTS)
    offered: list[str] = []
    for lines in (*package.groups.values(), *package.extras.values()):
        offered += lines
    if file:  # which stays the one place of its pins
        listed = parsed(requirements_in([package.root / file], package.root))
        offered += map(_unpinned, _constrained(listed, package.root, file))
    tox_deps = optional_ini(package.root / "tox.ini").get("testenv", {}).get("deps", "")
    offered += [line for line in lines_of(tox_deps) if re.match(r"\w[^:{]*$", line)]  # no factors or substitutions

    installed_anyway = {package.name, *(canonicalize_name(need.name) for need in package.dependencies)}
    used: dict[str, Requirement] = {}
    for need in parsed(offered):
        name = canonicalize_name(need.name)
        if name not in installed_anyway and _is_needed(need.name, imported):
            used.setdefault(name, need)
    chosen = [used[name] for name in sorted(used)]
    return _Declared(chosen, Needs(requirements=_without_addresses(chosen)), file)


def _constrained(needs: list[Requirement], root: Path, file: str) -> list[Requirement]:
    """Narrows the needs by the file's `-c` lines, except by pins, which `pins_from` keeps, or those with a marker."""
    constraints = map(read_requirement, requirements_in([root / file], root, constraints=True))
    bounds = [bound for bound in constraints if bound and not bound.marker and not _is_pinned(bound)]
    narrowed = []
    for need in needs:
        copy = Requirement(str(need))
        for bound in bounds:
            if not need.url and canonicalize_name(bound.name) == canonicalize_name(need.name):
                copy.specifier &= bound.specifier
        narrowed.append(copy)
    return narrowed


def _first_file(root: Path, patterns: Sequence[str]) -> str | None:
    """Returns the first file that matches. One that people write comes before one that was compiled from it."""
    for suffix in (".in", ".txt"):
        for pattern in patterns:
            if paths := sorted(root.glob(pattern + suffix)):
                return paths[0].relative_to(root).as_posix()
    return None


def _is_needed(name: str, imported: Collection[str]) -> bool:
    """Whether the package is pytest's, or the tests import a module that is named like it."""
    name = name.lower().replace("-", "_")
    spellings = {name, name.removeprefix("py"), name.removeprefix("python_")}
    return name.startswith("pytest") or any(module.lower() in spellings for module in imported)


def _is_pinned(need: Requirement) -> bool:
    return "==" in str(need.specifier)


def _unpinned(need: Requirement) -> str:
    return without_version(str(need)) if _is_pinned(need) else str(need)


def _without_addresses(needs: Iterable[Requirement]) -> tuple[str, ...]:
    return tuple(str(need) for need in needs if not need.url)
