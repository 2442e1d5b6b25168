"""Finds the record whose lock a cell's Dockerfile installs."""

from collections.abc import Sequence
from pathlib import Path

from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.setting_roles import ROLES, Role
from compatgrid.results.clock import age_order
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.history import read_histories
from compatgrid.results.input_digests import CODE

# Once one of these has changed, the cell may no longer get the versions of its record.
CHOOSE_VERSIONS = {CODE, "writer", "base_image", "apt", *(name for name in ROLES if ROLES[name] is Role.PACKAGES)}


def recorded_locks(cells: Sequence[Cell], results: Path) -> dict[str, Record]:
    """Returns, by id, the newest record of each cell that was locked as it is defined now."""
    by_id = {cell.id: cell for cell in cells}
    definitions = CurrentDefinitions(results)
    records = [history.current for history in read_histories(results)]
    found = {}
    for record in sorted(records, key=age_order):
        cell = by_id.get(record.id)
        if not cell or not has_lock(record, cell):
            continue
        differences = [*definitions.changes(record, cell), *record.from_flags]
        if CHOOSE_VERSIONS.isdisjoint(differences):
            found[cell.id] = record
    return found


def has_lock(record: Record, cell: Cell) -> bool:
    """Whether the cell got its packages, and its writer too. One that its host skipped did not get that far."""
    if cell.writer and not (record.writer and record.writer.python):
        return False
    return record.python is not None
