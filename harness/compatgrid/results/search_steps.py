"""Tells the records that a search made from those of the grid, and gives the cell that the search started from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from compatgrid.matrix.blocks import Block
from compatgrid.model.axes import family
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.older_searches import guess_origins

_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[[^]]*\])?\s*([<>=~@]?)")


def is_search_step(record: Record) -> bool:
    return record.origin is not None


def planned_record(block: Block) -> Record:
    """Stands for a block's cells, whether or not they have run."""
    axes = {axis: str(values[0]) for axis, values in block.axes.items() if values}
    return Record(
        id="", scenario=block.scenario.name, axes=axes, status=Status.SKIPPED, recipe=block.settings.as_written()
    )


def search_origins(records: Sequence[Record], planned: Sequence[Record]) -> dict[str, Record]:
    """For the id of each step among one scenario's records, a record with the id, axes and `with` of its start."""
    origins = guess_origins(records, planned)
    for record in records:
        origin = record.origin
        if origin and origin.cell is not None:
            recipe = {**record.recipe, "with": list(origin.requirements)}
            origins[record.id] = replace(record, id=origin.cell, axes=origin.axes, recipe=recipe, origin=None)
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
