"""`compatgrid downstream`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from compatgrid.backends.choose import for_strangers
from compatgrid.base.destinations import check_destination
from compatgrid.base.errors import ExitCode
from compatgrid.commands.downstream.dependent_facts import downstream_facts
from compatgrid.commands.downstream.dependents import DependentTester
from compatgrid.commands.downstream.question import read_request
from compatgrid.commands.shared import options, viewing
from compatgrid.commands.shared.formats import (
    Format,
    choose_format,
    format_of_file,
    format_option,
    write_output,
)
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.adhoc import read_selection, read_settings
from compatgrid.model.record import timestamp
from compatgrid.output import downstream_words
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.page import render_page
from compatgrid.output.public import without_secrets
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.pipeline.cell_runner import open_runner
from compatgrid.results.downstream_facts import DownstreamFacts, Effect
from compatgrid.results.stored_studies import StoredDownstream

FORMATS = (Format.TERMINAL, Format.MARKDOWN, Format.HTML, Format.JSON)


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
        Format | None, format_option(FORMATS, "The output format. Use markdown for a comment on a pull request.")
    ] = None,
    outputs: Annotated[
        list[Path] | None, Option("-o", "--output", metavar="PATH", help="Also write a .md, .html or .json file.")
    ] = None,
    force: options.Force = False,
    file: options.File = None,
    results: options.Results = None,
    where: options.Where = None,
    axes: options.Axes = None,
    setting_flags: options.SettingFlags,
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
    form = choose_format(FORMATS, form, as_json=as_json)
    formats = {output: format_of_file(FORMATS, output) for output in outputs or ()}
    for output in formats:
        check_destination(output, force=force)
    logging.getLogger("compatgrid.project").setLevel(logging.ERROR)  # its advice is for a project's own maintainer

    matrix = optional_matrix(file)
    folder = results_folder(file, results)
    settings = read_settings(setting_flags.settings)
    selection = read_selection(None, None, where, {})
    request = read_request(matrix, package, baseline, candidate, dependents or (), axes or (), settings)
    how: dict[str, Any] = vars(running) | {"backend": for_strangers(running.backend)}
    with open_runner(folder, request.base_images, **how) as runner:
        if runner.backend == "local":
            say(
                "Warning: these are other people's tests, and the local back end runs them as you,"
                " with access to your files and network."
            )
        tried = DependentTester(runner, request, folder, confirm).run(selection.where)
    found = downstream_facts(request, tried)
    if any(dependent.baseline and dependent.baseline.is_verdict for dependent in tried):
        StoredDownstream(time=timestamp("microseconds"), facts=found).save(folder)

    write_output(_render(found, form, None), None, form)
    for output, its_format in formats.items():
        write_output(_render(found, its_format, output), output, its_format, force=force)
    raise Exit(_exit_code(found))


def _render(found: DownstreamFacts, form: Format, output: Path | None) -> str:
    if form is Format.JSON:
        return found.to_text() + "\n"
    if form is Format.MARKDOWN:
        return without_secrets(to_markdown(downstream_words.comment_document(found))) + "\n"
    if form is Format.HTML:
        return render_page("downstream.html", found=found, words=downstream_words)
    return to_terminal(downstream_words.whole_document(found), viewing.screen(output)) + "\n"


def _exit_code(found: DownstreamFacts) -> ExitCode:
    outcomes = {dependent.outcome for dependent in found.dependents}
    if Effect.BROKEN in outcomes:
        return ExitCode.NEWS
    if Effect.ERROR in outcomes or Effect.UNAFFECTED not in outcomes:
        return ExitCode.BROKEN
    return ExitCode.OK
