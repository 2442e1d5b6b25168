"""The order of the rules. The first that applies to an outcome gives its status."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from compatgrid.judge import environment_rules as environment
from compatgrid.judge import gpu_rules as gpu
from compatgrid.judge import notes
from compatgrid.judge import scenario_rules as scenario
from compatgrid.judge.verdict import LOG_CHARACTERS, Verdict
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.status import Status

Rule = Callable[[Job, Outcome], Verdict | None]

RULES: tuple[Rule, ...] = (
    gpu.stub_has_no_gpu,
    gpu.card_was_lost,
    gpu.card_is_unsupported,
    gpu.card_was_filled,
    gpu.card_was_not_used,
    gpu.another_cuda_was_loaded,
    environment.disk_is_full,
    environment.network_is_down,
    environment.program_is_missing,
    environment.wrong_python,
    environment.wrong_packages,
    environment.packages_were_replaced,
    environment.package_is_shadowed,
    scenario.timed_out,
    scenario.ran_out_of_memory,
    scenario.declined,
    scenario.every_test_was_skipped,
    scenario.killed_by_signal,
    scenario.raised_exception,
    scenario.some_tests_failed,
    scenario.exited_with_error,
    scenario.exited_early,
    scenario.failures_were_ignored,
    scenario.no_test_ran,
    scenario.tests_were_not_called,
    scenario.passed,
)


def judge(job: Job, outcome: Outcome) -> Verdict:
    """Gives an outcome its status, and adds the evidence that a record keeps."""
    verdict = _apply_rules(job, outcome)
    log = outcome.log[-LOG_CHARACTERS:]
    cause = None
    failure_notes: tuple[str, ...] = ()
    suspicions: tuple[str, ...] = ()
    if verdict.error or outcome.code == environment.NOT_FOUND:
        cause = notes.deepest_cause(job, outcome)
        failure_notes = tuple(notes.failure_notes(job, outcome, cause))
    if verdict.error:
        suspicions = tuple(notes.host_suspicions(job, outcome))
    return replace(
        verdict,
        notes=(*failure_notes, *suspicions, *notes.difference_notes(job, outcome), *outcome.keep_notes),
        cause=cause.as_failure() if cause else None,
        host_suspicions=suspicions,
        stopped_early=scenario.pytest_stopped_early(log),
        tests=outcome.suite.tests if outcome.suite else None,
        host=outcome.host,
        gpu=gpu.ran_with(job, outcome),
        log=log,
        kept=outcome.kept,
        seconds=round(outcome.seconds, 2),
        reusable=verdict.reusable and not suspicions and not outcome.unversioned,
    )


def _apply_rules(job: Job, outcome: Outcome) -> Verdict:
    for rule in RULES:
        verdict = rule(job, outcome)
        if verdict:
            return verdict
    raise AssertionError("the last rule applies to every outcome")


def combine(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict for runs with identical inputs. It is flaky if they disagree."""
    if decisive := next((v for v in verdicts if not v.executed or v.status is Status.FLAKY), None):
        return decisive
    worst = next((verdict for verdict in verdicts if verdict.error), verdicts[0])
    worst = replace(worst, reusable=all(verdict.reusable for verdict in verdicts))
    endings = [verdict.error.type if verdict.error else verdict.status for verdict in verdicts]
    if len(set(endings)) == 1:
        suites = [verdict.tests for verdict in verdicts if verdict.tests is not None]
        failed = [{test for test, result in suite.items() if result == "failed"} for suite in suites]
        if not (failed and (unsteady := set.union(*failed) - set.intersection(*failed))):
            return worst
        return replace(worst, status=Status.FLAKY, reason=f"runs with identical inputs disagreed on {min(unsteady)}")
    counts = ", ".join(f"{endings.count(ending)} {ending}" for ending in dict.fromkeys(endings))
    return replace(worst, status=Status.FLAKY, reason=f"runs with identical inputs disagreed: {counts}")
