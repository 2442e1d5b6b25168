"""Joins the grids that each vary one dependency into one table, with a row for each dependency."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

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

_Fixed = frozenset[tuple[str, str]]  # the axes that stay the same throughout a table, with their values
_Rows = dict[str, list[ReportCell]]  # the cells of a table, by the axis that their row varies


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
    if len(found) < 2:
        return list(found)
    unjoined = dict(enumerate(found))  # by position
    tables: dict[int, DependencyTable] = {}  # by the position of the first grid of each
    for fixed, candidates in _possible_tables(found):
        rows = _choose_rows(candidates, fixed, unjoined)
        if rows:
            tables[min(rows)] = _table({axis: found[position] for position, axis in rows.items()})
            for position in rows:
                del unjoined[position]
    by_position: dict[int, Grid | DependencyTable] = {**unjoined, **tables}
    return [by_position[position] for position in sorted(by_position)]


def _possible_tables(found: Sequence[Grid]) -> list[tuple[_Fixed, dict[int, str]]]:
    """Groups the grids by all that stays the same in them, with the largest group first.

    A group holds the position of each of its grids, and the axis that this grid varies.
    """
    groups: dict[_Fixed, dict[int, str]] = {}
    for position, grid in enumerate(found):
        place, _ = grid.cells[0]
        for axis in _possible_rows(grid):
            groups.setdefault(_other_axes(place, {axis, PYTHON}), {})[position] = axis
    return sorted(groups.items(), key=lambda item: -len(item[1]))


def _other_axes(place: Place, axes: Collection[str]) -> _Fixed:
    return frozenset((axis, value) for axis, value in place.items() if axis not in axes)


def _choose_rows(candidates: dict[int, str], fixed: _Fixed, unjoined: dict[int, Grid]) -> dict[int, str]:
    """The grids that make up one table, by position, each with the name of its row. Empty if they are too few."""
    rows = {position: axis for position, axis in candidates.items() if position in unjoined}
    with_columns = [position for position in rows if unjoined[position].column_axis]
    if len(with_columns) == 1:
        del rows[with_columns[0]]  # one package on every Python reads best as the grid that it is
    if len(rows) < 2:
        return {}
    for position, grid in unjoined.items():
        if position not in rows and _combines(grid, fixed, rows.values()):
            rows[position] = SEVERAL
            break
    return rows


def _possible_rows(grid: Grid) -> list[str]:
    """The axes as whose row this grid could be shown: nothing varies in it but that axis and Python."""
    if len(grid.cells) > MOST_CELLS_IN_A_ROW:
        return []
    _, entry = grid.cells[0]
    from_paths = path_axes(entry.record)
    packages = [axis for axis in entry.record.axes if is_package(axis) and package_of(axis) not in from_paths]
    varied = set(varying([place for place, _ in grid.cells]))
    return [axis for axis in (PYTHON, *packages) if varied <= {axis, PYTHON}]


def _combines(grid: Grid, fixed: _Fixed, axes: Iterable[str]) -> bool:
    """Whether it is a few cells that pin several of those dependencies, such as one with the oldest of each."""
    if grid.column_axis or len(grid.cells) > MOST_COMBINED:
        return False
    allowed = {PYTHON, *axes}
    return all(_other_axes(place, allowed) == fixed for place, _ in grid.cells)


def _table(by_axis: dict[str, Grid]) -> DependencyTable:
    rows: _Rows = {}
    for axis, grid in by_axis.items():
        rows[axis] = [entry for _, entry in grid.cells]
    first_axis, first_grid = next(iter(by_axis.items()))
    python_first = sorted(rows, key=lambda axis: (axis != PYTHON, axis == SEVERAL))
    return DependencyTable(
        fixed={name: value for name, value in first_grid.fixed.items() if name not in (first_axis, PYTHON)},
        rows=[_row(axis, rows) for axis in python_first],
        remarks=[METHOD, *_shared_failures(rows), *_passed_tests(_all_cells(rows))],
        grids=list(by_axis.values()),
    )


def _all_cells(rows: _Rows) -> list[ReportCell]:
    return list(chain.from_iterable(rows.values()))


def _row(axis: str, rows: _Rows) -> DependencyRow:
    pythons = {_python(entry.record) for entry in _all_cells(rows)}
    working = _working_versions(axis, rows, pythons)
    in_order = [working[version] for version in sorted(working, key=value_order)]
    oldest = newest = None
    exceptions = ""
    if in_order:
        oldest = in_order[0]
        newest = in_order[-1]
        exceptions = _exceptions(axis, _failing_versions(axis, rows, pythons), oldest, newest)
    return DependencyRow(
        name="Python" if axis == PYTHON else axis,
        declared=_declared_range(package_of(axis), rows[axis]),
        oldest=oldest,
        newest=newest,
        exceptions=exceptions,
        cells=_labelled_cells(axis, rows, by_python=axis != PYTHON and len(pythons) > 1),
    )


def _exceptions(axis: str, failing: Iterable[SeenVersion], oldest: SeenVersion, newest: SeenVersion) -> str:
    """Names what failed between the two ends of a row."""
    # An end that needs another pin says so itself.
    explained = [end.version for end in (oldest, newest) if end.pin]
    between = []
    for seen in sorted(failing, key=lambda seen: value_order(seen.version)):
        is_inside = value_order(oldest.version) <= value_order(seen.version) <= value_order(newest.version)
        if is_inside and seen.version not in explained:
            between.append(str(seen))
    separator = ", " if axis == PYTHON else "; "
    return f"not {separator.join(between)}" if between else ""


def _labelled_cells(axis: str, rows: _Rows, *, by_python: bool) -> dict[str, list[tuple[str, ReportCell]]]:
    def order(entry: ReportCell) -> tuple[object, ...]:
        return value_order(_python(entry.record)), value_order(entry.record.axes.get(axis, ""))

    cells: dict[str, list[tuple[str, ReportCell]]] = {}
    for entry in sorted(rows[axis], key=order):
        record = entry.record
        if axis == SEVERAL:
            pinned = [name for name in record.axes if name in rows and name != PYTHON]
            label = ", ".join(f"{name} {_label(name, record)}" for name in pinned)
        else:
            label = _label(axis, record)
        heading = f"Python {_python(record)}" if by_python else ""
        cells.setdefault(heading, []).append((label, entry))
    return cells


def _declared_range(package: str, entries: Iterable[ReportCell]) -> str:
    """The range that the project declares for a package, if all of these cells agree on it."""
    ranges = set()
    for entry in entries:
        for project in path_axes(entry.record):
            needs = entry.record.declared.get(project, {})
            if package in needs:
                ranges.add(needs[package])
    return _lower_first(ranges.pop()) if len(ranges) == 1 else ""


def _lower_first(declared: str) -> str:
    """Metadata sorts a range as text, which puts `<2` before `>=1`."""
    return ",".join(sorted(declared.split(","), key=lambda bound: not bound.startswith(">")))


def _working_versions(axis: str, rows: _Rows, all_pythons: set[str]) -> dict[str, SeenVersion]:
    """The versions of an axis that passed in any row."""
    # A version that failed in its own row may have passed beside an older release of another package.
    working = _passed_beside_others(axis, rows, all_pythons)
    # Where it passed on some Python without failing there in its own row, it needs no such pin.
    failed = _versions(axis, _not_working(rows[axis]))
    for version, pythons in _passed_versions(axis, rows).items():
        never_failed_on = pythons - failed.get(version, set())
        if never_failed_on:
            working[version] = _seen(axis, version, never_failed_on, all_pythons)
    return working


def _passed_beside_others(axis: str, rows: _Rows, all_pythons: set[str]) -> dict[str, SeenVersion]:
    """The versions of an axis that passed in the rows of other packages, each with that row's pin."""
    found = {}
    for row, entries in rows.items():
        if row in (axis, PYTHON):
            continue
        for entry in entries:
            if not entry.is_plain_pass:
                continue
            pin = "the last row's pins" if row == SEVERAL else f"{row} {resolved(entry.record, row) or 'removed'}"
            for version, pythons in _versions(axis, [entry]).items():
                found[version] = _seen(axis, version, pythons, all_pythons, pin=f"with {pin}")
    return found


def _failing_versions(axis: str, rows: _Rows, all_pythons: set[str]) -> list[SeenVersion]:
    """The versions of an axis that failed in a way of their own, or that failed and never passed."""
    own_failures = _not_working(rows[axis])
    if axis != PYTHON:
        own_failures = [entry for entry in own_failures if not _fails_anyway(entry, rows)]
    failed = _versions(axis, own_failures)
    passed = _passed_versions(axis, rows)
    for version, pythons in _versions(axis, _not_working(_all_cells(rows))).items():
        if version not in passed:
            failed[version] = pythons
    return [_seen(axis, version, pythons, all_pythons) for version, pythons in failed.items()]


def _passed_versions(axis: str, rows: _Rows) -> dict[str, set[str]]:
    return _versions(axis, [entry for entry in _all_cells(rows) if entry.is_plain_pass])


def _not_working(entries: Iterable[ReportCell]) -> list[ReportCell]:
    return [entry for entry in entries if entry.state in NOT_WORKING]


def _seen(axis: str, version: str, pythons: set[str], all_pythons: set[str], pin: str = "") -> SeenVersion:
    is_obvious = axis == PYTHON or pythons == all_pythons
    return SeenVersion(version, "" if is_obvious else f"on Python {_spans(pythons)}", pin)


def _fails_anyway(entry: ReportCell, rows: _Rows) -> bool:
    """Whether its Python has the same failure with no dependency pinned."""
    for unpinned in _not_working(rows.get(PYTHON, ())):
        if _python(unpinned.record) == _python(entry.record) and cause_of(unpinned.record) == cause_of(entry.record):
            return True
    return False


def _python(record: Record) -> str:
    written = record.axes.get(PYTHON, "")
    return written if is_version(split_python(written)[0]) else shorten_python(record.interpreter or written or "?")


def _versions(axis: str, entries: Iterable[ReportCell]) -> dict[str, set[str]]:
    """The releases that these cells had on this axis, each with its Pythons. Code from git or a path is no release."""
    found: dict[str, set[str]] = {}
    for entry in entries:
        record = entry.record
        written = record.axes.get(axis, "none")
        version = _python(record) if axis == PYTHON else resolved(record, axis) or written
        if is_version(split_python(version)[0]) and kind_of(written) not in DIRECT:
            found.setdefault(version, set()).add(_python(record))
    return found


def _label(axis: str, record: Record) -> str:
    """An axis's value as it was written, and the version that it came to if that says more: `latest (2.1)`."""
    written = record.axes.get(axis, "")
    version = None
    if axis == PYTHON:
        version = _python(record)
    elif kind_of(written) in FLOATING:
        version = resolved(record, axis)
    if written and version and version != written:
        return f"{written} ({version})"
    return written or version or ""


def _spans(pythons: Collection[str]) -> str:
    """`3.9 to 3.11, 3.13`. A span never takes in a Python that is not among them."""
    spans: list[list[str]] = []
    for python in sorted(pythons, key=lambda python: (split_python(python)[1], value_order(python))):
        previous = f"3.{Version(python).minor - 1}" if is_version(python) and python.count(".") == 1 else None
        if spans and spans[-1][-1] == previous:
            spans[-1].append(python)
        else:
            spans.append([python])
    return ", ".join(f"{span[0]} to {span[-1]}" if len(span) > 2 else ", ".join(span) for span in spans)


def _shared_failures(rows: _Rows) -> Iterator[str]:
    """Says where Python alone fails. A red cell in a dependency's row would otherwise seem to blame that dependency."""
    alike: list[Record] = []
    for axis, entries in rows.items():
        if axis != PYTHON:
            alike += [entry.record for entry in entries if _fails_anyway(entry, rows)]
    if alike:
        pythons = {_python(record) for record in alike}
        yield (
            f"Python {_spans(pythons)} fails with no dependency pinned. The same error is in "
            f"{plural(len(alike), 'cell')} of the other rows, so a row's dependency may not be its cause."
        )


def _passed_tests(entries: Sequence[ReportCell]) -> Iterator[str]:
    suites = [entry.record.tests for entry in entries if entry.state == "pass" and entry.record.tests]
    if counts := sorted({tests.get("passed", 0) for tests in suites}):
        span = f"{counts[0]:,} to " if len(counts) > 1 else ""
        yield f"In each passing cell, {span}{plural(counts[-1], 'test')} passed."
