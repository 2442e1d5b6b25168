"""`compatgrid check`"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.cli.options import File, Json, Results
from harness.cli.output import print_json, say
from harness.errors import ExitCode, UsageError, did_you_mean
from harness.model.status import Status
from harness.text import printable

if TYPE_CHECKING:
    from harness.matrix.blocks import Matrix
    from harness.model.cell import Cell
    from harness.model.record import Record
    from harness.studies.check.question import CheckRequest
    from harness.studies.check.trial import ScenarioRun


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


def command(
    listing: Annotated[
        str | None,
        Argument(
            metavar="[FILE | -]", help="Pasted `pip freeze`, `pip list` or `conda list`.  [default: the active Python]"
        ),
    ] = None,
    python: Annotated[
        str | None, Option("--python", metavar="PATH", help="An interpreter, or a listing's version.")
    ] = None,
    device: Annotated[Device, Option("--device", help="Where the code is to run.")] = Device.CPU,
    report: Annotated[
        str | None, Option("--report", metavar="FILE|URL", help="A published `report --format json`.")
    ] = None,
    traceback: Annotated[str | None, Option("--traceback", metavar="FILE", help="Find the known issue in it.")] = None,
    scenarios: Annotated[list[str] | None, Option("--scenario", metavar="NAME", help="Only this scenario.")] = None,
    run: Annotated[bool, Option("--run", help="Run the scenarios in that interpreter, installing nothing.")] = False,
    require_tested: Annotated[bool, Option("--require-tested", help="Exit 3 if the answer is `never tested`.")] = False,
    file: File = None,
    results: Results = None,
    as_json: Json = False,
) -> None:
    """Say whether an environment is affected, and the smallest change that cures it.

    Exits 1 if it is affected, or likely to be.

    \b
    Examples:
      compatgrid check
      pip freeze | compatgrid check - --report https://example.test/grid/report.json
      compatgrid check --python .venv --traceback error.txt
      compatgrid check --run --device cuda
    """
    from harness.cli.project import optional_matrix, results_folder
    from harness.studies.check.answers import Answer
    from harness.studies.check.question import is_piped, read_question
    from harness.studies.check.result import weigh
    from harness.studies.check.words import as_text
    from harness.studies.explain.sources import Evidence, local_records, of_scenarios, read_report

    if report and results:
        raise UsageError("--report and --results both name the evidence; keep one")
    if not (listing or run or python or traceback == "-") and is_piped():
        listing = "-"
    question = read_question(listing, traceback, python, device)
    matrix = optional_matrix(file) if run or file or not report else None
    known = matrix.known if matrix else ()
    wanted = list(scenarios or ())
    trials = _run(matrix, wanted, question) if run else []
    if report:
        evidence = read_report(report)
    else:  # a run needs no records, nor does a traceback with known issues to look for
        optional = run or bool(known and question.traceback)
        evidence = Evidence(
            records=local_records(results_folder(file, results), optional=optional),
            blocks=matrix.blocks if matrix else (),
        )
    tried = {trial.scenario for trial in trials}
    planned = set(matrix.scenarios if matrix and not report else ())
    unrecorded = (planned & set(wanted or planned)) - tried - {record.scenario for record in evidence.records}
    evidence = replace(
        evidence,
        records=of_scenarios(evidence.records, wanted, others=planned | tried),
        entries=[*evidence.entries, *(k for k in known if k.name not in {entry.name for entry in evidence.entries})],
    )
    blocks = [block for block in (matrix.blocks if matrix else ()) if block.scenario.name in unrecorded]
    outcome = weigh(question.environment, evidence, question.traceback, trials, blocks)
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


def _run(matrix: "Matrix | None", wanted: list[str], question: "CheckRequest") -> "list[ScenarioRun]":
    from harness.matrix.adhoc import adhoc_matrix
    from harness.model.settings import Settings
    from harness.pipeline.existing import run_in
    from harness.studies.check.trial import try_scenarios

    python, environment = question.interpreter, question.environment
    if python is None:
        raise UsageError("--run needs an interpreter, not a listing; activate the environment, or use --python")

    def run(cell: "Cell") -> "Record":
        say(f"Running {cell.scenario.name}")
        return run_in(python, cell, environment.installed)

    trials: list[ScenarioRun] = []
    for script in (name for name in wanted if name.endswith(".py")):
        own = adhoc_matrix(Path(script), (), Settings())
        trials += try_scenarios(
            replace(own, known=matrix.known if matrix else ()), list(own.scenarios), environment, run
        )
    names = [name for name in wanted if not name.endswith(".py")]
    if trials and not names:
        return trials
    if matrix is None:
        raise UsageError("--run needs scenarios; name a matrix file with -f, or a script with --scenario repro.py")
    for name in names:
        if name not in matrix.scenarios:
            raise UsageError(f"there is no scenario {name!r}{did_you_mean(name, matrix.scenarios)}")
    return trials + list(try_scenarios(matrix, names or list(matrix.scenarios), environment, run))
