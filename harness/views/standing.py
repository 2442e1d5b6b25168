"""Which recorded cells a view is about: those that the matrix still has and the command selects."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.errors import HarnessError, UsageError, did_you_mean
from harness.matrix.expand import Catalog, Selection, expand, select_blocks
from harness.matrix.model import Block, Cell, Matrix, cell_id
from harness.matrix.selectors import matches
from harness.matrix.values import Range, is_version
from harness.records.merge import History
from harness.records.record import Record
from harness.views.axes import place_order, resolved

log = logging.getLogger(__name__)

OpenCatalog = Callable[[], AbstractContextManager[Catalog]]


@dataclass(frozen=True, kw_only=True)
class Standing:
    recorded: list[tuple[History, Cell | None]]  # no cell: a script that was run with no matrix file
    missing: list[Cell]


def select(
    found: Sequence[History],
    matrix: Matrix | None,
    selection: Selection,
    *,
    open_catalog: OpenCatalog | None = None,
    exact: bool = False,
) -> Standing:
    """The index is asked about ranges; with `exact`, also about a floating value that an `exclude` tests."""
    scripts = [name for name in selection.scenarios if not matrix or name not in matrix.scenarios]
    loose = (
        _without_matrix(found, replace(selection, scenarios=tuple(scripts)), matrix) if scripts or not matrix else []
    )
    if not matrix or (scripts and len(scripts) == len(selection.scenarios)):
        return Standing(recorded=loose, missing=[])
    selection = replace(selection, scenarios=tuple(name for name in selection.scenarios if name not in scripts))
    cells, certain = _cells(matrix, selection, [history.standing for history in found], open_catalog, exact)
    by_id: dict[str, list[History]] = {}
    for history in sorted(found, key=lambda history: history.standing.platform):
        by_id.setdefault(history.standing.id, []).append(history)
    recorded: list[tuple[History, Cell | None]] = [(h, cell) for cell in cells for h in by_id.get(cell.id, ())]
    due = set(selection.profiles or _started_profiles(cells, by_id.keys()) or matrix.profiles)
    missing = [cell for cell in cells if cell.id not in by_id and certain(cell) and due & set(cell.settings.profiles)]
    return Standing(recorded=recorded + loose, missing=missing)


def _started_profiles(cells: Sequence[Cell], recorded: Iterable[str]) -> set[str]:
    """Those with a record. A cell that one profile shares with another, which was run whole, starts no other."""
    ids = set(recorded)
    unfinished = {name for cell in cells if cell.id not in ids for name in cell.settings.profiles}
    sharing = {cell.settings.profiles for cell in cells if cell.id in ids}
    return {name for names in sharing for name in (set(names) - unfinished or names)}


def _without_matrix(
    found: Sequence[History], selection: Selection, matrix: Matrix | None
) -> list[tuple[History, Cell | None]]:
    recorded = {history.standing.scenario for history in found}
    names = {name if name in recorded else Path(name).stem for name in selection.scenarios}
    for name in names - recorded:
        choices = [*recorded, *(matrix.scenarios if matrix else ())]
        raise UsageError(f"there is no scenario {name!r}{did_you_mean(name, choices)}")
    kept = [history for history in found if history.standing.scenario in (names or recorded)]
    kept = [history for history in kept if not _is_search_step(history.standing)] or kept
    kept = [history for history in kept if _is_selected(history.standing, selection)]
    kept.sort(key=lambda h: (h.standing.scenario, place_order(list(h.standing.axes.values())), h.standing.id))
    return [(history, None) for history in kept]


def _is_selected(record: Record, selection: Selection) -> bool:
    if not (selection.where or selection.profiles):
        return True
    values = {"python": record.python or "none", "device": record.device, **record.axes}
    in_profile = not selection.profiles or set(selection.profiles) & set(record.recipe.get("profiles", ["default"]))
    return bool(in_profile) and matches(selection.where, values, partial(resolved, record))


def _is_search_step(record: Record) -> bool:
    """Whether its id is one that `Cell.vary` gave."""
    settings = {name: value for name, value in record.recipe.items() if name not in ("script", "command")}
    return record.id == cell_id(record.scenario, record.axes, {"search": settings})


def _cells(
    matrix: Matrix, selection: Selection, records: Sequence[Record], open_catalog: OpenCatalog | None, exact: bool
) -> tuple[list[Cell], Callable[[Cell], bool]]:
    """The matrix's cells, and a test of whether one that has no record is certain to be among them."""
    chosen = select_blocks(matrix, selection)
    ranged = {block.scenario.name for block in chosen if any(_ranges(block))}
    if open_catalog and (ranged or (exact and any(map(_tests_floating_value, chosen)))):
        try:
            with open_catalog() as catalog:
                return expand(matrix, selection, catalog), lambda cell: True
        except HarnessError as error:
            log.warning("%s\nRanges are read from the records instead, so their missing cells do not show.", error)
    remembered = _RecordedCatalog(records)
    blocks = tuple(block for block in matrix.blocks if remembered.fills(block))
    if chosen and not any(block in blocks for block in chosen):
        return [], lambda cell: False
    names = tuple(name for name in selection.scenarios if any(block.scenario.name == name for block in blocks))
    cells = expand(replace(matrix, blocks=blocks), replace(selection, scenarios=names), remembered)
    return cells, lambda cell: cell.scenario.name not in ranged and _spot(cell) not in remembered.unanswered


def _ranges(block: Block) -> Iterator[tuple[str, Range]]:
    return ((axis, value) for axis, values in block.axes.items() for value in values if isinstance(value, Range))


def _tests_floating_value(block: Block) -> bool:
    tested = (condition.subject(block.axes) for selector in block.exclude for condition in selector)
    return any(not is_version(str(value)) for axis in tested if axis and axis != "device" for value in block.axes[axis])


def _spot(cell: Cell) -> str:
    return cell_id(cell.scenario.name, cell.axes, {})


class _RecordedCatalog:
    """Answers from the records what only an index knows."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.unanswered: set[str] = set()
        self._by_spot: dict[str, Record] = {}

    def fills(self, block: Block) -> bool:
        context = Cell(id="", scenario=block.scenario, axes={}, settings=block.settings)
        return all(value.pick(self.versions(axis, context)) for axis, value in _ranges(block))

    def versions(self, axis: str, cell: Cell) -> list[str]:
        held = [r for r in self.records if r.scenario == cell.scenario.name and is_version(r.axes.get(axis, ""))]
        held = [record for record in held if not _is_search_step(record)]
        dated = [record for record in held if record.recipe.get("as_of", "today") == cell.settings.as_of]
        values = {record.axes[axis] for record in dated or held}
        return [f"{value}.0" if axis == "python" and value.count(".") == 1 else value for value in values]

    def resolve(self, cell: Cell, axis: str) -> str | None:
        if not self._by_spot:
            oldest_first = sorted(self.records, key=lambda record: record.recorded)
            self._by_spot = {cell_id(record.scenario, record.axes, {}): record for record in oldest_first}
        if record := self._by_spot.get(_spot(cell)):
            return resolved(record, axis)
        self.unanswered.add(_spot(cell))
        return None
