"""The report for a CI server, as JUnit XML."""

from collections.abc import Iterable
from xml.etree import ElementTree

from compatgrid.base.text import printable
from compatgrid.output.entries import ReportCell, by_scenario
from compatgrid.output.grid_axes import Place, host_labels, spell
from compatgrid.output.report_content import Report
from compatgrid.output.suite_words import count_text, failed_test_lines, full_count
from compatgrid.results.causes import headline

TESTS_LISTED = 100
COUNTED_TAGS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}  # by attribute


def junit_report(report: Report) -> str:
    """Returns a test suite for each scenario, with a test case for each cell."""
    root = ElementTree.Element("testsuites", name=printable(report.title or "Compatibility"))
    for scenario, entries in by_scenario(report.entries).items():
        suite = ElementTree.SubElement(root, "testsuite", name=printable(scenario))
        host_of = host_labels([entry.record for entry in entries])
        for entry in entries:
            suite.append(_case(entry, host_of(entry.record)))
        _add_counts(suite)
    _add_counts(root)
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'


def _add_counts(element: ElementTree.Element) -> None:
    for attribute, tag in COUNTED_TAGS.items():
        element.set(attribute, str(len(list(element.iter(tag)))))


def _case(entry: ReportCell, host: Place) -> ElementTree.Element:
    record = entry.record
    marks = [f"({mark})" for mark in entry.marks]
    name = _joined(" ", [spell({**record.axes, **host}), *marks, f"[{record.id}]"])
    case = ElementTree.Element("testcase", classname=printable(record.scenario), name=name)
    case.set("time", f"{record.seconds:.3f}")
    failed_tests = failed_test_lines(record, TESTS_LISTED)

    tag = _tag_of_outcome(entry)
    if tag:
        message = _joined(": ", [entry.label, record.known, count_text(record), headline(record)])
        outcome = ElementTree.SubElement(case, tag, message=message)
        if tag != "skipped":
            outcome.set("type", entry.state)
            outcome.text = _joined("\n\n", [failed_tests, record.log])
    output = _joined("\n", [*record.notes, full_count(record), failed_tests])
    if output:
        ElementTree.SubElement(case, "system-out").text = output
    return case


def _tag_of_outcome(entry: ReportCell) -> str | None:
    """Returns the element by which JUnit says how a case ended. A pass has none."""
    if entry.is_unmeasured:
        return "error"
    if not entry.is_expected:
        return "failure"
    if not entry.is_plain_pass:
        return "skipped"
    return None


def _joined(separator: str, texts: Iterable[str | None]) -> str:
    """Joins the texts that are not empty, and escapes what XML cannot hold."""
    return printable(separator.join(filter(None, texts)))
