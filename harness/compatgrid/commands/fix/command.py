"""`compatgrid fix`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from compatgrid.base.text import without_credentials
from compatgrid.commands.fix.file_edits import file_to_edit, write_pins
from compatgrid.commands.fix.fixing import Fixer, FixOptions, Solution
from compatgrid.commands.fix.guesses import target_for
from compatgrid.commands.fix.question import read_holds, read_question, read_wishes
from compatgrid.commands.fix.result import FixAnswer, FixOutcome
from compatgrid.commands.fix.saving import check_name, save
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.summary import fix_summary
from compatgrid.commands.shared import options, viewing
from compatgrid.commands.shared.formats import Format, choose_format, format_option
from compatgrid.commands.shared.printing import say, write_line
from compatgrid.commands.shared.workplace import DEFAULT_FILE, open_project
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.public import without_secrets
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import Document
from compatgrid.pipeline.cell_runner import CellRunner, open_runner
from compatgrid.search.strangers import may_install_strangers

FORMATS = (Format.TERMINAL, Format.MARKDOWN)


def command(
    *,
    target: Annotated[
        str | None, Argument(metavar="[SCENARIO | SCRIPT.py]", help="What must pass.", show_default=False)
    ] = None,
    source: Annotated[
        str | None,
        Option(
            "--from",
            metavar="FILE | - | PYTHON",
            help="The versions to start from: a report, a lock, requirements, or an interpreter.",
        ),
    ] = None,
    want: Annotated[
        list[str] | None, Option(metavar="REQUIREMENT", help="Versions that the answer must have, as in 'numpy>=2'.")
    ] = None,
    hold: Annotated[list[str] | None, Option(metavar="NAME", help="Keep this package, or python, as it is.")] = None,
    write: Annotated[
        bool, Option("--write", help="Pin the fix in the requirements file or pyproject.toml, keeping its comments.")
    ] = False,
    save_as: Annotated[
        str | None,
        Option("--save", metavar="NAME", help="Add the scenario, its cells and a known issue to the matrix file."),
    ] = None,
    confirm: Annotated[
        int, Option(min=1, metavar="N", help="Rerun the failure and each fix N times, to rule out flakiness.")
    ] = 2,
    budget: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Start no cell after this time, and list what was tried.")
    ] = None,
    form: Annotated[Format | None, format_option(FORMATS, "The output format. markdown is a reply to post.")] = None,
    selecting: options.SelectFlags,
    script: options.ScriptFlags,
    running: options.RunFlags,
    as_json: options.Json = False,
) -> None:
    """Find the smallest change of versions that makes a script pass.

    It reproduces the failure, and runs every answer before it gives it. It never changes your environment.

    \b
    Examples:
      compatgrid fix repro.py --from report.md
      compatgrid fix repro.py --from .venv
      compatgrid fix tests --from requirements.txt --want 'numpy>=2' --hold pandas --write
    """
    form = choose_format(FORMATS, form, as_json=as_json)
    wanted = read_wishes(want or ())
    held = read_holds(hold or (), wanted)
    project = open_project([target] if target else None, selecting, script)
    is_script = bool(target and target.endswith(".py"))
    to_edit = file_to_edit(source) if write else None
    matrix_file = selecting.file or DEFAULT_FILE
    if save_as:
        check_name(matrix_file, save_as)

    with open_runner(project.results, project.base_images, **vars(running)) as runner:
        question = read_question(
            runner, project, source, is_script=is_script, wanted=wanted, held=held, as_of=script.as_of
        )
        method = FixOptions(
            confirm=confirm,
            budget=budget,
            jobs=runner.jobs if running.jobs or running.cluster else 1,  # one at a time takes the fewest runs
            may_install_strangers=may_install_strangers(asked_for=running.backend, in_use=runner.backend),
        )
        fixer = Fixer(runner, question, method)
        answer = fixer.answer()
        is_reproduction = question.names_an_error and not wanted
        if form is not Format.JSON:  # first, so that it is not lost if a file cannot be written
            _print_summary(fix_summary(answer, is_reproduction=is_reproduction), form)
        if to_edit:
            answer = answer.model_copy(update={"diff": _write(to_edit, answer, is_shown=form is not Format.JSON)})
        if save_as:
            _save(matrix_file, save_as, fixer.solution, runner)

    if form is Format.JSON:
        write_line(without_credentials(answer.to_text()), sys.stdout)
        if answer.reason:
            say(without_credentials(answer.reason))
    raise Exit(answer.outcome.exit_code)


def _print_summary(document: Document, form: Format) -> None:
    text = to_markdown(document) if form is Format.MARKDOWN else to_terminal(document, viewing.screen())
    write_line(without_secrets(text).rstrip(), sys.stdout)


def _write(path: Path, answer: FixAnswer, *, is_shown: bool) -> str:
    """Pins the changes in the file, and returns the diff. A release that is only the nearest is not written."""
    pins = {change.package: change.new for change in answer.changes if change.package != PYTHON}
    diff = ""
    if answer.python and answer.outcome in (FixOutcome.FIXED, FixOutcome.WORKS):
        diff = write_pins(path, pins, target_for(answer.python))
    if not diff:
        say(f"{path} is unchanged.")
    elif is_shown:
        say(without_credentials(diff))
    return diff


def _save(path: Path, name: str, solution: Solution | None, runner: CellRunner) -> None:
    if not solution or not solution.broken:
        say(f"{path} is unchanged, since there is no run that fails with a fix beside it.")
        return
    save(path, name, solution.broken, solution.cures, runner)
    say(f"Added {name} to {path}, and recorded its cells.")
