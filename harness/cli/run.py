"""`compatgrid run`."""

import typer

from harness.cli import options
from harness.cli.output import say
from harness.cli.viewing import print_grid
from harness.errors import ExitCode
from harness.text import plural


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

    \b
    Examples:
      compatgrid run --profile quick
      compatgrid run my_scenario --where 'torch<1.10' --backend local
      compatgrid run repro.py --axis python=3.9,3.10 --axis numpy=1.26.0..2.0.0 --with thinc==8.2.4
    """
    from harness.cli.progress import progress
    from harness.cli.project import open_project
    from harness.judge.known import apply_known
    from harness.pipeline.exit_code import conclude
    from harness.pipeline.runner import open_runner
    from harness.pipeline.shards import select
    from harness.run_context import RunContext

    project = open_project(targets, selecting)
    known, finished, interrupted, context = project.matrix.known, {}, False, RunContext()
    with open_runner(project.results, project.base_images, **vars(running), context=context) as runner:
        cells = select(project.matrix, project.selection, runner.catalog, shard)
        try:
            with progress(len(cells), context) as advance:
                for record in runner.measure_all(cells):
                    finished[record.id] = apply_known(record, known)
                    advance(finished[record.id])
        except KeyboardInterrupt:
            interrupted = True
    records = [finished[cell.id] for cell in cells if cell.id in finished]
    print_grid(records, known, as_json=as_json)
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
    say(f"{plural(len(cells), 'cell')} on the {records[0].backend} back end: {ran} run, {reused} reused. {why}")
    raise typer.Exit(code)
