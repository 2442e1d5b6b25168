"""Applies `chart` to cells: resolves every one, runs a few, and infers the rest."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from packaging.version import Version

from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import plural
from compatgrid.commands.map.aim import Point, Weights
from compatgrid.commands.map.chart import Chart, chart
from compatgrid.commands.map.infer import ABSENT, UNKNOWN, Labels
from compatgrid.judge.verdict import Verdict
from compatgrid.model.axes import is_unordered, is_version
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.pipeline.records import to_record
from compatgrid.resolve.pins import name_of
from compatgrid.results.causes import Signature, signatures
from compatgrid.search.trials import describe, executions

log = logging.getLogger(__name__)
PROGRESS_STEP = 500


@dataclass(frozen=True, kw_only=True)
class Map:
    records: list[Record]  # in the order of the cells
    runs: int
    audits: int
    surprises: int


def map_cells(runner: CellRunner, cells: Sequence[Cell], *, seed: int, audits: int) -> Map:
    runner.keep_to_one_kind(cells)
    states: dict[str, Record | ResolvedCell] = {}
    for start in range(0, len(cells), PROGRESS_STEP):
        log.info("Resolving %s%s", plural(len(cells), "cell"), f": {start:,} done" if start else "")
        some = cells[start : start + PROGRESS_STEP]
        states.update(zip((cell.id for cell in some), in_parallel(runner.resolve, some, runner.jobs + 2), strict=True))
    grids: dict[object, list[Cell]] = {}
    for cell in cells:
        # Nothing lies between two devices or two switches, so each has a grid of its own.
        fixed = frozenset(item for item in cell.axes.items() if not _is_ordered(*item))
        grids.setdefault((cell.scenario.name, repr(cell.settings), frozenset(cell.axes), fixed), []).append(cell)
    records: dict[str, Record] = {}
    charts = []
    for group in grids.values():
        grid = _Grid(runner, group, states)
        charts.append(grid.chart(seed, audits))
        records.update((record.id, record) for record in grid.records(charts[-1].labels))
    return Map(
        records=[records[cell.id] for cell in cells],
        runs=sum(executions(cell, records[cell.id]) for cell in cells),
        audits=sum(found.audits for found in charts),
        surprises=sum(found.surprises for found in charts),
    )


def _is_ordered(axis: str, value: str) -> bool:
    return is_version(value) and not is_unordered(axis)


class _Grid:
    def __init__(self, runner: CellRunner, cells: Sequence[Cell], states: dict[str, Record | ResolvedCell]) -> None:
        self._runner = runner
        ordered = (axis for axis, value in cells[0].axes.items() if _is_ordered(axis, value))
        columns = {axis: sorted({cell.axes[axis] for cell in cells}, key=Version) for axis in ordered}
        self._columns = {axis: values for axis, values in columns.items() if len(values) > 1}
        places = {axis: {value: at for at, value in enumerate(values)} for axis, values in self._columns.items()}
        self._cells = {tuple(places[axis][cell.axes[axis]] for axis in places) or (0,): cell for cell in cells}
        self._states = {point: states[cell.id] for point, cell in self._cells.items()}
        self._labels: dict[frozenset[Signature], int] = {frozenset({(Status.PASS.value,)}): 0}

    def chart(self, seed: int, audits: int) -> Chart:
        known = np.full([len(values) for values in self._columns.values()] or [1], ABSENT)
        for point, state in self._states.items():
            known[point] = self._label(state) if isinstance(state, Record) else UNKNOWN
        priors = [_priors(values) for values in self._columns.values()]
        return chart(known, self._measure, priors=priors, interest=self._interest(known), seed=seed, audits=audits)

    def _interest(self, known: Labels) -> Weights:
        """Weights that draw audits to cells beside a conflict, since a bound is often added one release too late."""
        interest = np.ones(known.shape)
        for point, state in self._states.items():
            declared = state.declared if isinstance(state, Record) else state.job.lock.declared
            names = {name_of(axis, self._cells[point]) for axis in self._columns}
            sides = (
                (*point[:axis], at + step, *point[axis + 1 :]) for axis, at in enumerate(point) for step in (-1, 1)
            )
            if not any(names & declared.get(name, {}).keys() for name in names):
                interest[point] = 0.4  # none of these releases requires another
            elif any(isinstance(s := self._states.get(side), Record) and s.status is Status.CONFLICT for side in sides):
                interest[point] = 1.3
        return interest

    def records(self, labels: Labels) -> list[Record]:
        alike: dict[int, dict[Point, Record]] = {}
        for point, state in self._states.items():
            if isinstance(state, Record):
                alike.setdefault(labels[point], {})[point] = state
        return [
            state if isinstance(state, Record) else _inferred(state, _nearest(point, alike[labels[point]]))
            for point, state in self._states.items()
        ]

    def _measure(self, points: Sequence[Point]) -> list[int]:
        waiting = [state for point in points if isinstance(state := self._states[point], ResolvedCell)]
        records = in_parallel(self._runner.run, waiting, self._runner.jobs)
        for point, record in zip(points, records, strict=True):
            self._states[point] = record
            log.info("%s %s", ", ".join(f"{axis} {record.axes[axis]}" for axis in self._columns), describe(record, 80))
        return [self._label(record) for record in records]

    def _label(self, record: Record) -> int:
        if not record.executed or record.status in (Status.ERROR, Status.FLAKY):
            return ABSENT
        return self._labels.setdefault(frozenset(signatures(record)), len(self._labels))


def _priors(values: Sequence[str]) -> Weights:
    """A new major or minor version is likelier to be a boundary than a patch is."""
    steps = [((*Version(old).release, 0), (*Version(new).release, 0)) for old, new in pairwise(values)]
    return np.array([8.0 if old[0] != new[0] else 4.0 if old[1] != new[1] else 1.0 for old, new in steps])


def _nearest(point: Point, records: dict[Point, Record]) -> Record:
    return records[min(records, key=lambda other: sum(abs(a - b) for a, b in zip(point, other, strict=True)))]


def _inferred(ready: ResolvedCell, like: Record) -> Record:
    """An inferred record, with the cell's own lock and the verdict of the nearest measured cell of its kind."""
    verdict = Verdict(status=like.status, reason=like.reason, error=like.error, failures=like.failures)
    lock = ready.job.lock
    record = replace(to_record(ready.cell, verdict), time="", recorded="", writer=ready.writer, platform=like.platform)
    return replace(record, installed=lock.installed, python=lock.runtime.python, conda=lock.conda, inferred=True)
