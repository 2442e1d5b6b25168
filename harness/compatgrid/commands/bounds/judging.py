"""Decides what a trial's record says about a release."""

from dataclasses import dataclass, replace

from compatgrid.base.text import plural, shorten, without_credentials
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.causes import first_line
from compatgrid.results.suite_runs import RecordedSuite
from compatgrid.results.test_changes import SuiteChanges, compare
from compatgrid.search.line import Mark
from compatgrid.search.trials import describe

SLACK = 4  # a timeout is the release's fault only if the limit is so many times what the reference took


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What trying one release showed."""

    mark: Mark
    record: Record | None = None
    reason: str = "works"  # the rest of a sentence about the release
    newly_skipped: frozenset[str] = frozenset()  # they pass in the reference
    undecided: bool = False  # it may install and work: only the host or chance kept it from answering
    flaky: bool = False  # its runs disagreed

    @property
    def status(self) -> Status | None:
        """Its record's status, or None if it was not run."""
        return self.record.status if self.record else None

    def as_undecided(self, reason: str) -> "Attempt":
        """Returns the attempt as one that counts neither for the release nor against it."""
        return replace(self, mark=Mark.OTHER, reason=reason, undecided=True)


def judge_trial(trial: RecordedSuite, reference: RecordedSuite, timeout: float) -> Attempt:
    """Marks a release as bad only for a failure that the reference does not have."""
    record = trial.record
    changes = compare([reference], [trial])
    skipped = frozenset(changes.no_longer_run) & frozenset(changes.now_skipped)
    works = Attempt(mark=Mark.GOOD, record=record, newly_skipped=skipped)
    if record.status is Status.PASS:
        return works

    reason = without_credentials(describe(record, 200))
    attempt = Attempt(mark=Mark.OTHER, record=record, reason=reason, flaky=record.status is Status.FLAKY)
    if record.status in (Status.CONFLICT, Status.UNAVAILABLE):
        return attempt
    if record.status is not Status.FAIL or not record.error or record.error.phase == "build":
        return attempt.as_undecided(attempt.reason)

    if not changes.is_worse:
        if changes.in_doubt:
            return attempt.as_undecided(f"fails {changes.in_doubt[0]}, which has no result with the other releases")
        lost = [test for test in changes.no_longer_run if test not in skipped]
        if lost:
            return attempt.as_undecided(f"does not run {plural(len(lost), 'test')}, such as {lost[0]}")
        return works

    for note in record.host_suspicions:
        # A suspicion that the reference has too comes from a test that fails anyway.
        if note not in reference.record.host_suspicions:
            return attempt.as_undecided(f"{attempt.reason}, perhaps because of this host. {note}")
    if record.error.type == "Timeout" and reference.record.seconds * SLACK > timeout:
        return attempt.as_undecided(f"{attempt.reason}, but the time limit may be too short; raise --timeout")
    return replace(attempt, mark=Mark.BAD, reason=_new_failure(trial, changes) or attempt.reason)


def _new_failure(trial: RecordedSuite, changes: SuiteChanges) -> str | None:
    """Says how many tests newly fail, and how the first did."""
    for failure in trial.record.failures:
        if failure.test in changes.newly_failing:
            error = shorten(without_credentials(first_line(str(failure))), 200)
            return f"fails {plural(len(changes.newly_failing), 'test')} ({failure.test}: {error})"
    return None


def confirmed(first: Attempt, again: Attempt, changes: SuiteChanges) -> Attempt:
    """Returns the first attempt if the rerun agrees. `changes` compares the reference with all the release's runs."""
    if again.mark is Mark.OTHER:
        return again.as_undecided(again.reason)
    fails_in_other_tests_each_time = first.mark is Mark.BAD and not changes.is_worse
    if first.mark is not again.mark or fails_in_other_tests_each_time:
        return replace(again, flaky=True).as_undecided("is flaky")
    return first


def improves_on(trial: RecordedSuite, reference: RecordedSuite) -> bool:
    """Whether the trial passes something that fails in the reference, and fails nothing new."""
    if not (trial.ran_through and reference.ran_through):
        return trial.ran_through
    changes = compare([reference], [trial])
    if changes.is_worse or not changes.newly_passing:
        return False
    # A module that imports again is no gain unless one of its tests passes, which the way back shows.
    return compare([trial], [reference]).is_worse
