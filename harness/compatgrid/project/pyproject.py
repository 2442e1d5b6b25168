"""Reads pyproject.toml: the standard tables, and Poetry's."""

import re
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.model.settings import check_requirement, listed
from compatgrid.project.declared import Declared
from compatgrid.project.file_contents import Table, read_toml
from compatgrid.project.requirement_files import requirements_in


def standard(toml: Table, root: Path) -> Declared:
    """Reads what the standard tables declare, with the groups of PDM and uv."""
    project = toml.get("project", {})
    tool = toml.get("tool", {})
    groups = dict(tool.get("pdm", {}).get("dev-dependencies", {}))
    groups["dev"] = tool.get("uv", {}).get("dev-dependencies", [])
    for name, items in toml.get("dependency-groups", {}).items():
        groups[canonicalize_name(name)] = items
    return Declared(
        name=project.get("name"),
        python=project.get("requires-python"),
        classifiers=project.get("classifiers"),
        dependencies=_dependencies(project, tool, root),
        extras=project.get("optional-dependencies", {}),
        groups={name: _flattened(groups, name, ()) for name in groups},
    )


def poetry(toml: Table) -> Declared:
    """Reads what `[tool.poetry]` declares."""
    table = toml.get("tool", {}).get("poetry", {})
    dependencies = dict(table.get("dependencies", {}))
    python = dependencies.pop("python", None)
    groups = {name: group.get("dependencies", {}) for name, group in table.get("group", {}).items()}
    groups["dev"] = table.get("dev-dependencies", {}) | groups.get("dev", {})
    return Declared(
        name=table.get("name"),
        python=_specifier(python) if python else None,
        classifiers=table.get("classifiers"),
        dependencies=_poetry_requirements(dependencies) if "dependencies" in table else None,
        extras=table.get("extras", {}),
        groups={name: _poetry_requirements(group) for name, group in groups.items()},
    )


def read_group(text: str, root: Path) -> list[str]:
    """Returns the requirements of the group `NAME`, or as with pip `PATH/pyproject.toml:NAME`. Raises ValueError."""
    file, _, name = text.rpartition(":")
    file = file or "pyproject.toml"
    table = read_toml(root / file).get("dependency-groups", {})
    if not isinstance(table, dict):
        raise ValueError(f"dependency-groups in {file} must be a table")
    if canonicalize_name(name) not in map(canonicalize_name, table):
        hint = did_you_mean(name, table) if table else ""
        raise ValueError(f"{file} has no dependency group {name!r}{hint}")
    try:
        return list(map(check_requirement, resolve_dependency_groups(table, name)))
    except ExceptionGroup as errors:
        cause = str(errors.exceptions[0]).splitlines()
        raise ValueError(f"the dependency group {name} of {file} is wrong: {' '.join(cause[:2])}") from None


def optional_requirements(toml: Table) -> list[str]:
    """Returns the requirements of every dependency group and extra."""
    groups = toml.get("dependency-groups", {})
    extras = toml.get("project", {}).get("optional-dependencies", {})
    found = []
    for items in [*groups.values(), *extras.values()]:
        found += [item for item in items if isinstance(item, str)]
    return found


def _dependencies(project: Table, tool: Table, root: Path) -> list[str] | None:
    """Returns the project's dependencies, or None if only a build can tell them."""
    written: list[str] | None = project.get("dependencies")
    if not project:
        return None
    if "dependencies" not in project.get("dynamic", ()):
        return written or []
    files = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file")
    if files:
        return requirements_in([root / name for name in listed(files)], root)
    return written


def _flattened(groups: Table, name: str, within: tuple[str, ...]) -> list[str]:
    """Returns a group's lines, and those of the groups that it includes.

    Unlike `read_group`, it keeps lines that are no standard requirement, as PDM's groups have them.
    """
    if name in within:
        raise UsageError(f"pyproject.toml: the dependency group {name} includes itself; correct it")
    if name not in groups:
        raise UsageError(f"pyproject.toml: the dependency group {name} is included, and does not exist; correct it")
    found = []
    for item in groups[name]:
        if isinstance(item, str):
            found.append(item)
        else:
            found += _flattened(groups, canonicalize_name(item["include-group"]), (*within, name))
    return found


def _poetry_requirements(table: Table) -> list[str]:
    """Spells Poetry's dependencies as pip would, less the optional ones and those without a version."""
    found = []
    for name, given in table.items():
        for item in listed(given):
            entry = {"version": item} if isinstance(item, str) else item
            if "version" in entry and not entry.get("optional"):
                found.append(_poetry_requirement(name, entry))
    return found


def _poetry_requirement(name: str, entry: Table) -> str:
    markers = []
    for operator, version in re.findall(r"([<>=!~]+)([\d.*]+)", _specifier(entry.get("python", "*"))):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f"{variable} {operator} '{version}'")
    if "markers" in entry:
        markers.append(f"({entry['markers']})")
    if "platform" in entry:
        markers.append(f"sys_platform == '{entry['platform']}'")

    requirement = name
    if entry.get("extras"):
        requirement += f"[{','.join(entry['extras'])}]"
    requirement += _specifier(entry["version"])
    if markers:
        requirement += "; " + " and ".join(markers)
    return requirement


def _specifier(constraint: str) -> str:
    """Spells Poetry's constraint as pip would. Of `^1 || ^2`, the outer bounds are kept."""
    choices = [_comparisons(choice) for choice in re.split(r"\|\|?", constraint)]
    if len(choices) == 1:
        return ",".join(choices[0])
    lower = []
    for test in choices[0]:
        if test.startswith("=="):
            lower.append(">=" + test.removeprefix("==").removesuffix(".*"))
        elif test.startswith(">"):
            lower.append(test)
    upper = [test for test in choices[-1] if test.startswith("<")]
    return ",".join(lower + upper)


def _comparisons(constraint: str) -> list[str]:
    tests = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*v?(\d[^\s,]*)", constraint):
        if operator in ("^", "~"):
            tests += [f">={version}", f"<{_first_excluded(operator, version)}"]
        elif operator in ("", "="):
            tests.append(f"=={version}")
        else:
            tests.append(f"{operator}{version}")
    return tests


def _first_excluded(operator: str, version: str) -> str:
    """Returns the upper bound: `^version` keeps the first number that is not 0, and `~version` keeps two."""
    release = re.split(r"[^\d.]", version)[0].strip(".")
    numbers = [int(part) for part in release.split(".")]
    nonzero = [place for place, number in enumerate(numbers) if number]
    last = len(numbers) - 1
    if operator == "~":
        raised = min(1, last)
    elif nonzero:
        raised = nonzero[0]
    else:
        raised = last
    return ".".join(map(str, [*numbers[:raised], numbers[raised] + 1]))
