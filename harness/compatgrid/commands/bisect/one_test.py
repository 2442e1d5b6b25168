"""Reads a suite's record as the verdict on one of its tests, so that a search can follow that test alone."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from compatgrid.base.errors import UsageError
from compatgrid.base.text import first_few, plural
from compatgrid.incell.suite_report import ONLY_TEST, pytest_id
from compatgrid.model.cell import Cell
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.model.test_ids import dotted_name
from compatgrid.results.suite_runs import RecordedSuite, TestResults, suite_of
from compatgrid.results.test_changes import compare
from compatgrid.results.test_renames import with_ids_of

MOST_NAMED = 5
ReadResults = Callable[[Record], TestResults | None]


def alone(cell: Cell, test: str) -> Cell:
    """The variant in which pytest and unittest run only this test. It is a partial run, and so no verdict."""
    return cell.vary(env=cell.settings.env | {ONLY_TEST: test})


def as_recorded(text: str) -> str:
    """An id as pytest or unittest prints it, spelled as records have it."""
    text = re.sub(r"^(FAILED|ERROR|FAIL):? ", "", text.strip())
    if found := re.fullmatch(r"(\w+) \(([\w.]+)\)", text):
        return f"{found[2].removesuffix('.' + found[1])}::{found[1]}"
    return pytest_id(text.removeprefix("./")) if re.match(r"[^\[:]*\.py(::|$)", text) else text


def find_test(text: str, tests: Collection[str]) -> str | None:
    """The one test that has this id, or else whose id ends with it, or else holds it."""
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
    """None if the suite did not reach it. A test fails if its module or class does, and those pass if a test ran."""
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
    failed = dict.fromkeys(failure.test for failure in after.failures if failure.test and failure.test in new)
    return [test for test in failed if then.result_of(test) == "passed"]


def all_tests(records: Iterable[Record], read: ReadResults) -> set[str]:
    tests: set[str] = set()
    for record in records:
        tests.update(read(record) or ())
    return tests
