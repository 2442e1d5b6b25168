"""`compatgrid ingest`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from harness.cli import options
from harness.cli.output import say
from harness.cli.viewing import print_grid
from harness.errors import ExitCode
from harness.text import plural


def command(
    outcomes: Annotated[list[Path], Argument(metavar="OUTCOMES.zip...", help="The outcome files that bundles wrote.")],
    file: options.File = None,
    results: options.Results = None,
    packed_elsewhere: Annotated[
        bool, Option("--packed-elsewhere", help="Accept outcomes of a bundle that was packed in another checkout.")
    ] = False,
    require_gpu: options.RequireGpu = False,
    require_card: options.RequireCard = False,
    as_json: options.Json = False,
) -> None:
    """Record the outcomes that a bundle from `pack` wrote on another host.

    It prints the grid and exits as `run` does. An outcome that was ingested before is not recorded again.

    \b
    Example:
      compatgrid ingest outcomes.zip
    """
    from harness.bundles.ingest import judge_file, record_new
    from harness.cache import Cache, cache_root
    from harness.cli.project import optional_matrix, results_folder
    from harness.judge.known import apply_known
    from harness.pipeline.exit_code import conclude
    from harness.results.definition import CurrentDefinitions
    from harness.results.recipes import cell_of
    from harness.results.writer import RecordWriter

    matrix, folder = optional_matrix(file), results_folder(file, results)
    known = matrix.known if matrix else ()
    with Cache(cache_root()) as cache:
        bundles = [judge_file(path, folder, cache, packed_elsewhere=packed_elsewhere) for path in outcomes]
    writer = RecordWriter(folder)
    pairs = [pair for bundle in bundles for pair in record_new(bundle, writer)]
    records = list({(record.id, record.card): apply_known(record, known) for record, _ in pairs}.values())
    print_grid(records, known, as_json=as_json)

    cells = [cell_of(record, matrix.root if matrix else Path.cwd()) for record in records]
    new, now = sum(is_new for _, is_new in pairs), CurrentDefinitions(folder)
    if edited := {cell.scenario.name for cell, record in zip(cells, records, strict=True) if now.changes(record, cell)}:
        say(f"The files of {', '.join(sorted(edited))} have changed since packing, so those cells are stale.")
    code, why = conclude(
        cells, records, require_gpu=require_gpu, require_card=require_card, unrecorded=writer.unrecorded
    )
    if unfinished := sum(bundle.unfinished for bundle in bundles):
        code = ExitCode.BROKEN
        why = f"There is no outcome yet for {plural(unfinished, 'cell')}; run the bundle again, and ingest again."
    before = f", and skipped {len(pairs) - new} already ingested" if new < len(pairs) else ""
    say(f"Recorded {plural(new, 'cell')}{before}. {why}")
    raise Exit(code)
