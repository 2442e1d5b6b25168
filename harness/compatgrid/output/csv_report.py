"""The report for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain

from compatgrid.base.text import printable
from compatgrid.output.entries import ReportCell
from compatgrid.output.report_content import Report
from compatgrid.output.screen import is_harmless
from compatgrid.output.suite_words import failed_test_lines

TESTS_LISTED = 100  # few enough for a spreadsheet's cell
FORMULA_STARTS = ("=", "+", "-", "@")


def csv_report(report: Report) -> Iterator[str]:
    """Yields a line for each cell: its id, its scenario, a column for each axis, and its other facts."""
    axes = dict.fromkeys(chain.from_iterable(entry.record.axes for entry in report.entries))
    fact_names = list(_facts(report.entries[0]))
    taken = {"id", "scenario", *fact_names}
    axis_names = [f"axis.{axis}" if axis in taken else axis for axis in axes]
    yield _line(["id", "scenario", *axis_names, *fact_names])
    for entry in report.entries:
        record = entry.record
        values = [record.axes.get(axis) for axis in axes]
        yield _line([record.id, record.scenario, *values, *_facts(entry).values()])


def _facts(entry: ReportCell) -> dict[str, object]:
    record = entry.record
    error = record.error
    tests = record.tests or {}
    return {
        "status": entry.state,
        "known": record.known,
        "error": error.type if error else None,
        "message": error.message if error else None,
        "reason": record.reason,
        "time": record.time,
        "run": record.run,
        "seconds": record.seconds,
        "backend": record.backend,
        "platform": record.platform,
        "cached": record.cached,
        "probe": record.probe,
        "forced": record.forced,
        "inferred": record.inferred,
        "stale": entry.stale,
        "installed": " ".join([f"{name}=={version}" for name, version in record.all_installed.items()]),
        "notes": " ".join(record.notes),
        "card": record.card,
        "host": record.host,
        "tests_passed": tests.get("passed"),
        "tests_failed": tests.get("failed"),
        "tests_skipped": tests.get("skipped"),
        "failed_tests": failed_test_lines(record, TESTS_LISTED),
    }


def _line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_text, values))
    return line.getvalue()


def _text(value: object) -> str:
    """Returns a value as text. One that starts like a formula gets a leading quote, or a spreadsheet would run it."""
    if value is None:
        return ""
    if not isinstance(value, str):
        return str(value).lower()
    text = value if is_harmless(value) else printable(value)
    if text.startswith("\t") or text.lstrip().startswith(FORMULA_STARTS):
        return f"'{text}"
    return text
