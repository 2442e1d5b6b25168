"""Decides what a trial's record says about a release."""

from dataclasses import dataclass, replace

from harness.judge.notes import is_host_suspicion
from harness.model.record import Record
from harness.model.status import Status
from harness.results.causes import first_line
from harness.results.suites import stopped_early
from harness.results.test_changes import TestResults, compare_tests
from harness.studies.search.finding import describe
from harness.studies.search.line import Mark
from harness.text import plural, shorten

SLACK = 4  # a timeout is the release's fault only if the limit is so many times what the reference took


@dataclass(frozen=True, kw_only=True)
class Measured:
    record: Record
    tests: TestResults

    @property
    def failing(self) -> frozenset[str]:
        return frozenset(test for test, result in self.tests.items() if result == "failed")

    @property
    def ran_through(self) -> bool:
        """Whether it passed, or only some of its tests failed, so that others can be compared with it."""
        error = self.record.error
        some_failed = self.record.status is Status.FAIL and error and error.test and "passed" in self.tests.values()
        return self.record.status is Status.PASS or (bool(some_failed) and not stopped_early(self.record))

    def improves_on(self, other: "Measured") -> bool:
        if not (self.ran_through and other.ran_through):
            return self.ran_through
        changes = compare_tests(other.tests, self.tests)
        return bool(changes.newly_passing) and not changes.newly_failing


@dataclass(frozen=True, kw_only=True)
class Attempt:
    mark: Mark
    record: Record | None = None
    said: str = "works"  # the rest of a sentence about the release
    newly_failing: frozenset[str] = frozenset()
    newly_skipped: frozenset[str] = frozenset()  # they pass in the reference
    undecided: bool = False  # it may install and work: only the host or chance kept it from answering
    flaky: bool = False  # its runs disagreed

    def doubted(self, said: str) -> "Attempt":
        return replace(self, mark=Mark.OTHER, said=said, undecided=True)


def judge_trial(trial: Measured, reference: Measured, timeout: float) -> Attempt:
    record = trial.record
    changes = compare_tests(reference.tests, trial.tests)
    skipped = frozenset(test for test in changes.now_skipped if reference.tests[test] == "passed")
    works = Attempt(mark=Mark.GOOD, record=record, newly_skipped=skipped)
    if record.status is Status.PASS:
        return works
    attempt = Attempt(mark=Mark.OTHER, record=record, said=describe(record, 200), flaky=record.status is Status.FLAKY)
    if record.status in (Status.CONFLICT, Status.UNAVAILABLE):
        return attempt
    if record.status is not Status.FAIL or not record.error or record.error.phase == "build":
        return attempt.doubted(attempt.said)
    if record.error.test and not changes.newly_failing and reference.failing:
        if lost := [test for test in changes.vanished if reference.tests[test] == "passed"]:
            return attempt.doubted(f"does not run {plural(len(lost), 'test')}, such as {lost[0]}")
        return works
    # A suspicion that the reference has too comes from a test that fails anyway.
    if notes := [note for note in record.notes if is_host_suspicion(note) and note not in reference.record.notes]:
        return attempt.doubted(f"{attempt.said}, perhaps because of this host. {notes[0]}")
    if record.error.type == "Timeout" and reference.record.seconds * SLACK > timeout:
        return attempt.doubted(f"{attempt.said}, but the time limit may be too short; raise --timeout")
    if first := next((failure for failure in record.failures if failure.test in changes.newly_failing), None):
        error = shorten(first_line(str(first)), 200)
        attempt = replace(attempt, said=f"fails {plural(len(changes.newly_failing), 'test')} ({first.test}: {error})")
    return replace(attempt, mark=Mark.BAD, newly_failing=frozenset(changes.newly_failing))


def confirmed(first: Attempt, again: Attempt) -> Attempt:
    """A failure counts only if it is repeated. In a suite, only the tests that fail in both runs count."""
    if again.mark is Mark.OTHER:
        return again.doubted(again.said)
    same_tests = first.newly_failing & again.newly_failing
    if first.mark is not again.mark or (first.newly_failing and not same_tests):
        return replace(again, flaky=True).doubted("is flaky")
    return replace(first, newly_failing=same_tests)
