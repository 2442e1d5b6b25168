"""The one way from a cell to its verdict: lock, reuse or run, judge, record."""

import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.cuda.toolkit import toolkit_specs
from harness.errors import CompatgridError, HarnessError
from harness.execute.cell_folder import Backend, Job
from harness.execute.gpu.gpus import Gpus
from harness.execute.store.environment import Store
from harness.execute.store.sealed import SealedFolder, sealed
from harness.execute.store.wheels import import_names
from harness.index.client import Index
from harness.judge.verdict import Expected, Verdict, combine, judge, last_error, settled, wanted_to_write
from harness.model.cell import Cell
from harness.model.lock import Lock
from harness.model.record import Record
from harness.model.status import Status
from harness.model.target import host_platform
from harness.pipeline import reuse
from harness.pipeline.ready import ResolvedCell
from harness.pipeline.records import to_record
from harness.pipeline.work import INCIDENTAL, Work, gather
from harness.resolve.builds import BuildContext, CellBuilder, NoBuilder
from harness.resolve.catalog import IndexCatalog
from harness.resolve.pins import request_for
from harness.resolve.request import Builder
from harness.resolve.resolver import Resolver
from harness.resolve.runtime import RuntimeSolver
from harness.resolve.sources import Sources
from harness.results.writer import RecordWriter
from harness.run_context import Once, RunContext

SETUP_SECONDS = 3600


class CellRunner:
    """Safe to share between threads. At most `jobs` scenarios and builds run at once, however many threads ask."""

    def __init__(
        self,
        *,
        store: Store,
        index: Index,
        backend: Backend,
        context: RunContext,
        results: Path,
        jobs: int,
        rerun: bool,
    ) -> None:
        self.store, self.backend, self.context, self.jobs, self._rerun = store, backend, context, jobs, rerun
        self.ledger = RecordWriter(results)
        self._index, self._runtimes = index, RuntimeSolver(store.cache)
        self.catalog = IndexCatalog(index, self._runtimes, lambda image: backend.host(image).platform)
        self.gpus = Gpus(backend, store, self._runtimes, context)
        self._ignore = (results.resolve() / "runs", store.cache.root)
        self._work: Once[Work] = Once()
        self._data: Once[SealedFolder] = Once()
        self._shop = BuildContext(
            cache=store.cache,
            index=index,
            resolver=Resolver(index, store.cache, context),
            sources=Sources(store.cache, index, context, self._ignore),
            backend=backend,
            slots=threading.Semaphore(jobs),
        )

    def measure(self, cell: Cell, *, fresh: bool = False) -> Record:
        prepared = self.prepare(cell, fresh=fresh)
        return prepared if isinstance(prepared, Record) else self.finish(prepared)

    def prepare(self, cell: Cell, *, fresh: bool = False) -> Record | ResolvedCell:
        """Resolves the cell. That settles some, and others have a result to reuse; those are recorded."""
        lock = None
        try:
            self.gpus.screen(cell)
            ready = self.ready(cell, lock := self.lock(cell))
        except Exception as error:
            return self._record(cell, self._verdict_on(error), lock)
        if not (fresh or self._rerun) and (found := self.ledger.reusable(ready.key, cell.id)):
            return self._record(cell, _verdict_of(found), lock, ready, measured=found.time)
        return ready

    def finish(self, ready: ResolvedCell) -> Record:
        try:
            verdict = combine([self._run(ready) for _ in range(ready.cell.settings.repeat)])
        except Exception as error:
            verdict = self._verdict_on(error)
        if verdict.reusable and (earlier := self.ledger.reusable(ready.key, ready.cell.id)):
            verdict = (
                _verdict_of(earlier) if earlier.status is Status.FLAKY else combine([verdict, _verdict_of(earlier)])
            )
        return self._record(ready.cell, verdict, ready.lock, ready)

    def lock(self, cell: Cell, *, build: bool = True) -> Lock:
        """Raises Unrunnable or HarnessError."""
        python, image = self.catalog.python(cell), cell.settings.base_image
        builder: Builder = CellBuilder(shop=self._shop, runtime=python, base_image=image, root=cell.scenario.root)
        builder = builder if build else NoBuilder(identity=builder.identity)
        request = request_for(cell, python.target, self._index, builder)
        resolution = self._shop.resolver.resolve(request, python.target, builder)
        lock = Lock(runtime=python, packages=resolution.packages, declared=resolution.declared)
        if libraries := toolkit_specs(cell.device, cell.axes.get("cuda"), lock.versions):
            past = request.cutoff is not None
            return replace(
                lock, runtime=self._runtimes.python(python.python, python.platform, past=past, libraries=libraries)
            )
        return lock

    def ready(self, cell: Cell, lock: Lock, *, here: bool = True) -> ResolvedCell:
        """A cell that will not run here needs no card here."""
        gpu, cache = self.gpus.admit(cell, lock) if here else None, self.store.cache
        work = self._work.get((cell.scenario, cell.settings.files), lambda: gather(cell, cache.scratch, self._ignore))
        inputs = reuse.inputs_digest(cell, lock, work, self.backend, cache)
        return ResolvedCell(
            cell=cell, lock=lock, work=work, gpu=gpu, inputs=inputs, key=reuse.reuse_key(cell, inputs, gpu)
        )

    def fetch(self, ready: ResolvedCell) -> Job:
        """Downloads and builds all that the cell needs, and runs its `setup`."""
        cell, settings = ready.cell, ready.cell.settings
        files, command = ready.work.unshadowed(self._provided(ready.lock))
        passed = reuse.passed_env(cell)
        job = Job(
            lock=ready.lock,
            base_image=settings.base_image,
            command=command,
            files=files,
            env=reuse.scenario_env(cell),
            outer_env=passed,
            secrets=tuple(passed.values()),
            timeout=settings.timeout,
            memory=settings.memory,
            network=settings.network,
        )
        self.backend.fetch(job)
        if not settings.setup:
            return job
        data = self._data.get(ready.inputs, lambda: self._set_up(ready, job))
        if not data.is_intact():
            self._data.forget(ready.inputs)
            data = self._data.get(ready.inputs, lambda: self._set_up(ready, job))
        return replace(job, folders={"data": data})

    @contextmanager
    def job(self, ready: ResolvedCell) -> Iterator[Job]:
        """The cell's job, with its device."""
        with self.gpus.equip(ready.cell, self.fetch(ready), ready.gpu) as job:
            yield job

    def _run(self, ready: ResolvedCell) -> Verdict:
        for private in (False, True):
            with self.job(ready) as job:
                with self._shop.slots:
                    outcome = self.backend.execute(replace(job, private=private))
                # Cells share their packages' files. One that writes to them, or meets such a write, gets copies.
                if private or not (outcome.tainted or wanted_to_write(outcome)):
                    self.gpus.review(ready.cell, job, outcome)
                    break
        self.store.bytecode.learn(self.store.fetch(ready.lock), outcome.imported)
        expected = Expected(
            python=ready.lock.runtime.python,
            versions=ready.lock.versions,
            provided=self._provided(ready.lock),
            script=ready.work.script is not None,
            junit=ready.work.writes_junit,
            timeout=job.timeout,
            memory=job.memory,
        )
        return judge(outcome, expected)

    def _set_up(self, ready: ResolvedCell, job: Job) -> SealedFolder:
        def fill(folder: Path) -> None:
            limits = replace(job, timeout=SETUP_SECONDS, memory=None, network=True)
            with self._shop.slots:
                outcome = self.backend.execute(replace(limits, command=ready.cell.settings.setup, collect=folder))
            if outcome.code or outcome.tainted:
                cause = "it may write only to $COMPATGRID_DATA" if outcome.tainted else last_error(outcome)
                raise HarnessError(f"setup failed: {cause}", log=outcome.log)

        return sealed(self.store.cache, "data", ready.inputs, fill)

    def _provided(self, lock: Lock) -> frozenset[str]:
        return frozenset().union(*map(import_names, self.store.fetch(lock).values())) - INCIDENTAL

    def _verdict_on(self, error: Exception) -> Verdict:
        """A failing cell is data, never an exception: even a fault of ours costs only that cell."""
        if isinstance(error, OSError):
            return settled(
                HarnessError(f"{error.strerror or type(error).__name__}, in the cache or the scenario's files")
            )
        if not isinstance(error, CompatgridError):
            frames = "".join(
                f"{Path(f.filename).name}:{f.lineno} in {f.name}\n" for f in traceback.extract_tb(error.__traceback__)
            )
            return settled(HarnessError(f"a fault in compatgrid, worth reporting: {error!r}", log=frames))
        cache, home = self.store.cache.root.parent, os.path.expanduser("~")
        message = str(error).replace(str(cache), "<cache>").replace(f"{home}/", "~/")  # records get published
        return settled(type(error)(message, log=error.log))

    def _record(
        self,
        cell: Cell,
        verdict: Verdict,
        lock: Lock | None,
        ready: ResolvedCell | None = None,
        *,
        measured: str | None = None,
    ) -> Record:
        self.context.check()
        record = to_record(cell, verdict)
        record = replace(record, time=measured or record.time, backend=self.backend.name, cached=measured is not None)
        record = replace(record, platform=str(lock.runtime.platform if lock else host_platform()))
        if lock:
            record = replace(record, installed=lock.versions, lock=lock.text, declared=lock.declared)
            record = replace(record, python=lock.runtime.python, runtime=lock.runtime.text)
        if ready:
            key = ready.key if verdict.reusable else None
            record = replace(
                record,
                key=key,
                gpu=ready.gpu,
                script_digest=ready.work.script_digest,
                files_digest=ready.work.files_digest,
            )
            if self.backend.name == "docker":
                record = replace(record, image=self.backend.host(cell.settings.base_image).identity)
        return self.ledger.write(record)


def _verdict_of(record: Record) -> Verdict:
    fields = {name: getattr(record, name) for name in ("status", "reason", "error", "failures", "log", "seconds")}
    return Verdict(**fields, executed=True, reusable=True)
