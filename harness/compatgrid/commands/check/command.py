"""`compatgrid check`"""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from compatgrid.base.errors import UsageError
from compatgrid.commands.check.check_json import check_json
from compatgrid.commands.check.checking import answer_request, exit_code_of
from compatgrid.commands.check.question import CheckInputs, is_piped
from compatgrid.commands.check.reply import reply_document
from compatgrid.commands.check.summary import summary_document
from compatgrid.commands.shared.formats import Format, choose_format, format_option, write_output
from compatgrid.commands.shared.options import File, Json, Results
from compatgrid.commands.shared.printing import print_json
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.terminal_renderer import to_terminal

FORMATS = (Format.TERMINAL, Format.MARKDOWN, Format.JSON)


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


def command(
    text: Annotated[
        str | None,
        Argument(
            metavar="[FILE | -]",
            help="A bug report, a traceback, a list of packages or a lock.  [default: the active Python]",
        ),
    ] = None,
    python: Annotated[
        str | None,
        Option(
            "--python",
            metavar="PATH",
            help="The interpreter to check. With a text, its Python version instead.",
        ),
    ] = None,
    device: Annotated[Device, Option("--device", help="The device that your code runs on.")] = Device.CPU,
    report: Annotated[
        str | None,
        Option("--report", metavar="FILE|URL", help="Use this published JSON report instead of local results."),
    ] = None,
    traceback: Annotated[
        str | None,
        Option("--traceback", metavar="FILE", help="A traceback that goes with the list or the interpreter."),
    ] = None,
    scenarios: Annotated[
        list[str] | None, Option("--scenario", metavar="NAME", help="Check only this scenario. Can be repeated.")
    ] = None,
    run: Annotated[bool, Option("--run", help="Run the scenarios in that interpreter, installing nothing.")] = False,
    require_tested: Annotated[bool, Option("--require-tested", help="Exit 3 if the answer is `never tested`.")] = False,
    form: Annotated[Format | None, format_option(FORMATS, "`markdown` is a reply to post to the reporter.")] = None,
    file: File = None,
    results: Results = None,
    as_json: Json = False,
) -> None:
    """Say whether an environment has a recorded failure, and the smallest change that fixes it.

    Outside a project it answers from the results that come with compatgrid. Exits 1 if it is affected, or likely to be.

    \b
    Examples:
      compatgrid check
      compatgrid check issue.md --format markdown
      pip freeze | compatgrid check - --report https://example.test/grid/report.json
      compatgrid check --python .venv --traceback error.txt
      compatgrid check --run --device cuda
    """
    form = choose_format(FORMATS, form, as_json=as_json)
    if report and results:
        raise UsageError("--report and --results both say where the results are; give only one")
    inputs = CheckInputs(text=text, traceback=traceback, python=python, device=device, run=run)
    may_read_pipe = not (text or run or inputs.names_interpreter or traceback == "-")
    if may_read_pipe and is_piped():
        inputs = replace(inputs, text="-")

    outcome = answer_request(inputs, scenarios or (), report=report, file=file, results=results)
    if form is Format.JSON:
        print_json(check_json(outcome))
    elif form is Format.MARKDOWN:
        write_output(f"{to_markdown(reply_document(outcome))}\n", None, form)
    else:
        write_output(f"{to_terminal(summary_document(outcome))}\n", None, form)
    raise typer.Exit(exit_code_of(outcome, run=run, require_tested=require_tested))
