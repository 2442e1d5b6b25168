"""`compatgrid downstream`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from compatgrid.base.errors import UsageError
from compatgrid.base.text import dumps
from compatgrid.commands.shared import options, viewing
from compatgrid.commands.shared.printing import say


class DownstreamFormat(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    HTML = "html"
    JSON = "json"


SUFFIXES = {".txt": "terminal", ".md": "markdown", ".html": "html", ".json": "json"}


def command(
    *,
    package: Annotated[
        str | None, Argument(metavar="[PACKAGE]", help="The package whose release is tested.  [default: this project]")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="VALUE", help="The release to compare with.  [default: latest]")
    ] = None,
    candidate: Annotated[
        str | None,
        Option(metavar="VALUE", help="The release to test: a version, pre, a path or git+URL@ref.  [default: .]"),
    ] = None,
    dependents: Annotated[
        list[str] | None,
        Option(
            "--dependent", metavar="NAME[==VERSION]", help="A project that depends on the package. Can be repeated."
        ),
    ] = None,
    confirm: Annotated[
        int, Option(min=1, metavar="N", help="Rerun both releases N times where they differ, to rule out flakiness.")
    ] = 3,
    form: Annotated[
        DownstreamFormat, Option("--format", help="The output format. Use markdown for a comment on a pull request.")
    ] = DownstreamFormat.TERMINAL,
    outputs: Annotated[
        list[Path] | None, Option("-o", "--output", metavar="PATH", help="Also write a .md, .html or .json file.")
    ] = None,
    force: viewing.Force = False,
    selecting: options.SelectFlags,
    running: options.RunFlags,
    as_json: options.Json = False,
) -> None:
    """Try a release on the projects that depend on it.

    It runs each one's own tests with the baseline and with the candidate, and reports what newly fails.
    They run in Docker, or not at all, unless you ask for --backend local.

    \b
    Examples:
      compatgrid downstream --dependent flask --dependent cloup
      compatgrid downstream click --baseline 8.1.8 --candidate 8.2.0 --dependent click-plugins==1.1.1 -o comment.md
    """
    from compatgrid.backends.choose import for_strangers
    from compatgrid.base.destinations import check_destination
    from compatgrid.commands.downstream import summary as view
    from compatgrid.commands.downstream.dependents import DependentTester
    from compatgrid.commands.downstream.question import read_request
    from compatgrid.commands.shared.workplace import optional_matrix, results_folder
    from compatgrid.matrix.adhoc import read_selection, read_settings
    from compatgrid.pipeline.cell_runner import open_runner

    if as_json and form not in (DownstreamFormat.TERMINAL, DownstreamFormat.JSON):
        raise UsageError(f"--json and --format {form} ask for different things; keep one, or write the other with -o")
    if selecting.writer:
        raise UsageError("--writer goes with a script, as in: run load.py --writer save.py; drop it here")
    if selecting.profiles or selecting.cells:
        raise UsageError("--profile and --cell do not apply to downstream; select with --dependent or --where")
    for output in outputs or ():
        if output.suffix not in SUFFIXES:
            raise UsageError(f"-o {output}: end the name with {', '.join(SUFFIXES)}, which chooses the format")
        check_destination(output, force=force)
    logging.getLogger("compatgrid.project").setLevel(logging.ERROR)  # its advice is for a project's own maintainer
    matrix, folder = optional_matrix(selecting.file), results_folder(selecting.file, selecting.results)
    settings, where = read_settings(selecting.settings), read_selection(None, None, selecting.where, {}).where
    request = read_request(matrix, package, baseline, candidate, dependents or (), selecting.axes or (), settings)
    how: dict[str, Any] = vars(running) | {"backend": for_strangers(running.backend)}
    with open_runner(folder, request.base_images, **how) as runner:
        if runner.backend == "local":
            say(
                "Warning: these are other people's tests, and the local back end runs them as you,"
                " with access to your files and network."
            )
        found = DependentTester(runner, request, folder, confirm).run(where)
    if any(dependent.baseline and dependent.baseline.is_verdict for dependent in found.dependents):
        view.stored_summary(found).save(folder)

    def render(chosen: str, output: Path | None) -> str:
        if chosen == DownstreamFormat.TERMINAL:
            return view.terminal(found, viewing.screen(output))
        if chosen == DownstreamFormat.JSON:
            return dumps(found.to_json()) + "\n"
        return view.markdown(found) if chosen == DownstreamFormat.MARKDOWN else view.html(found)

    viewing.write(render(DownstreamFormat.JSON if as_json else form, None), None, form)
    for output in outputs or ():
        viewing.write(render(SUFFIXES[output.suffix], output), output, SUFFIXES[output.suffix], force=force)
    raise Exit(found.exit_code)
