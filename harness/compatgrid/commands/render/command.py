"""`compatgrid render`."""

from pathlib import Path
from typing import Annotated

import typer

from compatgrid.base.errors import ExitCode
from compatgrid.base.json_model import JsonModel
from compatgrid.base.text import plural
from compatgrid.commands.render.images_folder import ImagesFolder
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say
from compatgrid.commands.shared.workplace import open_project
from compatgrid.matrix.expand import expand
from compatgrid.resolve.catalog import open_catalog


class RenderedFiles(JsonModel):
    files: list[str]
    stale: list[str]  # those that were changed or removed, or with --check that are out of date


def command(
    *,
    targets: options.Targets = None,
    file: options.File = None,
    results: options.Results = None,
    profile: options.Profiles = None,
    where: options.Where = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The folder to write to.  [default: images, beside the matrix file]"),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if the folder is out of date.")
    ] = False,
    force: options.Force = False,
    backend: options.Backend = options.BackendChoice.AUTO,
    as_json: options.Json = False,
) -> None:
    """Write each cell's Dockerfile into images/.

    Each installs the versions that its cell last had, and builds with plain Docker in the matrix file's folder.
    A cell that has not run is resolved first. The Dockerfiles of cells that are no longer selected are removed.
    A file that you wrote, edited or renamed is never removed, and is overwritten only with --force.

    \b
    Examples:
      compatgrid render
      compatgrid render --check
      docker build -t cell -f images/tests-3f9a1c2e.Dockerfile . && docker run --rm cell
    """
    project = open_project(targets, options.SelectFlags(file=file, results=results, profiles=profile, where=where))
    with open_catalog() as catalog:
        cells = expand(project.matrix, project.selection, catalog, to_run=False)
    folder = output or (file or Path()).parent / "images"
    images = ImagesFolder(folder, cells, project.matrix.blocks, is_whole_matrix=not (targets or where))

    stale = images.stale() if check else images.update(project.results, backend, force=force)
    if as_json:
        print_json(RenderedFiles(files=list(map(str, images.cells)), stale=list(map(str, stale))))
    if check and stale:
        count = plural(len(stale), "file")
        say(f"{folder} is out of date in {count}, such as {stale[0].name}; run `compatgrid render`")
        raise typer.Exit(ExitCode.NEWS)
    if check:
        return
    say(f"{folder} holds {plural(len(images.cells), 'Dockerfile')}; {len(stale)} changed.")
    if images.users_own:
        say(f"Left {plural(len(images.users_own), 'other Dockerfile')} alone, such as {images.users_own[0].name}.")
