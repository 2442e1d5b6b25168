"""Joins the grids that each vary one dependency into one table, with a row for each dependency."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.base.text import plural
from compatgrid.model.axes import (
    DIRECT,
    FLOATING,
    is_package,
    is_version,
    kind_of,
    package_of,
    shorten_python,
    split_python,
)
from compatgrid.model.record import Record
from compatgrid.output.entries import NOT_WORKING, ReportCell
from compatgrid.output.grid import Grid, grids
from compatgrid.output.grid_axes import Place, resolved, value_order, varying
from compatgrid.output.measured_project import path_axes
from compatgrid.results.causes import cause_of

PYTHON = "python"
SEVERAL = "Several at once"  # the name of a row, which no axis can have
MOST_CELLS_IN_A_ROW = 40
MOST_COMBINED = 4
HEADS = ("Dependency", "Oldest that passed", "Newest that passed", "Cells")
METHOD = "Only the versions in these cells were tried, so others may work too."


@dataclass(frozen=True)
class SeenVersion:
    version: str
    pythons: str  # `on Python 3.9`; empty for every Python of the table
    pin: str  # `with werkzeug 3.1.0`, where it failed without that

    @property
    def condition(self) -> str:
        return f"{self.pythons} {self.pin}".strip()

    def __str__(self) -> str:
        return f"{self.version} {self.condition}".strip()


@dataclass(frozen=True, kw_only=True)
class DependencyRow:
    name: str
    declared: str  # the project's range for it
    oldest: SeenVersion | None
    newest: SeenVersion | None
    exceptions: str  # what failed between the two
    cells: dict[str, list[tuple[str, ReportCell]]]  # under `Python 3.9`, or under "": each value, with its cell

    @property
    def blank(self) -> str:
        """What stands in the place of an end that it lacks."""
        return "" if self.name == SEVERAL else "none found"


@dataclass(frozen=True, kw_only=True)
class DependencyTable:
    fixed: Place
    rows: list[DependencyRow]
    remarks: list[str]
    grids: list[Grid]  # those that it stands for


def tables_of(entries: Sequence[ReportCell]) -> list[Grid | DependencyTable]:
    """One scenario's grids, with a table in the place of those that vary one dependency at a time."""
    found = grids(entries)
    # By all that stays the same: each grid's number, and the axis that it varies.
    groups: dict[frozenset[tuple[str, str]], dict[int, str]] = {}
    for number, grid in enumerate(found if found[1:] else ()):
        for axis in _possible_rows(grid):
            rest = frozenset(pair for pair in grid.cells[0][0].items() if pair[0] not in (axis, PYTHON))
            groups.setdefault(rest, {})[number] = axis
    tables: dict[int, Grid | DependencyTable | None] = dict(enumerate(found))
    for rest, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        rows = {number: axis for number, axis in group.items() if tables[number] is found[number]}
        if len(crossed := [number for number in rows if found[number].column_axis]) == 1:
            del rows[crossed[0]]  # one package on every Python reads best as the grid that it is
        if len(rows) > 1:
            free = (n for n, grid in enumerate(found) if tables[n] is grid and n not in rows)
            if combined := [n for n in free if _combines(found[n], rest, rows.values())]:
                rows[combined[0]] = SEVERAL
            tables |= dict.fromkeys(rows) | {min(rows): _table({axis: found[n] for n, axis in rows.items()})}
    return list(filter(None, tables.values()))


def _possible_rows(grid: Grid) -> list[str]:
    """The axes as whose row this grid could be shown: nothing varies in it but that axis and Python."""
    record, free = grid.cells[0][1].record, set(varying([place for place, _ in grid.cells])) - {PYTHON}
    packages = [axis for axis in record.axes if is_package(axis) and package_of(axis) not in path_axes(record)]
    return [axis for axis in (PYTHON, *packages) if free <= {axis} and len(grid.cells) <= MOST_CELLS_IN_A_ROW]


def _combines(grid: Grid, rest: frozenset[tuple[str, str]], axes: Iterable[str]) -> bool:
    """Whether it is a few cells that pin several of those dependencies, such as one with the oldest of each."""
    allowed = {PYTHON, *axes}
    places = ({pair for pair in place.items() if pair[0] not in allowed} for place, _ in grid.cells)
    return not grid.column_axis and len(grid.cells) <= MOST_COMBINED and all(place == rest for place in places)


def _table(by_axis: dict[str, Grid]) -> DependencyTable:
    own = {axis: [entry for _, entry in grid.cells] for axis, grid in by_axis.items()}
    every = [entry for entries in own.values() for entry in entries]
    axis, grid = next(iter(by_axis.items()))
    return DependencyTable(
        fixed={name: value for name, value in grid.fixed.items() if name not in (axis, PYTHON)},
        rows=[_row(axis, own) for axis in sorted(own, key=lambda axis: (axis != PYTHON, axis == SEVERAL))],
        remarks=[METHOD, *_shared_failures(own), *_passed_tests(every)],
        grids=list(by_axis.values()),
    )


def _row(axis: str, by_axis: dict[str, list[ReportCell]]) -> DependencyRow:
    own, pythons = by_axis[axis], {_python(entry.record) for entries in by_axis.values() for entry in entries}
    working, failing = _evidence(axis, by_axis, pythons)
    ends = sorted(working, key=value_order)
    # A version that needs another pin says so itself.
    between = [
        str(failing[version])
        for version in sorted(failing, key=value_order)
        if ends and value_order(ends[0]) <= value_order(version) <= value_order(ends[-1])
        if not (version in (ends[0], ends[-1]) and working[version].pin)
    ]

    def label(record: Record) -> str:
        pinned = (f"{name} {_label(name, record)}" for name in record.axes if name in by_axis and name != PYTHON)
        return ", ".join(pinned) if axis == SEVERAL else _label(axis, record)

    cells: dict[str, list[tuple[str, ReportCell]]] = {}
    for entry in sorted(own, key=lambda e: (value_order(_python(e.record)), value_order(e.record.axes.get(axis, "")))):
        heading = "" if axis == PYTHON or len(pythons) == 1 else f"Python {_python(entry.record)}"
        cells.setdefault(heading, []).append((label(entry.record), entry))
    declared = (e.record.declared.get(name, {}) for e in own for name in path_axes(e.record))
    ranges = {needs[package_of(axis)] for needs in declared if package_of(axis) in needs}
    return DependencyRow(
        name="Python" if axis == PYTHON else axis,
        declared=_lower_first(ranges.pop()) if len(ranges) == 1 else "",
        oldest=working[ends[0]] if ends else None,
        newest=working[ends[-1]] if ends else None,
        exceptions=f"not {(', ' if axis == PYTHON else '; ').join(between)}" if between else "",
        cells=cells,
    )


def _lower_first(declared: str) -> str:
    """Metadata sorts a range as text, which puts `<2` before `>=1`."""
    return ",".join(sorted(declared.split(","), key=lambda bound: not bound.startswith(">")))


def _evidence(
    axis: str, by_axis: dict[str, list[ReportCell]], all_pythons: set[str]
) -> tuple[dict[str, SeenVersion], dict[str, SeenVersion]]:
    """The versions that passed in any row, and those that never passed or failed in a way of their own."""

    def seen(version: str, pythons: set[str], pin: str = "") -> SeenVersion:
        is_obvious = axis == PYTHON or pythons == all_pythons
        return SeenVersion(version, "" if is_obvious else f"on Python {_spans(pythons)}", pin)

    every = [(row, entry) for row, entries in by_axis.items() for entry in entries]
    failed = _versions(axis, (entry for entry in by_axis[axis] if entry.state in NOT_WORKING))
    passed = _versions(axis, (entry for _, entry in every if entry.is_plain_pass))
    working: dict[str, SeenVersion] = {}
    for row, entry in every:  # such a version failed in its own row, and passed beside an older release of another
        if entry.is_plain_pass and row not in (axis, PYTHON):
            other = "the last row's pins" if row == SEVERAL else f"{row} {resolved(entry.record, row) or 'removed'}"
            pin = f"with {other}"
            working |= {version: seen(version, pythons, pin) for version, pythons in _versions(axis, [entry]).items()}
    for version, pythons in passed.items():
        if pythons := pythons - failed.get(version, set()):
            working[version] = seen(version, pythons)
    anywhere = _versions(axis, (entry for _, entry in every if entry.state in NOT_WORKING))
    own = (e for e in by_axis[axis] if e.state in NOT_WORKING and (axis == PYTHON or not _fails_anyway(e, by_axis)))
    failed = _versions(axis, own) | {version: pythons for version, pythons in anywhere.items() if version not in passed}
    return working, {version: seen(version, pythons) for version, pythons in failed.items()}


def _fails_anyway(entry: ReportCell, by_axis: dict[str, list[ReportCell]]) -> bool:
    """Whether its Python has the same failure with no dependency pinned."""
    bases = (base.record for base in by_axis.get(PYTHON, ()) if base.state in NOT_WORKING)
    return any(_python(base) == _python(entry.record) and cause_of(base) == cause_of(entry.record) for base in bases)


def _python(record: Record) -> str:
    written = record.axes.get(PYTHON, "")
    return written if is_version(split_python(written)[0]) else shorten_python(record.interpreter or written or "?")


def _versions(axis: str, entries: Iterable[ReportCell]) -> dict[str, set[str]]:
    """The releases that these cells had on this axis, each with its Pythons. Code from git or a path is no release."""
    found: dict[str, set[str]] = {}
    for record in (entry.record for entry in entries):
        written = record.axes.get(axis, "none")
        version = _python(record) if axis == PYTHON else resolved(record, axis) or written
        if is_version(split_python(version)[0]) and kind_of(written) not in DIRECT:
            found.setdefault(version, set()).add(_python(record))
    return found


def _label(axis: str, record: Record) -> str:
    written = record.axes.get(axis, "")
    version = _python(record) if axis == PYTHON else kind_of(written) in FLOATING and resolved(record, axis)
    return f"{written} ({version})" if written and version and version != written else written or str(version)


def _spans(pythons: Collection[str]) -> str:
    """`3.9 to 3.11, 3.13`. A span never takes in a Python that is not among them."""
    spans: list[list[str]] = []
    for python in sorted(pythons, key=lambda python: (split_python(python)[1], value_order(python))):
        previous = f"3.{Version(python).minor - 1}" if is_version(python) and python.count(".") == 1 else None
        if spans and spans[-1][-1] == previous:
            spans[-1].append(python)
        else:
            spans.append([python])
    return ", ".join(f"{span[0]} to {span[-1]}" if span[2:] else ", ".join(span) for span in spans)


def _shared_failures(own: dict[str, list[ReportCell]]) -> Iterator[str]:
    """A red cell in a dependency's row would otherwise seem to blame that dependency."""
    others = (entry for axis, entries in own.items() if axis != PYTHON for entry in entries)
    if alike := [entry.record for entry in others if _fails_anyway(entry, own)]:
        yield (
            f"Python {_spans(set(map(_python, alike)))} fails with no dependency pinned. The same error is in "
            f"{plural(len(alike), 'cell')} of the other rows, so a row's dependency may not be its cause."
        )


def _passed_tests(entries: Sequence[ReportCell]) -> Iterator[str]:
    suites = [entry.record.tests for entry in entries if entry.state == "pass" and entry.record.tests]
    if counts := sorted({tests.get("passed", 0) for tests in suites}):
        span = f"{counts[0]:,} to " if counts[1:] else ""
        yield f"In each passing cell, {span}{plural(counts[-1], 'test')} passed."
