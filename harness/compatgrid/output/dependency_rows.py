"""A row of the table of dependencies: the oldest and the newest version that passed, and what failed between them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from packaging.version import Version

from compatgrid.base.text import plural
from compatgrid.model.axes import (
    DIRECT,
    FLOATING,
    is_version,
    kind_of,
    package_of,
    shorten_python,
    split_python,
)
from compatgrid.model.record import Record
from compatgrid.output.entries import NOT_WORKING, ReportCell
from compatgrid.output.grid_axes import resolved, value_order
from compatgrid.output.measured_project import path_axes
from compatgrid.results.causes import cause_of

PYTHON = "python"
SEVERAL = "Several at once"  # the name of a row, which no axis can have
METHOD = "Only the versions in these cells were tried, so others may work too."

CellsByRow = dict[str, list[ReportCell]]  # the cells of a table, by the axis that their row varies
_PythonsByVersion = dict[str, set[str]]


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


class LabelledCell(NamedTuple):
    values: list[str]  # the cell's value on the row's axis, or each of its pins in the row of several
    entry: ReportCell

    @property
    def label(self) -> str:
        return ", ".join(self.values)


@dataclass(frozen=True, kw_only=True)
class DependencyRow:
    name: str
    declared: str  # the project's range for it
    oldest: SeenVersion | None
    newest: SeenVersion | None
    exceptions: str  # what failed between the two
    cells: dict[str, list[LabelledCell]]  # under `Python 3.9`, or all under ""

    @property
    def blank(self) -> str:
        """What stands in the place of an end that it lacks."""
        return "" if self.name == SEVERAL else "none found"


def row_of(axis: str, rows: CellsByRow) -> DependencyRow:
    """Makes an axis's row. The cells of the other rows count too, since they also had some version of it."""
    pythons = {_python(entry.record) for entry in _all_cells(rows)}
    working = _working_versions(axis, rows, pythons)
    oldest = newest = None
    exceptions = ""
    if working:
        oldest = working[min(working, key=value_order)]
        newest = working[max(working, key=value_order)]
        exceptions = _exceptions(axis, _failing_versions(axis, rows, pythons), oldest, newest)
    return DependencyRow(
        name="Python" if axis == PYTHON else axis,
        declared=_declared_range(package_of(axis), rows[axis]),
        oldest=oldest,
        newest=newest,
        exceptions=exceptions,
        cells=_labelled_cells(axis, rows, by_python=axis != PYTHON and len(pythons) > 1),
    )


def remarks_on(rows: CellsByRow) -> list[str]:
    """Returns the sentences that go below the table."""
    remarks = [METHOD, _about_shared_failures(rows), _about_passed_tests(_all_cells(rows))]
    return [remark for remark in remarks if remark]


def _all_cells(rows: CellsByRow) -> list[ReportCell]:
    return list(chain.from_iterable(rows.values()))


def _exceptions(axis: str, failing: Iterable[SeenVersion], oldest: SeenVersion, newest: SeenVersion) -> str:
    """Names what failed between the two ends of a row."""
    # An end that needs another pin says so itself.
    explained = [end.version for end in (oldest, newest) if end.pin]
    between = []
    for seen in sorted(failing, key=lambda seen: value_order(seen.version)):
        is_inside = value_order(oldest.version) <= value_order(seen.version) <= value_order(newest.version)
        if is_inside and seen.version not in explained:
            between.append(str(seen))
    if not between:
        return ""
    separator = ", " if axis == PYTHON else "; "
    return f"not {separator.join(between)}"


def _labelled_cells(axis: str, rows: CellsByRow, *, by_python: bool) -> dict[str, list[LabelledCell]]:
    def order(entry: ReportCell) -> tuple[object, ...]:
        return value_order(_python(entry.record)), value_order(entry.record.axes.get(axis, ""))

    cells: dict[str, list[LabelledCell]] = {}
    for entry in sorted(rows[axis], key=order):
        record = entry.record
        if axis == SEVERAL:
            pinned = [name for name in record.axes if name in rows and name != PYTHON]
            values = [f"{name} {_label(name, record)}" for name in pinned]
        else:
            values = [_label(axis, record)]
        heading = f"Python {_python(record)}" if by_python else ""
        cells.setdefault(heading, []).append(LabelledCell(values, entry))
    return cells


def _label(axis: str, record: Record) -> str:
    """Returns an axis's value as it was written, and the version that it came to if that says more: `latest (2.1)`."""
    written = record.axes.get(axis, "")
    version = None
    if axis == PYTHON:
        version = _python(record)
    elif kind_of(written) in FLOATING:
        version = resolved(record, axis)
    if not version or version == written:
        return written
    return f"{written} ({version})" if written else version


def _declared_range(package: str, entries: Iterable[ReportCell]) -> str:
    """Returns the range that the project declares for a package, if all of these cells agree on it."""
    ranges = set()
    for entry in entries:
        for project in path_axes(entry.record):
            needs = entry.record.declared.get(project, {})
            if package in needs:
                ranges.add(needs[package])
    if len(ranges) != 1:
        return ""
    # Metadata sorts a range as text, which puts `<2` before `>=1`.
    bounds = ranges.pop().split(",")
    return ",".join(sorted(bounds, key=lambda bound: not bound.startswith(">")))


def _working_versions(axis: str, rows: CellsByRow, all_pythons: set[str]) -> dict[str, SeenVersion]:
    """Returns the versions of an axis that passed in any row."""
    # A version that failed in its own row may have passed beside an older release of another package.
    working = _passed_beside_others(axis, rows, all_pythons)
    # Where it passed on some Python without failing there in its own row, it needs no such pin.
    failed = _versions(axis, _not_working(rows[axis]))
    for version, pythons in _passed_versions(axis, rows).items():
        never_failed_on = pythons - failed.get(version, set())
        if never_failed_on:
            working[version] = _seen(axis, version, never_failed_on, all_pythons)
    return working


def _passed_beside_others(axis: str, rows: CellsByRow, all_pythons: set[str]) -> dict[str, SeenVersion]:
    """Returns the versions of an axis that passed in the rows of other packages, each with that row's pin."""
    found = {}
    for row, entries in rows.items():
        if row in (axis, PYTHON):
            continue
        for entry in entries:
            version = _version(axis, entry.record)
            if version and entry.is_plain_pass:
                pin = _pin_of_row(row, entry.record)
                found[version] = _seen(axis, version, {_python(entry.record)}, all_pythons, pin)
    return found


def _pin_of_row(row: str, record: Record) -> str:
    if row == SEVERAL:
        return "with the last row's pins"
    return f"with {row} {resolved(record, row) or 'removed'}"


def _failing_versions(axis: str, rows: CellsByRow, all_pythons: set[str]) -> list[SeenVersion]:
    """Returns the versions of an axis that failed in a way of their own, or that failed and never passed."""
    own_failures = _not_working(rows[axis])
    if axis != PYTHON:
        own_failures = [entry for entry in own_failures if not _fails_anyway(entry, rows)]
    failed = _versions(axis, own_failures)
    passed = _passed_versions(axis, rows)
    for version, pythons in _versions(axis, _not_working(_all_cells(rows))).items():
        if version not in passed:
            failed[version] = pythons
    return [_seen(axis, version, pythons, all_pythons) for version, pythons in failed.items()]


def _passed_versions(axis: str, rows: CellsByRow) -> _PythonsByVersion:
    return _versions(axis, [entry for entry in _all_cells(rows) if entry.is_plain_pass])


def _not_working(entries: Iterable[ReportCell]) -> list[ReportCell]:
    return [entry for entry in entries if entry.state in NOT_WORKING]


def _seen(axis: str, version: str, pythons: set[str], all_pythons: set[str], pin: str = "") -> SeenVersion:
    if axis == PYTHON or pythons == all_pythons:
        return SeenVersion(version, "", pin)
    return SeenVersion(version, f"on Python {_spans(pythons)}", pin)


def _fails_anyway(entry: ReportCell, rows: CellsByRow) -> bool:
    """Returns whether its Python has the same failure with no dependency pinned."""
    for unpinned in _not_working(rows.get(PYTHON, ())):
        if _python(unpinned.record) == _python(entry.record) and cause_of(unpinned.record) == cause_of(entry.record):
            return True
    return False


def _python(record: Record) -> str:
    """Returns the cell's Python as it was written, or as it came out if that was a word such as `latest`."""
    written = record.axes.get(PYTHON, "")
    number, _ = split_python(written)
    if is_version(number):
        return written
    return shorten_python(record.interpreter or written or "?")


def _versions(axis: str, entries: Iterable[ReportCell]) -> _PythonsByVersion:
    """Returns the releases that these cells had on this axis, each with its Pythons."""
    found: _PythonsByVersion = {}
    for entry in entries:
        version = _version(axis, entry.record)
        if version:
            found.setdefault(version, set()).add(_python(entry.record))
    return found


def _version(axis: str, record: Record) -> str | None:
    """Returns the release that a cell had on this axis. Code from git or a path is no release."""
    written = record.axes.get(axis, "none")
    if kind_of(written) in DIRECT:
        return None
    if axis == PYTHON:
        version = _python(record)
    else:
        version = resolved(record, axis) or written
    number, _ = split_python(version)
    return version if is_version(number) else None


def _spans(pythons: Collection[str]) -> str:
    """Returns such as `3.9 to 3.11, 3.13`. A span never takes in a Python that is not among them."""

    def free_threaded_last(python: str) -> tuple[object, ...]:
        _, suffix = split_python(python)
        return suffix, value_order(python)

    spans: list[list[str]] = []
    for python in sorted(pythons, key=free_threaded_last):
        if spans and _follows(python, spans[-1][-1]):
            spans[-1].append(python)
        else:
            spans.append([python])
    parts = []
    for span in spans:
        if len(span) > 2:
            parts.append(f"{span[0]} to {span[-1]}")
        else:
            parts += span
    return ", ".join(parts)


def _follows(python: str, previous: str) -> bool:
    is_minor_release = is_version(python) and python.count(".") == 1
    return is_minor_release and previous == f"3.{Version(python).minor - 1}"


def _about_shared_failures(rows: CellsByRow) -> str:
    """Says where Python alone fails. A red cell in a dependency's row would otherwise seem to blame that dependency."""
    alike: list[Record] = []
    for axis, entries in rows.items():
        if axis != PYTHON:
            alike += [entry.record for entry in entries if _fails_anyway(entry, rows)]
    if not alike:
        return ""
    pythons = {_python(record) for record in alike}
    return (
        f"Python {_spans(pythons)} fails with no dependency pinned. The same error is in "
        f"{plural(len(alike), 'cell')} of the other rows, so a row's dependency may not be its cause."
    )


def _about_passed_tests(entries: Sequence[ReportCell]) -> str:
    counts = set()
    for entry in entries:
        if entry.state == "pass" and entry.record.tests:
            counts.add(entry.record.tests.get("passed", 0))
    if not counts:
        return ""
    tests = plural(max(counts), "test")
    if len(counts) > 1:
        tests = f"{min(counts):,} to {tests}"
    return f"In each passing cell, {tests} passed."
