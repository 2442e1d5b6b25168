"""Judges the outcomes that a bundle wrote, and records each of them once."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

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

Entry = Mapping[str, Any]  # what a bundle wrote about one attempt at a cell
TRY_AGAIN = "give the file that `python3 job.pyz -o outcomes.zip` wrote, or copy it again"


@dataclass(frozen=True, kw_only=True)
class JudgedCell:
    record: Record
    tests: Mapping[str, str] | None = None
    entry_id: str  # by which the receipt knows that it has been ingested


@dataclass(frozen=True, kw_only=True)
class JudgedBundle:
    receipt: Path
    cells: Sequence[JudgedCell]
    unfinished: frozenset[str]  # its cells that have no outcome in this file


class Ingested(NamedTuple):
    record: Record
    is_new: bool  # False if it had been ingested before


def judge_file(path: Path, results: Path, cache: Cache, *, packed_elsewhere: bool) -> JudgedBundle:
    """Judges each outcome in the file, and records nothing. Raises UsageError if any part is damaged or foreign."""
    try:
        text, entries = read_outcomes(path)
        manifest = _read_manifest(text, path)
        receipt = receipt_of(text, results)
        if not receipt.exists() and not packed_elsewhere:
            raise UsageError(
                f"{path} does not come from a bundle that was packed for {results};"
                " ingest it where the bundle was packed, or add --packed-elsewhere if these are this project's cells"
            )
        _refuse_strays(entries, manifest, path)
        cells = []
        for name, cell in manifest.cells.items():
            if not cell.job:  # it was settled when it was packed
                cells.append(JudgedCell(record=cell.record, entry_id=name))
            elif name in entries:
                cells.append(_judge_entry(cell, cell.job, entries[name], manifest, path, cache))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        raise UsageError(f"{path} is damaged, or is not the outcomes file of a bundle; {TRY_AGAIN}") from None
    finished = {cell.record.id for cell in cells}
    return JudgedBundle(receipt=receipt, cells=cells, unfinished=frozenset(manifest.cells) - finished)


def _read_manifest(text: bytes, path: Path) -> Manifest:
    """Reads the bundle's description. Its format is checked first, since another format may have other fields."""
    if json.loads(text)["format"] != FORMAT:
        raise UsageError(
            f"{path} comes from a bundle that another release of compatgrid packed; ingest it with that release"
        )
    return TypeAdapter(Manifest).validate_json(text)


def _refuse_strays(entries: Mapping[str, Entry], manifest: Manifest, path: Path) -> None:
    """Refuses an outcome of a cell that the bundle was not to run."""
    for name in sorted(entries):
        cell = manifest.cells.get(name)
        if cell is None or cell.job is None:
            raise UsageError(f"{path} holds an outcome for {visible(name)}, which is not in its bundle; {TRY_AGAIN}")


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
            earlier = writer.reusable(record.key, record.id)
            if earlier:  # the same job has run before, and is flaky if it ended otherwise then
                both = combine([verdict_of(record), verdict_of(earlier)])
                record = with_verdict(record, replace(both, tests=cell.tests))
            unrecorded_before = writer.unrecorded
            record = writer.write(record, cell.tests)
            was_written = writer.unrecorded == unrecorded_before
            if was_written:
                receipt.write(f"{cell.entry_id}\n")
            yield Ingested(record, is_new=True)


def _judge_entry(cell: PackedCell, job: Job, entry: Entry, manifest: Manifest, path: Path, cache: Cache) -> JudgedCell:
    host = host_facts(entry["host"], manifest.label)
    try:
        if "unfit" in entry:
            _skip_for_cards(cell, job, entry)
        verdict = combine([_judge_answer(cell, job, answer, host, path, cache) for answer in _answers(entry)])
    except CompatgridError as error:
        verdict = judge_exception(error)
    key = None
    if verdict.reusable and cell.record.key and not job.pass_env:  # whose values were the target's, and are not known
        key = digest(cell.record.key, repr(host), verdict.gpu)
    # `recorded` stays the moment of packing, when its inputs were read. So neither a late outcome nor the target's
    # clock can displace a result for newer inputs.
    record = replace(
        with_verdict(cell.record, verdict),
        key=key,
        time=timestamp(moment=_when_it_ran(entry, manifest)),
        host_kind=host.kind,
        software=host.software[:16],
    )
    return JudgedCell(record=record, tests=verdict.tests, entry_id=digest(entry)[:24])


def _skip_for_cards(cell: PackedCell, job: Job, entry: Entry) -> NoReturn:
    """Raises the judge's reason to skip a cell that the bundle did not start, since no card there could run it."""
    survey = CardSurvey(cards=tuple(map(card_of, entry["cards"])))
    choose_card(cell_of(cell.record, Path.cwd()), job.lock, job.cuda, survey)
    raise HarnessError(f"the bundle did not run it, because {entry['unfit']}; pack it again with this release")


def _when_it_ran(entry: Entry, manifest: Manifest) -> datetime:
    """Returns the time by the target's clock, but neither before packing nor in the future."""
    ran = datetime.fromtimestamp(entry["time"], UTC)
    packed = datetime.fromisoformat(manifest.packed)
    return min(max(ran, packed), datetime.now(UTC))


def _answers(entry: Entry) -> Sequence[dict[str, Any]]:
    """Returns what the in-cell runner said in each run. If the cell did not run, it raises the reason."""
    check_apt(entry.get("lacking", ()))
    said = entry.get("no_card")
    if said:
        raise Skipped(str(diagnose(said, BROKEN) or f"the target has no GPU: {said}"))
    if "answers" not in entry:
        raise HarnessError(entry["problem"])
    if not entry["answers"]:
        raise ValueError("a bundle runs each cell at least once")
    return list(entry["answers"])


def _judge_answer(
    cell: PackedCell, job: Job, answer: dict[str, Any], host: HostFacts, path: Path, cache: Cache
) -> Verdict:
    """Judges one run of a cell, by the same rules as a run on this host."""
    card = card_of(answer["card_before"]) if answer["card_before"] else None
    card_after = card_of(answer["card_after"]) if answer["card_after"] else None
    answer = answer | {"card_before": card, "card_after": card_after}
    if card:  # the card that it really had, whatever the survey listed
        defined = cell_of(cell.record, Path.cwd())
        job = replace(job, gpu=choose_card(defined, job.lock, job.cuda, CardSurvey(cards=(card,))))
    masker = Masker(secrets_of_addresses([*job.command, *job.arguments, *job.env.values()]), job.published)
    contents = WheelContents(cell.modules, cell.overlaps)
    fetch_kept = partial(extract_kept, path, answer.get("kept_folder", ""))
    outcome = outcome_of(answer, job, host, contents, masker, answer["places"], cache, fetch_kept)
    return judge(job, outcome)
