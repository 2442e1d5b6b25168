"""Which recorded cells a view is about: those that the matrix still has and the command selects."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from compatgrid.base.errors import HarnessError, UsageError, did_you_mean
from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.matrix.expand import Catalog, Selection, expand, select_blocks
from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import Range, as_writers, is_python, is_unordered, is_version, package_of
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.record import Record
from compatgrid.output.grid_axes import place_order, resolved
from compatgrid.output.measured_project import path_axes
from compatgrid.output.public import without_bulk
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.history import History, for_todays_inputs, histories, join_agreeing
from compatgrid.results.record_reader import read_records
from compatgrid.results.search_steps import is_search_step

log = logging.getLogger(__name__)

OpenCatalog = Callable[[], AbstractContextManager[Catalog]]
NOTHING_SELECTED = "no recorded cell is selected; loosen --where or --profile, or name the matrix file with -f"


@dataclass(frozen=True, kw_only=True)
class SelectedCells:
    recorded: list[tuple[History, Cell | None]]  # no cell: a script that was run with no matrix file
    missing: list[Cell]

    @property
    def scenarios(self) -> set[str]:
        recorded = {history.current.scenario for history, _ in self.recorded}
        return recorded | {cell.scenario.name for cell in self.missing}


def select(
    found: Sequence[History],
    matrix: Matrix | None,
    selection: Selection,
    *,
    open_catalog: OpenCatalog | None = None,
    exact: bool = False,
) -> SelectedCells:
    """Finds the selected cells among the records, and those of the matrix that have no record.

    The index is asked about ranges; with `exact`, also about a floating value that an `exclude` tests.
    """
    asks_for_matrix = exact or selection.scenarios or selection.profiles
    if matrix and not asks_for_matrix and _is_unrelated(matrix, found):
        log.info("No record is of a scenario in the matrix file, so the records are shown as they are.")
        matrix = None
    if not matrix:
        return SelectedCells(recorded=_without_matrix(found, selection, None), missing=[])

    # A name that the matrix file lacks is that of a script that was run on its own.
    scripts = tuple(name for name in selection.scenarios if name not in matrix.scenarios)
    scenarios = tuple(name for name in selection.scenarios if name in matrix.scenarios)
    of_scripts = _without_matrix(found, replace(selection, scenarios=scripts), matrix) if scripts else []
    if scripts and not scenarios:
        return SelectedCells(recorded=of_scripts, missing=[])

    selected = _in_matrix(found, matrix, replace(selection, scenarios=scenarios), open_catalog, exact)
    is_narrowed = selection.where or selection.profiles or selection.scenarios
    if found and not selected.recorded and not is_narrowed:
        log.info("No record is of a cell in the matrix file. To see what a script recorded, give its path.")
    return replace(selected, recorded=selected.recorded + of_scripts)


def _is_unrelated(matrix: Matrix, found: Sequence[History]) -> bool:
    """Whether there are records, and none of them is of a scenario in the matrix."""
    return bool(found) and not any(history.current.scenario in matrix.scenarios for history in found)


def _in_matrix(
    found: Sequence[History], matrix: Matrix, selection: Selection, open_catalog: OpenCatalog | None, exact: bool
) -> SelectedCells:
    records = [history.current for history in found]
    cells, surely_belongs = _matrix_cells(matrix, selection, records, open_catalog, exact)
    by_id: dict[str, list[History]] = {}
    for history in sorted(found, key=lambda history: history.current.platform):
        by_id.setdefault(history.current.id, []).append(history)
    due_profiles = set(selection.profiles or _started_profiles(cells, by_id.keys()) or matrix.profiles)
    recorded: list[tuple[History, Cell | None]] = []
    missing = []
    for cell in cells:
        if cell.id in by_id:
            recorded += [(history, cell) for history in by_id[cell.id]]
        elif surely_belongs(cell) and due_profiles.intersection(cell.settings.profiles):
            missing.append(cell)
    return SelectedCells(recorded=recorded, missing=missing)


def with_todays_inputs(
    selected: SelectedCells, definitions: CurrentDefinitions, slim: Callable[[Record], Record] = without_bulk
) -> SelectedCells:
    """Where a cell's newest result is stale, puts in its place the one for today's inputs, if that is recorded."""
    stale = set()
    for history, cell in selected.recorded:
        has_others = history.previous or history.agreeing
        if has_others and definitions.changes(history.current, cell):
            stale.add(history.current.id)
    if not stale:
        return selected
    records: dict[str, list[Record]] = {cell: [] for cell in stale}
    for record in read_records(definitions.results, cells=stale):
        records[record.id].append(slim(record))
    recorded = []
    for history, cell in selected.recorded:
        if history.current.id not in stale:
            recorded.append((history, cell))
            continue

        def fits(record: Record, cell: Cell | None = cell) -> bool:
            return not definitions.changes(record, cell)

        hosts = [replace(host, agreeing=()) for host in history.cards]
        hosts = [for_todays_inputs(host, records[history.current.id], fits) for host in hosts]
        hosts.sort(key=lambda host: not fits(host.current))
        recorded += [(joined, cell) for joined in join_agreeing(hosts)]
    return replace(selected, recorded=recorded)


def defined_cells(records: Sequence[Record], matrix: Matrix | None) -> dict[str, Cell | None]:
    """By id, the matrix file's cells for those of these records that it has."""
    names = {record.scenario for record in records}.intersection(matrix.scenarios if matrix else ())
    if not names:
        return {}
    selected = select(histories(records), matrix, Selection(scenarios=tuple(names), profiles=None))
    return {history.current.id: cell for history, cell in selected.recorded}


def own_packages(selected: SelectedCells, matrix: Matrix | None) -> set[str]:
    """Those that a report is published for: its project, and the one whose dependents the matrix file lists."""
    built = {name for history, _ in selected.recorded for name in path_axes(history.current)}
    listed = matrix.downstream.package if matrix and matrix.downstream else ""
    return built | {package_of(listed)} - {""}


def _started_profiles(cells: Sequence[Cell], recorded: Iterable[str]) -> set[str]:
    """The profiles that have a record. A cell that was run as part of a complete profile counts for that one only."""
    ids = set(recorded)
    unfinished: set[str] = set()
    for cell in cells:
        if cell.id not in ids:
            unfinished.update(cell.settings.profiles)
    started: set[str] = set()
    for cell in cells:
        if cell.id in ids:
            complete = set(cell.settings.profiles) - unfinished
            started.update(complete or cell.settings.profiles)
    return started


def _without_matrix(
    found: Sequence[History], selection: Selection, matrix: Matrix | None
) -> list[tuple[History, Cell | None]]:
    recorded = {history.current.scenario for history in found}
    names = {name if name in recorded else Path(name).stem for name in selection.scenarios}
    if unknown := names - recorded:
        name = min(unknown)
        choices = [*recorded, *(matrix.scenarios if matrix else ())]
        raise UsageError(f"there is no scenario {name!r}{did_you_mean(name, choices)}")
    kept = [history for history in found if history.current.scenario in (names or recorded)]
    kept = [history for history in kept if not is_search_step(history.current)] or kept
    kept = [history for history in kept if _is_selected(history.current, selection)]
    kept.sort(key=lambda h: (h.current.scenario, place_order(list(h.current.axes.values())), h.current.id))
    return [(history, None) for history in kept]


def _is_selected(record: Record, selection: Selection) -> bool:
    if not (selection.where or selection.profiles):
        return True
    values = {"python": record.interpreter or "none", "device": record.device}
    if writer := record.writers_view:
        values |= as_writers({"python": writer.interpreter or "none", "device": writer.device})
    values |= record.axes
    in_profile = not selection.profiles or set(selection.profiles) & set(record.recipe.get("profiles", ["default"]))
    return bool(in_profile) and matches(selection.where, values, partial(resolved, record))


def _matrix_cells(
    matrix: Matrix, selection: Selection, records: Sequence[Record], open_catalog: OpenCatalog | None, exact: bool
) -> tuple[list[Cell], Callable[[Cell], bool]]:
    """The matrix's cells, and a test of whether one with no record surely belongs. It rarely needs the index."""
    chosen = select_blocks(matrix, selection)
    ranged = {block.scenario.name for block in chosen if any(_ranges(block))}
    if open_catalog and (ranged or (exact and any(map(_tests_floating_value, chosen)))):
        try:
            with open_catalog() as catalog:
                return expand(matrix, selection, catalog, to_run=False), lambda cell: True
        except HarnessError as error:
            log.warning("%s\nRanges are read from the records instead, so their missing cells do not show.", error)
    remembered = _RecordedCatalog(records)
    blocks = tuple(block for block in matrix.blocks if remembered.fills(block))
    if chosen and not any(block in blocks for block in chosen):
        return [], lambda cell: False
    names = tuple(name for name in selection.scenarios if any(block.scenario.name == name for block in blocks))
    cells = expand(replace(matrix, blocks=blocks), replace(selection, scenarios=names), remembered, to_run=False)
    return cells, lambda cell: cell.scenario.name not in ranged and _axes_key(cell) not in remembered.unanswered


def _ranges(block: Block) -> Iterator[tuple[str, Range]]:
    for axis, values in block.axes.items():
        for value in values:
            if isinstance(value, Range):
                yield axis, value


def _tests_floating_value(block: Block) -> bool:
    """Whether an `exclude` tests an axis that has a value such as `latest`."""
    for selector in block.exclude:
        for condition in selector:
            axis = condition.subject(block.axes)
            if axis and not is_unordered(axis) and not all(is_version(str(value)) for value in block.axes[axis]):
                return True
    return False


def _axes_key(cell: Cell) -> str:
    return cell_id(cell.scenario.name, cell.axes, {})


class _RecordedCatalog:
    """Stands in for the index: it takes releases and resolved versions from the records."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.unanswered: set[str] = set()
        self._by_axes: dict[str, Record] = {}

    def fills(self, block: Block) -> bool:
        context = Cell(id="", scenario=block.scenario, axes={}, settings=block.settings)
        return all(value.pick(self.versions(axis, context)) for axis, value in _ranges(block))

    def versions(self, axis: str, cell: Cell, *, yanked: bool = False) -> list[str]:
        if yanked:
            return []
        held = [r for r in self.records if r.scenario == cell.scenario.name and is_version(r.axes.get(axis, ""))]
        held = [record for record in held if not is_search_step(record)]
        dated = [record for record in held if record.recipe.get("as_of", "today") == cell.settings.as_of]
        values = {record.axes[axis] for record in dated or held}
        return [f"{value}.0" if is_python(axis) and value.count(".") == 1 else value for value in values]

    def resolve(self, cell: Cell, axis: str) -> str | None:
        if not self._by_axes:
            oldest_first = sorted(self.records, key=lambda record: record.recorded)
            self._by_axes = {cell_id(record.scenario, record.axes, {}): record for record in oldest_first}
        if record := self._by_axes.get(_axes_key(cell)):
            return resolved(record, axis)
        self.unanswered.add(_axes_key(cell))
        return None
