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
    if indexes:
        settings["indexes"] = indexes
    return record.id == cell_id(record.scenario, record.axes, {"search": settings})


def planned_record(block: Block) -> Record:
    """Stands for a block's cells, whether or not they have run."""
    axes = {axis: str(values[0]) for axis, values in block.axes.items() if values}
    return Record(
        id="", scenario=block.scenario.name, axes=axes, status=Status.SKIPPED, recipe=block.settings.as_written()
    )


def search_origins(records: Sequence[Record], planned: Sequence[Record]) -> dict[str, Record]:
    """For the id of each step among one scenario's records, the cell that it most likely varies, if there is one."""
    steps = _steps_among(records, planned)
    if not steps:
        return {}
    candidates = {}  # one for each way of defining a cell
    for record in (*planned, *records):
        if record.id not in steps:
            candidates[frozenset(record.axes), definition_of(record).settings] = record
    origins = {}
    for name, step in steps.items():
        # A search adds packages to its cell and pins them, but takes none away.
        possible = [record for record in candidates.values() if _packages(record) <= _packages(step)]
        if possible:
            origins[name] = max(possible, key=lambda record: _likeness(record, step))
    return origins


def requested(requirements: Iterable[str]) -> dict[str, bool]:
    """Each package, and whether it is held to some versions. A published address may be cut, so none is parsed."""
    is_held = {}
    for text in sorted(requirements):
        found = _REQUIREMENT.match(text)
        if found:
            name, operator = found.groups()
            is_held[family(canonicalize_name(name))] = bool(operator)
    return is_held


def _steps_among(records: Sequence[Record], planned: Sequence[Record]) -> dict[str, Record]:
    """The last record of each cell that a search made, by id."""
    possible_indexes = [None]
    for record in planned:
        if record.recipe.get("indexes") not in possible_indexes:
            possible_indexes.append(record.recipe["indexes"])
    steps = {}
    for name, record in {record.id: record for record in records}.items():
        if any(is_search_step(record, indexes) for indexes in possible_indexes):
            steps[name] = record
    return steps


def _packages(record: Record) -> set[str]:
    axes = {family(package_of(axis)) for axis in record.axes if is_package(axis)}
    return axes | requested(record.recipe.get("with", ())).keys()


def _likeness(record: Record, step: Record) -> tuple[object, ...]:
    """A key that sorts the likeliest origin of a step last: by settings, then axes, then `with`, then date."""
    ours = definition_of(record)
    theirs = definition_of(step)
    return (
        (ours.patterns, ours.setup, ours.env) == (theirs.patterns, theirs.setup, theirs.env),
        len(record.axes.keys() & step.axes.keys()),
        len(set(record.recipe.get("with", ())) & set(step.recipe.get("with", ()))),
        record.recorded <= step.recorded,
        record.recorded,
    )
