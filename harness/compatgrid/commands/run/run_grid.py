"""The steps of `run`: select the cells, measure them, print their grid and sum up."""

import shlex
from collections.abc import Sequence

from compatgrid.base.errors import ExitCode, Interrupted, UsageError
from compatgrid.base.run_context import RunContext
from compatgrid.base.text import plural
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.progress import progress
from compatgrid.commands.shared.viewing import given_options, print_grid
from compatgrid.commands.shared.workplace import open_project, split_arguments
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.model.arguments import drops_arguments
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.rerun import fix_command
from compatgrid.pipeline.cell_runner import CellRunner, open_runner
from compatgrid.pipeline.exit_code import conclude
from compatgrid.pipeline.nights import Share
from compatgrid.pipeline.shards import is_one_of_several, select


def run_grid(
    words: Sequence[str],
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    running: options.RunFlags,
    *,
    shard: str | None,
    share: Share,
    require_gpu: bool,
    require_card: bool,
    as_json: bool,
) -> ExitCode:
    """Runs the selected cells. `words` are the targets, and after `--` the scenario's arguments."""
    targets, arguments = split_arguments(words)
    project = open_project(targets, selecting, script, takes_arguments=True)
    known = project.matrix.known
    context = RunContext()
    with open_runner(project.results, project.base_images, **vars(running), context=context) as runner:
        cells = select(project.matrix, project.selection, runner.catalog, shard, share)
        if arguments:
            cells = _with_arguments(cells, arguments)
        records, interrupted = _measure(cells, runner, known, context)

    print_grid(records, known, as_json=as_json)
    if interrupted:
        return _report_interruption(cells, records, context)
    if not cells:
        say(f"Shard {shard} holds no cell." if shard else f"Night {share} holds no cell.")
        return ExitCode.OK
    code, why = conclude(
        cells,
        records,
        require_gpu=require_gpu,
        require_card=require_card,
        unrecorded=runner.unrecorded,
        is_shard=is_one_of_several(shard) or share.is_one_of_several,
    )
    say(f"{_tally(cells, records)} {why}")
    if arguments:
        show = shlex.join(["compatgrid", "show", records[0].id, *given_options(selecting.file, selecting.results)])
        say(f"This was a partial run, which changes no report. For its log: {show}")
    else:
        _point_to_fix(cells, records, targets, selecting)
    return code


def _point_to_fix(
    cells: Sequence[Cell], records: Sequence[Record], targets: Sequence[str], selecting: options.SelectFlags
) -> None:
    """Gives the command for the first failure that was not expected."""
    expected = {cell.id: cell.settings.expect for cell in cells}
    is_script = any(target.endswith(".py") for target in targets)
    for record in records:
        if record.status is Status.FAIL and record.status not in expected[record.id]:
            command = fix_command(record, is_script=is_script, options=given_options(selecting.file, selecting.results))
            if command:
                say(f"To find versions that work: {command}")
            return


def _with_arguments(cells: Sequence[Cell], arguments: tuple[str, ...]) -> list[Cell]:
    """Gives each cell the arguments. Refuses a command whose shell would drop them."""
    for cell in cells:
        if drops_arguments(cell.scenario.command):
            raise UsageError(
                f"the command of {cell.scenario.name} runs through a shell, which would drop the arguments;"
                " say where they go, as in [sh, -c, 'make && pytest {args:tests}']"
            )
    return [cell.with_arguments(arguments) for cell in cells]


def _measure(
    cells: Sequence[Cell], runner: CellRunner, known: Sequence[Known], context: RunContext
) -> tuple[list[Record], bool]:
    """Returns the records of the cells that finished, in the cells' order, and whether the run was interrupted."""
    finished = {}
    interrupted = False
    try:
        with progress(len(cells), context) as advance:
            for record in runner.measure_all(cells):
                finished[record.id] = apply_known(record, known)
                advance(finished[record.id])
    except (KeyboardInterrupt, Interrupted):
        interrupted = True
    records = [finished[cell.id] for cell in cells if cell.id in finished]
    return records, interrupted


def _report_interruption(cells: Sequence[Cell], records: Sequence[Record], context: RunContext) -> ExitCode:
    """Says how far the run got before a failure or the user stopped it."""
    done = f"{len(records)} of {plural(len(cells), 'cell')}"
    if context.failure:
        say(f"compatgrid: {context.failure}")
        say(f"The results of {done} are kept. Run again to do the rest.")
        return ExitCode.BROKEN
    say(f"Interrupted after {done}. Run again to do the rest.")
    return ExitCode.INTERRUPTED


def _tally(cells: Sequence[Cell], records: Sequence[Record]) -> str:
    """Says where the cells ran, and how many were reused."""
    fresh = [record for record in records if not record.cached]
    reused = len(records) - len(fresh)
    ran = sum(record.executed for record in fresh)
    # The workers of reused results count only if nothing ran.
    counted = fresh if ran else records
    workers = {record.host for record in counted if record.host}
    where = f"the {records[0].backend} back end"
    if workers:
        where = plural(len(workers), "worker")
    return f"{plural(len(cells), 'cell')} on {where}: {ran} run, {reused} reused."
