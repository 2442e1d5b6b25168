"""Guesses the cell that a search started from, for the records of releases that did not store it.

This part of their upgrade needs a scenario's other records, so model/older_records.py cannot do it for one record.
"""

import re
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from compatgrid.model.axes import family, is_package, package_of
from compatgrid.model.older_records import has_id_of_search_step
from compatgrid.model.record import Record
from compatgrid.results.definition import definition_of


def guess_origins(records: Sequence[Record], planned: Sequence[Record]) -> dict[str, Record]:
    """For the id of each such step among one scenario's records, the cell that it most likely varies, if any."""
    steps = _older_steps(records, planned)
    if not steps:
        return {}
    candidates = {}  # one for each way of defining a cell
    for record in (*planned, *records):
        if record.origin is None and record.id not in steps:
            candidates[frozenset(record.axes), definition_of(record).settings] = record
    origins = {}
    for name, step in steps.items():
        # A search adds packages to its cell and pins them, but takes none away.
        possible = [record for record in candidates.values() if _packages(record) <= _packages(step)]
        if possible:
            origins[name] = max(possible, key=lambda record: _likeness(record, step))
    return origins


def _older_steps(records: Sequence[Record], planned: Sequence[Record]) -> dict[str, Record]:
    """The last record of each cell that an earlier release's search made, by id."""
    # The oldest ids depend on the cell's `indexes`, which only the matrix file has.
    all_indexes = [record.recipe["indexes"] for record in planned if record.recipe.get("indexes")]
    last_records = {record.id: record for record in records}
    steps = {}
    for name, record in last_records.items():
        if record.origin:
            is_older_step = record.origin.cell is None
        else:
            is_older_step = any(has_id_of_search_step(record, indexes) for indexes in all_indexes)
        if is_older_step:
            steps[name] = record
    return steps


def _packages(record: Record) -> set[str]:
    axes = {family(package_of(axis)) for axis in record.axes if is_package(axis)}
    names = (re.split(r"[^\w.-]", text)[0] for text in record.recipe.get("with", ()))
    return axes | {family(canonicalize_name(name)) for name in names}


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
