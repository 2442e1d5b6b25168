"""Compares the runs of a suite before and after a change. `diff`, `bisect`, `bounds` and `downstream` all use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.model.test_ids import function_of
from compatgrid.results.definition import definition_of
from compatgrid.results.suite_runs import (
    NOT_FAILED,
    NOT_RUN,
    RecordedSuite,
    is_suite,
    only_imports_failed,
    recorded_suite,
)
from compatgrid.results.test_renames import faults_of, with_ids_of, with_ids_of_first_run
from compatgrid.results.test_results import SuiteResultReader


@dataclass(frozen=True, kw_only=True)
class SuiteChanges:
    """A test whose id has changed is listed under its later id."""

    newly_failing: tuple[str, ...] = ()  # these fail now, and passed, were skipped or were not there before
    failing_anyway: tuple[str, ...] = ()  # tests whose module failed before, and modules whose tests did
    in_doubt: tuple[str, ...] = ()  # these fail, and may have failed before: they did not run, or may be renamed
    newly_passing: tuple[str, ...] = ()  # these failed before
    now_skipped: tuple[str, ...] = ()  # these ran before
    vanished: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()  # these passed before, and the suite did not get to them
    no_longer_run: tuple[str, ...] = ()  # those of the last three kinds that passed before
    flaky: tuple[str, ...] = ()  # the runs of one side disagree on these, so they are in no other list
    command_newly_fails: bool = False  # in a way that is no test's, such as a crash
    command_is_flaky: bool = False
    only_failures: bool = False  # so `newly_passing` may hold tests that were skipped or have gone

    @property
    def not_comparable(self) -> tuple[str, ...]:
        """The tests that fail, and have no earlier result of their own."""
        return tuple(sorted((*self.failing_anyway, *self.in_doubt)))

    @property
    def is_worse(self) -> bool:
        return bool(self.newly_failing) or self.command_newly_fails

    @property
    def differ(self) -> bool:
        """Whether any test has changed in a way that a diff lists."""
        failing = self.newly_failing or self.not_comparable
        return bool(failing or self.newly_passing or self.now_skipped or self.vanished or self.not_run)


def compare(before_runs: Sequence[RecordedSuite], after_runs: Sequence[RecordedSuite]) -> SuiteChanges:
    """Finds what changed from one side to the other. A change counts only if every run of each side agrees on it."""
    before_runs = [with_ids_of(run, after_runs[0]) for run in before_runs]
    before = before_runs[0]
    after = after_runs[0]
    unsteady = _unsteady(before_runs) | _unsteady(after_runs)
    changed = {}
    for test, (was, now) in _results_of_both(before, after).items():
        if was != now and test not in unsteady:
            changed[test] = (was, now)

    changes = _of_tests_that_do_not_fail(changed)
    fail_only_now = {test: was for test, (was, now) in changed.items() if now == "failed"}
    changes = _with_new_failures(changes, fail_only_now, before, after)

    failed_once: set[str] = set()
    for run in (*before_runs, *after_runs):
        failed_once.update(run.failing)
    command_is_flaky = _command_is_flaky(before_runs) or _command_is_flaky(after_runs)
    return replace(
        changes,
        flaky=tuple(sorted(unsteady & failed_once)),
        command_newly_fails=after.fails_as_a_whole and not before.fails_as_a_whole and not command_is_flaky,
        command_is_flaky=command_is_flaky,
        only_failures=after.only_failures and not after.cut_short,
    )


def compare_records(old: Record, new: Record, stored: SuiteResultReader) -> SuiteChanges | None:
    """Compares one run of each side. Returns None unless one is a suite's, and both are verdicts."""
    if not (is_suite(old) or is_suite(new)):
        return None
    if not (old.is_verdict and new.is_verdict):
        return None
    if old.test_results and old.test_results == new.test_results:
        return SuiteChanges()
    return compare([recorded_suite(old, stored)], [recorded_suite(new, stored)])


def _results_of_both(before: RecordedSuite, after: RecordedSuite) -> dict[str, tuple[str | None, str | None]]:
    """Returns each test's earlier and later result, in the order of the ids."""
    tests = sorted({*before.results, *after.results})
    if all(only_imports_failed(run.record) and not run.record.stopped_early for run in (before, after)):
        # Each run tried every module, so one that it does not list was imported.
        return {test: (before.results.get(test, "passed"), after.results.get(test, "passed")) for test in tests}
    results = {}
    for test in tests:
        now = after.result_of(test)
        # A module that is now skipped as a whole shows in each of its tests, and is not listed itself.
        stands_for_earlier_tests = test not in before.results and before.holds_tests_of(test)
        if now == "failed" or not stands_for_earlier_tests:
            results[test] = (before.result_of(test), now)
    return results


def _of_tests_that_do_not_fail(changed: Mapping[str, tuple[str | None, str | None]]) -> SuiteChanges:
    """Sorts the tests that now pass, are skipped or have gone, given each one's earlier and later result."""
    newly_passing = []
    now_skipped = []
    vanished = []
    not_run = []
    no_longer_run = []
    for test, (was, now) in changed.items():
        if was == "failed" and now in ("passed", NOT_FAILED):
            newly_passing.append(test)
        elif was in ("passed", "failed") and now == "skipped":
            now_skipped.append(test)
        elif was in ("passed", "failed", "skipped") and now is None:
            vanished.append(test)
        elif was == "passed" and now == NOT_RUN:
            not_run.append(test)
        else:
            continue
        if was == "passed":
            no_longer_run.append(test)
    return SuiteChanges(
        newly_passing=tuple(newly_passing),
        now_skipped=tuple(now_skipped),
        vanished=tuple(vanished),
        not_run=tuple(not_run),
        no_longer_run=tuple(no_longer_run),
    )


def _with_new_failures(
    changes: SuiteChanges, fail_only_now: Mapping[str, str | None], before: RecordedSuite, after: RecordedSuite
) -> SuiteChanges:
    """Sorts the tests that fail now and had another result before, which `fail_only_now` gives."""
    newly_failing = []
    failing_anyway = []
    in_doubt = []
    gone = {test: _traits(before, test) for test in changes.vanished if before.fails(test)}
    for test, was in fail_only_now.items():
        if was == NOT_RUN and before.fails(test):
            failing_anyway.append(test)
        elif was == NOT_RUN:
            in_doubt.append(test)
        elif _held_failures(test, before, after) and not changes.not_run:  # it has cost no passing test
            failing_anyway.append(test)
        elif was not in (None, NOT_FAILED):
            newly_failing.append(test)
        elif _may_select_other_tests(before.record, after.record) or _claim_renamed_test(_traits(after, test), gone):
            in_doubt.append(test)
        else:
            newly_failing.append(test)
    return replace(
        changes, newly_failing=tuple(newly_failing), failing_anyway=tuple(failing_anyway), in_doubt=tuple(in_doubt)
    )


def _held_failures(test: str, before: RecordedSuite, after: RecordedSuite) -> bool:
    """Returns whether the id stands for a module or class in which a test failed before, and none passed."""
    if before.only_failures or after.holds_tests_of(test):
        return False
    inside = before.results_inside(test)
    return "failed" in inside and "passed" not in inside


def _may_select_other_tests(old: Record, new: Record) -> bool:
    """Returns whether the command of a failing suite was edited, so that it may now reach older failures."""
    return old.status is not Status.PASS and "command" in definition_of(old).changes(definition_of(new))


def _traits(run: RecordedSuite, test: str) -> set[object]:
    """Returns what a failing test may keep when it is renamed: its function, or its error."""
    return {function_of(test), *faults_of(run, test)}


def _claim_renamed_test(traits: set[object], gone: dict[str, set[object]]) -> bool:
    """Returns whether a failing test that has gone shares a trait. It is removed, so that it excuses only one."""
    for test, its_traits in gone.items():
        if traits & its_traits:
            del gone[test]
            return True
    return False


def _unsteady(runs: Sequence[RecordedSuite]) -> set[str]:
    """Returns the tests on which the runs of one cell disagree."""
    first = runs[0]
    found = set()
    for run in runs[1:]:
        repeat = with_ids_of_first_run(run, first)
        for test in {*first.results, *repeat.results}:
            if first.result_of(test) != repeat.result_of(test):
                found.add(test)
    return found


def _command_is_flaky(runs: Sequence[RecordedSuite]) -> bool:
    if any(run.record.status is Status.FLAKY and not run.failing for run in runs):
        return True
    return len({run.fails_as_a_whole for run in runs}) > 1
