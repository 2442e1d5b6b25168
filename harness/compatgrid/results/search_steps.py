"""Tells the records that a search made from those of the grid, and finds the cell that the search started from."""

import re
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name

from compatgrid.matrix.blocks import Block
from compatgrid.model.axes import family, is_package, package_of
from compatgrid.model.cell import cell_id
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.definition import definition_of

_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[[^]]*\])?\s*([<>=~@]?)")


def is_search_step(record: Record, indexes: object = None) -> bool:
    """Whether its id is one that `Cell.vary` gave. In older records, the cell's `indexes` entered that id."""
    settings = {name: value for name, value in record.recipe.items() if name not in ("script", "command")}
    marks = {"search": settings | ({"indexes": indexes} if indexes else {})}
    return record.id == cell_id(record.scenario, record.axes, marks)


def planned_record(block: Block) -> Record:
    """Stands for a block's cells, whether or not they have run."""
    axes = {axis: str(values[0]) for axis, values in block.axes.items() if values}
    return Record(
        id="", scenario=block.scenario.name, axes=axes, status=Status.SKIPPED, recipe=block.settings.as_written()
    )


def search_origins(records: Sequence[Record], planned: Sequence[Record]) -> dict[str, Record]:
    """For the id of each step among one scenario's records, the cell that it most likely varies, if there is one."""
    indexes = {str(found): found for found in [None, *(record.recipe.get("indexes") for record in planned)]}.values()
    cells = {record.id: record for record in records}
    steps = {name: record for name, record in cells.items() if any(is_search_step(record, i) for i in indexes)}
    others = [*planned, *(record for record in records if record.id not in steps)] if steps else []
    candidates = {(frozenset(record.axes), definition_of(record).settings): record for record in others}.values()
    origins = {}
    for name, step in steps.items():
        # A search adds packages to its cell and pins them, but takes none away.
        if possible := [record for record in candidates if _packages(record) <= _packages(step)]:
            origins[name] = max(possible, key=lambda record: _likeness(record, step))
    return origins


def requested(requirements: Iterable[str]) -> dict[str, bool]:
    """Each package, and whether it is held to some versions. A published address may be cut, so none is parsed."""
    found = filter(None, map(_REQUIREMENT.match, sorted(requirements)))
    return {family(canonicalize_name(match[1])): bool(match[2]) for match in found}


def _packages(record: Record) -> set[str]:
    axes = {family(package_of(axis)) for axis in record.axes if is_package(axis)}
    return axes | requested(record.recipe.get("with", ())).keys()


def _likeness(record: Record, step: Record) -> tuple[object, ...]:
    ours, theirs = definition_of(record), definition_of(step)
    return (
        (ours.patterns, ours.setup, ours.env) == (theirs.patterns, theirs.setup, theirs.env),
        len(record.axes.keys() & step.axes.keys()),
        len(set(record.recipe.get("with", ())) & set(step.recipe.get("with", ()))),
        record.recorded <= step.recorded,
        record.recorded,
    )
