"""`compatgrid check`"""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.base.text import printable
from compatgrid.commands.shared.options import File, Json, Results
from compatgrid.commands.shared.printing import print_json
from compatgrid.model.status import Status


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
    from compatgrid.commands.check.question import is_piped, read_request
    from compatgrid.commands.check.result import check_environment
    from compatgrid.commands.check.runs import run_scenarios
    from compatgrid.commands.check.scenario_answers import Answer
    from compatgrid.commands.check.summary import as_text
    from compatgrid.commands.shared.workplace import optional_matrix, results_folder
    from compatgrid.rules.evidence_sources import local_evidence, read_report

    if report and results:
        raise UsageError("--report and --results both say where the results are; give only one")
    if not (listing or run or python or traceback == "-") and is_piped():
        listing = "-"
    request = read_request(listing, traceback, python, device)
    matrix = optional_matrix(file) if run or file or not report else None
    known = matrix.known if matrix else ()
    wanted = list(scenarios or ())
    trials = run_scenarios(matrix, wanted, request) if run else []
    optional = run or bool(known and request.traceback)  # these can be answered without records
    evidence = (
        read_report(report) if report else local_evidence(results_folder(file, results), matrix, optional=optional)
    )
    others = {trial.scenario for trial in trials} | {block.scenario.name for block in evidence.blocks}
    entries = [*evidence.entries, *(k for k in known if k.name not in {entry.name for entry in evidence.entries})]
    evidence = replace(evidence.of_scenarios(wanted, others), entries=entries)
    outcome = check_environment(request.environment, evidence, request.traceback, trials)
    if as_json:
        print_json(outcome.to_json())
    else:
        print(printable(as_text(outcome)))
    ran = [trial.record for trial in trials if trial.record]
    if any(record.status is Status.ERROR for record in ran) or (run and not any(record.executed for record in ran)):
        raise typer.Exit(ExitCode.BROKEN)
    if outcome.is_affected:
        raise typer.Exit(ExitCode.NEWS)
    if require_tested and outcome.answer is Answer.UNTESTED:
        raise typer.Exit(ExitCode.BROKEN)
