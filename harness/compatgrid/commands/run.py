"""`compatgrid run`."""

import re
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from compatgrid.base.errors import ExitCode, Interrupted, UsageError
from compatgrid.base.text import plural
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.viewing import given_options, print_grid

if TYPE_CHECKING:
    from compatgrid.model.cell import Scenario


def command(
    *,
    targets: options.Targets = None,
    selecting: options.SelectFlags,
    shard: options.Shard = None,
    running: options.RunFlags,
    require_gpu: options.RequireGpu = False,
    require_card: options.RequireCard = False,
    as_json: options.Json = False,
) -> None:
    """Run cells and print their grid.

    Words after -- go to the command or the script. Such a partial run never stands as a cell's verdict.

    \b
    Examples:
      compatgrid run --profile quick
      compatgrid run my_scenario --where 'torch<1.10' --backend local
      compatgrid run tests -- -k name
      compatgrid run repro.py --axis python=3.9,3.10 --axis numpy=1.26.0..2.0.0 --with thinc==8.2.4
    """
    from compatgrid.base.run_context import RunContext
    from compatgrid.commands.shared.progress import progress
    from compatgrid.commands.shared.workplace import open_project, split_arguments
    from compatgrid.judge.known import apply_known
    from compatgrid.pipeline.cell_runner import open_runner
    from compatgrid.pipeline.exit_code import conclude
    from compatgrid.pipeline.shards import select

    names, arguments = split_arguments(targets or ())
    project = open_project(names, selecting, takes_arguments=True)
    known, finished, interrupted, context = project.matrix.known, {}, False, RunContext()
    with open_runner(project.results, project.base_images, **vars(running), context=context) as runner:
        cells = select(project.matrix, project.selection, runner.catalog, shard)
        if arguments:
            _check_takes_arguments(cell.scenario for cell in cells)
            cells = [cell.with_arguments(arguments) for cell in cells]
        try:
            with progress(len(cells), context) as advance:
                for record in runner.measure_all(cells):
                    finished[record.id] = apply_known(record, known)
                    advance(finished[record.id])
        except (KeyboardInterrupt, Interrupted):
            interrupted = True
    records = [finished[cell.id] for cell in cells if cell.id in finished]
    print_grid(records, known, as_json=as_json)
    if interrupted and context.failure:
        say(f"compatgrid: {context.failure}")
        say(f"The results of {len(records)} of {plural(len(cells), 'cell')} are kept. Run again to do the rest.")
        raise typer.Exit(ExitCode.BROKEN)
    if interrupted:
        say(f"Interrupted after {len(records)} of {plural(len(cells), 'cell')}. Run again to do the rest.")
        raise typer.Exit(ExitCode.INTERRUPTED)
    if not cells:
        say(f"Shard {shard} holds no cell.")
        return
    reused, ran = sum(r.cached for r in records), sum(r.executed and not r.cached for r in records)
    code, why = conclude(
        cells, records, require_gpu=require_gpu, require_card=require_card, unrecorded=runner.unrecorded
    )
    workers = {record.host for record in records if record.host and not (ran and record.cached)}
    where = plural(len(workers), "worker") if workers else f"the {records[0].backend} back end"
    say(f"{plural(len(cells), 'cell')} on {where}: {ran} run, {reused} reused. {why}")
    if arguments:
        show = shlex.join(["compatgrid", "show", records[0].id, *given_options(selecting.file, selecting.results)])
        say(f"This was a partial run, which changes no report. For its log: {show}")
    raise typer.Exit(code)


def _check_takes_arguments(scenarios: Iterable["Scenario"]) -> None:
    for scenario in scenarios:
        line = " ".join(scenario.command)
        if re.match(r"(\S*/)?(ba|da)?sh (-\w+ )*-\w*c ", line) and not re.search(r"\$\{?[@*\d]", line):
            raise UsageError(
                f"the command of {scenario.name} runs through a shell, which would drop the arguments;"
                """ write it as [sh, -c, 'pytest "$@"', sh]"""
            )
