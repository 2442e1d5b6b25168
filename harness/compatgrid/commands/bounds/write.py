"""Puts the corrections into pyproject.toml, and keeps its comments and layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import or_
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, String, StringType

from compatgrid.base.errors import UsageError
from compatgrid.commands.bounds.ranges import admits, spell
from compatgrid.commands.bounds.result import Bounds, FoundRange
from compatgrid.model.axes import read_requirement
from compatgrid.resolve.wheel_requirements import applies

_PARTS = re.compile(r"(\s*[\w.-]+(?:\s*\[[^]]*\])?)(\s*)([^;]*?)(\s*(?:;.*)?)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Edit:
    before: str
    after: str
    elsewhere: Sequence[str]  # the corrected requirements that the file does not hold


def read_pyproject(path: Path) -> str:
    try:
        text = path.read_bytes().decode() if path.is_file() else ""
        tomlkit.parse(text)
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not TOML: {error}") from None
    return text


def corrected_pyproject(text: str, bounds: Bounds, axis: str) -> Edit:
    """A dependency that is named by an extra under test is corrected there, and any other in `dependencies`."""
    document = tomlkit.parse(text)
    project, subject = document.get("project", {}), Requirement(axis)
    elsewhere: list[str] = []
    extras = list(_extras(project.get("optional-dependencies", {}), subject.name, subject.extras, set()))
    for name, ranges in bounds.by_name.items():
        left = [found for found in ranges if found.correction]
        for lists in (extras, [project.get("dependencies")]):
            edited = [
                found for items in lists if isinstance(items, Array) for found in _edit(items, name, ranges, left)
            ]
            left = [found for found in left if found not in edited]
        elsewhere += dict.fromkeys(f"{name}{found.corrected}" for found in left)
    return Edit(before=text, after=tomlkit.dumps(document), elsewhere=elsewhere)


def _extras(table: Any, own: str, wanted: set[str], seen: set[str]) -> Iterator[Any]:
    for name, items in table.items():
        if canonicalize_name(name) in set(map(canonicalize_name, wanted)) - seen:
            seen.add(canonicalize_name(name))
            yield items
            for need in filter(None, (read_requirement(str(item)) for item in items)):
                if canonicalize_name(need.name) == own:
                    yield from _extras(table, own, need.extras, seen)


def _edit(items: Array, name: str, ranges: Sequence[FoundRange], left: Sequence[FoundRange]) -> list[FoundRange]:
    """Corrects the dependency's entries in one list, and returns the ranges that those entries cover."""
    declared = []
    for place in reversed(range(len(items))):
        item = items[place]
        need = read_requirement(item) if isinstance(item, String) else None
        if not need or need.url or canonicalize_name(need.name) != name:
            continue
        covered = [found for found in ranges if applies(need, found.target)]
        if any(found in left for found in covered):
            _replace(items, place, [_quoted(line, item) for line in corrected_lines(item, covered)])
            declared += covered
    return declared


def _replace(items: Array, place: int, lines: Sequence[String]) -> None:
    # In a list of several lines, an item that is inserted after this one would land below the next one's comment.
    kept = len(lines) - 1 if "\n" in items.as_string() else 0
    items[place] = lines[kept]
    for offset, line in enumerate(lines):
        if offset != kept:
            items.insert(place + offset, line)


def corrected_lines(line: str, ranges: Sequence[FoundRange]) -> list[str]:
    """The corrected requirement: one line, or one for each group of Pythons.

    It is split if one range would exclude a release that works on some Python, or leave a Python with no release.
    """
    parts, specifier = _PARTS.fullmatch(line), Requirement(line).specifier
    assert parts, "any requirement has these parts"
    name, space, old, marker = parts.groups()

    def spelled(tests: str) -> str:
        if SpecifierSet(tests) == specifier:
            return name + space + old
        kept = {"".join(test.split()): test.strip() for test in old.strip("()").split(",")}
        gap = " " if re.search(r"[<>=] ", old) else ""
        each = (kept.get(test) or re.sub(r"(?<=[<>=])(?=\d)", gap, test) for test in tests.split(","))
        tests = (", " if ", " in old else ",").join(each)
        return name + space * bool(old) + (f"({tests})" if old.startswith("(") else tests) + space * (not old)

    joint = reduce(or_, (found.correction for found in ranges)).apply(specifier)
    needed = (v for found in ranges for v in found.working if admits(SpecifierSet(found.corrected), v))
    minors = {found.target.markers["python_version"] for found in ranges}
    stranded = _stranded(Requirement(line), SpecifierSet(joint), ranges[0])
    if all(admits(SpecifierSet(joint), version) for version in needed) or len(minors) < len(ranges):
        by_minor = dict.fromkeys(minors, joint)
    else:
        by_minor = {found.target.markers["python_version"]: found.correction.apply(specifier) for found in ranges}
    by_minor |= dict.fromkeys(stranded, spell(specifier))
    runs = [(tests, next(run)) for tests, run in groupby(sorted(by_minor, key=Version), by_minor.__getitem__)]
    if len(runs) == 1:
        return [spelled(joint) + marker]
    starts = [minor for _, minor in runs]
    given = marker.partition(";")[2].strip()
    quote = '"' if '"' in given else "'"
    lines = []
    for count, (tests, _) in enumerate(runs):
        conditions = [f"({given})" if " or " in given else given] if given else []
        conditions += [f"python_version >= {quote}{starts[count]}{quote}"] if count else []
        conditions += [f"python_version < {quote}{start}{quote}" for start in starts[count + 1 : count + 2]]
        lines.append(f"{spelled(tests)}; {' and '.join(conditions)}")
    return lines


def _stranded(need: Requirement, corrected: SpecifierSet, found: FoundRange) -> Iterator[str]:
    """The Pythons that were not measured, and on which the project would no longer install."""
    for target, versions in found.other_pythons.items():
        before, after = (any(admits(allowed, v) for v in versions) for allowed in (need.specifier, corrected))
        if before and not after and applies(need, target):
            yield target.markers["python_version"]


def _quoted(line: str, like: String) -> String:
    is_literal = like.type is StringType.SLL and "'" not in line
    return tomlkit.string(line, literal=is_literal)
