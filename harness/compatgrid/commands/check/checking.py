"""The steps of `check`: gather the evidence, run scenarios if asked, judge, and choose the exit code."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.base.errors import ExitCode
from compatgrid.commands.check.question import CheckRequest
from compatgrid.commands.check.result import CheckResult, check_environment
from compatgrid.commands.check.runs import run_scenarios
from compatgrid.commands.check.scenario_answers import Answer
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.blocks import Known
from compatgrid.model.status import Status
from compatgrid.rules.evidence_sources import Evidence, local_evidence, read_report


def answer_request(
    request: CheckRequest,
    scenarios: Sequence[str],
    *,
    run: bool,
    report: str | None,
    file: Path | None,
    results: Path | None,
) -> CheckResult:
    """Judges the environment by a published report or the local records, and with `run` by running scenarios in it."""
    matrix = None
    if run or file or not report:
        matrix = optional_matrix(file)
    known = matrix.known if matrix else ()
    trials = run_scenarios(matrix, scenarios, request) if run else []

    if report:
        evidence = read_report(report)
    else:
        needs_no_records = run or bool(known and request.traceback)
        evidence = local_evidence(results_folder(file, results), matrix, optional=needs_no_records)
    just_run = {trial.scenario for trial in trials}
    defined = {block.scenario.name for block in evidence.blocks}
    evidence = _with_entries(evidence.of_scenarios(scenarios, just_run | defined), known)
    return check_environment(request.environment, evidence, request.traceback, trials)


def _with_entries(evidence: Evidence, known: Sequence[Known]) -> Evidence:
    """Adds the matrix file's known issues. One that the evidence has under the same name stays."""
    names = {entry.name for entry in evidence.entries}
    added = [entry for entry in known if entry.name not in names]
    return replace(evidence, entries=[*evidence.entries, *added])


def exit_code_of(outcome: CheckResult, *, run: bool, require_tested: bool) -> ExitCode:
    records = [trial.record for trial in outcome.trials if trial.record]
    if any(record.status is Status.ERROR for record in records):
        return ExitCode.BROKEN
    if run and not any(record.executed for record in records):
        return ExitCode.BROKEN
    if outcome.is_affected:
        return ExitCode.NEWS
    if require_tested and outcome.answer is Answer.UNTESTED:
        return ExitCode.BROKEN
    return ExitCode.OK
