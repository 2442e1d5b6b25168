"""`compatgrid run`."""

import typer

from compatgrid.commands.run.run_grid import LoopFlags, run_grid
from compatgrid.commands.shared import options
from compatgrid.commands.shared.night_share import read_share


def command(
    *,
    targets: options.Targets = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    shard: options.Shard = None,
    night: options.NightFlags,
    running: options.RunFlags,
    loop: LoopFlags,
    require_gpu: options.RequireGpu = False,
    require_card: options.RequireCard = False,
    as_json: options.Json = False,
) -> None:
    """Run cells and print their grid.

    Words after -- go to the command or the script. With those or with --failed, the run is partial, and never
    stands as a cell's verdict.

    \b
    Examples:
      compatgrid run --profile quick
      compatgrid run my_scenario --where 'torch<1.10' --backend local
      compatgrid run tests -- -k name
      compatgrid run --failed -x -v
      compatgrid run repro.py --axis python=3.9,3.10 --axis numpy=1.26.0..2.0.0 --with thinc==8.2.4
    """
    code = run_grid(
        targets or (),
        selecting,
        script,
        running,
        loop,
        shard=shard,
        share=read_share(night),
        require_gpu=require_gpu,
        require_card=require_card,
        as_json=as_json,
    )
    raise typer.Exit(code)
