"""`compatgrid map`"""

from typing import Annotated

from typer import Exit, Option

from compatgrid.base.text import plural
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say
from compatgrid.commands.shared.viewing import print_grid
from compatgrid.commands.shared.workplace import open_project
from compatgrid.judge.known import apply_known
from compatgrid.matrix.expand import expand
from compatgrid.output.json_report import CellsJson
from compatgrid.pipeline.cell_runner import open_runner
from compatgrid.pipeline.exit_code import conclude


class MapJson(CellsJson):
    runs: int
    audits: int
    surprises: int  # audits that did not end as inferred


def command(
    *,
    targets: options.Targets = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    audits: Annotated[
        int, Option(min=0, metavar="N", help="Audit inferred cells by running them, until N in a row end as inferred.")
    ] = 0,
    seed: Annotated[int, Option(min=0, metavar="N", help="The random seed that chooses the cells to audit.")] = 0,
    running: options.RunFlags,
    require_gpu: options.RequireGpu = False,
    as_json: options.Json = False,
) -> None:
    """Chart whole ranges of releases with few runs.

    Every cell is resolved, so conflicts are exact. It runs the cells where passing turns to failing, infers the rest,
    and runs a sample of those to audit them. Inferred cells are marked, and are never stored.

    \b
    Examples:
      compatgrid map repro.py --axis flask=2.0.0..3.0.0 --axis werkzeug=2.0.0..3.0.0
      compatgrid map my_scenario --where python=3.11 --audits 50
    """
    # It loads numpy, which is slow to import and starts threads. Only a real map should pay for that.
    from compatgrid.commands.map.mapping import map_cells

    project = open_project(targets, selecting, script)
    with open_runner(project.results, project.base_images, **vars(running)) as runner:
        selected = expand(project.matrix, project.selection, runner.catalog)
        found = map_cells(runner, selected, seed=seed, audits=audits)
    records = [apply_known(record, project.matrix.known) for record in found.records]
    if as_json:
        print_json(MapJson(cells=records, runs=found.runs, audits=found.audits, surprises=found.surprises))
    else:
        print_grid(records, project.matrix.known, as_json=False)
    measured = [record for record in records if not record.inferred]
    code, why = conclude(selected, measured, require_gpu=require_gpu, unrecorded=runner.unrecorded)
    reused = sum(record.cached for record in records)
    inferred = len(records) - len(measured)
    say(
        f"{plural(len(records), 'cell')}: {plural(found.runs, 'run')}, {reused:,} reused,"
        f" {inferred:,} inferred;"
        f" {plural(found.audits, 'audit')} found {plural(found.surprises, 'wrong inference')}. {why}"
    )
    raise Exit(code)
