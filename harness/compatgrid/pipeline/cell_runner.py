"""The one way from a cell to its record. Its stages, in order:

1. Resolve: lock the cell's packages for an executor, run its writer, and make its job (jobs.py, writers.py).
2. Reuse the result of an earlier job with the same key, if there is one. Otherwise:
3. Complete the job: wait for room on the disk (store/room.py), download what it needs, and run its `setup`.
4. Execute it (backends/), and judge the outcome (judge/).
5. Record the verdict (records.py, results/).

A cell that cannot run goes straight to the last stage (refusals.py). schedule.py overlaps the stages of many cells.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from compatgrid.backends.choose import choose_executor
from compatgrid.backends.kept_folders import kept_folder
from compatgrid.backends.on_host import HostExecutor
from compatgrid.backends.protocol import Executor, Machines, OneMachine, Watch
from compatgrid.base.errors import CompatgridError, Unrunnable
from compatgrid.base.run_context import RunContext, in_parallel
from compatgrid.judge.rules import combine, judge
from compatgrid.judge.verdict import PENDING, Verdict
from compatgrid.model.cell import Cell
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.model.target import host_platform
from compatgrid.pipeline.costs import Cost, cost_of, likeliest
from compatgrid.pipeline.coverage_meter import CoverageMeter
from compatgrid.pipeline.jobs import ResolvedCell, execute
from compatgrid.pipeline.placement import Placement
from compatgrid.pipeline.records import to_record, verdict_of, with_inputs
from compatgrid.pipeline.refusals import CellRefused, blames_host, judge_error, most_telling
from compatgrid.pipeline.schedule import Downloads, Host, Schedule
from compatgrid.project.coverage_settings import CoverageSettings
from compatgrid.results.record_writer import RecordWriter
from compatgrid.store.store import Store, open_store
from compatgrid.store.wheels import module_files, module_names


class Judged(NamedTuple):
    record: Record  # not written yet
    tests: Mapping[str, str] | None = None


class CellRunner:
    """Safe to share between threads. At most `jobs` scenarios and builds run at once, however many threads ask."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        results: Path,
        *,
        cluster: Machines | None = None,
        rerun: bool = False,
        record: bool = True,
    ) -> None:
        """Without `record`, the results folder is neither read nor written. `executor` answers for the catalog."""
        self._store = store
        self._executor = executor
        self._rerun = rerun
        self._reuses = not rerun  # results, that is. Only `rerun` also makes builds and setup again
        self._gated = False  # as in a record
        self._watch: Callable[[str, str], None] | None = None
        self._coverage: CoverageMeter | None = None
        self._machines = cluster or OneMachine(executor)
        self._on_cluster = cluster is not None
        self._placement = Placement(store, self._machines, results, on_cluster=self._on_cluster)
        self.backend = self._machines.backend
        self.results = results if record else store.cache.scratch / "results"
        self._records = RecordWriter(self.results)
        self._first_runs: dict[str, threading.Event] = {}  # by key; each is set when that run has ended
        self._answer_as(executor)

    @property
    def jobs(self) -> int:
        return self._machines.capacity

    @property
    def unrecorded(self) -> int:
        """How many records could not be written."""
        return self._records.unrecorded

    def measure(self, cell: Cell, *, fresh: bool = False) -> Record:
        """Takes one cell through every stage. With `fresh`, no earlier result is reused."""
        try:
            resolved = self.resolve(cell, fresh=fresh)
        except CellRefused as refusal:
            return self.record_refusal(refusal)
        reused = None if fresh else self.reuse(resolved)
        if reused:
            return reused
        return self.run(resolved, fresh=fresh)

    def measure_all(
        self,
        cells: Sequence[Cell],
        *,
        first: Sequence[Cell] = (),
        fresh: bool = False,
        gated: bool = False,
        watch: Callable[[str, str], None] | None = None,
    ) -> Iterator[Record]:
        """Yields each record as it is finished.

        Those of the cells that are in `first` start first, the quickest of them ahead. Of the rest, the slowest do.
        With `fresh`, no earlier result is reused. `watch` gets a cell's id with each piece of its output.
        """
        self._reuses = not (fresh or self._rerun)
        self._gated = gated
        self._watch = watch
        first = sorted(first, key=lambda cell: round(self._records.duration(cell.id)))
        first_ids = {cell.id for cell in first}
        others = [cell for cell in cells if cell.id not in first_ids]
        others.sort(key=lambda cell: -round(self._records.duration(cell.id)))
        self._resolver.expect(cells)
        host = None
        if isinstance(self._executor, HostExecutor):
            host = Host(self._executor, self._store.room, Downloads(self._store))
        schedule = Schedule(self, host, reuse=self._reuses)
        return schedule.records(first, others, ahead=self._python_fetches(first or others))

    def measure_coverage(self, settings: CoverageSettings) -> CoverageMeter:
        """Has all later cells run under coverage.py too. Returns what gathers their data."""
        self._coverage = CoverageMeter(self._store, settings)
        return self._coverage

    def prepare(self, cell: Cell) -> tuple[Record, Job | None]:
        """Returns a pending record and the job to run elsewhere, or the final record of a cell that cannot run."""
        try:
            resolved = self.resolve(cell, fresh=True)
        except CellRefused as refusal:
            return self.record_refusal(refusal), None
        try:
            job = self.complete(resolved)
        except Exception as error:
            return self._record(resolved, judge_error(error, cell, self._store)), None
        return self._record(resolved, PENDING), job

    def estimate(self, cells: Sequence[Cell]) -> dict[str, Cost]:
        """Returns what running each cell would take, by its id. Nothing is built, run or recorded."""
        costs = in_parallel(self._cost, cells, self.jobs + 2)
        return {cell.id: cost for cell, cost in zip(cells, costs, strict=True)}

    def keep_to_one_kind(self, cells: Sequence[Cell]) -> None:
        """Runs all later cells on one kind of worker: the one that can take the most of these.

        A search calls this before it measures, or it would blame a release for a difference between two workers.
        """
        chosen = self._placement.keep_to_one_kind(cells)
        if chosen:
            self._answer_as(chosen)

    def lock(self, cell: Cell, *, build: bool = True) -> Lock:
        """Resolves the cell's packages, and records nothing. Raises Unrunnable or HarnessError."""
        return self._resolver.lock(cell, build=build)

    def files_root(self, cell: Cell) -> Path:
        """Returns the folder of the cell's `files_from`. Raises Unrunnable or HarnessError."""
        return self._resolver.files_root(cell)

    def module_files(self, cell: Cell, package: str) -> frozenset[str]:
        """Returns the modules that one of the cell's packages installs. Raises Unrunnable or HarnessError."""
        artifacts = [artifact for artifact in self.lock(cell).packages if artifact.name == package]
        modules: set[str] = set()
        for wheel in self._store.wheels.get(artifacts):
            modules.update(module_files(wheel))
        return frozenset(modules)

    def top_level_modules(self, lock: Lock) -> frozenset[str]:
        """Returns the names that a lock's packages can be imported by. Raises HarnessError."""
        modules: set[str] = set()
        for wheel in self._store.wheels.get(lock.packages):
            modules.update(module_names(wheel))
        return frozenset(modules)

    def _answer_as(self, executor: Executor) -> None:
        """Makes this the executor whose platform and Python decide locks and the catalog's answers."""
        self._maker = self._placement.preparers(executor).maker
        self._resolver = self._maker.resolver
        self.sources = self._resolver.sources
        self.catalog = self._resolver.catalog

    def _python_fetches(self, cells: Sequence[Cell]) -> list[Callable[[], None]]:
        """Returns work that fetches the Python of each cell with no record, since that will almost surely run."""
        if self._on_cluster:
            return []
        by_python = {}
        for cell in cells:
            if cell.device == "cpu" and not cell.uses_conda and not self._records.has_record(cell.part_of or cell.id):
                by_python[cell.python] = cell
        return [partial(self._maker.fetch_python, cell) for cell in by_python.values()]

    def _cost(self, cell: Cell) -> Cost:
        costs = []
        for executor in self._placement.executors(cell):
            costs.append(cost_of(cell, self._placement.preparers(executor), self._store, self._reusable))
        return likeliest(costs)

    # Stage 1: resolve

    def resolve(self, cell: Cell, *, fresh: bool = False) -> ResolvedCell:
        """Returns the cell, ready to run. Raises CellRefused if no executor can run it.

        Of a cluster's executors it prefers one that has a result to reuse, unless `fresh`.
        """
        executors = self._placement.executors(cell)
        seeks_result = len(executors) > 1 and self._reuses and not fresh
        runnable: list[ResolvedCell] = []
        refusals: list[Record] = []
        for executor in executors:
            try:
                resolved = self._resolve_for(executor, cell)
            except CellRefused as refusal:
                refusals.append(refusal.record)
                if runnable or blames_host(refusal.record):
                    continue
                break
            if not seeks_result or self._reusable(resolved):
                return resolved
            runnable.append(resolved)
            # Only a result to reuse is worth resolving for every other kind of machine.
            has_run_before = self._records.has_record(cell.id) or resolved.key in self._first_runs
            if not has_run_before:
                break
        if runnable:
            return runnable[0]
        raise CellRefused(most_telling(refusals, on_cluster=self._on_cluster))

    def _resolve_for(self, executor: Executor, cell: Cell) -> ResolvedCell:
        """Locks the cell for this executor, and runs its writer. Raises CellRefused."""
        maker, writers = self._placement.preparers(executor)
        # A refusal's record keeps those of these three that were reached.
        digests = None
        lock = None
        writer = None
        try:
            digests = maker.input_digests.of(cell)  # before the build reads them, so that a later edit shows as one
            maker.check_host(cell)
            lock = maker.resolver.lock(cell)
            writer, problem = writers.run(cell)  # now, since its data is part of the key
            if problem:
                raise problem
            resolved = maker.resolve(cell, lock, writer)
            self._placement.check_card(resolved)
            return resolved
        except Exception as error:
            record = to_record(cell, judge_error(error, cell, self._store), _host(executor, cell), lock)
            if isinstance(error, Unrunnable) and not lock:
                record = replace(record, build_tools=error.build_tools)
            if isinstance(error, Unrunnable) and (writer or not lock):
                record = replace(record, notes=(*record.notes, *error.notes))
            raise CellRefused(replace(record, writer=writer, input_digests=digests)) from None

    # Stage 2: reuse

    def reuse(self, resolved: ResolvedCell) -> Record | None:
        """Records the cell with the verdict of an earlier job that had the same key. None if there is none."""
        earlier = self._reusable(resolved) if self._reuses else None
        if not earlier:
            return None
        record = replace(
            self._record(resolved, verdict_of(earlier)),
            cached=True,
            time=earlier.time,
            host=earlier.host,
            tests=earlier.tests,
            test_results=earlier.test_results,
        )
        return self._write(record)

    def _reusable(self, resolved: ResolvedCell) -> Record | None:
        """Returns the earlier record that may stand for this cell."""
        earlier = self._records.reusable(resolved.key, resolved.cell.id)
        if earlier and resolved.job.keep and not kept_folder(earlier.kept):
            return None  # a cell that is asked to `keep` files runs again once they are gone
        if earlier and self._coverage and not self._coverage.recall(resolved):
            return None
        return earlier

    def _reuse_after_wait(self, cell: Cell) -> Record | None:
        """Reuses the result of an identical cell that has just ended, perhaps on another kind of machine."""
        try:
            return self.reuse(self.resolve(cell))
        except CellRefused as refusal:
            return self.record_refusal(refusal)

    # Stage 3: complete the job

    def complete(self, resolved: ResolvedCell) -> Job:
        """Downloads all that the cell needs, and runs its `setup`. Only the first call does any work."""
        return self._placement.preparers(resolved.executor).maker.complete(resolved)

    # Stage 4: execute and judge

    def run(self, resolved: ResolvedCell, *, fresh: bool = False) -> Record:
        """Executes, judges and records a cell. Unless `fresh`, an identical cell that is running may serve instead."""
        ended = threading.Event()
        if resolved.key and self._reuses and not fresh:
            first_run_ended = self._first_runs.setdefault(resolved.key, ended)
            if first_run_ended is not ended:
                first_run_ended.wait()
                reused = self._reuse_after_wait(resolved.cell)
                if reused:
                    return reused
        try:
            judged = self._run_somewhere(resolved)
            return self._write(judged.record, judged.tests)
        finally:
            ended.set()

    def _run_somewhere(self, resolved: ResolvedCell) -> Judged:
        """Tries one kind of machine after another, until one gives a result that is not its own fault."""
        tried: list[Executor] = []
        refusals: list[Judged] = []
        while True:
            untried = [executor for executor in self._placement.executors(resolved.cell) if executor not in tried]
            if not untried:
                break
            with self._machines.assign(resolved.job, untried) as executor:
                tried.append(executor)
                try:
                    judged = self._run_on(executor, resolved)
                except CellRefused as refusal:
                    refusals.append(Judged(refusal.record))
                    continue
            if not blames_host(judged.record):
                return judged
            refusals.append(judged)
        record = most_telling([judged.record for judged in refusals], on_cluster=self._on_cluster)
        for judged in refusals:
            if judged.record is record:
                return judged
        return Judged(record)

    def _run_on(self, executor: Executor, resolved: ResolvedCell) -> Judged:
        """Runs the cell there. Raises CellRefused if it was resolved for another executor, and does not for this."""
        if executor is not resolved.executor:
            resolved = self._resolve_for(executor, resolved.cell)
        try:
            verdict = self._run_repeats(resolved)
        except Exception as error:
            verdict = judge_error(error, resolved.cell, self._store)
        verdict = self._compared_with_earlier(verdict, resolved)
        return Judged(self._record(resolved, verdict), verdict.tests)

    def _run_repeats(self, resolved: ResolvedCell) -> Verdict:
        """Runs the cell as often as `repeat` says. Only the run that the verdict shows keeps its files."""
        runs = []
        watch = partial(self._watch, resolved.cell.id) if self._watch else None
        with resolved.executor.room_for(resolved.job):
            under_coverage = self._run_under_coverage(resolved, watch)
            if under_coverage:
                runs.append(under_coverage)
            while len(runs) < resolved.cell.settings.repeat:
                job, outcome = execute(resolved.executor, self.complete(resolved), watch)
                runs.append(judge(job, outcome))
        verdict = combine(runs)
        for run in runs:
            folder = kept_folder(run.kept)
            if folder and run.kept != verdict.kept:
                self._store.cache.evict(folder)
        return verdict

    def _run_under_coverage(self, resolved: ResolvedCell, watch: Watch | None) -> Verdict | None:
        """Measures the cell's coverage, if that is wanted. Returns the verdict if it counts as one of its runs."""
        if not self._coverage:
            return None
        earlier = self._records.reusable(resolved.key, resolved.cell.id)
        has_failed_plainly = earlier is not None and earlier.status is not Status.PASS
        resolver = self._placement.preparers(resolved.executor).maker.resolver
        job = self.complete(resolved)
        return self._coverage.measure(resolved, job, resolver, watch, may_count=not has_failed_plainly)

    def _compared_with_earlier(self, verdict: Verdict, resolved: ResolvedCell) -> Verdict:
        """Makes the verdict flaky if an earlier run with the same inputs ended otherwise."""
        # After `setup` or a build has run again, the inputs may not be those of the older record.
        has_builds = any(package.build for package in resolved.job.lock.packages)
        inputs_were_remade = self._rerun and (resolved.cell.settings.setup or has_builds)
        if inputs_were_remade or not verdict.reusable:
            return verdict
        earlier = self._records.reusable(resolved.key, resolved.cell.id)
        if not earlier:
            return verdict
        both = combine([verdict, verdict_of(earlier)])
        kept = both.kept if kept_folder(both.kept) else verdict.kept
        return replace(both, tests=verdict.tests, kept=kept, host=verdict.host)

    # Stage 5: record

    def record_refusal(self, refusal: CellRefused) -> Record:
        """Writes the record of a cell that cannot run."""
        return self._write(refusal.record)

    def record_error(self, resolved: ResolvedCell, error: Exception) -> Record:
        """Writes the record of a cell that resolved, and that this error keeps from running."""
        return self._write(self._record(resolved, judge_error(error, resolved.cell, self._store)))

    def _record(self, resolved: ResolvedCell, verdict: Verdict) -> Record:
        """Makes the cell's record, without writing it."""
        host = verdict.host or _host(resolved.executor, resolved.cell)
        record = to_record(resolved.cell, verdict, host, resolved.job.lock)
        digests = self._placement.preparers(resolved.executor).maker.input_digests.of(resolved.cell)
        return with_inputs(replace(record, input_digests=digests), resolved, reusable=verdict.reusable)

    def _write(self, record: Record, tests: Mapping[str, str] | None = None) -> Record:
        self._store.context.check()  # whatever a thread sees after a stop is not recorded
        return self._records.write(replace(record, gated=self._gated), tests)


def _host(executor: Executor, cell: Cell) -> HostFacts:
    """Returns the facts of the executor's host, or the little that is known of one that does not answer."""
    try:
        return executor.host(cell.settings.base_image)
    except (CompatgridError, OSError):
        return HostFacts(backend=executor.name, platform=host_platform(), system="")


@contextmanager
def open_runner(
    results: Path,
    base_images: Iterable[str],
    *,
    backend: str = "auto",
    bake: bool = False,
    jobs: int | None = None,
    rerun: bool = False,
    cluster: str | None = None,
    allow_unencrypted: bool = False,
    context: RunContext | None = None,
) -> Iterator[CellRunner]:
    """Opens the cache and the back end, or the cluster, and closes them afterwards."""
    with open_store(context, refresh=rerun) as store:
        if cluster is None:
            executor = choose_executor(store, backend, base_images, bake=bake, capacity=jobs)
            yield CellRunner(store, executor, results, rerun=rerun)
            return
        from compatgrid.backends.cluster.connect import open_cluster

        with open_cluster(
            store, cluster, backend, base_images, bake=bake, jobs=jobs, allow_unencrypted=allow_unencrypted
        ) as workers:
            yield CellRunner(store, workers.first_executor(), results, cluster=workers, rerun=rerun)
