"""`compatgrid pack`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.base.text import plural, size
from compatgrid.commands.shared import options, viewing
from compatgrid.commands.shared.printing import print_json, say


def command(
    *,
    targets: options.Targets = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="The file to write.  [default: job.pyz]")
    ] = None,
    force: viewing.Force = False,
    survey: Annotated[
        bool, Option("--survey", help="Write a program that describes the target host, instead of a bundle.")
    ] = False,
    host: Annotated[
        Path | None,
        Option(
            "--host",
            metavar="FILE",
            help="The survey's output from the target.  [default: assume a host like this one]",
        ),
    ] = None,
    label: Annotated[
        str | None,
        Option("--label", metavar="NAME", help="The name to record as the cells' `host`.  [default: the file's name]"),
    ] = None,
    selecting: options.SelectFlags,
    shard: options.Shard = None,
    backend: Annotated[
        options.BackendChoice,
        Option(
            "--backend",
            envvar="COMPATGRID_BACKEND",
            help="The back end for source builds and `setup`, which run on this machine.",
        ),
    ] = options.BackendChoice.AUTO,
    as_json: options.Json = False,
) -> None:
    """Write one file that runs cells with no network.

    The target needs only Python 3.8 or later. `ingest` records the outcomes that come back.

    \b
    Example:
      compatgrid pack --survey -o survey.pyz       # on the target: python3 survey.pyz > host.json
      compatgrid pack --host host.json -o job.pyz  # on the target: python3 job.pyz -o outcomes.zip
      compatgrid ingest outcomes.zip
    """
    from compatgrid.backends.bundle.archive import write_program
    from compatgrid.base.destinations import check_destination, is_stream
    from compatgrid.commands.pack.packing import Packer
    from compatgrid.commands.pack.surveyed_host import TargetExecutor, read_survey_file
    from compatgrid.commands.shared.workplace import open_project
    from compatgrid.model.status import Status
    from compatgrid.model.target import host_platform
    from compatgrid.pipeline.cell_runner import CellRunner
    from compatgrid.pipeline.shards import select
    from compatgrid.standalone.survey import survey as survey_this_host
    from compatgrid.store.store import open_store

    output = output or Path("survey.pyz" if survey else "job.pyz")
    if output.is_dir() or is_stream(output) or not output.parent.is_dir():
        raise UsageError(f"-o {output}: name a file in a folder that exists")
    check_destination(output, force=force)
    if survey:
        if targets or host or shard or selecting != options.SelectFlags():
            raise UsageError("--survey packs no cells; give it only -o, and select cells once you have host.json")
        write_program(output)
        if as_json:
            print_json({"version": 1, "file": str(output), "bytes": output.stat().st_size, "cells": []})
        say(f"Wrote {output}. On the target, run: python3 {output.name} > host.json")
        return

    host_platform()  # which refuses a host that cannot lock cells
    project, label = open_project(targets, selecting), label or output.stem
    target = read_survey_file(host) if host else survey_this_host()
    with open_store() as store:
        runner = CellRunner(store, TargetExecutor(store, target, label, backend), project.results, record=False)
        cells = select(project.matrix, project.selection, runner.catalog, shard)
        say(f"Packing {plural(len(cells), 'cell')}.")
        packed = Packer(store, runner).write(cells, target, label, output, project.results).cells.values()

    settled, count = [cell.record for cell in packed if not cell.job], output.stat().st_size
    if as_json:
        listed = [
            {name: getattr(cell.record, name) for name in ("id", "scenario", "axes", "reason")}
            | {"outlook": "run" if cell.job else cell.record.status}
            for cell in packed
        ]
        print_json({"version": 1, "file": str(output), "bytes": count, "cells": listed})
    for (status, reason), times in Counter((r.status, r.reason or r.error) for r in settled).items():
        say(f"{plural(times, 'cell')} will not run ({status}): {reason}")
    say(f"Wrote {output}, {size(count)}, with {plural(len(packed) - len(settled), 'cell')} to run.")
    say(f"On the target, run: python3 {output.name} -o outcomes.zip")
    if any(record.status is Status.ERROR for record in settled):
        raise Exit(ExitCode.BROKEN)
