"""The steps of `run`: select the cells, measure them, print their grid and sum up."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from compatgrid.base.errors import ExitCode, Interrupted
from compatgrid.base.run_context import RunContext
from compatgrid.base.text import plural
from compatgrid.commands.run.coverage_file import CoverageFile
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import say, write_line
from compatgrid.commands.shared.progress import progress
from compatgrid.commands.shared.viewing import given_options, print_grid, screen
from compatgrid.commands.shared.workplace import open_project, split_arguments
from compatgrid.grid_run.measuring import FailOn, GridRun, RunChoices
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.changes import Diff
from compatgrid.output.diffs import diff_document
from compatgrid.output.rerun import fix_command
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.pipeline.cell_runner import open_runner
from compatgrid.shares.nights import Share
from compatgrid.shares.shards import is_one_of_several, select


@dataclass(frozen=True, kw_only=True)
class LoopFlags:
    """The flags that only `run` has: how much it runs, what it shows, and when it fails."""

    exit_first: Annotated[
        bool,
        Option("-x", "--exit-first", help="Stop at the first cell that is not as expected. Last failures go first."),
    ] = False
    failed: Annotated[
        bool, Option("--failed", help="Run only the cells that last failed, and of a suite only the failed tests.")
    ] = False
    verbose: Annotated[bool, Option("-v", "--verbose", help="Show the scenario's output as it comes.")] = False
    coverage: Annotated[
        bool, Option("--coverage", help="Measure each cell with coverage.py, and combine the data into .coverage.")
    ] = False
    fail_on: Annotated[
        FailOn, Option("--fail-on", help="Exit 1 for any status outside `expect`, or only for a regression.")
    ] = FailOn.UNEXPECTED
    baseline: Annotated[
        Path | None,
        Option(
            "--baseline", metavar="DIR", help="The results that regressions are judged against.  [default: --results]"
        ),
    ] = None


def run_grid(
    words: Sequence[str],
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    running: options.RunFlags,
    loop: LoopFlags,
    *,
    shard: str | None,
    share: Share,
    require_gpu: bool,
    require_card: bool,
    as_json: bool,
) -> ExitCode:
    """Runs the selected cells. `words` are the targets, and after `--` the scenario's arguments."""
    targets, arguments = split_arguments(words)
    choices = RunChoices(
        arguments=arguments,
        failed=loop.failed,
        exit_first=loop.exit_first,
        fail_on=loop.fail_on,
        baseline=loop.baseline,
    )
    project = open_project(targets, selecting, script, takes_arguments=True)
    known = project.matrix.known
    where_files_are = given_options(selecting.file, selecting.results)
    coverage = CoverageFile(project.matrix.root) if loop.coverage else None
    context = RunContext()
    with open_runner(project.results, project.base_images, **vars(running), context=context) as runner:
        selected = select(project.matrix, project.selection, runner.catalog, shard, share)
        meter = runner.measure_coverage(coverage.settings) if coverage else None
        run = GridRun(runner, selected, known, choices, where_files_are)
        interrupted = _measure(run, context, verbose=loop.verbose)

    print_grid(run.records, known, as_json=as_json)
    if interrupted:
        return _report_interruption(run.cells, run.records, context)
    if not selected:
        say(f"Shard {shard} holds no cell." if shard else f"Night {share} holds no cell.")
        return ExitCode.OK
    if not run.cells:
        say("No cell failed in its last whole run, so none was run.")
        return ExitCode.OK
    if run.regressions and not as_json:
        _print_regressions(run)
    is_shard = is_one_of_several(shard) or share.is_one_of_several
    code, why = run.conclude(require_gpu=require_gpu, require_card=require_card, is_shard=is_shard)
    for warning in run.warnings():
        say(warning)
    say(f"{_tally(run.records)} {why}")
    if coverage and meter:
        say(coverage.write(run.cells, run.records, meter))
    if run.stopped_at:
        say(f"Stopped at {run.stopped_at.id}, with {plural(len(run.cells) - len(run.records), 'cell')} left.")
    if choices.is_partial:
        _point_to_log(run, where_files_are)
    elif not choices.is_gated:
        _point_to_fix(run.cells, run.records, targets, selecting)
    return code


def _print_regressions(run: GridRun) -> None:
    """Prints them as `diff` does, without its summary."""
    _, *causes = diff_document(Diff(changes=run.regressions, unchanged=0))
    write_line("\n" + to_terminal(causes, screen()), sys.stdout)


def _point_to_log(run: GridRun, where_files_are: Sequence[str]) -> None:
    """Gives the command that shows a partial run's log: that of a failure, if there is one."""
    failures = [record for record in run.records if record.error]
    shown = (failures or run.records)[0]
    show = shlex.join(["compatgrid", "show", shown.id, *where_files_are])
    say(f"This was a partial run, which changes no report. For its log: {show}")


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


def _measure(run: GridRun, context: RunContext, *, verbose: bool) -> bool:
    """Measures the cells, and shows the progress. Returns whether the run was interrupted."""
    try:
        with progress(len(run.cells), context, as_lines=verbose) as advance:
            for record in run.measure(show=say if verbose else None):
                advance(record)
    except (KeyboardInterrupt, Interrupted):
        return True
    return False


def _report_interruption(cells: Sequence[Cell], records: Sequence[Record], context: RunContext) -> ExitCode:
    """Says how far the run got before a failure or the user stopped it."""
    done = f"{len(records)} of {plural(len(cells), 'cell')}"
    if context.failure:
        say(f"compatgrid: {context.failure}")
        say(f"The results of {done} are kept. Run again to do the rest.")
        return ExitCode.BROKEN
    say(f"Interrupted after {done}. Run again to do the rest.")
    return ExitCode.INTERRUPTED


def _tally(records: Sequence[Record]) -> str:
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
    return f"{plural(len(records), 'cell')} on {where}: {ran} run, {reused} reused."
