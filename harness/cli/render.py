"""`compatgrid render`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli.output import print_json, say
from harness.errors import ExitCode
from harness.text import plural

OURS = "rendered by compatgrid"


def command(
    targets: options.Targets = None,
    file: options.File = None,
    profile: options.Profiles = None,
    where: options.Where = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The folder to write to.  [default: images, beside the matrix file]"),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if the folder is out of date.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write each cell's Dockerfile into images/.

    Each builds with plain Docker in the matrix file's folder. The Dockerfiles of cells that are no longer selected
    are removed. Files that compatgrid did not write are left alone.

    \b
    Examples:
      compatgrid render
      compatgrid render --check
      docker build -t cell -f images/tests-3f9a1c2e.Dockerfile . && docker run --rm cell
    """
    from harness.cache import remember_written
    from harness.cli.project import open_project
    from harness.digests import file_digest
    from harness.execute.docker.rendered import cell_dockerfile
    from harness.matrix.expand import expand
    from harness.resolve.catalog import open_catalog

    project = open_project(targets, options.SelectFlags(file=file, profiles=profile, where=where))
    with open_catalog() as catalog:
        cells = expand(project.matrix, project.selection, catalog, to_run=False)
    folder = output or project.results.parent / "images"
    wanted = {folder / (re.sub(r"[^\w.-]", "_", cell.id) + ".Dockerfile"): cell_dockerfile(cell) for cell in cells}
    present = {path: path.read_text("utf-8", "replace") for path in folder.glob("*.Dockerfile")}
    gone = [] if targets or where else [path for path, text in present.items() if path not in wanted and OURS in text]
    stale = sorted([*gone, *(path for path, text in wanted.items() if present.get(path) != text)])
    if as_json:
        print_json({"files": list(map(str, wanted)), "stale": list(map(str, stale))})
    if check:
        if stale:
            say(
                f"{folder} is out of date in {plural(len(stale), 'file')}, such as {stale[0].name};"
                " run `compatgrid render`"
            )
            raise typer.Exit(ExitCode.NEWS)
        return
    folder.mkdir(parents=True, exist_ok=True)
    for path in stale:
        if path in wanted:
            path.write_text(wanted[path], "utf-8")
            remember_written(file_digest(path))
        else:
            path.unlink()
    say(f"{folder} holds {plural(len(wanted), 'Dockerfile')}; {len(stale)} changed.")
