"""What the page needs for a scenario's grid of tests by cells."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from compatgrid.base.text import shorten, visible
from compatgrid.judge.known import failed_tests
from compatgrid.model.record import Record
from compatgrid.output.entries import BY_URGENCY, ReportCell
from compatgrid.output.page.data import Keys
from compatgrid.output.report_content import Report
from compatgrid.output.suite_words import LONGEST_ID
from compatgrid.results.causes import fault_of
from compatgrid.results.suite_runs import NOT_FAILED, NOT_RUN, RecordedSuite, is_suite, recorded_suite

LETTERS = {"passed": "p", "failed": "f", "skipped": "s", NOT_RUN: "n", NOT_FAILED: "u", None: "-"}  # tests.js has them
MOST_COLUMNS = 200
MOST_ROWS = 20_000
MOST_ERRORS = 50_000


def grid_of_tests(entries: Sequence[ReportCell], report: Report, keys: Keys) -> dict[str, Any] | None:
    """Returns a column for the cells that ended alike, with a letter for each test; or None if no test differs."""
    groups = _ended_alike(entries, report)
    if len(groups) < 2:
        return None
    shown_groups = groups
    if len(groups) > MOST_COLUMNS:
        shown_groups = [*groups[: MOST_COLUMNS - 1], groups[-1]]  # keep one that passes
    rows = _differing([recorded_suite(records[0], report.stored) for records in shown_groups])
    if not rows:
        return None
    shown_rows = rows[:MOST_ROWS]
    tests = [test for test, _ in shown_rows]
    columns = []
    for position, records in enumerate(shown_groups):
        results = "".join(letters[position] for _, letters in shown_rows)
        errors = _errors(records[0], tests, report, MOST_ERRORS // len(shown_groups))
        columns.append({"cells": list(map(keys, records)), "results": results, "errors": errors})
    return {
        "tests": [visible(shorten(test, LONGEST_ID)) for test in tests],
        "moreTests": len(rows) - len(shown_rows),
        "moreCells": sum(map(len, groups)) - sum(map(len, shown_groups)),
        "columns": columns,
    }


def _ended_alike(entries: Sequence[ReportCell], report: Report) -> list[list[Record]]:
    """Groups the suites that have the same results, faults and known issues. The most urgent come first."""
    alike: dict[object, list[Record]] = {}
    for entry in sorted(entries, key=lambda entry: BY_URGENCY.index(entry.state)):
        record = entry.record
        if is_suite(record) and not record.inferred:
            faults = frozenset((failure.test, fault_of(failure)) for failure in record.failures)
            covered = frozenset(failed_tests(record, report.known).items())
            alike.setdefault((record.test_results, faults, covered), []).append(record)
    return list(alike.values())


def _differing(suites: Sequence[RecordedSuite]) -> list[tuple[str, str]]:
    """Returns the tests whose results differ, each with its letter in every suite."""
    tests: set[str] = set()
    for suite in suites:
        tests.update(suite.results)
    rows = {}
    for test in tests:
        results = [suite.result_of(test) for suite in suites]
        if _is_known_to_differ(set(results)):
            rows[test] = "".join([LETTERS[result] for result in results])
    tests_alike = Counter(rows.values())

    def rank(test: str) -> tuple[object, ...]:
        """Tests that fail somewhere come first, and of those the rarest pattern, which a thousand alike would hide."""
        letters = rows[test]
        return LETTERS["failed"] not in letters, tests_alike[letters], letters, test

    return [(test, rows[test]) for test in sorted(rows, key=rank)]


def _is_known_to_differ(results: set[str | None]) -> bool:
    if {"failed", NOT_FAILED} <= results:
        return True
    return len(results - {NOT_RUN, NOT_FAILED}) > 1


def _errors(record: Record, tests: Sequence[str], report: Report, most: int) -> dict[int, list[str]]:
    """Returns for the row of each failed test its known issue, and for the first `most` also its error."""
    issue_of_test = failed_tests(record, report.known)
    first_failure = {failure.test: failure for failure in reversed(record.failures)}
    by_row: dict[int, list[str]] = {}
    for row, test in enumerate(tests):
        if test not in issue_of_test:
            continue
        error = ""
        if len(by_row) < most:
            error = shorten(str(first_failure[test]), 300)
        by_row[row] = [visible(issue_of_test[test] or ""), visible(error)]
    return by_row
