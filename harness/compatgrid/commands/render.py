"""`compatgrid render`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from compatgrid.base.errors import ExitCode
from compatgrid.base.text import plural
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say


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
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write each cell's Dockerfile into images/.

    Each builds with plain Docker in the matrix file's folder. The Dockerfiles of cells that are no longer selected
    are removed. A file that you wrote, edited or renamed is never removed, and is overwritten only with --force.

    \b
    Examples:
      compatgrid render
      compatgrid render --check
      docker build -t cell -f images/tests-3f9a1c2e.Dockerfile . && docker run --rm cell
    """
    from compatgrid.base.stamps import Syntax, holds, is_unedited
    from compatgrid.commands.shared.workplace import open_project
    from compatgrid.dockerfiles.rendered import cell_dockerfile
    from compatgrid.matrix.expand import expand
    from compatgrid.resolve.catalog import open_catalog

    project = open_project(targets, options.SelectFlags(file=file, profiles=profile, where=where))
    with open_catalog() as catalog:
        cells = expand(project.matrix, project.selection, catalog, to_run=False)
    folder = output or project.results.parent / "images"
    wanted = {folder / _file_name(cell.id): cell_dockerfile(cell) for cell in cells}
    outdated = [path for path, text in wanted.items() if not holds(path, [text], Syntax.DOCKERFILE)]
    is_whole_matrix = not (targets or where)
    others = sorted(set(folder.glob("*.Dockerfile")) - wanted.keys()) if is_whole_matrix else []
    gone = [path for path in others if is_unedited(path)]
    stale = sorted([*gone, *outdated])
    if not check:
        _update(wanted, outdated, gone, force=force)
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
    say(f"{folder} holds {plural(len(wanted), 'Dockerfile')}; {len(stale)} changed.")
    theirs = [path for path in others if path not in gone]
    if theirs:
        say(f"Left {plural(len(theirs), 'other Dockerfile')} alone, such as {theirs[0].name}.")


def _file_name(cell_id: str) -> str:
    return re.sub(r"[^\w.-]", "_", cell_id) + ".Dockerfile"


def _update(wanted: dict[Path, str], outdated: list[Path], gone: list[Path], *, force: bool) -> None:
    """Writes and removes the files. If one of the user's is in the way, it changes nothing at all."""
    from compatgrid.base.destinations import WouldOverwrite, is_replaceable, write_text
    from compatgrid.base.stamps import Syntax, is_unedited

    in_the_way = [path for path in outdated if not is_replaceable(path)]
    if in_the_way and not force:
        raise WouldOverwrite(in_the_way[0], others=len(in_the_way) - 1, advice="rename it to keep it")
    for path in gone:
        path.unlink()
    for path, text in wanted.items():
        if path in outdated or not is_unedited(path):  # the right text may still lack its stamp
            write_text(path, [text], Syntax.DOCKERFILE, force=force)
