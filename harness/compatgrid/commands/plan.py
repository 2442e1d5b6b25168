"""`compatgrid plan`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from compatgrid.base.text import plural, printable, size, without_credentials
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say, write_line

if TYPE_CHECKING:
    from compatgrid.model.cell import Cell
    from compatgrid.pipeline.costs import Cost

COSTS_UP_TO = 300


def command(
    *,
    targets: options.Targets = None,
    selecting: options.SelectFlags,
    shard: options.Shard = None,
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
    """
    from compatgrid.commands.shared.workplace import open_project
    from compatgrid.pipeline.shards import github_jobs, select
    from compatgrid.resolve.catalog import open_catalog

    project = open_project(targets, selecting)
    with open_catalog() as catalog:
        cells = select(project.matrix, project.selection, catalog, shard)
    if github:
        print_json({"include": github_jobs(cells, github)})
        return
    found: dict[str, Cost] = {}
    if costs or (costs is None and len(cells) <= COSTS_UP_TO):
        from compatgrid.pipeline.cell_runner import open_runner

        with open_runner(project.results, project.base_images, backend=backend) as runner:
            found = runner.estimate(cells)
    download = sum({name: count for cost in found.values() for name, count in cost.downloads.items()}.values())
    if as_json:
        listed = [_as_json(cell, found.get(cell.id)) for cell in cells]
        print_json({"version": 1, "cells": listed, "download_bytes": download if found else None})
        return
    width = max((len(cell.id) for cell in cells), default=0)
    write_line(printable("\n".join(_as_line(cell, found.get(cell.id), width) for cell in cells)), sys.stdout)
    if not found:
        say(f"{plural(len(cells), 'cell')}. Add --costs to resolve them and see what they would download.")
        return
    to_run = [cost for cost in found.values() if cost.outlook == "run"]
    builds = sorted({source for cost in to_run for source in cost.builds})
    building = f", and to build from source: {', '.join(builds)}" if builds else ""
    say(f"{plural(len(cells), 'cell')}, {len(to_run)} to run. To download: {size(download)}{building}.")


def _as_json(cell: "Cell", cost: "Cost | None") -> dict[str, Any]:
    axes = {axis: without_credentials(value) for axis, value in cell.axes.items()}
    data = {"id": cell.id, "scenario": cell.scenario.name, "axes": axes, "probe": cell.probe}
    if cost is None:
        return data
    return data | {
        "outlook": cost.outlook,
        "reason": cost.reason,
        "download_bytes": sum(cost.downloads.values()),
        "builds": cost.builds,
    }


def _as_line(cell: "Cell", cost: "Cost | None", width: int) -> str:
    axes = without_credentials(" ".join(f"{axis}={value}" for axis, value in cell.axes.items()).replace("\n", " "))
    if cost is None:
        return f"{cell.id:{width}}  {axes}"
    download = f"needs {size(sum(cost.downloads.values()))}" if cost.downloads else None
    note = (cost.reason or download or "").partition("\n")[0]
    return f"{cell.id:{width}}  {cost.outlook:11}  {axes}" + (f"  ({note[:100]})" if note else "")
