"""Reads pyproject.toml: the standard tables, and Poetry's."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from compatgrid.base.errors import UsageError
from compatgrid.model.settings import listed
from compatgrid.project.declared import Declared, read_text, requirements_in

Table = Mapping[str, Any]


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML: {error}") from None


def standard(toml: Table, root: Path) -> Declared:
    project, tool = toml.get("project", {}), toml.get("tool", {})
    dependencies = project.get("dependencies")
    if "dependencies" not in project.get("dynamic", ()):
        dependencies = dependencies or ([] if project else None)
    elif files := tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file"):
        dependencies = requirements_in(root / name for name in listed(files))
    groups = {
        **tool.get("pdm", {}).get("dev-dependencies", {}),
        "dev": tool.get("uv", {}).get("dev-dependencies", []),
        **{canonicalize_name(name): items for name, items in toml.get("dependency-groups", {}).items()},
    }
    return Declared(
        name=project.get("name"),
        python=project.get("requires-python"),
        classifiers=project.get("classifiers"),
        dependencies=dependencies,
        extras=project.get("optional-dependencies", {}),
        groups={name: _group(groups, name, ()) for name in groups},
    )


def _group(groups: Table, name: str, within: tuple[str, ...]) -> list[str]:
    if name in within or name not in groups:
        problem = "includes itself" if name in within else "is included, and does not exist"
        raise UsageError(f"pyproject.toml: the dependency group {name} {problem}; correct it")
    found: list[str] = []
    for item in groups[name]:
        included = None if isinstance(item, str) else canonicalize_name(item["include-group"])
        found += _group(groups, included, (*within, name)) if included else [item]
    return found


def poetry(toml: Table) -> Declared:
    table = toml.get("tool", {}).get("poetry", {})
    dependencies = dict(table.get("dependencies", {}))
    python = dependencies.pop("python", None)
    groups = {name: group.get("dependencies", {}) for name, group in table.get("group", {}).items()}
    groups["dev"] = table.get("dev-dependencies", {}) | groups.get("dev", {})
    return Declared(
        name=table.get("name"),
        python=python and _specifier(python),
        classifiers=table.get("classifiers"),
        dependencies=_requirements(dependencies) if "dependencies" in table else None,
        extras=table.get("extras", {}),
        groups={name: _requirements(group) for name, group in groups.items()},
    )


def _requirements(table: Table) -> list[str]:
    found = []
    for name, given in table.items():
        for entry in ({"version": item} if isinstance(item, str) else item for item in listed(given)):
            if "version" not in entry or entry.get("optional"):
                continue
            pythons = re.findall(r"([<>=!~]+)([\d.*]+)", _specifier(entry.get("python", "*")))
            markers = [f"python_{'full_' * (v.count('.') > 1)}version {test} '{v}'" for test, v in pythons]
            markers += [f"({entry['markers']})"] if "markers" in entry else []
            markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
            extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
            found.append(f"{name}{extras}{_specifier(entry['version'])}; {' and '.join(markers)}".removesuffix("; "))
    return found


def _specifier(constraint: str) -> str:
    """Poetry's constraint as pip would write it. Of `^1 || ^2`, the outer bounds are kept."""
    first, *rest = (_tests(choice) for choice in re.split(r"\|\|?", constraint))
    if rest:
        lower = [re.sub(r"^==(.*?)(\.\*)?$", r">=\1", test) for test in first if test.startswith((">", "=="))]
        first = lower + [test for test in rest[-1] if test.startswith("<")]
    return ",".join(first)


def _tests(constraint: str) -> list[str]:
    tests = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*v?(\d[^\s,]*)", constraint):
        if operator not in ("^", "~"):
            tests.append(f"{'==' if operator in ('', '=') else operator}{version}")
            continue
        numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].strip(".").split(".")]
        first_nonzero = next((n for n, number in enumerate(numbers) if number), len(numbers) - 1)
        moving = first_nonzero if operator == "^" else min(1, len(numbers) - 1)
        tests += [f">={version}", "<" + ".".join(map(str, [*numbers[:moving], numbers[moving] + 1]))]
    return tests
