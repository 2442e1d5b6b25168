"""The words for a suite's counts and failed tests, which every view shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from compatgrid.base.text import plural, shorten
from compatgrid.judge.known import failed_tests
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Record
from compatgrid.output.text_blocks import Code, Items, Text, Wrap
from compatgrid.results.suite_runs import only_imports_failed

LONGEST_ID = 300


def failed_count(record: Record) -> int:
    if record.tests:
        return record.tests.get("failed", 0)
    return len({failure.test for failure in record.failures if failure.test})


def short_count(record: Record) -> str:
    """Returns what follows the status in a grid: `1 of 492`, of the tests that failed, or else of those that passed."""
    if only_imports_failed(record):
        return "no test ran"
    failed = failed_count(record)
    if record.tests and _is_counted_of_total(record):
        counted = failed or record.tests.get("passed", 0)
        return f"{counted:,} of {sum(record.tests.values()):,}"
    return plural(failed, "test") if failed else ""


def _is_counted_of_total(record: Record) -> bool:
    """Returns whether a grid gives the cell's count as a part of all its tests."""
    if not record.tests or only_imports_failed(record):
        return False
    return failed_count(record) > 0 or record.status == "pass"


def about_counts(records: Iterable[Record]) -> str:
    """Returns the key to `short_count`, if any cell needs it."""
    if not any(_is_counted_of_total(record) for record in records):
        return ""
    return "A failing cell counts its failed tests. A passing one counts those that passed; the rest were skipped."


def count_text(record: Record) -> str:
    """Returns such as `1 of 492 failed`, or `478 of 492 passed`."""
    failed = failed_count(record)
    if only_imports_failed(record):
        return f"{plural(failed, 'module')} failed to import, and no test ran"
    counts = record.tests or {}
    total = sum(counts.values())
    if not total:  # as in an older record
        return f"{plural(failed, 'test')} failed" if failed else ""
    if failed:
        return f"{failed:,} of {total:,} failed"
    return f"{counts.get('passed', 0):,} of {total:,} passed"


def full_count(record: Record) -> str:
    """Returns such as `1 of 492 failed, 477 passed, 14 skipped`."""
    counts = record.tests or {}
    if not failed_count(record):
        return ", ".join(f"{count:,} {result}" for result, count in counts.items())
    parts = [count_text(record)]
    for result in ("passed", "skipped"):
        if counts.get(result):
            parts.append(f"{counts[result]:,} {result}")
    return ", ".join(parts)


@dataclass(frozen=True)
class ListedTests:
    """Some tests' ids, each with a remark, and how many were left out."""

    tests: list[tuple[str, str]]
    more: int

    @property
    def lines(self) -> list[str]:
        lines = [test + remark for test, remark in self.tests]
        if self.more:
            lines.append(f"and {self.more:,} more")
        return lines

    def as_items(self) -> Items:
        items: list[Text] = [[Code(test), remark] for test, remark in self.tests]
        if self.more:
            items.append(f"and {self.more:,} more")
        return Items(items, wrap=Wrap.NEVER)


def listing(cells: Sequence[Iterable[tuple[str, str | None]]], most: int, unsaid: str | None = None) -> ListedTests:
    """Lists the tests of several cells. Those that lack a known issue come first, and then the commonest.

    It takes each cell's tests, with the known issue of each. The issue `unsaid` is not mentioned.
    """
    issues_of: dict[str, list[str | None]] = {}  # a test's issue in each cell that has the test
    for test, issue in chain.from_iterable(cells):
        issues_of.setdefault(test, []).append(issue)
    in_order = sorted(issues_of, key=lambda test: (all(issues_of[test]), -len(issues_of[test])))
    tests = []
    for test in in_order[:most]:
        remark = _remark(issues_of[test], len(cells), unsaid)
        tests.append((shorten(test, LONGEST_ID), remark))
    return ListedTests(tests, more=len(in_order) - len(tests))


def _remark(issues: Sequence[str | None], cells: int, unsaid: str | None) -> str:
    """Returns what follows a test's id: ` (known: old-api; in 2 of 3 cells)`."""
    remarks = []
    if all(issues):
        names = ", ".join(dict.fromkeys(filter(None, issues)))
        if names != unsaid:
            remarks.append(f"known: {names}")
    if len(issues) < cells:
        remarks.append(f"in {len(issues):,} of {cells:,} cells")
    return f" ({'; '.join(remarks)})" if remarks else ""


def failed_listing(records: Iterable[Record], known: Sequence[Known], most: int) -> ListedTests:
    """Lists these cells' failed tests. An issue that all the cells are named after is not repeated for each test."""
    failed = [record for record in records if record.failures]
    names = {record.known for record in failed}
    cells = [failed_tests(record, known).items() for record in failed]
    shared_issue = names.pop() if len(names) == 1 else None
    return listing(cells, most, unsaid=shared_issue)


def failed_test_lines(record: Record, most: int) -> str:
    """Returns one cell's failed tests, one to a line."""
    if not record.failures:
        return ""
    return "\n".join(failed_listing([record], (), most).lines)
