"""The steps of `check`: gather the evidence, read the text, run scenarios if asked, judge, and choose the exit code."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.base.errors import ExitCode, UsageError
from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.basis import ResultsSource, basis_of, choose_source
from compatgrid.commands.check.question import WHAT_TO_GIVE, CheckInputs, load_texts, read_request
from compatgrid.commands.check.recorded_names import RecordedCatalogue
from compatgrid.commands.check.result import CheckResult, check_environment
from compatgrid.commands.check.runs import run_scenarios
from compatgrid.commands.shared.workplace import optional_matrix, results_folder
from compatgrid.matrix.blocks import Known
from compatgrid.model.status import Status
from compatgrid.rules.evidence_sources import SHIPPED_REPORT, Evidence, local_evidence, read_report


def answer_request(
    inputs: CheckInputs, scenarios: Sequence[str], *, report: str | None, file: Path | None, results: Path | None
) -> CheckResult:
    """Judges the environment by a published report or the local records, and if asked by running scenarios in it."""
    texts = load_texts(inputs)
    matrix = None
    if inputs.run or file or not report:
        matrix = optional_matrix(file)
    known = matrix.known if matrix else ()
    source = choose_source(report, file, results, run=inputs.run)
    if source is not ResultsSource.PROJECT:
        evidence = read_report(report or str(SHIPPED_REPORT))
    else:
        needs_no_records = inputs.run or bool(known and texts)
        evidence = local_evidence(results_folder(file, results), matrix, optional=needs_no_records)
    evidence = _with_entries(evidence, known)

    request = read_request(inputs, texts, RecordedCatalogue(evidence))
    trials = run_scenarios(matrix, scenarios, request) if inputs.run else []
    just_run = {trial.scenario for trial in trials}
    defined = {block.scenario.name for block in evidence.blocks}
    outcome = check_environment(request, evidence.of_scenarios(scenarios, just_run | defined), trials)
    outcome = replace(outcome, basis=basis_of(source, evidence.records))
    _refuse_if_useless(outcome)
    return outcome


def _with_entries(evidence: Evidence, known: Sequence[Known]) -> Evidence:
    """Adds the matrix file's known issues. One that the evidence has under the same name stays."""
    names = {entry.name for entry in evidence.entries}
    added = [entry for entry in known if entry.name not in names]
    return replace(evidence, entries=[*evidence.entries, *added])


def _refuse_if_useless(outcome: CheckResult) -> None:
    """A text with no version and no error is most likely the wrong file, or the message of a command that failed."""
    reading = outcome.reading
    if reading and not (reading.mentions or reading.absent or reading.unused or outcome.reports_failure):
        raise UsageError(f"{reading.source} has no error, and no version of a package in the results; {WHAT_TO_GIVE}")


def exit_code_of(outcome: CheckResult, *, run: bool, require_tested: bool) -> ExitCode:
    records = [trial.record for trial in outcome.trials if trial.record]
    if any(record.status is Status.ERROR for record in records):
        return ExitCode.BROKEN
    if run and not any(record.executed for record in records):
        return ExitCode.BROKEN
    if outcome.answer.is_bad:
        return ExitCode.NEWS
    if require_tested and outcome.answer is Answer.UNTESTED:
        return ExitCode.BROKEN
    return ExitCode.OK
