"""`compatgrid check`"""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from compatgrid.base.errors import UsageError
from compatgrid.base.text import printable
from compatgrid.commands.shared.options import File, Json, Results
from compatgrid.commands.shared.printing import print_json


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


def command(
    listing: Annotated[
        str | None,
        Argument(
            metavar="[FILE | -]",
            help="The output of `pip freeze`, `pip list` or `conda list`.  [default: the active Python]",
        ),
    ] = None,
    python: Annotated[
        str | None,
        Option(
            "--python",
            metavar="PATH",
            help="The interpreter to check. With a package list, its Python version instead.",
        ),
    ] = None,
    device: Annotated[Device, Option("--device", help="The device that your code runs on.")] = Device.CPU,
    report: Annotated[
        str | None,
        Option("--report", metavar="FILE|URL", help="Use this published JSON report instead of local results."),
    ] = None,
    traceback: Annotated[
        str | None, Option("--traceback", metavar="FILE", help="Look for a known issue in this traceback.")
    ] = None,
    scenarios: Annotated[
        list[str] | None, Option("--scenario", metavar="NAME", help="Check only this scenario. Can be repeated.")
    ] = None,
    run: Annotated[bool, Option("--run", help="Run the scenarios in that interpreter, installing nothing.")] = False,
    require_tested: Annotated[bool, Option("--require-tested", help="Exit 3 if the answer is `never tested`.")] = False,
    file: File = None,
    results: Results = None,
    as_json: Json = False,
) -> None:
    """Say whether an environment has a recorded failure, and the smallest change that fixes it.

    Exits 1 if it is affected, or likely to be.

    \b
    Examples:
      compatgrid check
      pip freeze | compatgrid check - --report https://example.test/grid/report.json
      compatgrid check --python .venv --traceback error.txt
      compatgrid check --run --device cuda
    """
    from compatgrid.commands.check.checking import answer_request, exit_code_of
    from compatgrid.commands.check.question import is_piped, read_request
    from compatgrid.commands.check.summary import as_text

    if report and results:
        raise UsageError("--report and --results both say where the results are; give only one")
    may_read_pipe = not (listing or run or python or traceback == "-")
    if may_read_pipe and is_piped():
        listing = "-"
    request = read_request(listing, traceback, python, device)
    outcome = answer_request(request, scenarios or (), run=run, report=report, file=file, results=results)
    if as_json:
        print_json(outcome.to_json())
    else:
        print(printable(as_text(outcome)))
    raise typer.Exit(exit_code_of(outcome, run=run, require_tested=require_tested))
