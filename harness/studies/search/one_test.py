"""Reads a suite's record as the verdict on one of its tests, so that a search can follow that test alone."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from harness.errors import UsageError
from harness.incell.suite_report import ONLY_TEST, pytest_id
from harness.model.cell import Cell
from harness.model.record import Failure, Record
from harness.model.status import Status
from harness.results.test_changes import TestResults, compare_tests
from harness.text import first_few, plural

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
    wanted = _dotted(as_recorded(text))
    for fits in (str.__eq__, lambda test, part: test.endswith(f".{part}"), str.__contains__):
        if len(found := sorted(test for test in tests if fits(_dotted(test), wanted))) > 1:
            raise UsageError(f"--test: {text!r} matches {plural(len(found), 'test')}; name one: {listed(found)}")
        if found:
            return found[0]
    return None


def listed(tests: Collection[str]) -> str:
    return first_few(tests, MOST_NAMED)


def result_of(test: str, record: Record, results: TestResults | None) -> str | None:
    """None if the suite did not reach it. A test fails if its module or class does, and those pass if a test ran."""
    if not results:
        return None
    if test in results:
        return results[test]
    if _failures_of(test, record):
        return "failed"
    return "passed" if any(_holds(test, other) for other in results) else None


def verdict_on(test: str, record: Record, results: TestResults | None) -> Record:
    """The record as a verdict on one test. One with no test results, or with flaky repeats, is unchanged."""
    if not results or (record.status is Status.FLAKY and (record.is_partial or "repeat" in record.recipe)):
        return record
    bare = replace(record, error=None, failures=(), exit=None, reason=None)
    match result_of(test, record, results):
        case "passed":
            return replace(bare, status=Status.PASS)
        case "failed":
            failures = _failures_of(test, record) or (Failure(type="Failure", message="", test=test),)
            notes = record.notes if record.error in failures else ()  # or they would tell the cause of another failure
            return replace(bare, status=Status.FAIL, error=failures[0], failures=failures, notes=notes)
        case "skipped":
            return replace(bare, status=Status.SKIPPED, reason="the suite skipped the test")
    return replace(bare, status=Status.SKIPPED, reason="the suite did not reach the test")


def newly_failing(before: Record, after: Record, read: ReadResults) -> list[str]:
    """The tests that passed before and fail now, in the order in which they failed."""
    then, now = read(before) or {}, read(after) or {}
    new = set(compare_tests(then, now).newly_failing)
    failed = dict.fromkeys(failure.test for failure in after.failures if failure.test and failure.test in new)
    return [test for test in failed if result_of(test, before, then) == "passed"]


def all_tests(records: Iterable[Record], read: ReadResults) -> set[str]:
    return {test for record in records for test in read(record) or ()}


def _failures_of(test: str, record: Record) -> tuple[Failure, ...]:
    own = tuple(failure for failure in record.failures if failure.test == test)
    return own or tuple(failure for failure in record.failures if failure.test and _holds(failure.test, test))


def _holds(outer: str, test: str) -> bool:
    """Whether `outer` is the id under which the test's module or class fails as a whole."""
    owner = re.sub(r"^unittest\.loader\._FailedTest\.|\.setUp(Class|Module)$", "", _dotted(outer))
    return f".{owner}." in f".{_dotted(test)}"


def _dotted(test: str) -> str:
    return test.replace("::", ".")
