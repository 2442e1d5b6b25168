"""Records as columns of bit sets, so that a test of a version costs one AND however many cells there are."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from operator import and_, or_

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

FROM, BELOW, INSTALLED = ">=", "<", "!=none"


def union(sets: Iterable[Cells]) -> Cells:
    return reduce(or_, sets, 0)


def first(cells: Cells) -> Cells:
    return cells & -cells


@dataclass(frozen=True)
class Test:
    """A bound on one column (FROM or BELOW, at the place where it cuts the versions), or a word that it must be."""

    name: str
    kind: str
    cut: int
    cells: Cells = field(compare=False, repr=False)  # those that it holds for

    @property
    def is_bound(self) -> bool:
        return self.cut >= 0


class Column:
    def __init__(self, name: str, values: Mapping[str, Cells], written: Mapping[str, Cells], every: Cells) -> None:
        self.name, self.written = name, written
        self.values = dict(values)
        if absent := every & ~union(values.values()):
            self.values["none"] = self.values.get("none", 0) | absent
        is_word = is_unordered(name)
        at: dict[Version, Cells] = defaultdict(int)
        for value, cells in sorted(self.values.items(), key=lambda item: -len(item[0])):
            if not is_word and is_version(version := split_python(value)[0] if is_python(name) else value):
                at[Version(Version(version).public)] |= cells
        self.versions = sorted(at)
        self._below = list(accumulate((at[version] for version in self.versions), or_, initial=0))
        words = [value for value in self.values if is_word or value == "none" or (is_version(value) and "+" in value)]
        if is_word and len(words) > 2:
            words += [f"!={word}" for word in words]
        if is_python(name):
            free_threaded = sorted({shorten_python(value) for value in self.values if split_python(value)[1]})
            words += [sign + minor for minor in free_threaded for sign in ("", "!=")]
        if is_any_package(name) and "none" in self.values:
            words.append(INSTALLED)
        self._words = [Test(name, word, -1, self.where(word)) for word in (*words, *written)]

    def where(self, text: str) -> Cells:
        """The cells of which a selector's test holds, just as a `known` entry would find."""
        condition = Condition(self.name, (text,))
        found = (cells for value, cells in self.values.items() if condition.holds({self.name: value}))
        return union(found) | self.written.get(text, 0)

    def bound(self, kind: str, cut: int) -> Test:
        return Test(self.name, kind, cut, self._below[cut] ^ (self._below[-1] if kind == FROM else 0))

    def span(self, cells: Cells) -> tuple[int, int] | None:
        """The cuts just below the oldest of these cells' versions and just above the newest."""
        if not (cells := cells & self._below[-1]):
            return None
        low = bisect_left(self._below, True, key=lambda below: bool(below & cells)) - 1
        return low, bisect_left(self._below, True, key=lambda below: below & cells == cells)

    def tightest(self, cells: Cells) -> Iterator[Test]:
        """The strongest tests that hold for all of these cells."""
        bounds = []
        if cells & self._below[-1] == cells and (span := self.span(cells)):
            if span[0] > 0:
                bounds.append(self.bound(FROM, span[0]))
            if span[1] < len(self.versions):
                bounds.append(self.bound(BELOW, span[1]))
        # A minor version's two builds often differ in their newest patch, which is then not what tells them apart.
        if is_python(self.name):
            builds = [w.cells for w in self._words if not w.kind.startswith("!=") and w.cells & cells == cells]
            bounds = [bound for bound in bounds if not any(bound.cells & build == build for build in builds)]
        yield from bounds
        yield from (w for w in self._words if w.cells & cells == cells and not (bounds and w.kind == INSTALLED))


class Table:
    """Has a column for each package or axis that differs between its records."""

    def __init__(self, failing: Sequence[Record], passing: Sequence[Record]) -> None:
        self.every = (1 << len(failing) + len(passing)) - 1
        self.failing = (1 << len(failing)) - 1
        self.passing = self.every ^ self.failing
        rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        direct: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row, record in enumerate((*failing, *passing)):
            for pair in record.versions.items():
                rows[pair].append(row)
            for pair in record.direct_axes.items():
                direct[pair].append(row)
        values, written = self._by_name(rows), self._by_name(direct)
        self.columns = {
            name: Column(name, values[name], written[name], self.every)
            for name in sorted(values)
            if written[name] or self.every not in values[name].values()
        }

    def where(self, tests: Iterable[Test]) -> Cells:
        return reduce(and_, (test.cells for test in tests), self.every)

    def _by_name(self, rows: Mapping[tuple[str, str], list[int]]) -> dict[str, dict[str, Cells]]:
        size = self.every.bit_length()
        columns: dict[str, dict[str, Cells]] = defaultdict(lambda: defaultdict(int))
        for (name, value), numbers in rows.items():
            columns[family(name)][value] |= self.every if len(numbers) == size else _bits(numbers, size)
        return columns


def _bits(numbers: Iterable[int], size: int) -> Cells:
    digits = bytearray(b"0") * size
    for number in numbers:
        digits[number] = ord("1")
    return int(digits[::-1], 2)
