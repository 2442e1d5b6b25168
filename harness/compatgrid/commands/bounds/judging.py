"""Decides what a trial's record says about a release."""

from dataclasses import dataclass, replace

from compatgrid.base.text import plural, shorten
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
    mark: Mark
    record: Record | None = None
    said: str = "works"  # the rest of a sentence about the release
    newly_skipped: frozenset[str] = frozenset()  # they pass in the reference
    undecided: bool = False  # it may install and work: only the host or chance kept it from answering
    flaky: bool = False  # its runs disagreed

    def doubted(self, said: str) -> "Attempt":
        return replace(self, mark=Mark.OTHER, said=said, undecided=True)


def judge_trial(trial: RecordedSuite, reference: RecordedSuite, timeout: float) -> Attempt:
    """Marks a release as bad only for a failure that the reference does not have."""
    record = trial.record
    changes = compare([reference], [trial])
    skipped = frozenset(changes.no_longer_run) & frozenset(changes.now_skipped)
    works = Attempt(mark=Mark.GOOD, record=record, newly_skipped=skipped)
    if record.status is Status.PASS:
        return works

    attempt = Attempt(mark=Mark.OTHER, record=record, said=describe(record, 200), flaky=record.status is Status.FLAKY)
    if record.status in (Status.CONFLICT, Status.UNAVAILABLE):
        return attempt
    if record.status is not Status.FAIL or not record.error or record.error.phase == "build":
        return attempt.doubted(attempt.said)

    if not changes.is_worse:
        if changes.in_doubt:
            return attempt.doubted(f"fails {changes.in_doubt[0]}, which has no result with the other releases")
        lost = [test for test in changes.no_longer_run if test not in skipped]
        if lost:
            return attempt.doubted(f"does not run {plural(len(lost), 'test')}, such as {lost[0]}")
        return works

    for note in record.host_suspicions:
        # A suspicion that the reference has too comes from a test that fails anyway.
        if note not in reference.record.host_suspicions:
            return attempt.doubted(f"{attempt.said}, perhaps because of this host. {note}")
    if record.error.type == "Timeout" and reference.record.seconds * SLACK > timeout:
        return attempt.doubted(f"{attempt.said}, but the time limit may be too short; raise --timeout")
    return replace(attempt, mark=Mark.BAD, said=_new_failure(trial, changes) or attempt.said)


def _new_failure(trial: RecordedSuite, changes: SuiteChanges) -> str | None:
    """Says how many tests newly fail, and how the first did."""
    for failure in trial.record.failures:
        if failure.test in changes.newly_failing:
            error = shorten(first_line(str(failure)), 200)
            return f"fails {plural(len(changes.newly_failing), 'test')} ({failure.test}: {error})"
    return None


def confirmed(first: Attempt, again: Attempt, changes: SuiteChanges) -> Attempt:
    """A result counts only if it is repeated. `changes` compares the reference with all of the release's runs."""
    if again.mark is Mark.OTHER:
        return again.doubted(again.said)
    if first.mark is not again.mark or (first.mark is Mark.BAD and not changes.is_worse):
        return replace(again, flaky=True).doubted("is flaky")
    return first


def improves_on(trial: RecordedSuite, reference: RecordedSuite) -> bool:
    """Whether the trial passes something that fails in the reference, and fails nothing new."""
    if not (trial.ran_through and reference.ran_through):
        return trial.ran_through
    changes = compare([reference], [trial])
    # A module that imports again is no gain unless one of its tests passes, which the way back shows.
    return bool(changes.newly_passing) and not changes.is_worse and compare([trial], [reference]).is_worse
