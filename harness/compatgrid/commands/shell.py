"""`compatgrid shell`."""

import shlex
import signal

import typer

from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.recorded import open_cell
from compatgrid.model.arguments import command_line


def command(
    cell: options.CellId,
    file: options.File = None,
    results: options.Results = None,
    backend: options.Backend = options.BackendChoice.AUTO,
    bake: options.Bake = False,
) -> None:
    """Open a shell inside a cell, with the versions that were recorded.

    \b
    Example:
      compatgrid shell tests-3f9a1c2e
    """
    with open_cell(cell, file, results, backend=backend, bake=bake) as (defined, job, _, executor):
        words = ["python", job.script] if job.script else command_line(job.command, job.arguments)
        say(f"You are inside {defined.id}. To run its scenario: {shlex.join(words)}")
        say("Leave with `exit`. Your changes are not kept.")
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what runs in the shell
        code = executor.shell(job)
    raise typer.Exit(code)
