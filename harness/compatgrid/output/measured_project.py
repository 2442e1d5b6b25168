"""The project that the cells built from a path, as the records have it. Today's checkout plays no part."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.base.text import plural
from compatgrid.model.axes import ValueKind, identity, is_package, is_version, kind_of, package_of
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
        """`commit 3f9a1c2e5b`"""
        edits = " with uncommitted changes" if self.commit.endswith(DIRTY) else ""
        return self.commit and f"commit {self.commit[:10]}{edits}"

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
        """Empty if all cells measured the same code."""
        if len(self.cells) < 2:
            return ""
        parts = [f"{plural(count, 'cell')} of {code}" for code, count in self.cells.most_common(5)]
        if len(self.cells) > 5:
            parts.append(f"and {plural(len(self.cells) - 5, 'other commit')}")
        return f"The cells did not all measure the same code: {'; '.join(parts)}."


def path_axes(record: Record) -> dict[str, str]:
    """The packages that the cell took from a path, each with that path."""
    axes = record.axes.items()
    return {package_of(axis): value for axis, value in axes if kind_of(value) is ValueKind.PATH and is_package(axis)}


def is_own_suite(record: Record) -> bool:
    """Whether the cell runs a project's own tests. Its `with` then holds only what those need."""
    return "command" in record.recipe and bool(path_axes(record))


def measured_code(record: Record, name: str) -> MeasuredCode:
    commit = record.commits.get(name, record.source_commit(name) or "")
    return MeasuredCode(
        name=name, version=record.installed.get(name, ""), commit=commit, tags=record.tags.get(name, "")
    )


def project_of(records: Iterable[Record]) -> MeasuredProject | None:
    """The package at the path `.`, or else the one that most cells took from a path."""
    users: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        for pair in path_axes(record).items():
            users.setdefault(pair, []).append(record)
    if not users:
        return None
    name, path = max(users, key=lambda pair: (pair[1] == ".", len(users[pair])))
    is_one_of_several = path != "." and sum(other == name for other, _ in users) > 1
    built = [] if is_one_of_several else [record for record in users[name, path] if name in record.installed]
    codes = [measured_code(record, name) for record in sorted(built, key=lambda r: (r.recorded or r.time, r.id))]
    return MeasuredProject(newest=codes[-1] if codes else MeasuredCode(name=name), cells=Counter(codes))


def main_packages(records: Sequence[Record], most: int = 5) -> list[str]:
    """Those that the matrix has the most versions of."""
    axes = Counter(axis for axis, _ in dict.fromkeys(pair for record in records for pair in record.axes.items()))
    return list(dict.fromkeys(package_of(axis) for axis, _ in axes.most_common() if is_package(axis)))[:most]
