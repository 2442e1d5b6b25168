"""`compatgrid init`."""

import os
import shlex
from typing import Annotated, Literal

from typer import Option

from compatgrid.base.destinations import replace_file
from compatgrid.base.errors import UsageError
from compatgrid.base.json_model import JsonModel
from compatgrid.commands.init.readers import READERS
from compatgrid.commands.init.starter import first_files
from compatgrid.commands.init.workflow import workflow_path
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say
from compatgrid.commands.shared.workplace import DEFAULT_FILE


class InitJson(JsonModel):
    version: int = 1
    written: list[str]
    kept: list[str]  # the files that were there already


def command(
    file: options.File = None,
    workflow: Annotated[bool, Option("--workflow", help="Also write a GitHub workflow that runs it.")] = False,
    source: Annotated[
        Literal["tox", "nox", "hatch", "workflow", "metadata"] | None,
        Option("--from", help="Where to take the tests and their matrix from. By default, the first that has any."),
    ] = None,
    tox: Annotated[
        bool, Option("--tox/--no-tox", help="Follow the project's tox configuration, if it has one.")
    ] = True,
    force: Annotated[bool, Option("--force", help="Replace the files that are there already.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write a first matrix file for the project in this folder. Without --force, nothing is overwritten.

    It tries the project's tests on each supported Python, and with the oldest and the newest allowed release
    of each dependency. If tox, nox, hatch or a GitHub workflow runs the tests, it takes the commands and the
    combinations from there. To ask nox or hatch, it runs the project's noxfile or configuration.

    \b
    Examples:
      compatgrid init && compatgrid run
      compatgrid init --from nox
      compatgrid init --workflow
      compatgrid init -f packages/core/matrix.yaml
    """
    matrix = file or DEFAULT_FILE
    workflow_file = workflow_path(matrix) if workflow else None
    wanted = [str(path) for path in (matrix, workflow_file) if path]
    kept = [name for name in wanted if os.path.lexists(name) and not force]
    if kept == wanted:
        raise UsageError(
            f"{' and '.join(kept)} would be overwritten; name another with -f, or give --force to replace it"
        )
    files = first_files(matrix, workflow_file, tools=_tools_to_ask(source, tox=tox), force=force)
    for path, text in files.items():
        replace_file(path, [text.encode()])  # with no stamp, since it is there to be edited

    written = [str(path) for path in files]
    if as_json:
        print_json(InitJson(written=written, kept=kept))
    for name in kept:
        say(f"Kept {name} as it is.")
    say(f"Wrote {', '.join(written)}.")
    next_step = ["compatgrid", "run"]
    if file:
        next_step += ["-f", str(file)]
    say(f"Next: {shlex.join(next_step)}")


def _tools_to_ask(source: str | None, *, tox: bool) -> list[str]:
    if source == "tox" and not tox:
        raise UsageError("--from tox and --no-tox contradict each other; give one of them")
    if source:
        return [tool for tool in READERS if tool == source]
    return [tool for tool in READERS if tox or tool != "tox"]
