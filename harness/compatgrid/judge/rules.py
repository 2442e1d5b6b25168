"""The order of the rules. The first that applies to an outcome gives its status."""

from collections import Counter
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
    environment.service_is_missing,
    environment.network_is_down,
    environment.network_is_off,
    environment.system_package_is_missing,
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
    """Returns one verdict for runs with identical inputs. It is flaky if they disagree."""
    for verdict in verdicts:
        if not verdict.executed or verdict.status is Status.FLAKY:
            return verdict
    failing = [verdict for verdict in verdicts if verdict.error]
    worst = failing[0] if failing else verdicts[0]
    worst = replace(worst, reusable=all(verdict.reusable for verdict in verdicts))

    endings = Counter(map(_ending, verdicts))
    if len(endings) > 1:
        counts = ", ".join(f"{count} {ending}" for ending, count in endings.items())
        return replace(worst, status=Status.FLAKY, reason=f"runs with identical inputs disagreed: {counts}")
    unsteady = _unsteady_tests(verdicts)
    if unsteady:
        return replace(worst, status=Status.FLAKY, reason=f"runs with identical inputs disagreed on {min(unsteady)}")
    return worst


def _ending(verdict: Verdict) -> str:
    """Returns how a run ended: the type of its error, or else its status."""
    return verdict.error.type if verdict.error else verdict.status


def _unsteady_tests(verdicts: Sequence[Verdict]) -> set[str]:
    """Returns the tests that failed in some of these runs, and not in all."""
    failed_in_each = []
    for verdict in verdicts:
        if verdict.tests is not None:
            failed_in_each.append({test for test, result in verdict.tests.items() if result == "failed"})
    if not failed_in_each:
        return set()
    return set.union(*failed_in_each) - set.intersection(*failed_in_each)
