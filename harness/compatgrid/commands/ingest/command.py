"""`compatgrid ingest`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from compatgrid.base.errors import ExitCode
from compatgrid.base.text import plural
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say, write_line
from compatgrid.commands.shared.viewing import screen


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
    from compatgrid.base.cache import Cache, cache_root
    from compatgrid.commands.ingest.judge_outcomes import judge_file, record_new
    from compatgrid.commands.shared.workplace import optional_matrix, results_folder
    from compatgrid.judge.known import apply_known
    from compatgrid.model.record import FORMAT_VERSION
    from compatgrid.output.entries import ReportCell
    from compatgrid.output.selected import defined_cells
    from compatgrid.output.terminal import terminal_entries
    from compatgrid.pipeline.exit_code import conclude
    from compatgrid.results.definition import CurrentDefinitions
    from compatgrid.results.history import history_key
    from compatgrid.results.recipes import cell_of
    from compatgrid.results.record_writer import RecordWriter

    matrix, folder = optional_matrix(file), results_folder(file, results)
    known = matrix.known if matrix else ()
    with Cache(cache_root()) as cache:
        bundles = [judge_file(path, folder, cache, packed_elsewhere=packed_elsewhere) for path in outcomes]
    writer = RecordWriter(folder)
    pairs = [pair for bundle in bundles for pair in record_new(bundle, writer)]
    newest = {history_key(record): record for record, _ in sorted(pairs, key=lambda pair: pair[0].recorded)}
    records = [apply_known(newest[key], known) for key in dict.fromkeys(history_key(record) for record, _ in pairs)]
    defined, definitions = defined_cells(records, matrix), CurrentDefinitions(folder)
    entries = []
    for record in records:
        entries.append(ReportCell(record=record, edited=definitions.changes(record, defined.get(record.id))))
    if as_json:
        cells_and_marks = [entry.record.to_json() | {"stale": entry.stale, "edited": entry.edited} for entry in entries]
        print_json({"version": FORMAT_VERSION, "cells": cells_and_marks})
    elif entries:
        write_line(terminal_entries(entries, known, screen()), sys.stdout)
    if stale := [entry for entry in entries if entry.stale]:
        scenarios = ", ".join(sorted({entry.record.scenario for entry in stale}))
        inputs = ", ".join(sorted({name for entry in stale for name in entry.edited}))
        say(f"The inputs of {scenarios} have changed since packing ({inputs}), so those cells are stale.")

    cells = [cell_of(record, matrix.root if matrix else Path.cwd()) for record in records]
    new = sum(is_new for _, is_new in pairs)
    code, why = conclude(
        cells, records, require_gpu=require_gpu, require_card=require_card, unrecorded=writer.unrecorded
    )
    if unfinished := sum(bundle.unfinished for bundle in bundles):
        code = ExitCode.BROKEN
        why = f"There is no outcome yet for {plural(unfinished, 'cell')}; run the bundle again, and ingest again."
    before = f", and skipped {len(pairs) - new} already ingested" if new < len(pairs) else ""
    say(f"Recorded {plural(new, 'cell')}{before}. {why}")
    raise Exit(code)
