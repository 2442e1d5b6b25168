"""Puts the corrections into pyproject.toml, and keeps its comments and layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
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
from compatgrid.commands.init.ends import minor_of
from compatgrid.model.axes import read_requirement
from compatgrid.resolve.wheel_requirements import applies

_PARTS = re.compile(
    r"""
    (?P<name> \s* [\w.-]+ (?: \s* \[[^]]*\] )? )
    (?P<space> \s* )
    (?P<specifier> [^;]*? )
    (?P<marker> \s* (?: ;.* )? )
    """,
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True, kw_only=True)
class Edit:
    """The text of pyproject.toml, before and after the corrections."""

    before: str
    after: str
    elsewhere: Sequence[str]  # the corrected requirements that the file does not hold


def read_pyproject(path: Path) -> str:
    """Returns the text, with its line endings as they are. It is empty if there is no such file."""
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
        if need is None or need.url or canonicalize_name(need.name) != name:
            continue
        covered = [found for found in ranges if applies(need, found.target)]
        if any(found in left for found in covered):
            lines = corrected_lines(item, covered)
            _replace(items, place, [quoted_like(line, item) for line in lines])
            declared += covered
    return declared


def _replace(items: Array, place: int, lines: Sequence[String]) -> None:
    """Puts these lines in place of one item."""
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
    written = WrittenRequirement.parse(line)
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
    for minor, next_start in zip_longest(starts, starts[1:]):
        since = None if minor == starts[0] else minor
        marker = written.marker_between(since, next_start)
        lines.append(f"{written.with_range(by_minor[minor])}; {marker}")
    return lines


def _range_for_each_python(need: Requirement, joint: str, ranges: Sequence[FoundRange]) -> dict[str, str]:
    """The range to declare for each minor version of Python. `joint` has the corrections of them all."""
    allowed = SpecifierSet(joint)
    needed = []
    for found in ranges:
        needed += admitted(SpecifierSet(found.corrected), found.working)
    by_minor = {}
    for found in ranges:
        by_minor[minor_of(found.target)] = found.correction.apply(need.specifier)
    markers_cannot_tell = len(by_minor) < len(ranges)
    if markers_cannot_tell or all(admits(allowed, version) for version in needed):
        by_minor = dict.fromkeys(by_minor, joint)
    for minor in _stranded(need, allowed, ranges[0]):
        by_minor[minor] = spell(need.specifier)
    return by_minor


@dataclass(frozen=True)
class WrittenRequirement:
    """A requirement's parts as its author wrote them, so that a corrected one can be in the same style."""

    name: str  # with the extras
    space: str
    specifier: str
    marker: str  # with the semicolon

    @classmethod
    def parse(cls, line: str) -> "WrittenRequirement":
        parts = _PARTS.fullmatch(line)
        assert parts, "any requirement has these parts"
        return cls(**parts.groupdict())

    def with_range(self, new: str) -> str:
        """The requirement with this range, and without its marker."""
        old = self.specifier
        if SpecifierSet(new) == Requirement(self.name + old).specifier:
            return self.name + self.space + old
        if not old:
            return self.name + new + self.space

        as_written = {}  # each old clause, by its text without spaces
        for clause in old.strip("()").split(","):
            as_written["".join(clause.split())] = clause.strip()
        has_space_after_operator = re.search(r"[<>=] ", old)
        clauses = []
        for clause in new.split(","):
            if clause in as_written:
                clauses.append(as_written[clause])
            elif has_space_after_operator:
                clauses.append(re.sub(r"([<>=])(\d)", r"\1 \2", clause))
            else:
                clauses.append(clause)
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
        loses_every_release = admitted(need.specifier, versions) and not admitted(corrected, versions)
        if loses_every_release and applies(need, target):
            yield minor_of(target)


def quoted_like(line: str, like: String) -> String:
    """Returns the line as a TOML string, with the same kind of quotes if it can have them."""
    is_literal = like.type is StringType.SLL and "'" not in line
    return tomlkit.string(line, literal=is_literal)
