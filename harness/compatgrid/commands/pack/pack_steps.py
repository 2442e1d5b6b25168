"""The steps of `pack`: write the survey or the bundle, and say what is in it."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from compatgrid.backends.bundle.archive import write_program
from compatgrid.backends.bundle.manifest import PackedCell
from compatgrid.base.destinations import check_destination, is_stream
from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.base.json_model import JsonModel
from compatgrid.base.text import plural, size
from compatgrid.commands.pack.packing import Packer
from compatgrid.commands.pack.surveyed_host import TargetExecutor, read_survey_file
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say
from compatgrid.commands.shared.viewing import given_options
from compatgrid.commands.shared.workplace import open_project
from compatgrid.model.status import Status
from compatgrid.model.target import host_platform
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.shares.shards import select
from compatgrid.standalone.survey import survey as survey_this_host
from compatgrid.store.store import open_store


class PackedCellJson(JsonModel):
    id: str
    scenario: str
    axes: dict[str, str]
    reason: str | None
    outlook: str  # run, or the status that resolving alone gave


class PackJson(JsonModel):
    version: int = 1
    file: str
    bytes: int
    cells: list[PackedCellJson]


def check_output(output: Path, *, force: bool) -> None:
    if output.is_dir() or is_stream(output) or not output.parent.is_dir():
        raise UsageError(f"-o {output}: name a file in a folder that exists")
    check_destination(output, force=force)


def pack_survey(output: Path, *, as_json: bool) -> None:
    """Writes the program that describes a host."""
    write_program(output)
    if as_json:
        print_json(_as_json(output, []))
    say(f"Wrote {output}. On the target, run: python3 {output.name} > host.json")


def pack_cells(
    targets: Sequence[str] | None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    output: Path,
    *,
    host: Path | None,
    label: str,
    shard: str | None,
    backend: str,
) -> list[PackedCell]:
    """Writes the bundle, for the host that the survey in the file `host` describes, or else for one like this."""
    host_platform()  # which refuses a host that cannot lock cells
    project = open_project(targets, selecting, script)
    survey = read_survey_file(host) if host else survey_this_host()
    with open_store() as store:
        executor = TargetExecutor(store, survey, label, backend)
        runner = CellRunner(store, executor, project.results, record=False)
        cells = select(project.matrix, project.selection, runner.catalog, shard)
        say(f"Packing {plural(len(cells), 'cell')}.")
        manifest = Packer(store, runner).write(cells, survey, label, output, project.results)
    return list(manifest.cells.values())


def report_bundle(
    output: Path, packed: Sequence[PackedCell], selecting: options.SelectFlags, *, as_json: bool
) -> ExitCode:
    """Says which cells will run, why the others will not, and what to do next."""
    if as_json:
        print_json(_as_json(output, packed))
    settled = [cell.record for cell in packed if not cell.job]
    reasons = Counter((record.status, record.reason or record.error) for record in settled)
    for (status, reason), count in reasons.items():
        say(f"{plural(count, 'cell')} will not run ({status}): {reason}")
    to_run = len(packed) - len(settled)
    say(f"Wrote {output}, {size(output.stat().st_size)}, with {plural(to_run, 'cell')} to run.")
    say(f"On the target, run: python3 {shlex.quote(output.name)} -o outcomes.zip")
    ingest = ["compatgrid", "ingest", "outcomes.zip", *given_options(selecting.file, selecting.results)]
    say(f"Then bring that file here, and run: {shlex.join(ingest)}")
    if any(record.status is Status.ERROR for record in settled):
        return ExitCode.BROKEN
    return ExitCode.OK


def _as_json(output: Path, packed: Sequence[PackedCell]) -> PackJson:
    cells = [_cell_json(cell) for cell in packed]
    return PackJson(file=str(output), bytes=output.stat().st_size, cells=cells)


def _cell_json(cell: PackedCell) -> PackedCellJson:
    record = cell.record
    outlook = "run" if cell.job else record.status
    return PackedCellJson(
        id=record.id, scenario=record.scenario, axes=record.axes, reason=record.reason, outlook=outlook
    )
