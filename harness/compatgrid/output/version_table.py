"""For each minor release of the matrix's main package, the versions that work with it and those that are broken.

It claims only what was run: it has lists of versions and no ranges, and every combination within a set is a cell.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.utils import canonicalize_name

from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import (
    ABSENT,
    is_conda,
    is_package,
    minor_series,
    package_of,
    read_requirement,
    shorten_python,
)
from compatgrid.model.record import Record
from compatgrid.output.axis_versions import AxisVersions, date_of
from compatgrid.output.entries import NOT_WORKING, ReportCell
from compatgrid.output.grid_axes import place_order, resolved, value_order
from compatgrid.output.measured_project import is_own_suite
from compatgrid.output.pip_line import TEST_TOOL
from compatgrid.output.working import failures_beside

MOST_SETS = 20
MOST_VERSIONS = 12
MANY_LINES = 20  # from here on, the caption names the usual Python in place of the lines

Values = dict[str, str]  # by axis
Product = tuple[frozenset[str], ...]  # for each of some axes, its values


@dataclass(frozen=True, kw_only=True)
class VersionSet:
    """Values for some axes. Every combination of them was run, and all ended alike."""

    values: Mapping[str, Sequence[str]]  # by axis, oldest first. It is empty if the row's heading says all
    state: str
    known: str | None = None  # the name of the known issue
    marks: tuple[str, ...] = ()  # a pass has none
    but_for: tuple[str, ...] = ()  # for a pass, the known issues that other scenarios met on its versions

    @property
    def reservation(self) -> str:
        """What follows a pass that works only in part."""
        if not self.but_for:
            return ""
        return f" (only in part: {', '.join(self.but_for)})"

    @property
    def parts(self) -> list[tuple[str, str]]:
        """Each axis as a reader knows it, with its values in words."""
        return [(label_of(axis), _listed(values)) for axis, values in self.values.items()]

    @property
    def cause(self) -> str:
        """Such as `conflict`, or the known issue's name, with any marks."""
        cause = self.known or self.state
        return f"{cause} ({', '.join(self.marks)})" if self.marks else cause


@dataclass(frozen=True, kw_only=True)
class VersionRow:
    version: str  # the one release that was run; or a minor such as `2.1.*`, and then each set names its releases
    working: Sequence[VersionSet]
    broken: Sequence[VersionSet]
    working_left_out: int  # the sets beyond MOST_SETS
    broken_left_out: int


@dataclass(frozen=True, kw_only=True)
class VersionTable:
    axis: str  # the package that the rows are about, or `python`
    rows: Sequence[VersionRow]  # the newest first, and last the cells that lack the package
    fixed: Mapping[str, str]  # what all cells share, and no set repeats
    has_past_dates: bool  # some cell took its other packages as of an earlier day
    usual_python: str | None = None  # that of each set that names none

    @property
    def heads(self) -> tuple[str, str, str]:
        return label_of(self.axis), "Works with", "Broken with"

    @property
    def caption(self) -> str:
        text = "Every combination within a line was run. What is not listed was not shown to work."
        if self.usual_python:
            text += f" Python is {self.usual_python} unless a line names another."
        if self.fixed:
            shared = [f"{label_of(axis)} {value}" for axis, value in self.fixed.items()]
            text += f" All lines share: {', '.join(shared)}."
        if self.has_past_dates:
            text += " Some cells took their other packages as of an earlier day."
        return text


class _Measured(NamedTuple):
    values: Values
    entry: ReportCell
    but_for: tuple[str, ...] = ()


def version_table(entries: Sequence[ReportCell], known: Sequence[Known]) -> VersionTable | None:
    """Returns the table, or None if the cells that count have only one version of each package and of Python."""
    failures = failures_beside(entries, known)
    counted = []
    issues_of: dict[int, tuple[str, ...]] = {}  # by the entry's identity, since a cell has one for each host
    for entry in filter(_counts, entries):
        beside = failures(entry.record) if entry.is_plain_pass else []
        if all(_is_known_elsewhere(other.record, entry.record) for other in beside):
            counted.append(entry)
            issues_of[id(entry)] = tuple(sorted({str(other.record.known) for other in beside}))
    cells = []
    for cell in _measured(counted, entries):
        cells.append(cell._replace(but_for=issues_of[id(cell.entry)]))
    axis = _main_axis(cells)
    if not axis:
        return None
    for cell in cells:  # a cell may have the package as a dependency
        cell.values.setdefault(axis, resolved(cell.entry.record, axis) or ABSENT)
    fixed = _take_shared_values(cells)
    rows = [_row(axis, heading, own) for heading, own in _by_row(cells, axis)]
    has_past_dates = any(date_of(cell.entry.record) != "today" for cell in cells)
    return _with_usual_python(VersionTable(axis=axis, rows=rows, fixed=fixed, has_past_dates=has_past_dates))


def _is_known_elsewhere(failed: Record, passed: Record) -> bool:
    """Returns whether a failure is a known issue of another scenario, which a line can name beside the pass."""
    return bool(failed.known) and failed.scenario != passed.scenario


def _with_usual_python(table: VersionTable) -> VersionTable:
    """Names once the Python that most lines of a long table have."""
    pythons: Counter[tuple[str, ...]] = Counter()
    for row in table.rows:
        pythons.update(tuple(found.values.get("python", ())) for found in (*row.working, *row.broken))
    usual, count = pythons.most_common(1)[0]
    if () in pythons or len(usual) > 1 or count < max(MANY_LINES, pythons.total() / 2):
        return table

    def shortened(found: VersionSet) -> VersionSet:
        if tuple(found.values["python"]) != usual:
            return found
        return replace(found, values={axis: values for axis, values in found.values.items() if axis != "python"})

    rows = []
    for row in table.rows:
        rows.append(replace(row, working=list(map(shortened, row.working)), broken=list(map(shortened, row.broken))))
    return replace(table, rows=rows, usual_python=usual[0])


def label_of(axis: str) -> str:
    if is_conda(axis):
        return axis.removeprefix("conda/")
    return {"python": "Python", "as_of": "as of"}.get(axis, axis)


def _listed(values: Sequence[str]) -> str:
    text = ", ".join(values[-MOST_VERSIONS:])
    if len(values) > MOST_VERSIONS:
        text += f" and {len(values) - MOST_VERSIONS:,} older"
    return text


def _counts(entry: ReportCell) -> bool:
    """Returns whether a cell shows that its versions work, or that they do not. A probe can only show the second."""
    if "writer" in entry.record.recipe:  # it is about two environments
        return False
    if entry.state in NOT_WORKING:
        return not entry.stale and not entry.record.inferred
    return entry.is_plain_pass


def _measured(counted: Sequence[ReportCell], entries: Sequence[ReportCell]) -> list[_Measured]:
    """Gives each cell the values that the table shows. The largest scenario comes first, and so it does in each row."""
    has_platforms = len({entry.record.platform for entry in counted}) > 1
    versions = AxisVersions(entries)
    sizes = Counter(entry.record.scenario for entry in counted)
    cells = []
    for entry in sorted(counted, key=lambda entry: -sizes[entry.record.scenario]):
        record = entry.record
        values = {package_of(axis): versions.of(record, axis) for axis in record.axes}
        if record.interpreter:
            values["python"] = shorten_python(record.interpreter)
        if record.device == "cpu":
            values.pop("device", None)
        if has_platforms:
            values["platform"] = record.platform
        cells.append(_Measured(values | _telling_settings(record), entry))
    return cells


def _telling_settings(record: Record) -> Values:
    """Returns the settings without which a reader would install something else than the cell had."""
    settings = {}
    added = set()
    if not is_own_suite(record):
        for text in record.recipe.get("with", ()):
            requirement = read_requirement(text)
            if requirement and not TEST_TOOL.fullmatch(canonicalize_name(requirement.name)):
                added.add(text)
    if added:
        settings["with"] = " ".join(sorted(added))
    if "resolution" in record.recipe:
        settings["resolution"] = record.recipe["resolution"]
    return settings


def _main_axis(cells: Sequence[_Measured]) -> str | None:
    """Returns the package that the most cells vary over the most minor releases; or else Python, if that varies."""
    seen: dict[str, list[str]] = {}
    for cell in cells:
        for axis in cell.entry.record.axes:
            if is_package(axis):
                seen.setdefault(package_of(axis), []).append(cell.values[package_of(axis)])
    weights = {}
    for package, versions in seen.items():
        if len(set(versions)) > 1:
            weights[package] = len(versions) * len(set(map(minor_series, set(versions))))
    if weights:
        return max(weights, key=lambda package: weights[package])
    pythons = {cell.values.get("python") for cell in cells} - {None}
    return "python" if len(pythons) > 1 else None


def _take_shared_values(cells: Sequence[_Measured]) -> Values:
    """Removes from the cells what they all have, and returns it."""
    shared = {}
    for axis, value in cells[0].values.items():
        if all(cell.values.get(axis) == value for cell in cells):
            shared[axis] = value
    for cell in cells:
        for axis in shared:
            del cell.values[axis]
    return shared


def _by_row(cells: Sequence[_Measured], axis: str) -> Iterator[tuple[str, list[_Measured]]]:
    """Yields each minor release with its cells, the newest first. If there is only one, each release gets a row."""
    versions = {cell.values[axis] for cell in cells}
    headings = {version: minor_series(version) for version in versions}
    if axis == "python" or len(set(headings.values()) - {ABSENT}) == 1:
        headings = {version: version for version in versions}
    rows: dict[str, list[_Measured]] = {}
    for cell in cells:
        rows.setdefault(headings[cell.values[axis]], []).append(cell)
    for heading in sorted(rows, key=value_order, reverse=True):
        yield heading, rows[heading]


def _row(axis: str, heading: str, cells: Sequence[_Measured]) -> VersionRow:
    releases = {cell.values[axis] for cell in cells}
    if len(releases) == 1:
        heading = releases.pop()
        for cell in cells:
            del cell.values[axis]
    failed = [cell for cell in cells if not cell.entry.is_plain_pass]
    passed = [cell for cell in cells if cell.entry.is_plain_pass]
    working = _sets(_told_apart(passed, failed))
    broken = _sets(failed)
    return VersionRow(
        version=heading,
        working=working[:MOST_SETS],
        broken=broken[:MOST_SETS],
        working_left_out=len(working[MOST_SETS:]),
        broken_left_out=len(broken[MOST_SETS:]),
    )


def _told_apart(passed: Sequence[_Measured], failed: Sequence[_Measured]) -> list[_Measured]:
    """Keeps a pass from reading like a failure whose cause it lacks.

    It gains its date if that differs. Otherwise no line could show the difference, and it is left out.
    """
    failures = _FailureDates(failed)
    kept = []
    for cell in passed:
        date = date_of(cell.entry.record)
        if date in failures.with_exactly(cell.values):
            continue
        values = cell.values
        if failures.with_some_of(cell.values) - {date}:
            values = values | {"as_of": date}
        kept.append(cell._replace(values=values))
    return kept


class _FailureDates:
    """Finds the `as_of` dates of the cells that failed, by their values."""

    def __init__(self, failed: Sequence[_Measured]) -> None:
        self._dates: dict[frozenset[tuple[str, str]], set[str]] = {}
        for cell in failed:
            self._dates.setdefault(frozenset(cell.values.items()), set()).add(date_of(cell.entry.record))
        self._axis_sets = {frozenset(cell.values) for cell in failed}

    def with_exactly(self, values: Values) -> set[str]:
        return self._dates.get(frozenset(values.items()), set())

    def with_some_of(self, values: Values) -> set[str]:
        """Returns the dates of the failures that had some or all of these values, and no others."""
        dates: set[str] = set()
        for axes in self._axis_sets:
            if axes <= values.keys():
                dates |= self.with_exactly({axis: values[axis] for axis in axes})
        return dates


def _sets(cells: Sequence[_Measured]) -> list[VersionSet]:
    """Joins the cells that have the same axes and ended alike."""
    groups: dict[object, list[_Measured]] = {}
    for cell in cells:
        entry = cell.entry
        ending = (entry.state, entry.record.known, entry.marks, cell.but_for)
        groups.setdefault((frozenset(cell.values), ending), []).append(cell)
    sets = []
    for group in groups.values():
        example = group[0].entry
        axes = sorted(group[0].values, key=_reading_order)
        for product in _fewest_products([cell.values for cell in group], axes):
            values = dict(zip(axes, product, strict=True))
            found = VersionSet(
                values=values,
                state=example.state,
                known=example.record.known,
                marks=example.marks,
                but_for=group[0].but_for,
            )
            sets.append(found)
    return sets


def _reading_order(axis: str) -> tuple[bool, bool, bool]:
    """Puts packages first, in the matrix file's order, then Python and the rest, and settings at the end."""
    is_setting = axis in ("with", "resolution", "platform", "as_of")
    return is_setting, not is_package(axis), axis != "python"


def _fewest_products(points: Sequence[Values], axes: Sequence[str]) -> list[list[list[str]]]:
    """Writes the points as a few products, the newest first, which together hold those points and no other."""
    singles = {tuple(frozenset([point[axis]]) for axis in axes) for point in points}
    best = singles
    for first in range(len(axes)):  # the result depends on the axis that is joined first
        products = singles
        for position in [*range(first, len(axes)), *range(first)]:
            products = _join_along(products, position)
        if len(products) < len(best):
            best = products
    in_order = []
    for product in best:
        in_order.append([sorted(values, key=value_order) for values in product])
    return sorted(in_order, key=lambda lists: [place_order(values[::-1]) for values in lists], reverse=True)


def _join_along(products: set[Product], position: int) -> set[Product]:
    """Joins the products that differ only at this position."""
    joined: dict[tuple[Product, Product], frozenset[str]] = {}
    for product in products:
        rest = (product[:position], product[position + 1 :])
        joined[rest] = joined.get(rest, frozenset()) | product[position]
    return {(*before, values, *after) for (before, after), values in joined.items()}
