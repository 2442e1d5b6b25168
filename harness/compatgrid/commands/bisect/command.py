"""`compatgrid bisect`"""

import shlex
import sys
from typing import Annotated, Any

from typer import Argument, Exit, Option

from compatgrid.backends.choose import for_strangers
from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_credentials
from compatgrid.commands.bisect.bisector import Bisector, SearchOptions
from compatgrid.commands.bisect.json_answer import json_answer
from compatgrid.commands.bisect.question import between_ends
from compatgrid.commands.bisect.result import Bisection
from compatgrid.commands.bisect.since_last_pass import since_last_pass
from compatgrid.commands.bisect.summary import bisection_document
from compatgrid.commands.bisect.unused_culprit import with_use_checked
from compatgrid.commands.downstream.dependent_suites import is_of_dependent
from compatgrid.commands.shared import options, viewing
from compatgrid.commands.shared.formats import Format, choose_format, format_option
from compatgrid.commands.shared.printing import say
from compatgrid.commands.shared.workplace import open_project, optional_matrix, results_folder
from compatgrid.matrix.adhoc import read_settings
from compatgrid.output.markup import fenced
from compatgrid.output.public import public_value, without_secrets
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.pipeline.cell_runner import open_runner

FORMATS = (Format.TERMINAL, Format.MARKDOWN)


def command(
    *,
    target: Annotated[str | None, Argument(metavar="[SCRIPT.py | SCENARIO | CELL]", show_default=False)] = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    over: Annotated[
        str | None,
        Option(
            metavar="AXIS", help="What to search over: a package or build tool, python, another axis, date or freeze."
        ),
    ] = None,
    good: Annotated[
        str | None,
        Option(metavar="END", help="A version, day, instant or package list with which it passes.  [default: found]"),
    ] = None,
    bad: Annotated[
        str | None, Option(metavar="END", help="One with which it fails. To find a fix, make this the older one.")
    ] = None,
    linear: Annotated[
        bool, Option("--linear", help="Try each value in order from --good, and stop at the first that fails.")
    ] = False,
    match: Annotated[
        str | None,
        Option(metavar="TEXT", help="Count only failures that contain this text.  [default: the bad end's error]"),
    ] = None,
    test: Annotated[
        str | None, Option(metavar="ID", help="Follow only this test of a suite. A unique part of its id is enough.")
    ] = None,
    any_failure: Annotated[
        bool, Option("--any-failure", help="Count every failure as bad, whatever its error.")
    ] = False,
    confirm: Annotated[
        int, Option(min=0, metavar="N", help="Rerun the last good and first bad cells N times, to rule out flakiness.")
    ] = 2,
    budget: Annotated[
        float | None,
        Option(min=0, metavar="SECONDS", help="Start no cell after this time, and report the range found so far."),
    ] = None,
    form: Annotated[
        Format | None, format_option(FORMATS, "The output format. Use markdown to paste it into an issue.")
    ] = None,
    running: options.RunFlags,
    as_json: options.Json = False,
) -> None:
    """Name the release that broke a scenario, or that fixed it.

    Given only a cell's id, it compares the versions with which that cell last passed with its current ones.
    In a suite, it follows the first test that newly fails.

    \b
    Examples:
      compatgrid bisect repro.py --with flask==2.0.3 --over werkzeug --good 2.0.0 --bad 3.0.0
      compatgrid bisect repro.py --with spacy==3.5.3 --over date --good 2023-05-16 --bad 2023-08-31
      compatgrid bisect repro.py --over freeze --good laptop.txt --bad server.txt
      compatgrid bisect tests --over click --good 8.1.0 --bad 8.2.0 --test test_group_chain
      compatgrid bisect import-3f9a1c2e --budget 600 --format markdown
    """
    form = choose_format(FORMATS, form, as_json=as_json)
    _check_what_counts(match, test, any_failure=any_failure)
    how_to_search = SearchOptions(
        linear=linear,
        confirm=confirm,
        match=match,
        any_failure=any_failure,
        budget=budget,
        test=test,
        jobs=running.jobs,
        backend=running.backend,
    )
    file, results = selecting.file, selecting.results
    if over is not None and bad is not None:
        project = open_project([target] if target else None, selecting, script)
        folder = project.results
        question = between_ends(project.matrix, project.selection, over, good, bad)
    elif target and not target.endswith(".py") and (over, good, bad) == (None, None, None):
        _refuse_selection(selecting, script)
        folder = results_folder(file, results)
        question = since_last_pass(target, optional_matrix(file), folder, read_settings(script.settings), how_to_search)
    else:
        raise _missing_flags({"--over": over, "--bad": bad})

    backend: str = running.backend
    if question.recorded_scenario and is_of_dependent(question.recorded_scenario, optional_matrix(file)):
        backend = for_strangers(backend)
    how: dict[str, Any] = vars(running) | {"backend": backend}
    with open_runner(folder, question.base_images, **how) as runner:
        bisector = Bisector(runner, how_to_search)
        finding = bisector.conclude(question.over, with_use_checked(bisector, question.search(bisector)))
    _print(finding, form, selecting)
    raise Exit(finding.exit_code)


def _print(finding: Bisection, form: Format, selecting: options.SelectFlags) -> None:
    if form is Format.JSON:
        print(without_credentials(json_answer(finding).to_text()))
        if finding.reason:
            say(without_credentials(finding.reason))
        return
    typed = shlex.join(["compatgrid", *map(public_value, sys.argv[1:])])
    places = [public_value(word) for word in viewing.given_options(selecting.file, selecting.results)]
    text = without_secrets(to_terminal(bisection_document(finding, typed, places)))
    print(fenced(text) if form is Format.MARKDOWN else text)


def _check_what_counts(match: str | None, test: str | None, *, any_failure: bool) -> None:
    """Checks the flags that say which failures count as bad."""
    if any_failure and match is not None:
        raise UsageError("--any-failure counts every failure as bad, and --match only some; drop one of them")
    if test is not None and not test.strip():
        raise UsageError("--test is empty; give a test's id, or a part of it")


def _refuse_selection(flags: options.SelectFlags, script: options.ScriptFlags) -> None:
    """Refuses the flags that make or select cells, for a search that starts from a recorded one."""
    makes_cells = script.axes or script.requirements or script.groups or script.writer
    selects_cells = flags.profiles or flags.where or flags.cells
    if makes_cells or selects_cells:
        raise UsageError(
            "the id already selects the cell; drop the flags that select cells, or add --over, --good and --bad"
        )


def _missing_flags(values: dict[str, str | None]) -> UsageError:
    missing = ", ".join(flag for flag, value in values.items() if value is None)
    return UsageError(
        f"give {missing}, as in --over numpy --good 1.26.4 --bad 2.1.0; or give only the id of a recorded cell"
    )
