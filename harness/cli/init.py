"""`compatgrid init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from harness.cli import options
from harness.cli.output import print_json, say
from harness.errors import UsageError


def command(
    file: options.File = None,
    workflow: Annotated[bool, Option("--workflow", help="Also write a GitHub workflow that runs it.")] = False,
    tox: Annotated[
        bool, Option("--tox/--no-tox", help="Follow the project's tox configuration, if it has one.")
    ] = True,
    as_json: options.Json = False,
) -> None:
    """Write a first matrix file for the project in this folder. Nothing is overwritten.

    It tries the project's tests on each supported Python, and with the oldest and the newest allowed release
    of each dependency. If the project uses tox, it takes the commands and the combinations from there.

    \b
    Examples:
      compatgrid init && compatgrid run
      compatgrid init --workflow
      compatgrid init -f packages/core/matrix.yaml
    """
    from harness.adopt.starter import first_files
    from harness.adopt.workflow import workflow_path
    from harness.cli.project import DEFAULT_FILE

    matrix = file or DEFAULT_FILE
    wanted = [matrix, *([workflow_path(matrix)] if workflow else [])]
    kept = [path for path in wanted if os.path.lexists(path)]
    if kept == wanted:
        raise UsageError(f"{' and '.join(map(str, kept))} would be overwritten; move it away, or name another with -f")
    files = first_files(matrix, wanted[-1] if workflow else None, tox=tox)
    for path, text in files.items():
        _create(path, text)
    if as_json:
        print_json({"version": 1, "written": list(map(str, files)), "kept": list(map(str, kept))})
    for path in kept:
        say(f"Kept {path} as it is.")
    say(f"Wrote {', '.join(map(str, files))}.")
    say(f"Next: compatgrid run{f' -f {shlex.quote(str(file))}' if file else ''}")


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = path.open("x", encoding="utf-8")
        try:
            with stream:
                stream.write(text)
        except OSError:
            path.unlink()  # half a file would stop the next `init`
            raise
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
