"""Turns a cell and its verdict into a record, and a record back into its verdict."""

import shlex
from collections import Counter
from dataclasses import replace

from compatgrid.base.redaction import redactor
from compatgrid.base.text import first_few, without_credentials
from compatgrid.judge.verdict import Verdict
from compatgrid.model.cell import Cell
from compatgrid.model.host import HostFacts
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record, timestamp
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.results.recipes import recipe_of
from compatgrid.standalone.masking import host_masker

# The fields that a verdict and a record share.
EVIDENCE = (
    "status",
    "reason",
    "error",
    "failures",
    "exit",
    "notes",
    "log",
    "kept",
    "seconds",
    "gpu",
    "cause",
    "host_suspicions",
    "beyond_card",
    "stopped_early",
    "executed",
)


def to_record(cell: Cell, verdict: Verdict, host: HostFacts | None = None, lock: Lock | None = None) -> Record:
    """Makes the record of a cell. It has no host or no lock where the cell did not get that far."""
    record = Record(
        id=cell.id,
        scenario=cell.scenario.name,
        axes={axis: without_credentials(value) for axis, value in cell.axes.items()},
        status=verdict.status,
        time=timestamp(),
        recorded=timestamp("microseconds"),
        probe=cell.probe,
        forced=bool(cell.settings.override or cell.settings.ignore_bounds),
        recipe=recipe_of(cell),
        from_flags=cell.from_flags,
        origin=cell.origin,
        arguments=_masked_arguments(cell),
        only_tests=cell.scenario.only_tests,
        part_of=cell.part_of,
    )
    if record.arguments or record.only_tests:  # otherwise the whole cell may reuse the result, with its notes
        record = replace(record, notes=(_partial_run_note(record),))
    record = with_verdict(record, verdict)
    if host:
        record = _with_host(record, host)
    if lock:
        record = _with_lock(record, lock)
    return record


def with_verdict(record: Record, verdict: Verdict) -> Record:
    """Puts a verdict into a record. The notes that the record has already, which are its lock's, stay."""
    evidence = {name: getattr(verdict, name) for name in EVIDENCE}
    evidence["notes"] = _joined_notes(verdict.notes, record.notes)
    return replace(record, **evidence, tests=_count_tests(verdict))


def with_inputs(record: Record, resolved: ResolvedCell, *, reusable: bool) -> Record:
    """Adds what the job was made from, and the key under which a later run may reuse the result."""
    return replace(
        record,
        key=resolved.key if reusable else None,
        gpu=record.gpu or resolved.job.gpu,
        software=resolved.software,
        writer=resolved.writer,
        reports=resolved.files.reports,
        script_digest=resolved.files.script_digest,
        files_digest=resolved.files.files_digest,
    )


def verdict_of(record: Record) -> Verdict:
    evidence = {name: getattr(record, name) for name in EVIDENCE}
    return Verdict(**evidence, reusable=record.key is not None)


def _partial_run_note(record: Record) -> str:
    what = "This is a partial run"
    if record.only_tests:
        what += f", for {first_few(record.only_tests, 3)}"
    if record.arguments:
        what += f", with the arguments {shlex.join(record.arguments)}"
    return f"{what}. It does not change the cell's status in reports."


def _with_host(record: Record, host: HostFacts) -> Record:
    record = replace(record, backend=host.backend, platform=str(host.platform), host=host.name)
    if not host.system:  # it did not answer
        return record
    image = host.system if host.backend == "docker" else None
    return replace(record, host_kind=host.kind, image=image)


def _with_lock(record: Record, lock: Lock) -> Record:
    return replace(
        record,
        python=lock.runtime.python,
        runtime=lock.runtime.text,
        conda=lock.conda,
        installed=lock.installed,
        lock=lock.text,
        locked=lock.names,
        built_from=lock.built_from,
        declared=lock.declared,
        build_tools=lock.build_tools,
        commits={package.name: package.commit for package in lock.packages if package.commit},
        tags={package.name: package.tags for package in lock.packages if package.tags},
        notes=_joined_notes(record.notes, lock.notes),
    )


def _joined_notes(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """Returns each note once, in order."""
    return tuple(dict.fromkeys([*first, *second]))


def _count_tests(verdict: Verdict) -> dict[str, int] | None:
    if verdict.tests is None:
        return None
    counts = Counter(verdict.tests.values())
    return {result: counts[result] for result in ("passed", "failed", "skipped")}


def _masked_arguments(cell: Cell) -> tuple[str, ...]:
    """Returns the arguments of a partial run, masked: the shell may have put a value of `pass_env` among them."""
    if not cell.scenario.arguments:
        return ()
    redact = redactor(host_masker(cell.settings.pass_env))
    return tuple(redact(word) for word in cell.scenario.arguments)
