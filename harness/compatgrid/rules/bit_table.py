"""Records as columns of bit sets, so that a test of a version costs one AND however many cells there are."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from operator import and_, or_
from typing import NamedTuple

from packaging.version import Version

from compatgrid.matrix.selectors import Condition
from compatgrid.model.axes import (
    family,
    is_any_package,
    is_python,
    is_unordered,
    is_version,
    shorten_python,
    split_python,
)
from compatgrid.model.record import Record

Cells = int
"""A set of a table's records: a bit for each."""

FROM = ">="
BELOW = "<"
INSTALLED = "!=none"
NO_CUT = -1  # of a test that is a word


def union(sets: Iterable[Cells]) -> Cells:
    return reduce(or_, sets, 0)


def first(cells: Cells) -> Cells:
    """Returns the set that holds only the first of these cells: the lowest bit."""
    return cells & -cells


def last(cells: Cells) -> Cells:
    """Returns the set that holds only the last of these cells: the highest bit."""
    return 1 << (cells.bit_length() - 1)


def holds_all(cells: Cells, subset: Cells) -> bool:
    return cells & subset == subset


class VersionSpan(NamedTuple):
    """A run of a column's versions, by its two cuts. Cut `n` lies just below `versions[n]`."""

    low: int  # just below the oldest
    high: int  # just above the newest


@dataclass(frozen=True)
class Test:
    """A bound on one column (FROM or BELOW, at the place where it cuts the versions), or a word that it must be."""

    name: str
    kind: str
    cut: int
    cells: Cells = field(compare=False, repr=False)  # those that it holds for

    @property
    def is_bound(self) -> bool:
        return self.cut != NO_CUT

    @property
    def is_lower_bound(self) -> bool:
        return self.kind == FROM


class Column:
    """One package or axis: the cells that have each of its values, and the tests that can be made of it."""

    def __init__(self, name: str, values: Mapping[str, Cells], written: Mapping[str, Cells], every: Cells) -> None:
        """`written` holds the paths and addresses that stand on an axis, where `values` has their versions."""
        self.name = name
        self.written = written
        self.values = dict(values)
        absent = every & ~union(values.values())
        if absent:
            self.values["none"] = self.values.get("none", 0) | absent

        by_version = self._cells_by_version()
        self.versions = sorted(by_version)
        # For each cut, the cells whose version is below it.
        self._below = list(accumulate((by_version[version] for version in self.versions), or_, initial=0))
        self._with_version = self._below[-1]
        self._words = [Test(name, word, NO_CUT, self.where(word)) for word in (*self._word_texts(), *written)]

    def _cells_by_version(self) -> dict[Version, Cells]:
        if is_unordered(self.name):
            return {}
        by_version: dict[Version, Cells] = defaultdict(int)
        # Of equal versions, such as 2.0 and 2.0.0, the longest spelling comes first and becomes the key.
        for value in sorted(self.values, key=len, reverse=True):
            version = split_python(value)[0] if is_python(self.name) else value
            if is_version(version):
                by_version[Version(Version(version).public)] |= self.values[value]
        return by_version

    def _word_texts(self) -> list[str]:
        """Lists the tests that are no bounds: a word, a labelled build, free threading, or being installed."""
        if is_unordered(self.name):
            words = list(self.values)
            if len(words) > 2:  # of two, "not one" is just the other
                words += [f"!={word}" for word in words]
        else:
            words = [value for value in self.values if value == "none" or _is_labelled(value)]
        if is_python(self.name):
            free_threaded = {shorten_python(value) for value in self.values if split_python(value)[1]}
            for minor in sorted(free_threaded):
                words += [minor, f"!={minor}"]
        if is_any_package(self.name) and "none" in self.values:
            words.append(INSTALLED)
        return words

    def where(self, text: str) -> Cells:
        """Returns the cells of which a selector's test holds, just as a `known` entry would find."""
        condition = Condition(self.name, (text,))
        found = (cells for value, cells in self.values.items() if condition.holds({self.name: value}))
        return union(found) | self.written.get(text, 0)

    def bound(self, kind: str, cut: int) -> Test:
        """Makes the test that a version is FROM this cut on, or BELOW it."""
        below = self._below[cut]
        if kind == FROM:
            return Test(self.name, kind, cut, self._with_version & ~below)
        return Test(self.name, kind, cut, below)

    def span(self, cells: Cells) -> VersionSpan | None:
        """Returns the span of these cells' versions, or None if none of them has a version."""
        cells &= self._with_version
        if not cells:
            return None
        first_cut_above_any = bisect_left(self._below, True, key=lambda below: bool(below & cells))
        first_cut_above_all = bisect_left(self._below, True, key=lambda below: holds_all(below, cells))
        return VersionSpan(first_cut_above_any - 1, first_cut_above_all)

    def tightest(self, cells: Cells) -> list[Test]:
        """Returns the strongest tests that hold for all of these cells."""
        bounds = self._bounds_around(cells)
        words = [word for word in self._words if holds_all(word.cells, cells)]
        if is_python(self.name):
            # A minor version's two builds often differ in their newest patch, which is then not what tells them apart.
            for build in words:
                if not build.kind.startswith("!="):
                    bounds = [bound for bound in bounds if not holds_all(bound.cells, build.cells)]
        if bounds:  # which imply that it is installed
            words = [word for word in words if word.kind != INSTALLED]
        return bounds + words

    def _bounds_around(self, cells: Cells) -> list[Test]:
        """Returns the bounds at the ends of these cells' versions, where other versions lie beyond."""
        span = self.span(cells) if holds_all(self._with_version, cells) else None
        if span is None:
            return []
        bounds = []
        if span.low > 0:
            bounds.append(self.bound(FROM, span.low))
        if span.high < len(self.versions):
            bounds.append(self.bound(BELOW, span.high))
        return bounds


def _is_labelled(value: str) -> bool:
    """Whether it is a version with a build's label, such as 1.9.0+cu111."""
    return is_version(value) and "+" in value


class Table:
    """Has a column for each package or axis that differs between its records."""

    def __init__(self, failing: Sequence[Record], passing: Sequence[Record]) -> None:
        records = [*failing, *passing]
        self.every = (1 << len(records)) - 1
        self.failing = (1 << len(failing)) - 1
        self.passing = self.every & ~self.failing
        values = self._cells_by_value(record.versions for record in records)
        written = self._cells_by_value(record.direct_axes for record in records)
        self.columns: dict[str, Column] = {}
        for name in sorted(values):
            varies = self.every not in values[name].values()
            if varies or written[name]:
                self.columns[name] = Column(name, values[name], written[name], self.every)

    def where(self, tests: Iterable[Test]) -> Cells:
        """Returns the cells for which all the tests hold."""
        return reduce(and_, (test.cells for test in tests), self.every)

    def excluded_only_by(self, tests: Sequence[Test], position: int) -> Cells:
        """Returns the passing cells that the other tests let in, and that the one at this position must rule out."""
        others = [*tests[:position], *tests[position + 1 :]]
        return self.passing & self.where(others)

    def _cells_by_value(self, rows: Iterable[Mapping[str, str]]) -> dict[str, dict[str, Cells]]:
        """Turns the records' rows into columns: for each name and each of its values, the cells that have it."""
        row_numbers: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, row in enumerate(rows):
            for name_and_value in row.items():
                row_numbers[name_and_value].append(number)
        size = self.every.bit_length()
        columns: dict[str, dict[str, Cells]] = defaultdict(lambda: defaultdict(int))
        for (name, value), numbers in row_numbers.items():
            columns[family(name)][value] |= self.every if len(numbers) == size else _bits(numbers, size)
        return columns


def _bits(numbers: Iterable[int], size: int) -> Cells:
    """Makes the set of these rows. It goes through digits, since setting each bit would copy the whole number."""
    digits = bytearray(b"0") * size
    for number in numbers:
        digits[number] = ord("1")
    return int(digits[::-1], 2)
