"""The project that the cells built from a path, as the records have it. Today's checkout plays no part."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.base.text import plural
from compatgrid.model.axes import ValueKind, family, identity, is_package, is_version, kind_of, package_of
from compatgrid.model.record import Record

DIRTY = "-dirty"
_VERSION_IN_TAG = re.compile(r"(?<![\d.])\d[\w.!]*(?= |$)")  # such as the end of `v1.2.0`; spaces part the tags


@dataclass(frozen=True, kw_only=True)
class MeasuredCode:
    name: str
    version: str = ""  # empty if it did not build
    commit: str = ""  # empty for an unpacked source release, and in older records
    tags: str = ""

    @property
    def release(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def revision(self) -> str:
        """Such as `commit 3f9a1c2e5b`. It is empty if the commit is not known."""
        if not self.commit:
            return ""
        edits = " with uncommitted changes" if self.commit.endswith(DIRTY) else ""
        return f"commit {self.commit[:10]}{edits}"

    @property
    def is_unreleased(self) -> bool:
        """Whether the records show that this is not the code that was released under its version."""
        if not is_version(self.version) or Version(self.version).is_devrelease or Version(self.version).local:
            return True
        if not self.commit:
            return False
        tagged = {identity(self.name, number) for number in _VERSION_IN_TAG.findall(self.tags)}
        return self.commit.endswith(DIRTY) or identity(self.name, self.version) not in tagged

    def __str__(self) -> str:
        return " at ".join(filter(None, [self.release, self.revision]))


@dataclass(frozen=True, kw_only=True)
class MeasuredProject:
    newest: MeasuredCode
    cells: Counter[MeasuredCode]

    @property
    def warning(self) -> str:
        """Says that the cells measured different code. It is empty if they did not."""
        if len(self.cells) < 2:
            return ""
        parts = [f"{plural(count, 'cell')} of {code}" for code, count in self.cells.most_common(5)]
        if len(self.cells) > 5:
            parts.append(f"and {plural(len(self.cells) - 5, 'other commit')}")
        return f"The cells did not all measure the same code: {'; '.join(parts)}."


def path_axes(record: Record) -> dict[str, str]:
    """Returns the packages that the cell took from a path, each with that path."""
    paths = {}
    for axis, value in record.axes.items():
        if kind_of(value) is ValueKind.PATH and is_package(axis):
            paths[package_of(axis)] = value
    return paths


def is_own_suite(record: Record) -> bool:
    """Returns whether the cell runs a project's own tests. Its `with` then holds only what those need."""
    return "command" in record.recipe and bool(path_axes(record))


def measured_code(record: Record, name: str) -> MeasuredCode:
    commit = record.commits.get(name, record.source_commit(name) or "")
    return MeasuredCode(
        name=name, version=record.installed.get(name, ""), commit=commit, tags=record.tags.get(name, "")
    )


def project_of(records: Iterable[Record]) -> MeasuredProject | None:
    """Finds the package at the path `.`, or else the one that most cells took from a path."""
    users: dict[tuple[str, str], list[Record]] = {}  # by package and path
    for record in records:
        for package, path in path_axes(record).items():
            users.setdefault((package, path), []).append(record)
    if not users:
        return None
    at_top = [(package, path) for package, path in users if path == "."]
    name, path = max(at_top or users, key=lambda candidate: len(users[candidate]))

    built = [record for record in users[name, path] if name in record.installed]
    its_paths = [other_path for package, other_path in users if package == name]
    is_one_of_several = path != "." and len(its_paths) > 1
    if is_one_of_several or not built:
        return MeasuredProject(newest=MeasuredCode(name=name), cells=Counter())
    built.sort(key=lambda record: (record.recorded or record.time, record.id))
    codes = [measured_code(record, name) for record in built]
    return MeasuredProject(newest=codes[-1], cells=Counter(codes))


def main_packages(records: Sequence[Record], most: int | None = 5) -> list[str]:
    """Returns the packages that the most cells have as an axis. Among equals, that with more versions comes first."""
    values: dict[str, list[str]] = {}
    for record in records:
        for axis in filter(is_package, record.axes):
            values.setdefault(family(package_of(axis)), []).append(record.axes[axis])
    by_weight = sorted(values, key=lambda package: (-len(values[package]), -len(set(values[package]))))
    return by_weight[:most]
