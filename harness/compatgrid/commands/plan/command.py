"""`compatgrid plan`."""

from typing import Annotated

import typer

from compatgrid.commands.plan import planning
from compatgrid.commands.shared import options
from compatgrid.commands.shared.night_share import read_share
from compatgrid.commands.shared.workplace import open_project

COSTS_UP_TO = 300


def command(
    *,
    targets: options.Targets = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    shard: options.Shard = None,
    night: options.NightFlags,
    backend: options.Backend = options.BackendChoice.AUTO,
    costs: Annotated[
        bool | None,
        typer.Option(
            "--costs/--no-costs",
            help=f"Resolve each cell, to show what it would download.  [default: up to {COSTS_UP_TO} cells]",
        ),
    ] = None,
    github: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=128,
            metavar="N",
            help="Print a job matrix for GitHub Actions, with at most N CPU and N GPU shards.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the cells, and what it would cost to run them.

    \b
    Examples:
      compatgrid plan --profile nightly
      compatgrid plan --profile published --github 4
      compatgrid plan --profile published --night 3/7 --shard 1/4
    """
    project = open_project(targets, selecting, script)
    cells = planning.select_cells(project, shard, read_share(night))
    if github:
        planning.print_github_jobs(cells, github)
        return
    if costs is None:
        costs = len(cells) <= COSTS_UP_TO
    estimates = planning.estimate_costs(project, cells, backend) if costs else {}
    if as_json:
        planning.print_plan_as_json(cells, estimates)
    else:
        planning.print_plan(cells, estimates)
