"""Puts the corrections into pyproject.toml, and keeps its comments and layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
from compatgrid.commands.bounds.ranges import Correction, admits, admitted, spell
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
    """Corrects each dependency in the extra under test that names it, or else in `dependencies`."""
    document = tomlkit.parse(text)
    project = document.get("project", {})
    subject = Requirement(axis)
    extras = list(_extras(project.get("optional-dependencies", {}), subject.name, subject.extras, set()))
    elsewhere: list[str] = []
    for name, ranges in bounds.by_name.items():
        left = [found for found in ranges if found.correction]
        left = _edit_lists(extras, name, ranges, left)
        left = _edit_lists([project.get("dependencies")], name, ranges, left)
        elsewhere += dict.fromkeys(f"{name}{found.corrected}" for found in left)
    return Edit(before=text, after=tomlkit.dumps(document), elsewhere=elsewhere)


def _edit_lists(
    lists: Sequence[Any], name: str, ranges: Sequence[FoundRange], left: Sequence[FoundRange]
) -> list[FoundRange]:
    """Corrects the dependency in these lists of requirements, and returns the ranges that are still left to correct."""
    edited = []
    for items in lists:
        if isinstance(items, Array):
            edited += _edit(items, name, ranges, left)
    return [found for found in left if found not in edited]


def _extras(table: Any, own: str, wanted: set[str], seen: set[str]) -> Iterator[Any]:
    """The lists of the wanted extras, and of those that they ask for in turn."""
    wanted = {canonicalize_name(name) for name in wanted}
    for name, items in table.items():
        extra = canonicalize_name(name)
        if extra not in wanted or extra in seen:
            continue
        seen.add(extra)
        yield items
        for item in items:
            need = read_requirement(str(item))
            if need and canonicalize_name(need.name) == own:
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
    need = Requirement(line)
    written = _Written.parse(line)
    correction = Correction()
    for found in ranges:
        correction |= found.correction
    joint = correction.apply(need.specifier)

    by_minor = _range_for_each_python(need, joint, ranges)
    starts: list[str] = []  # the Pythons at which the range changes
    for minor in sorted(by_minor, key=Version):
        if not starts or by_minor[minor] != by_minor[starts[-1]]:
            starts.append(minor)
    if len(starts) == 1:
        return [written.with_range(joint) + written.marker]

    lines = []
    for place, minor in enumerate(starts):
        since = minor if place > 0 else None
        until = starts[place + 1] if place + 1 < len(starts) else None
        lines.append(f"{written.with_range(by_minor[minor])}; {written.marker_between(since, until)}")
    return lines


def _range_for_each_python(need: Requirement, joint: str, ranges: Sequence[FoundRange]) -> dict[str, str]:
    """The range to declare for each minor version of Python. `joint` has the corrections of them all."""
    allowed = SpecifierSet(joint)
    needed = []
    for found in ranges:
        needed += admitted(SpecifierSet(found.corrected), found.working)
    by_minor = {found.target.markers["python_version"]: found.correction.apply(need.specifier) for found in ranges}
    markers_cannot_tell = len(by_minor) < len(ranges)
    if markers_cannot_tell or all(admits(allowed, version) for version in needed):
        by_minor = dict.fromkeys(by_minor, joint)
    for minor in _stranded(need, allowed, ranges[0]):
        by_minor[minor] = spell(need.specifier)
    return by_minor


@dataclass(frozen=True)
class _Written:
    """A requirement's parts as its author wrote them, so that a corrected one can be in the same style."""

    name: str  # with the extras
    space: str
    specifier: str
    marker: str  # with the semicolon

    @classmethod
    def parse(cls, line: str) -> "_Written":
        parts = _PARTS.fullmatch(line)
        assert parts, "any requirement has these parts"
        return cls(*parts.groups())

    def with_range(self, new: str) -> str:
        """The requirement with this range, and without its marker."""
        old = self.specifier
        if SpecifierSet(new) == Requirement(self.name + old).specifier:
            return self.name + self.space + old
        if not old:
            return self.name + new + self.space

        as_written = {"".join(clause.split()): clause.strip() for clause in old.strip("()").split(",")}
        after_operator = " " if re.search(r"[<>=] ", old) else ""
        clauses = []
        for clause in new.split(","):
            clauses.append(as_written.get(clause) or re.sub(r"(?<=[<>=])(?=\d)", after_operator, clause))
        separator = ", " if ", " in old else ","
        joined = separator.join(clauses)
        if old.startswith("("):
            joined = f"({joined})"
        return self.name + self.space + joined

    def marker_between(self, since: str | None, until: str | None) -> str:
        """Its marker, narrowed to the Pythons from `since` and before `until`."""
        given = self.marker.partition(";")[2].strip()
        quote = '"' if '"' in given else "'"
        conditions = []
        if given:
            conditions.append(f"({given})" if " or " in given else given)
        if since:
            conditions.append(f"python_version >= {quote}{since}{quote}")
        if until:
            conditions.append(f"python_version < {quote}{until}{quote}")
        return " and ".join(conditions)


def _stranded(need: Requirement, corrected: SpecifierSet, found: FoundRange) -> Iterator[str]:
    """The Pythons that were not measured, and on which the project would no longer install."""
    for target, versions in found.other_pythons.items():
        if admitted(need.specifier, versions) and not admitted(corrected, versions) and applies(need, target):
            yield target.markers["python_version"]


def _quoted(line: str, like: String) -> String:
    is_literal = like.type is StringType.SLL and "'" not in line
    return tomlkit.string(line, literal=is_literal)
