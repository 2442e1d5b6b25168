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
    return record.tests.get("failed", 0) if record.tests else len({f.test for f in record.failures if f.test})


def short_count(record: Record) -> str:
    """What follows the status in a grid: `1 of 492`, of the tests that failed, or else of those that passed."""
    total, failed = sum((record.tests or {}).values()), failed_count(record)
    if only_imports_failed(record):
        return "no test ran"
    if not record.tests:
        return plural(failed, "test") if failed else ""
    if failed or record.status == "pass":
        return f"{failed or record.tests.get('passed', 0):,} of {total:,}"
    return ""


def about_counts(records: Iterable[Record]) -> str:
    """The key to `short_count`, if any cell has one."""
    key = "A failing cell counts its failed tests. A passing one counts those that passed; the rest were skipped."
    return key if any(" of " in short_count(record) for record in records) else ""


def count_text(record: Record) -> str:
    """`1 of 492 failed`, or `478 of 492 passed`. An older record has no total."""
    total, failed = sum((record.tests or {}).values()), failed_count(record)
    if only_imports_failed(record):
        return f"{plural(failed, 'module')} failed to import, and no test ran"
    if not (record.tests and total):
        return f"{plural(failed, 'test')} failed" if failed else ""
    return f"{failed:,} of {total:,} failed" if failed else f"{record.tests.get('passed', 0):,} of {total:,} passed"


def full_count(record: Record) -> str:
    """`1 of 492 failed, 477 passed, 14 skipped`"""
    counts = record.tests or {}
    if not failed_count(record):
        return ", ".join(f"{count:,} {result}" for result, count in counts.items())
    return ", ".join([count_text(record), *(f"{counts[r]:,} {r}" for r in ("passed", "skipped") if counts.get(r))])


@dataclass(frozen=True)
class ListedTests:
    """Some tests' ids, each with a remark, and how many were left out."""

    tests: list[tuple[str, str]]
    more: int

    @property
    def lines(self) -> list[str]:
        lines = [test + remark for test, remark in self.tests]
        return [*lines, f"and {self.more:,} more"] if self.more else lines

    def as_items(self) -> Items:
        items: list[Text] = [[Code(test), remark] for test, remark in self.tests]
        if self.more:
            items.append(f"and {self.more:,} more")
        return Items(items, wrap=Wrap.NEVER)


def listing(cells: Sequence[Iterable[tuple[str, str | None]]], most: int, unsaid: str | None = None) -> ListedTests:
    """Takes each cell's tests, with the known issue of each. Those that lack one come first, then the commonest."""
    found: dict[str, list[str | None]] = {}
    for test, issue in chain.from_iterable(cells):
        found.setdefault(test, []).append(issue)
    tests = []
    for test, issues in sorted(found.items(), key=lambda item: (all(item[1]), -len(item[1])))[:most]:
        names = ", ".join(dict.fromkeys(filter(None, issues))) if all(issues) else ""
        remarks = [f"known: {names}"] if names not in ("", unsaid) else []
        remarks += [f"in {len(issues):,} of {len(cells):,} cells"] if len(issues) < len(cells) else []
        tests.append((shorten(test, LONGEST_ID), f" ({'; '.join(remarks)})" if remarks else ""))
    return ListedTests(tests, len(found) - len(tests))


def failed_listing(records: Iterable[Record], known: Sequence[Known], most: int) -> ListedTests:
    """An issue that all of these cells are named after is not repeated for each test."""
    failed = [record for record in records if record.failures]
    names = {record.known for record in failed}
    cells = [failed_tests(record, known).items() for record in failed]
    return listing(cells, most, unsaid=names.pop() if len(names) == 1 else None)
