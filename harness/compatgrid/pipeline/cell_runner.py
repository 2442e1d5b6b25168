"""The one way from a cell to its record: resolve, reuse or execute, judge, and record."""

import os
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from compatgrid.backends.choose import choose_executor
from compatgrid.backends.kept_folders import kept_folder
from compatgrid.backends.protocol import Executor, Machines, OneMachine
from compatgrid.base.errors import CompatgridError, HarnessError, Skipped, Unrunnable
from compatgrid.base.redaction import redactor, secrets_of_addresses
from compatgrid.base.run_context import Once, RunContext, in_parallel
from compatgrid.judge.environment_rules import job_to_repeat
from compatgrid.judge.preparation_rules import judge_exception
from compatgrid.judge.rules import combine, judge
from compatgrid.judge.verdict import PENDING, Verdict
from compatgrid.model.cell import Cell
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.model.system_python import SYSTEM
from compatgrid.model.target import host_platform
from compatgrid.pipeline.jobs import JobMaker, ResolvedCell
from compatgrid.pipeline.records import to_record, verdict_of, with_inputs
from compatgrid.pipeline.schedule import Downloads, overlap
from compatgrid.pipeline.writers import Writers
from compatgrid.resolve.builds import NotBuilt
from compatgrid.results.record_writer import RecordWriter
from compatgrid.standalone.masking import Masker, Secret
from compatgrid.store.store import Store, open_store
from compatgrid.store.wheels import module_files


@dataclass(frozen=True, kw_only=True)
class Cost:
    outlook: str  # run, reuse, or the status that resolving alone gives
    reason: str | None = None
    downloads: Mapping[str, int] = field(default_factory=dict)
    builds: tuple[str, ...] = ()


class Stages(NamedTuple):
    """Those that are bound to one executor."""

    maker: JobMaker
    writers: Writers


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
        self._store, self._rerun, self._ignored = store, rerun, results
        self._machines = cluster or OneMachine(executor)
        self._on_cluster = cluster is not None
        self.results = results if record else store.cache.scratch / "results"
        self._writer = RecordWriter(self.results)
        self._stages: Once[Stages] = Once()
        self._first_runs: dict[str, threading.Event] = {}  # by key; each is set when that run has ended
        self._only_executor: Executor | None = None  # see `keep_to_one_kind`
        self._cards: dict[object, Mapping[str, str]] | None = None  # in a search, the model for each toolkit
        self._choosing = threading.Lock()
        self.backend = self._machines.backend
        self._answer_as(executor)

    @property
    def jobs(self) -> int:
        return self._machines.capacity

    @property
    def unrecorded(self) -> int:
        """How many records could not be written."""
        return self._writer.unrecorded

    def keep_to_one_kind(self, cells: Sequence[Cell]) -> None:
        """Runs all later cells on one kind of worker: the one that can take the most of these.

        A search calls this before it measures, or it would blame a release for a difference between two workers.
        Only the first call that has cells chooses.
        """
        with self._choosing:
            if self._cards is None:
                self._cards = {}
            if self._only_executor or not (cells and self._on_cluster):
                return
            needs = {
                (cell.python == SYSTEM, cell.device, cell.settings.base_image, cell.settings.apt): cell
                for cell in cells
            }
            kinds = [executor for cell in needs.values() for executor in self._machines.executors(cell)]
            chosen = max(kinds, key=lambda executor: sum(self._can_take(executor, cell) for cell in needs.values()))
            self._only_executor = chosen
            self._answer_as(chosen)

    def measure(self, cell: Cell, *, fresh: bool = False) -> Record:
        resolved = self.resolve(cell, fresh=fresh)
        return resolved if isinstance(resolved, Record) else self.run(resolved, fresh=fresh)

    def measure_all(self, cells: Sequence[Cell]) -> Iterator[Record]:
        """Yields each record as it is finished. The slowest cells start first."""
        ordered = sorted(cells, key=lambda cell: -round(self._writer.duration(cell.id)))
        self._resolver.expect(cells)
        downloads = None if self._on_cluster else Downloads(self._store)
        # A cell with no record will almost surely run. Resolving waits for the network, which leaves time for this.
        new = [cell for cell in ordered if downloads and cell.device == "cpu" and not self._writer.has_record(cell.id)]
        pythons = {cell.python: cell for cell in new if not cell.uses_conda}
        ahead = [partial(self._maker.fetch_python, cell) for cell in pythons.values()]
        stages = self.resolve, self._complete, self.run
        return overlap(ordered, *stages, downloads, lambda: self.jobs, reuse=not self._rerun, ahead=ahead)

    def lock(self, cell: Cell) -> Lock:
        """Raises Unrunnable or HarnessError, and records nothing."""
        return self._resolver.lock(cell)

    def files_root(self, cell: Cell) -> Path:
        """The folder of its `files_from`. Raises Unrunnable or HarnessError."""
        return self._resolver.files_root(cell)

    def module_files(self, cell: Cell, package: str) -> frozenset[str]:
        """Those that one of the cell's packages installs. Raises Unrunnable or HarnessError."""
        wheels = self._store.wheels.get(found for found in self.lock(cell).packages if found.name == package)
        return frozenset().union(*map(module_files, wheels))

    def resolve(self, cell: Cell, *, fresh: bool = False) -> Record | ResolvedCell:
        """A cell that this settles, or that has a result to reuse, is recorded."""
        may_reuse, refusals, runnable = not (fresh or self._rerun), list[Record](), list[ResolvedCell]()
        for executor in self._executors(cell):
            if isinstance(found := self._resolve_for(executor, cell), Record):
                refusals.append(found)
                if not (runnable or _blames_host(found)):
                    break
            elif may_reuse and (old := self._reusable(found)):
                record = replace(self._record(found, verdict_of(old)), cached=True, time=old.time, host=old.host)
                return self._write(replace(record, tests=old.tests, test_results=old.test_results))
            else:
                runnable.append(found)
                # Only a result to reuse is worth resolving for every other kind of machine.
                if not (may_reuse and (self._writer.has_record(cell.id) or found.key in self._first_runs)):
                    break
        return runnable[0] if runnable else self._write(self._most_telling(refusals))

    def run(self, resolved: ResolvedCell, *, fresh: bool = False) -> Record:
        """Unless `fresh`, it waits for an identical cell that began earlier, and reuses that result if it may."""
        ended = threading.Event()
        if resolved.key and not (fresh or self._rerun):
            first = self._first_runs.setdefault(resolved.key, ended)
            if first is not ended and first.wait() and isinstance(reused := self.resolve(resolved.cell), Record):
                return reused
        try:
            return self._write(*self._run_somewhere(resolved))
        finally:
            ended.set()

    def prepare(self, cell: Cell) -> tuple[Record, Job | None]:
        """A pending record and the job to run elsewhere. A cell that cannot run gets its final record, and no job."""
        if isinstance(resolved := self.resolve(cell, fresh=True), Record):
            return resolved, None
        try:
            job = self._complete(resolved)
        except Exception as error:
            return self._record(resolved, self._judge_error(cell, error)), None
        return self._record(resolved, PENDING), job

    def estimate(self, cells: Sequence[Cell]) -> dict[str, Cost]:
        """What running each would take, by its id. Nothing is built, run or recorded."""
        return dict(zip((cell.id for cell in cells), in_parallel(self._cost, cells, self.jobs + 2), strict=True))

    def _answer_as(self, executor: Executor) -> None:
        """Makes this the executor whose platform and Python decide locks and the catalog's answers."""
        self._maker = self._stages_of(executor).maker
        self._resolver = self._maker.resolver
        self.sources = self._resolver.sources
        self.catalog = self._resolver.catalog

    def _executors(self, cell: Cell) -> Sequence[Executor]:
        return [self._only_executor] if self._only_executor else self._machines.executors(cell)

    def _check_card(self, resolved: ResolvedCell) -> None:
        """Raises Skipped if a search would move to another model of card, as it can where a host has several."""
        cell, card = resolved.cell, resolved.job.gpu
        if self._cards is None or cell.device != "cuda" or not card:
            return
        first = self._cards.setdefault((cell.scenario.name, cell.axes.get("cuda")), card)
        if card != first:
            raise Skipped(
                f"it would run on the {card['card']}, and cannot be compared with this search's cells on the"
                f" {first['card']}; choose one model of card with CUDA_VISIBLE_DEVICES"
            )

    def _can_take(self, executor: Executor, cell: Cell) -> bool:
        try:
            self._stages_of(executor).maker.check_host(cell)
        except CompatgridError:
            return False
        return True

    def _stages_of(self, executor: Executor) -> Stages:
        def make() -> Stages:
            maker = JobMaker(self._store, executor, self._ignored)
            return Stages(maker, Writers(self._store, executor, maker))

        return self._stages.get(id(executor), make)

    def _complete(self, resolved: ResolvedCell) -> Job:
        return self._stages_of(resolved.executor).maker.complete(resolved)

    def _resolve_for(self, executor: Executor, cell: Cell) -> Record | ResolvedCell:
        """Locks the cell for this executor. Returns an unsaved record if it cannot run."""
        maker, writers = self._stages_of(executor)
        lock = writer = digests = None
        try:
            digests = maker.input_digests.of(cell)  # before the build reads them, so that a later edit shows as one
            maker.check_host(cell)
            lock = maker.resolver.lock(cell)
            writer, problem = writers.run(cell)  # now, since its data is part of the key
            if problem:
                raise problem
            resolved = maker.resolve(cell, lock, writer)
            self._check_card(resolved)
            return resolved
        except Exception as error:
            record = to_record(cell, self._judge_error(cell, error), _host(executor, cell), lock)
            if isinstance(error, Unrunnable) and not lock:
                record = replace(record, build_tools=error.build_tools)
            if isinstance(error, Unrunnable) and (writer or not lock):
                record = replace(record, notes=(*record.notes, *error.notes))
            return replace(record, writer=writer, input_digests=digests)

    def _run_somewhere(self, resolved: ResolvedCell) -> Judged:
        """What one kind of machine cannot run goes to the next, for which it is resolved anew."""
        cell, tried, refusals = resolved.cell, list[Executor](), list[Judged]()
        while untried := [executor for executor in self._executors(cell) if executor not in tried]:
            with self._machines.assign(resolved.job, untried) as executor:
                tried.append(executor)
                found = resolved if executor is resolved.executor else self._resolve_for(executor, cell)
                if isinstance(found, Record):
                    refusals.append(Judged(found))
                elif _blames_host((measured := self._run_and_judge(found)).record):
                    refusals.append(measured)
                else:
                    return measured
        record = self._most_telling([refusal.record for refusal in refusals])
        return next((refusal for refusal in refusals if refusal.record is record), Judged(record))

    def _most_telling(self, refusals: Sequence[Record]) -> Record:
        """Of one cell's records from each kind of machine. It is skipped only if all skip it, for all their reasons."""
        record = min(refusals, key=lambda record: (_blames_host(record), record.status is Status.SKIPPED))
        if self._on_cluster and record.status is Status.SKIPPED:
            reasons = dict.fromkeys(str(refusal.reason) for refusal in refusals)
            reason = "no worker can take it: " + ". On another, ".join(reasons)
            return replace(record, reason=reason, beyond_card=any(refusal.beyond_card for refusal in refusals))
        return record

    def _run_and_judge(self, resolved: ResolvedCell) -> Judged:
        try:
            verdict = combine(runs := [self._run_once(resolved) for _ in range(resolved.cell.settings.repeat)])
            for folder in filter(None, (kept_folder(run.kept) for run in runs if run.kept != verdict.kept)):
                self._store.cache.evict(folder)
        except Exception as error:
            verdict = self._judge_error(resolved.cell, error)
        # After `setup` or a build has run again, the inputs may not be those of the older record.
        remade = self._rerun and (resolved.cell.settings.setup or any(p.build for p in resolved.job.lock.packages))
        if verdict.reusable and not remade and (old := self._writer.reusable(resolved.key, resolved.cell.id)):
            both = combine([verdict, verdict_of(old)])
            kept = both.kept if kept_folder(both.kept) else verdict.kept
            verdict = replace(both, tests=verdict.tests, kept=kept, host=verdict.host)
        return Judged(self._record(resolved, verdict), verdict.tests)

    def _reusable(self, resolved: ResolvedCell) -> Record | None:
        """A cell that is asked to `keep` files runs again once they are gone."""
        old = self._writer.reusable(resolved.key, resolved.cell.id)
        return old if old and (kept_folder(old.kept) or not resolved.job.keep) else None

    def _cost(self, cell: Cell) -> Cost:
        costs = [self._cost_for(executor, cell) for executor in self._executors(cell)]
        return min(costs, key=lambda cost: (cost.outlook != "reuse", cost.outlook != "run", cost.outlook == "skipped"))

    def _cost_for(self, executor: Executor, cell: Cell) -> Cost:
        maker, writers = self._stages_of(executor)
        try:
            maker.check_host(cell)
            lock = maker.resolver.lock(cell, build=False)
            writer, locks = writers.foresee(cell)
            resolved = maker.resolve(cell, lock, writer)
        except NotBuilt as own:
            return Cost(outlook="run", reason=f"it can be resolved only after {own} is built", builds=(str(own),))
        except CompatgridError as error:
            return Cost(outlook=judge_exception(error).status, reason=str(error))
        if not locks and self._reusable(resolved):
            return Cost(outlook="reuse")
        locks.append(lock)
        builds = tuple(f"{p.name} {p.version}" for needed in locks for p in needed.packages if not p.file.is_wheel)
        downloads = {name: size for needed in locks for name, size in self._store.missing(needed).items()}
        return Cost(outlook="run", downloads=downloads, builds=builds)

    def _run_once(self, resolved: ResolvedCell) -> Verdict:
        job = self._complete(resolved)
        outcome = resolved.executor.execute(job)
        while again := job_to_repeat(job, outcome):
            job, outcome = again, resolved.executor.execute(again)
        return judge(job, outcome)

    def _judge_error(self, cell: Cell, error: Exception) -> Verdict:
        """A failing cell is data, never an exception: even a fault of ours costs only that cell."""
        if isinstance(error, OSError):
            error = HarnessError(
                f"{error.strerror or type(error).__name__} (while using the cache or the scenario's files)"
            )
        elif not isinstance(error, CompatgridError):
            frames = (
                f"{Path(f.filename).name}:{f.lineno} in {f.name}\n" for f in traceback.extract_tb(error.__traceback__)
            )
            error = HarnessError(f"this is a bug in compatgrid, so please report it: {error!r}", log="".join(frames))
        secrets = [*map(Secret, self._store.index.http.secrets()), *secrets_of_addresses(cell.texts_with_addresses)]
        redact = redactor(Masker(secrets))
        verdict = judge_exception(error)
        cache, home = self._store.cache.root.parent, os.path.expanduser("~")
        reason = verdict.reason and redact(verdict.reason).replace(str(cache), "<cache>").replace(f"{home}/", "~/")
        return replace(verdict, reason=reason, log=redact(verdict.log))

    def _record(self, resolved: ResolvedCell, verdict: Verdict) -> Record:
        host = verdict.host or _host(resolved.executor, resolved.cell)
        record = to_record(resolved.cell, verdict, host, resolved.job.lock)
        digests = self._stages_of(resolved.executor).maker.input_digests.of(resolved.cell)
        return with_inputs(replace(record, input_digests=digests), resolved, reusable=verdict.reusable)

    def _write(self, record: Record, tests: Mapping[str, str] | None = None) -> Record:
        self._store.context.check()  # whatever a thread sees after a stop is not recorded
        return self._writer.write(record, tests)


def _host(executor: Executor, cell: Cell) -> HostFacts:
    try:
        return executor.host(cell.settings.base_image)
    except (CompatgridError, OSError):
        return HostFacts(backend=executor.name, platform=host_platform(), system="")


def _blames_host(record: Record) -> bool:
    return not record.executed and record.status in (Status.SKIPPED, Status.ERROR)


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
