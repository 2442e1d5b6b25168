"""Turns a cell and its verdict into a record."""

from harness.judge.verdict import Verdict
from harness.model.cell import Cell
from harness.model.record import Record, timestamp
from harness.results.recipes import recipe_of
from harness.text import without_credentials


def to_record(cell: Cell, verdict: Verdict) -> Record:
    return Record(
        id=cell.id,
        scenario=cell.scenario.name,
        axes={axis: without_credentials(value) for axis, value in cell.axes.items()},
        status=verdict.status,
        reason=verdict.reason,
        error=verdict.error,
        failures=verdict.failures,
        log=verdict.log,
        seconds=round(verdict.seconds, 2),
        executed=verdict.executed,
        time=timestamp(),
        recorded=timestamp("microseconds"),
        probe=cell.probe,
        forced=bool(cell.settings.override),
        recipe=recipe_of(cell),
    )
