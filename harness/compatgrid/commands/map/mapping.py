"""Applies `chart` to cells: resolves every one, runs a few, and infers the rest."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from packaging.version import Version

from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import plural
from compatgrid.commands.map.aim import Point, Weights
from compatgrid.commands.map.chart import Chart, chart
from compatgrid.commands.map.infer import ABSENT, PASSED, UNKNOWN, Labels
from compatgrid.judge.verdict import Verdict
from compatgrid.model.axes import is_unordered, is_version
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.pipeline.records import to_record
from compatgrid.pipeline.refusals import CellRefused
from compatgrid.resolve.pins import name_of
from compatgrid.results.causes import Signature, signatures
from compatgrid.search.trials import describe, executions

log = logging.getLogger(__name__)
PROGRESS_STEP = 500

# How much an audit of a cell is worth, where the usual one is worth 1.
INTEREST_IF_INDEPENDENT = 0.4  # none of its releases requires another
INTEREST_BESIDE_CONFLICT = 1.3


@dataclass(frozen=True, kw_only=True)
class Map:
    records: list[Record]  # in the order of the cells
    runs: int
    audits: int
    surprises: int


def map_cells(runner: CellRunner, cells: Sequence[Cell], *, seed: int, audits: int) -> Map:
    """Gives every cell a record, measured or inferred."""
    runner.keep_to_one_kind(cells)
    settled, ready = _resolve_all(runner, cells)
    records: dict[str, Record] = {}
    charts = []
    for group in _separate_grids(cells):
        grid = _Grid(runner, group, settled, ready)
        found = grid.chart(seed, audits)
        charts.append(found)
        for record in grid.records(found.labels):
            records[record.id] = record
    return Map(
        records=[records[cell.id] for cell in cells],
        runs=sum(executions(cell, records[cell.id]) for cell in cells),
        audits=sum(found.audits for found in charts),
        surprises=sum(found.surprises for found in charts),
    )


def _resolve_all(runner: CellRunner, cells: Sequence[Cell]) -> tuple[dict[str, Record], dict[str, ResolvedCell]]:
    """Returns, by id, the records of the cells that need no run, and the other cells ready to run."""
    settled: dict[str, Record] = {}
    ready: dict[str, ResolvedCell] = {}

    def resolve(cell: Cell) -> None:
        try:
            resolved = runner.resolve(cell)
        except CellRefused as refusal:
            settled[cell.id] = runner.record_refusal(refusal)
            return
        reused = runner.reuse(resolved)
        if reused:
            settled[cell.id] = reused
        else:
            ready[cell.id] = resolved

    for start in range(0, len(cells), PROGRESS_STEP):
        done = f": {start:,} done" if start else ""
        log.info("Resolving %s%s", plural(len(cells), "cell"), done)
        in_parallel(resolve, cells[start : start + PROGRESS_STEP], runner.jobs + 2)
    return settled, ready


def _separate_grids(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Groups the cells that differ only in versions. Nothing lies between two devices or two switches."""
    grids: dict[object, list[Cell]] = {}
    for cell in cells:
        fixed = frozenset((axis, value) for axis, value in cell.axes.items() if not _is_ordered(axis, value))
        key = cell.scenario.name, repr(cell.settings), frozenset(cell.axes), fixed
        grids.setdefault(key, []).append(cell)
    return list(grids.values())


def _is_ordered(axis: str, value: str) -> bool:
    return is_version(value) and not is_unordered(axis)


class _Grid:
    """Cells as the points of a grid, which has a dimension for each axis with several versions."""

    def __init__(
        self,
        runner: CellRunner,
        cells: Sequence[Cell],
        settled: Mapping[str, Record],
        ready: Mapping[str, ResolvedCell],
    ) -> None:
        self._runner = runner
        self._columns: dict[str, list[str]] = {}  # each dimension's versions, oldest first
        for axis, value in cells[0].axes.items():
            versions = {cell.axes[axis] for cell in cells}
            if _is_ordered(axis, value) and len(versions) > 1:
                self._columns[axis] = sorted(versions, key=Version)
        self._cells = {self._point_of(cell): cell for cell in cells}
        # Each point is in one of these two, and moves to the first when it has run.
        self._records = {point: settled[cell.id] for point, cell in self._cells.items() if cell.id in settled}
        self._ready = {point: ready[cell.id] for point, cell in self._cells.items() if cell.id in ready}
        self._labels: dict[frozenset[Signature], int] = {frozenset({(Status.PASS.value,)}): PASSED}

    def _point_of(self, cell: Cell) -> Point:
        if not self._columns:  # a lone cell is a line of one point
            return (0,)
        return tuple(versions.index(cell.axes[axis]) for axis, versions in self._columns.items())

    def chart(self, seed: int, audits: int) -> Chart:
        """Labels every cell, by a run or by inference."""
        shape = [len(versions) for versions in self._columns.values()] or [1]
        known = np.full(shape, ABSENT)
        for point, record in self._records.items():
            known[point] = self._label(record)
        for point in self._ready:
            known[point] = UNKNOWN
        priors = [_priors(values) for values in self._columns.values()]
        return chart(known, self._measure, priors=priors, interest=self._interest(known), seed=seed, audits=audits)

    def _interest(self, known: Labels) -> Weights:
        """Weights that draw audits to cells beside a conflict, since a bound is often added one release too late."""
        interest = np.ones(known.shape)
        for point, cell in self._cells.items():
            declared = self._declared_bounds(point)
            names = {name_of(axis, cell) for axis in self._columns}
            if not any(names & declared.get(name, {}).keys() for name in names):
                interest[point] = INTEREST_IF_INDEPENDENT
            elif self._is_beside_conflict(point):
                interest[point] = INTEREST_BESIDE_CONFLICT
        return interest

    def _declared_bounds(self, point: Point) -> Mapping[str, Mapping[str, str]]:
        if point in self._records:
            return self._records[point].declared
        return self._ready[point].job.lock.declared

    def _is_beside_conflict(self, point: Point) -> bool:
        for axis, place in enumerate(point):
            for step in (-1, 1):
                neighbour = self._records.get((*point[:axis], place + step, *point[axis + 1 :]))
                if neighbour and neighbour.status is Status.CONFLICT:
                    return True
        return False

    def records(self, labels: Labels) -> list[Record]:
        """Each cell's own record, or else one that is inferred from the nearest measured cell with its label."""
        measured: dict[int, dict[Point, Record]] = {}  # by label
        for point, record in sorted(self._records.items()):
            measured.setdefault(labels[point], {})[point] = record
        records = list(self._records.values())
        for point, ready in self._ready.items():
            records.append(_inferred(ready, like=_nearest(point, measured[labels[point]])))
        return records

    def _measure(self, points: Sequence[Point]) -> list[int]:
        waiting = [self._ready.pop(point) for point in points]
        records = in_parallel(self._runner.run, waiting, self._runner.jobs)
        for point, record in zip(points, records, strict=True):
            self._records[point] = record
            name = ", ".join(f"{axis} {record.axes[axis]}" for axis in self._columns)
            log.info("%s %s", name, describe(record, 80))
        return [self._label(record) for record in records]

    def _label(self, record: Record) -> int:
        """The number for the way in which the record ended. A new way gets the next number."""
        if not record.executed or record.status in (Status.ERROR, Status.FLAKY):
            return ABSENT
        return self._labels.setdefault(frozenset(signatures(record)), len(self._labels))


def _priors(values: Sequence[str]) -> Weights:
    """How likely each step is to be a boundary. A new major or minor version is likelier than a patch."""
    weights = []
    for old, new in pairwise(map(Version, values)):
        if old.major != new.major:
            weights.append(8.0)
        elif old.minor != new.minor:
            weights.append(4.0)
        else:
            weights.append(1.0)
    return np.array(weights)


def _nearest(point: Point, records: dict[Point, Record]) -> Record:
    def steps_to(other: Point) -> int:
        return sum(abs(ours - theirs) for ours, theirs in zip(point, other, strict=True))

    return records[min(records, key=steps_to)]


def _inferred(ready: ResolvedCell, like: Record) -> Record:
    """An inferred record, with the cell's own lock and the verdict of the nearest measured cell of its kind."""
    verdict = Verdict(status=like.status, reason=like.reason, error=like.error, failures=like.failures)
    lock = ready.job.lock
    record = replace(to_record(ready.cell, verdict), time="", recorded="", writer=ready.writer, platform=like.platform)
    return replace(record, installed=lock.installed, python=lock.runtime.python, conda=lock.conda, inferred=True)
