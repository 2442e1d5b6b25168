"""Which recorded cells a view is about: those that the matrix still has and the command selects."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.errors import UsageError, did_you_mean
from harness.matrix.blocks import Matrix
from harness.matrix.expand import Selection
from harness.matrix.selectors import matches
from harness.model.cell import Cell
from harness.model.record import Record
from harness.report.axes import place_order, resolved
from harness.report.membership import OpenCatalog, matrix_cells
from harness.results.history import History
from harness.results.search_steps import is_search_step

log = logging.getLogger(__name__)

NOTHING_SELECTED = "no recorded cell is selected; loosen --where or --profile, or name the matrix file with -f"


@dataclass(frozen=True, kw_only=True)
class SelectedCells:
    recorded: list[tuple[History, Cell | None]]  # no cell: a script that was run with no matrix file
    missing: list[Cell]


def select(
    found: Sequence[History],
    matrix: Matrix | None,
    selection: Selection,
    *,
    open_catalog: OpenCatalog | None = None,
    exact: bool = False,
) -> SelectedCells:
    """The index is asked about ranges; with `exact`, also about a floating value that an `exclude` tests."""
    unrelated = matrix and found and not matrix.scenarios.keys() & {history.current.scenario for history in found}
    if unrelated and not (exact or selection.scenarios or selection.profiles):
        log.info("No record is of a scenario in the matrix file, so the records are shown as they are.")
        matrix = None
    scripts = [name for name in selection.scenarios if not matrix or name not in matrix.scenarios]
    loose = (
        _without_matrix(found, replace(selection, scenarios=tuple(scripts)), matrix) if scripts or not matrix else []
    )
    if not matrix or (scripts and len(scripts) == len(selection.scenarios)):
        return SelectedCells(recorded=loose, missing=[])
    selection = replace(selection, scenarios=tuple(name for name in selection.scenarios if name not in scripts))
    cells, certain = matrix_cells(matrix, selection, [history.current for history in found], open_catalog, exact)
    by_id: dict[str, list[History]] = {}
    for history in sorted(found, key=lambda history: history.current.platform):
        by_id.setdefault(history.current.id, []).append(history)
    recorded: list[tuple[History, Cell | None]] = [(h, cell) for cell in cells for h in by_id.get(cell.id, ())]
    due = set(selection.profiles or _started_profiles(cells, by_id.keys()) or matrix.profiles)
    missing = [cell for cell in cells if cell.id not in by_id and certain(cell) and due & set(cell.settings.profiles)]
    if found and not (recorded or loose or selection.where or selection.profiles or selection.scenarios):
        log.info("No record is of a cell in the matrix file. To see what a script recorded, give its path.")
    return SelectedCells(recorded=recorded + loose, missing=missing)


def _started_profiles(cells: Sequence[Cell], recorded: Iterable[str]) -> set[str]:
    """Those with a record. A cell that one profile shares with another, which was run whole, starts no other."""
    ids = set(recorded)
    unfinished = {name for cell in cells if cell.id not in ids for name in cell.settings.profiles}
    sharing = {cell.settings.profiles for cell in cells if cell.id in ids}
    return {name for names in sharing for name in (set(names) - unfinished or names)}


def _without_matrix(
    found: Sequence[History], selection: Selection, matrix: Matrix | None
) -> list[tuple[History, Cell | None]]:
    recorded = {history.current.scenario for history in found}
    names = {name if name in recorded else Path(name).stem for name in selection.scenarios}
    for name in names - recorded:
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
    values = {"python": record.python or "none", "device": record.device, **record.axes}
    in_profile = not selection.profiles or set(selection.profiles) & set(record.recipe.get("profiles", ["default"]))
    return bool(in_profile) and matches(selection.where, values, partial(resolved, record))
