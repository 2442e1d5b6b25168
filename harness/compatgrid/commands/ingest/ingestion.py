"""The steps of `ingest`: judge every file, record what is new, print the grid and sum up."""

import sys
from collections.abc import Sequence
from pathlib import Path

from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.errors import ExitCode
from compatgrid.base.json_model import JsonModel
from compatgrid.base.text import plural
from compatgrid.commands.ingest.judge_outcomes import Ingested, JudgedBundle, judge_file, record_new
from compatgrid.commands.shared.printing import print_json, say, write_line
from compatgrid.commands.shared.viewing import screen
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known, Matrix
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_overview import cells_overview
from compatgrid.output.json_report import RecordJson
from compatgrid.output.selected import defined_cells
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.pipeline.exit_code import conclude
from compatgrid.results.definition import CurrentDefinitions
from compatgrid.results.history import history_key
from compatgrid.results.recipes import cell_of
from compatgrid.results.record_writer import RecordWriter


def ingest(
    outcomes: Sequence[Path],
    file: Path | None,
    results: Path | None,
    *,
    packed_elsewhere: bool,
    require_gpu: bool,
    require_card: bool,
    as_json: bool,
) -> ExitCode:
    """Records the outcomes. All the files are judged first, so that nothing is recorded if one is damaged."""
    matrix = optional_matrix(file)
    folder = results_folder(file, results)
    known = matrix.known if matrix else ()
    with Cache(cache_root()) as cache:
        bundles = [judge_file(path, folder, cache, packed_elsewhere=packed_elsewhere) for path in outcomes]
    writer = RecordWriter(folder)
    ingested: list[Ingested] = []
    for bundle in bundles:
        ingested.extend(record_new(bundle, writer))

    records = [apply_known(record, known) for record in _newest_of_each_cell(ingested)]
    entries = _with_edits(records, matrix, folder)
    _print_grid(entries, known, as_json=as_json)
    _warn_of_stale_cells(entries)

    root = matrix.root if matrix else Path.cwd()
    cells = [cell_of(record, root) for record in records]
    code, why = conclude(
        cells, records, require_gpu=require_gpu, require_card=require_card, unrecorded=writer.unrecorded
    )
    unfinished = _count_unfinished(bundles)
    if unfinished:
        code = ExitCode.BROKEN
        why = f"There is no outcome yet for {plural(unfinished, 'cell')}; run the bundle again, and ingest again."
    say(f"{_tally(ingested)} {why}")
    return code


def _newest_of_each_cell(ingested: Sequence[Ingested]) -> list[Record]:
    """Keeps one record of a cell that is in several files. The cells stay in the order in which they first came."""
    newest: dict[object, Record] = {}
    for record, _ in ingested:
        key = history_key(record)
        if key not in newest or _rank(record) >= _rank(newest[key]):
            newest[key] = record
    return list(newest.values())


def _rank(record: Record) -> tuple[bool, str]:
    """As in a report, a verdict counts before an error or a host's skip, and then the newer record."""
    return record.is_verdict, record.recorded


def _count_unfinished(files: Sequence[JudgedBundle]) -> int:
    """Counts the cells that have an outcome in none of their bundle's files."""
    by_bundle: dict[Path, frozenset[str]] = {}
    for file in files:
        so_far = by_bundle.get(file.receipt, file.unfinished)
        by_bundle[file.receipt] = so_far & file.unfinished
    return sum(len(cells) for cells in by_bundle.values())


def _with_edits(records: Sequence[Record], matrix: Matrix | None, folder: Path) -> list[ReportCell]:
    """Notes for each record which of its inputs have changed since packing."""
    defined = defined_cells(records, matrix)
    definitions = CurrentDefinitions(folder)
    return [ReportCell(record=record, edited=definitions.changes(record, defined.get(record.id))) for record in records]


class IngestedCellJson(RecordJson):
    stale: bool
    edited: Sequence[str]


class IngestJson(JsonModel):
    version: int = FORMAT_VERSION
    cells: list[IngestedCellJson]


def _print_grid(entries: Sequence[ReportCell], known: Sequence[Known], *, as_json: bool) -> None:
    if as_json:
        cells = [IngestedCellJson(record=entry.record, stale=entry.stale, edited=entry.edited) for entry in entries]
        print_json(IngestJson(cells=cells))
    elif entries:
        write_line(to_terminal(cells_overview(entries, known), screen()), sys.stdout)


def _warn_of_stale_cells(entries: Sequence[ReportCell]) -> None:
    scenarios = set()
    inputs: set[str] = set()
    for entry in entries:
        if entry.stale:
            scenarios.add(entry.record.scenario)
            inputs.update(entry.edited)
    if scenarios:
        say(
            f"The inputs of {', '.join(sorted(scenarios))} have changed since packing"
            f" ({', '.join(sorted(inputs))}), so those cells are stale."
        )


def _tally(ingested: Sequence[Ingested]) -> str:
    new = sum(cell.is_new for cell in ingested)
    text = f"Recorded {plural(new, 'cell')}"
    if new < len(ingested):
        text += f", and skipped {len(ingested) - new} already ingested"
    return f"{text}."
