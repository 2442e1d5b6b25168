"""Turns a cell and its verdict into a record, and a record back into its verdict."""

import shlex
from collections import Counter
from dataclasses import replace

from compatgrid.base.redaction import redactor
from compatgrid.base.text import without_credentials
from compatgrid.judge.verdict import Verdict
from compatgrid.model.cell import Cell
from compatgrid.model.host import HostFacts
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record, timestamp
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.results.recipes import recipe_of
from compatgrid.standalone.masking import host_masker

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
        arguments=_masked_arguments(cell),
    )
    if record.is_partial:
        how = f"with the arguments {shlex.join(record.arguments)}" if record.arguments else "for one test"
        record = replace(
            record, notes=(f"This is a partial run, {how}. It does not change the cell's status in reports.",)
        )
    record = with_verdict(record, verdict)
    if host:
        image = host.system if host.backend == "docker" and host.system else None
        record = replace(record, backend=host.backend, platform=str(host.platform), image=image, host=host.name)
        if host.system:  # or else the host did not answer
            record = replace(record, host_kind=host.kind)
    if lock:
        record = replace(record, installed=lock.installed, lock=lock.text, declared=lock.declared)
        record = replace(
            record,
            python=lock.runtime.python,
            runtime=lock.runtime.text,
            locked=lock.names,
            built_from=lock.built_from,
            conda=lock.conda,
            build_tools=lock.build_tools,
            commits={package.name: package.commit for package in lock.packages if package.commit},
            tags={package.name: package.tags for package in lock.packages if package.tags},
        )
        record = replace(record, notes=tuple(dict.fromkeys([*record.notes, *lock.notes])))
    return record


def with_verdict(record: Record, verdict: Verdict) -> Record:
    """The notes that the record has already, which are its lock's, stay."""
    counts = Counter((verdict.tests or {}).values())
    tests = None if verdict.tests is None else {name: counts[name] for name in ("passed", "failed", "skipped")}
    evidence = {name: getattr(verdict, name) for name in EVIDENCE}
    evidence["notes"] = tuple(dict.fromkeys([*verdict.notes, *record.notes]))
    return replace(record, **evidence, tests=tests)


def with_inputs(record: Record, resolved: ResolvedCell, *, reusable: bool) -> Record:
    files, key = resolved.files, resolved.key if reusable else None
    gpu = record.gpu or resolved.job.gpu
    record = replace(record, software=resolved.software, writer=resolved.writer, reports=files.reports)
    return replace(record, key=key, gpu=gpu, script_digest=files.script_digest, files_digest=files.files_digest)


def verdict_of(record: Record) -> Verdict:
    return Verdict(**{name: getattr(record, name) for name in EVIDENCE}, reusable=record.key is not None)


def _masked_arguments(cell: Cell) -> tuple[str, ...]:
    """The shell may have put a value of `pass_env` among them."""
    if not cell.scenario.arguments:
        return ()
    redact = redactor(host_masker(cell.settings.pass_env))
    return tuple(redact(word) for word in cell.scenario.arguments)
