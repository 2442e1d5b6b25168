"""Runs each writer once, however many cells read what it writes."""

from dataclasses import replace
from typing import NamedTuple

from compatgrid.backends.protocol import Executor
from compatgrid.base.digests import digest
from compatgrid.base.errors import CompatgridError, WriterFailed
from compatgrid.base.run_context import Once
from compatgrid.judge.writer_rules import check_writer, for_readers
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock
from compatgrid.model.record import WriterRecord
from compatgrid.pipeline.jobs import JobMaker, ResolvedCell, execute
from compatgrid.resolve.builds import NotBuilt
from compatgrid.store.store import Store


class Written(NamedTuple):
    record: WriterRecord | None = None  # None for a cell that has no writer
    problem: CompatgridError | None = None  # why there is no data, as it applies to a reader


class Writers:
    def __init__(self, store: Store, executor: Executor, maker: JobMaker) -> None:
        self._inputs = store.inputs
        self._executor = executor
        self._maker = maker
        self._outputs: Once[str | CompatgridError] = Once()  # so a writer that fails also runs only once

    def run(self, reader: Cell) -> Written:
        """Makes the data that this cell reads, unless another cell's writer has made it already."""
        cell = reader.writer
        if not cell:
            return Written()
        try:
            resolved = self._resolve(cell)
        except CompatgridError as error:
            return _without_data(WriterRecord(), error)
        output = self._outputs.get(_key(resolved), lambda: self._output(resolved))
        if isinstance(output, CompatgridError):
            return _without_data(_record(resolved, None), output)
        return Written(_record(resolved, output))

    def foresee(self, reader: Cell) -> tuple[WriterRecord | None, list[Lock]]:
        """Returns the record that `run` would give, or else the writer's lock. It builds and runs nothing."""
        cell = reader.writer
        if not cell:
            return None, []
        try:
            resolved = self._resolve(cell, build=False)
        except NotBuilt:
            raise
        except CompatgridError as error:
            raise for_readers(error) from None
        output = self._inputs.known_output(_key(resolved))
        if not output:
            return None, [resolved.job.lock]
        return _record(resolved, output), []

    def _resolve(self, cell: Cell, *, build: bool = True) -> ResolvedCell:
        self._maker.check_host(cell)
        return self._maker.resolve(cell, self._maker.resolver.lock(cell, build=build))

    def _output(self, resolved: ResolvedCell) -> str | CompatgridError:
        """Returns the digest of the writer's data, or why there is none. Data that is not reusable serves one run."""
        is_reusable = resolved.key is not None

        def write() -> str:
            nonlocal is_reusable
            with self._executor.room_for(resolved.job):
                job = replace(self._maker.complete(resolved), step="writer")
                job, outcome = execute(self._executor, job)
            left = self._inputs.path(outcome.output).rglob("*") if outcome.output else ()
            verdict = check_writer(job, outcome, has_files=any(path.is_file() for path in left))
            is_reusable &= verdict.reusable
            return str(outcome.output)

        try:
            output = self._inputs.output_of(_key(resolved), write)
        except CompatgridError as error:
            return error
        if not is_reusable:
            self._inputs.forget_output(_key(resolved))
        return output


def _without_data(record: WriterRecord, error: CompatgridError) -> Written:
    problem = for_readers(error)
    return Written(replace(record, failed=isinstance(problem, WriterFailed)), problem)


def _key(writer: ResolvedCell) -> str:
    return digest("writer", writer.key or writer.setup_key)


def _record(writer: ResolvedCell, output: str | None) -> WriterRecord:
    lock = writer.job.lock
    files = writer.files
    return WriterRecord(
        python=lock.runtime.python,
        installed=lock.installed,
        build_tools=lock.build_tools,
        conda=lock.conda,
        lock=lock.text,
        locked=lock.names,
        built_from=lock.built_from,
        script_digest=files.script_digest,
        files_digest=files.files_digest,
        output=output,
    )
