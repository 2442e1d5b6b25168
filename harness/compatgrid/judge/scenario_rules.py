"""Rules for how the scenario itself ended."""

import re
import signal
from dataclasses import replace

from compatgrid.judge.verdict import Verdict, errored, failed, last_lines, skipped
from compatgrid.model.arguments import command_line
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.status import Status
from compatgrid.standalone.signs import Sign

DECLINED = 77
_PYTEST_STOPPED = re.compile(r"^!+ (?:.*: )?stopping after \d+ failures !+$", re.MULTILINE)


def timed_out(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.limit != "timeout":
        return None
    return failed("Timeout", f"still running after {job.timeout:g} s", reusable=False)


def ran_out_of_memory(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.limit != "memory":
        return None
    mebibytes = (job.memory or 0) / 2**20
    return failed("OutOfMemory", f"used more than its {mebibytes:g} MiB of memory", reusable=False)


def declined(job: Job, outcome: Outcome) -> Verdict | None:
    """Applies to a scenario that skipped itself, with SkipTest or the exit code 77."""
    if outcome.suite and outcome.suite.failures:
        return None
    # A test runner keeps the last exception that it handled, so a command's counts only if it was printed last.
    unhandled = job.script or Sign.SKIP_TEST in outcome.signs
    raised = outcome.exception
    if outcome.code == 1 and raised and raised.is_skip and unhandled:
        return skipped(raised.message or "the scenario declined", executed=True)
    if outcome.code == DECLINED:
        return skipped(last_lines(outcome.log) or "the scenario declined", executed=True)
    return None


def every_test_was_skipped(job: Job, outcome: Outcome) -> Verdict | None:
    """Gives `skipped`, also for exit code 5, with which pytest and unittest end if they skipped whole modules."""
    suite = outcome.suite or outcome.child_suite
    if outcome.code in (0, 5) and suite and set(suite.tests.values()) == {"skipped"}:
        return skipped("every test was skipped", executed=True)
    return None


def killed_by_signal(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.code >= 0:
        return None
    number = -outcome.code
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return failed("Signal", f"killed by {name} ({signal.strsignal(number)})")


def raised_exception(job: Job, outcome: Outcome) -> Verdict | None:
    raised = outcome.exception
    if outcome.code != 1 or not raised:
        return None
    # pytest leaves the exception of its last failed test where that of the process would be.
    from_suite = outcome.suite and outcome.suite.failures
    if outcome.in_gpu_check or (job.script and not from_suite):
        return failed(raised.type, raised.message, raised.phase)
    return None


def some_tests_failed(job: Job, outcome: Outcome) -> Verdict | None:
    if not outcome.suite or not outcome.suite.failures:
        return None
    failures = outcome.suite.failures
    without_tests = raised_exception(job, replace(outcome, suite=None)) or exited_with_error(job, outcome)
    ending = without_tests.error if without_tests else None  # how the command itself ended
    if ending and outcome.code > 2:  # the test runner itself broke
        failures += (ending,)
    if outcome.suite.from_junit and not job.script:
        ending = None
    return Verdict(status=Status.FAIL, error=failures[0], failures=failures, exit=ending, executed=True, reusable=True)


def exited_with_error(job: Job, outcome: Outcome) -> Verdict | None:
    if not outcome.code:
        return None
    message = f"exit code {outcome.code}"
    if job.script:
        message += f": {last_lines(outcome.log)}"
    else:
        message += f"\n{last_lines(outcome.log, 5)}"
    return failed("Exit", message.removesuffix(": ").strip())


def exited_early(job: Job, outcome: Outcome) -> Verdict | None:
    if job.script and not outcome.reached_exit:
        return failed("Exit", "exit code 0, but from native code, before the script's end")
    wrote_junit = outcome.suite and (outcome.suite.from_junit or not outcome.suite.readable)
    words = command_line(job.command, job.arguments)
    should_write_junit = any(re.search(r"\$\{?COMPATGRID_JUNIT", word) for word in words)
    if should_write_junit and not wrote_junit:
        return failed("Exit", "exit code 0, but it ended before it wrote its JUnit file")
    if outcome.tests_were_cut_short:
        return failed("Exit", "exit code 0, but it ended in the middle of its tests")
    return None


def failures_were_ignored(job: Job, outcome: Outcome) -> Verdict | None:
    """Gives `error`, since nothing shows whether the script lost its tests' exit code or expects them to fail."""
    if outcome.child_suite and outcome.child_suite.failures:
        return errored(
            f"the script exited with code 0, though it ran the test {outcome.child_suite.failures[0].test}, which"
            " failed; exit with the tests' code, or if they are meant to fail, check that within a test of your own"
        )
    return None


def no_test_ran(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.suite and not outcome.suite.readable:
        return failed("Exit", "exit code 0, but its JUnit file is not XML")
    if outcome.suite and not outcome.suite.tests:
        return failed("Exit", "exit code 0, but no test was collected")
    return None


def tests_were_not_called(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.uncalled_tests and not (outcome.suite or outcome.child_suite):
        return errored(
            f"the script defines {outcome.uncalled_tests[0]} and never calls it; call it, or run the file with"
            " `command: [pytest, FILE]`"
        )
    return None


def pytest_stopped_early(log: str) -> bool:
    """Whether pytest gave up after some failures, as it does with -x."""
    return bool(_PYTEST_STOPPED.search(log))


def passed(job: Job, outcome: Outcome) -> Verdict:
    return Verdict(status=Status.PASS, executed=True, reusable=True)
