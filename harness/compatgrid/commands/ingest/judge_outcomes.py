"""Judges the outcomes that a bundle wrote, and records each of them once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from compatgrid.backends.bundle.manifest import Manifest, PackedCell, receipt_of
from compatgrid.backends.cards.listing import card_of
from compatgrid.backends.read_outcome import WheelContents, outcome_of
from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest
from compatgrid.base.errors import CompatgridError, HarnessError, Skipped, UsageError
from compatgrid.base.redaction import secrets_of_addresses
from compatgrid.base.text import visible
from compatgrid.commands.pack.surveyed_host import host_facts
from compatgrid.cuda.diagnoses import BROKEN, diagnose
from compatgrid.judge.gpu_rules import choose_card
from compatgrid.judge.preparation_rules import check_apt, judge_exception
from compatgrid.judge.rules import combine, judge
from compatgrid.judge.verdict import Verdict
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.record import Record, timestamp
from compatgrid.pipeline.records import verdict_of, with_verdict
from compatgrid.results.recipes import cell_of
from compatgrid.results.record_writer import RecordWriter
from compatgrid.standalone.masking import Masker
from compatgrid.standalone.outcomes_file import extract_kept, read_outcomes
from compatgrid.standalone.survey import FORMAT

Entry = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class JudgedCell:
    record: Record
    tests: Mapping[str, str] | None = None
    entry_id: str  # by which the receipt knows that it has been ingested


@dataclass(frozen=True, kw_only=True)
class JudgedBundle:
    receipt: Path
    cells: Sequence[JudgedCell]
    unfinished: int  # how many of its cells have no outcome yet


class Ingested(NamedTuple):
    record: Record
    is_new: bool  # False if it had been ingested before


def judge_file(path: Path, results: Path, cache: Cache, *, packed_elsewhere: bool) -> JudgedBundle:
    """Judges each outcome in the file, and records nothing. Raises UsageError if any part is damaged or foreign."""
    again = "give the file that `python3 job.pyz -o outcomes.zip` wrote, or copy it again"
    try:
        text, entries = read_outcomes(path)
        manifest = TypeAdapter(Manifest).validate_json(text)
        if manifest.format != FORMAT:
            raise UsageError(
                f"{path} comes from a bundle that another release of compatgrid packed; ingest it with that release"
            )
        receipt = receipt_of(text, results)
        if not receipt.exists() and not packed_elsewhere:
            raise UsageError(
                f"{path} does not come from a bundle that was packed for {results};"
                " ingest it where the bundle was packed, or add --packed-elsewhere if these are this project's cells"
            )
        strays = entries.keys() - {name for name, cell in manifest.cells.items() if cell.job}
        if strays:
            raise UsageError(f"{path} holds an outcome for {visible(min(strays))}, which is not in its bundle; {again}")
        cells = []
        for name, cell in manifest.cells.items():
            if not cell.job:  # it was settled when it was packed
                cells.append(JudgedCell(record=cell.record, entry_id=name))
            elif name in entries:
                cells.append(_judge_entry(cell, cell.job, entries[name], manifest, path, cache))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        raise UsageError(f"{path} is damaged, or is not the outcomes file of a bundle; {again}") from None
    return JudgedBundle(receipt=receipt, cells=cells, unfinished=len(manifest.cells) - len(cells))


def record_new(bundle: JudgedBundle, writer: RecordWriter) -> Iterator[Ingested]:
    """Writes the records that the bundle's receipt does not list yet, and yields them all."""
    bundle.receipt.parent.mkdir(parents=True, exist_ok=True)
    with bundle.receipt.open("a+", buffering=1) as receipt:
        receipt.seek(0)
        ingested = set(receipt.read().splitlines())
        for cell in bundle.cells:
            record = cell.record
            if cell.entry_id in ingested:
                yield Ingested(record, is_new=False)
                continue
            if old := writer.reusable(record.key, record.id):
                both = replace(combine([verdict_of(record), verdict_of(old)]), tests=cell.tests)
                record = with_verdict(record, both)
            unrecorded_before = writer.unrecorded
            record = writer.write(record, cell.tests)
            if writer.unrecorded == unrecorded_before:
                receipt.write(f"{cell.entry_id}\n")
            yield Ingested(record, is_new=True)


def _judge_entry(cell: PackedCell, job: Job, entry: Entry, manifest: Manifest, path: Path, cache: Cache) -> JudgedCell:
    host = host_facts(entry["host"], manifest.label)
    try:
        verdict = combine([_judge_answer(cell, job, answer, host, path, cache) for answer in _answers(entry)])
    except CompatgridError as error:
        verdict = judge_exception(error)
    key = None
    if verdict.reusable and cell.record.key and not job.pass_env:  # whose values were the target's, and are not known
        key = digest(cell.record.key, repr(host), verdict.gpu)
    # `recorded` stays the moment of packing, when its inputs were read. So neither a late outcome nor the target's
    # clock can displace a result for newer inputs.
    ran = datetime.fromtimestamp(entry["time"], UTC)
    ran = min(max(ran, datetime.fromisoformat(manifest.packed)), datetime.now(UTC))
    record = replace(with_verdict(cell.record, verdict), key=key, time=timestamp(moment=ran))
    record = replace(record, host_kind=host.kind, software=host.software[:16])
    return JudgedCell(record=record, tests=verdict.tests, entry_id=digest(entry)[:24])


def _answers(entry: Entry) -> Sequence[dict[str, Any]]:
    """Raises the reason why the cell did not run."""
    check_apt(entry.get("lacking", ()))
    if said := entry.get("no_card"):
        raise Skipped(str(diagnose(said, BROKEN) or f"the target has no GPU: {said}"))
    if "answers" not in entry:
        raise HarnessError(entry["problem"])
    return list(entry["answers"])


def _judge_answer(
    cell: PackedCell, job: Job, answer: dict[str, Any], host: HostFacts, path: Path, cache: Cache
) -> Verdict:
    cards = {name: card_of(answer[name]) if answer[name] else None for name in ("card_before", "card_after")}
    if card := cards["card_before"]:  # the card that it really had, whatever the survey listed
        defined = cell_of(cell.record, Path.cwd())
        job = replace(job, gpu=choose_card(defined, job.lock, job.cuda, CardSurvey(cards=(card,))))
    masker = Masker(secrets_of_addresses([*job.command, *job.arguments, *job.env.values()]), job.published)
    contents = WheelContents(cell.modules, cell.overlaps)
    fetch_kept = partial(extract_kept, path, answer.get("kept_folder", ""))
    return judge(job, outcome_of(answer | cards, job, host, contents, masker, answer["places"], cache, fetch_kept))
