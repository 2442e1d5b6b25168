"""Which recorded cells a view is about: those that the matrix still has and the command selects."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Selection
from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import as_writers, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.output.grid_axes import place_order, resolved
from compatgrid.output.matrix_cells import OpenCatalog, matrix_cells
from compatgrid.output.measured_project import path_axes
from compatgrid.output.public import without_bulk
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.history import History, for_todays_inputs, histories, join_agreeing
from compatgrid.results.record_reader import read_records
from compatgrid.results.search_steps import is_search_step

log = logging.getLogger(__name__)

NOTHING_SELECTED = "no recorded cell is selected; loosen --where or --profile, or name the matrix file with -f"


@dataclass(frozen=True, kw_only=True)
class SelectedCells:
    recorded: list[tuple[History, Cell | None]]  # no cell: a script that was run with no matrix file
    missing: list[Cell]

    @property
    def cells(self) -> list[Cell]:
        """The matrix's cells among them, each once."""
        recorded = {cell.id: cell for _, cell in self.recorded if cell}
        return [*recorded.values(), *self.missing]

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
    of_scripts = []
    if scripts:
        of_scripts = _without_matrix(found, replace(selection, scenarios=scripts), matrix)
    if scripts and not scenarios:
        return SelectedCells(recorded=of_scripts, missing=[])

    selected = _in_matrix(found, matrix, replace(selection, scenarios=scenarios), open_catalog, exact)
    is_narrowed = selection.where or selection.profiles or selection.scenarios
    if found and not selected.recorded and not is_narrowed:
        log.info("No record is of a cell in the matrix file. To see what a script recorded, give its path.")
    return replace(selected, recorded=selected.recorded + of_scripts)


def _is_unrelated(matrix: Matrix, found: Sequence[History]) -> bool:
    """Returns whether there are records, and none of them is of a scenario in the matrix."""
    return bool(found) and not any(history.current.scenario in matrix.scenarios for history in found)


def _in_matrix(
    found: Sequence[History], matrix: Matrix, selection: Selection, open_catalog: OpenCatalog | None, exact: bool
) -> SelectedCells:
    records = [history.current for history in found]
    cells, in_doubt = matrix_cells(matrix, selection, records, open_catalog, exact=exact)
    by_id: dict[str, list[History]] = {}
    for history in sorted(found, key=lambda history: history.current.platform):
        by_id.setdefault(history.current.id, []).append(history)
    # Only a profile that was asked for, or has been run, has missing cells.
    due_profiles = set(selection.profiles or _started_profiles(cells, by_id.keys()) or matrix.profiles)
    recorded: list[tuple[History, Cell | None]] = []
    missing = []
    for cell in cells:
        if cell.id in by_id:
            recorded += [(history, cell) for history in by_id[cell.id]]
        elif cell.id not in in_doubt and due_profiles.intersection(cell.settings.profiles):
            missing.append(cell)
    return SelectedCells(recorded=recorded, missing=missing)


def with_todays_inputs(
    selected: SelectedCells, definitions: CurrentDefinitions, *, keep_bulk: bool = False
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
        records[record.id].append(record if keep_bulk else without_bulk(record))
    recorded = []
    for history, cell in selected.recorded:
        shown = [history]
        if history.current.id in stale:
            shown = _histories_for_today(history, records[history.current.id], cell, definitions)
        recorded += [(one, cell) for one in shown]
    return replace(selected, recorded=recorded)


def _histories_for_today(
    history: History, records: Sequence[Record], cell: Cell | None, definitions: CurrentDefinitions
) -> list[History]:
    """Looks for today's result on each host and card of one cell. They may then no longer agree."""

    def fits(record: Record) -> bool:
        return not definitions.changes(record, cell)

    apart = [for_todays_inputs(replace(one, agreeing=()), records, fits) for one in history.per_machine]
    apart.sort(key=lambda one: not fits(one.current))
    return join_agreeing(apart)


def defined_cells(records: Sequence[Record], matrix: Matrix | None) -> dict[str, Cell | None]:
    """Returns, by id, the matrix file's cells for those of these records that it has."""
    if not matrix:
        return {}
    names = {record.scenario for record in records if record.scenario in matrix.scenarios}
    if not names:
        return {}
    selected = select(histories(records), matrix, Selection(scenarios=tuple(names), profiles=None))
    return {history.current.id: cell for history, cell in selected.recorded}


def own_packages(selected: SelectedCells, matrix: Matrix | None) -> set[str]:
    """Returns the packages that a report is published for: its project, and the one whose dependents it lists."""
    packages: set[str] = set()
    for history, _ in selected.recorded:
        packages.update(path_axes(history.current))
    if matrix and matrix.downstream and matrix.downstream.package:
        packages.add(package_of(matrix.downstream.package))
    return packages


def _started_profiles(cells: Sequence[Cell], recorded: Iterable[str]) -> set[str]:
    """Returns the profiles that have a record. A cell that ran as part of a complete profile counts only for that."""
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
    """Selects among the records alone. The matrix only gives hints for a mistyped name."""
    recorded = {history.current.scenario for history in found}
    wanted = {name if name in recorded else Path(name).stem for name in selection.scenarios}
    unknown = wanted - recorded
    if unknown:
        name = min(unknown)
        choices = list(recorded)
        if matrix:
            choices += matrix.scenarios
        raise UsageError(f"there is no scenario {name!r}{did_you_mean(name, choices)}")

    kept = [history for history in found if not wanted or history.current.scenario in wanted]
    of_grid = [history for history in kept if not is_search_step(history.current)]
    if of_grid:  # the steps of a search are shown only if there is nothing else
        kept = of_grid
    kept = [history for history in kept if _is_selected(history.current, selection)]
    return [(history, None) for history in sorted(kept, key=_grid_order)]


def _grid_order(history: History) -> tuple[object, ...]:
    record = history.current
    return record.scenario, place_order(list(record.axes.values())), record.id


def _is_selected(record: Record, selection: Selection) -> bool:
    profiles = record.recipe.get("profiles", ["default"])
    if selection.profiles and set(selection.profiles).isdisjoint(profiles):
        return False
    if not selection.where:
        return True
    values = _implicit_axes(record)
    writer = record.writers_view
    if writer:
        values |= as_writers(_implicit_axes(writer))
    values |= record.axes
    return matches(selection.where, values, partial(resolved, record))


def _implicit_axes(record: Record) -> dict[str, str]:
    """Returns the values that every cell has, whether or not it names them."""
    return {"python": record.interpreter or "none", "device": record.device}
