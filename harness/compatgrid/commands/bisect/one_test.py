"""Reads a suite's record as the verdict on one of its tests, so that a search can follow that test alone."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from compatgrid.base.errors import UsageError
from compatgrid.base.text import first_few, plural
from compatgrid.incell.suite_report import pytest_id
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.model.test_ids import dotted_name
from compatgrid.results.suite_runs import RecordedSuite, TestResults, suite_of
from compatgrid.results.test_changes import compare
from compatgrid.results.test_renames import with_ids_of
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trial, describe

MOST_NAMED = 5
ReadResults = Callable[[Record], TestResults | None]


def with_only(trials: Iterable[Trial], test: str) -> list[Trial]:
    """Variants in which pytest and unittest run only this test. Those are partial runs, and so no verdicts."""
    variants = []
    for trial in trials:
        variants.append(Trial(name=trial.name, cell=trial.cell.vary().part(only_tests=(test,))))
    return variants


def why_not_alone(test: str, good: Record, bad: Record, whole_bad: Record, read: ReadResults) -> str | None:
    """Why the test's own runs at the two ends cannot stand for the whole suite's. None if they can."""
    results = read(good) or {}
    if any(result == "passed" and other != test for other, result in results.items()):
        return "only a test that pytest or unittest runs can be run on its own"
    if good.status is not Status.PASS:
        return f"when run on its own at the good end, the test {describe(good, 80)}"
    if bad.status is not Status.FAIL or not fails_alike(whole_bad, bad):
        return f"when run on its own at the bad end, the test {describe(bad, 80)}"
    return None


def as_recorded(text: str) -> str:
    """An id as pytest or unittest prints it, spelled as records have it."""
    text = re.sub(r"^(FAILED|ERROR|FAIL):? ", "", text.strip())
    by_unittest = re.fullmatch(r"(\w+) \(([\w.]+)\)", text)
    if by_unittest:
        name, place = by_unittest.groups()
        place = place.removesuffix(f".{name}")  # Python 3.11 and later repeat the name there
        return f"{place}::{name}"
    starts_with_a_file = re.match(r"[^\[:]*\.py(::|$)", text)
    if starts_with_a_file:
        return pytest_id(text.removeprefix("./"))
    return text


def find_test(text: str, tests: Collection[str]) -> str | None:
    """Finds the one test that has this id, or else whose id ends with it, or else contains it."""
    if text in tests:
        return text
    wanted = dotted_name(as_recorded(text))
    names = {test: dotted_name(test) for test in sorted(tests)}
    equal = [test for test, name in names.items() if name == wanted]
    ending = [test for test, name in names.items() if name.endswith(f".{wanted}")]
    holding = [test for test, name in names.items() if wanted in name]
    found = equal or ending or holding
    if len(found) > 1:
        raise UsageError(f"--test: {text!r} matches {plural(len(found), 'test')}; name one: {listed(found)}")
    return found[0] if found else None


def listed(tests: Collection[str]) -> str:
    return first_few(tests, MOST_NAMED)


def suite_with(test: str, record: Record, others: Iterable[Record], read: ReadResults) -> RecordedSuite:
    """The record's suite. If the test has another id there, it gets the one that it has in one of the others."""
    suite = suite_of(record, read(record))
    if test in suite.results:
        return suite
    for other in others:
        results = read(other)
        if results and test in results:
            return with_ids_of(suite, suite_of(other, results))
    return suite


def result_of(test: str, suite: RecordedSuite) -> str | None:
    """Returns passed, failed or skipped, or None if the suite did not reach the test.

    A test fails if its module or class does. A module or a class passes if one of its tests ran.
    """
    if suite.fails(test):
        return "failed"
    result = suite.result_of(test)
    return result if result in ("passed", "skipped") else None


def verdict_on(test: str, suite: RecordedSuite) -> Record:
    """The record as a verdict on one test. One with no test results, or with flaky repeats, is unchanged."""
    record = suite.record
    has_flaky_repeats = record.status is Status.FLAKY and (record.is_partial or "repeat" in record.recipe)
    if suite.only_failures or not suite.results or has_flaky_repeats:
        return record
    bare = replace(record, error=None, failures=(), exit=None, reason=None)
    match result_of(test, suite):
        case "passed":
            return replace(bare, status=Status.PASS)
        case "failed":
            failures = suite.failures_of(test) or (Failure(type="Failure", message="", test=test),)
            if record.error not in failures:  # its notes would tell the cause of another failure
                bare = replace(bare, notes=(), cause=None, host_suspicions=())
            return replace(bare, status=Status.FAIL, error=failures[0], failures=failures)
        case "skipped":
            return replace(bare, status=Status.SKIPPED, reason="the suite skipped the test")
    return replace(bare, status=Status.SKIPPED, reason="the suite did not reach the test")


def newly_failing(before: Record, after: Record, read: ReadResults) -> list[str]:
    """The tests that passed before and fail now, in the order in which they failed."""
    now = suite_of(after, read(after))
    then = with_ids_of(suite_of(before, read(before)), now)
    new = set(compare([then], [now]).newly_failing)
    return [test for test in failed_tests(after) if test in new and then.result_of(test) == "passed"]


def failed_tests(record: Record) -> list[str]:
    """Each test that failed, once, in order."""
    return list(dict.fromkeys(failure.test for failure in record.failures if failure.test))


def all_tests(records: Iterable[Record], read: ReadResults) -> set[str]:
    tests: set[str] = set()
    for record in records:
        tests.update(read(record) or ())
    return tests
