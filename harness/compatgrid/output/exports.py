"""The report for spreadsheets, CI servers and badges."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from xml.etree import ElementTree

from compatgrid.base.text import printable
from compatgrid.model.record import Record
from compatgrid.output.entries import ReportCell, by_scenario
from compatgrid.output.grid_axes import Place, host_labels, spell
from compatgrid.output.report_content import Report
from compatgrid.output.suite_words import count_text, failed_listing, full_count
from compatgrid.results.causes import headline

FIELDS = ("reason", "time", "run", "seconds", "backend", "platform", "cached", "probe", "forced", "inferred")
TESTS_LISTED = 100
JUNIT_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
RED = "#c62828"
AMBER = "#a15c00"
GREEN = "#2e7d32"
GREY = "#616161"


def csv_report(report: Report) -> Iterator[str]:
    """A line for each cell. Its axes come after its id and scenario."""
    axes = dict.fromkeys(chain.from_iterable(entry.record.axes for entry in report.entries))
    fields = list(_row(report.entries[0]))
    axis_heads = [f"axis.{axis}" if axis in fields else axis for axis in axes]
    yield _csv_line([*fields[:2], *axis_heads, *fields[2:]])
    for entry in report.entries:
        cell_id, scenario, *rest = _row(entry).values()
        yield _csv_line([cell_id, scenario, *map(entry.record.axes.get, axes), *rest])


def _csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_csv_text, values))
    return line.getvalue()


def _row(entry: ReportCell) -> dict[str, object]:
    record = entry.record
    error = record.error
    return {
        "id": record.id,
        "scenario": record.scenario,
        "status": entry.state,
        "known": record.known,
        "error": error and error.type,
        "message": error and error.message,
        **{name: getattr(record, name) for name in FIELDS},
        "stale": entry.stale,
        "installed": " ".join([f"{name}=={version}" for name, version in record.all_installed.items()]),
        "notes": " ".join(record.notes),
        "card": record.card,
        "host": record.host,
        **{f"tests_{result}": (record.tests or {}).get(result) for result in ("passed", "failed", "skipped")},
        "failed_tests": _failed_tests(record),
    }


def _failed_tests(record: Record) -> str:
    """One to a line, and few enough for a spreadsheet's cell."""
    return "\n".join(failed_listing([record], (), TESTS_LISTED).lines) if record.failures else ""


def _csv_text(value: object) -> str:
    """A value that starts like a formula gets a leading quote, or a spreadsheet would run it."""
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    # Most values are harmless, and this test is much quicker than `printable`.
    text = value if value.isprintable() and "::" not in value and "##" not in value else printable(value)
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] == "\t" else text


def junit_report(report: Report) -> str:
    """A status outside `expect` is a failure; one that is expected, and no pass, is skipped with its reason."""
    root = ElementTree.Element("testsuites", name=printable(report.title or "Compatibility"))
    for scenario, entries in by_scenario(report.entries).items():
        suite = ElementTree.SubElement(root, "testsuite", name=printable(scenario))
        label = host_labels([entry.record for entry in entries])
        suite.extend([_case(entry, label(entry.record)) for entry in entries])
    for element in (root, *root):
        for attribute, tag in JUNIT_COUNTS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _case(entry: ReportCell, host: Place) -> ElementTree.Element:
    record = entry.record
    axes = {**record.axes, **host}
    name = " ".join(filter(None, [spell(axes), *(f"({mark})" for mark in entry.marks), f"[{record.id}]"]))
    case = ElementTree.Element(
        "testcase", classname=printable(record.scenario), name=printable(name), time=f"{record.seconds:.3f}"
    )
    if said := "\n".join(filter(None, [*record.notes, full_count(record), _failed_tests(record)])):
        ElementTree.SubElement(case, "system-out").text = printable(said)
    if tag := _junit_tag(entry):
        message = ": ".join(filter(None, [entry.label, record.known, count_text(record), headline(record)]))
        outcome = ElementTree.Element(tag, message=printable(message))
        if tag != "skipped":
            outcome.set("type", entry.state)
            outcome.text = printable("\n\n".join(filter(None, [_failed_tests(record), record.log])))
        case.insert(0, outcome)
    return case


def _junit_tag(entry: ReportCell) -> str | None:
    """The element by which JUnit says how a case ended. A pass has none."""
    if _is_unmeasured(entry):
        return "error"
    if not entry.is_expected:
        return "failure"
    if not entry.is_plain_pass:
        return "skipped"
    return None


def _is_unmeasured(entry: ReportCell) -> bool:
    return entry.missing or entry.stale or entry.state == "error"


def badge(report: Report) -> str:
    """An SVG image with the numbers of cells that pass and fail."""
    entries = report.entries
    counts = {
        "pass": sum(entry.is_plain_pass for entry in entries),
        "known": sum(entry.state == "known" for entry in entries),
        "fail": sum(entry.state in ("fail", "flaky") for entry in entries),
        "not measured": sum(map(_is_unmeasured, entries)),
    }
    label = " ".join(printable(report.title or "compatibility").split()).lower()
    message = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count or word == "pass")
    return _badge_image(label, message, _badge_colour(entries, counts))


def _badge_colour(entries: Sequence[ReportCell], counts: dict[str, int]) -> str:
    """Green only if some cell passed, none failed without a known issue, and none is missing or stale."""
    if any(not entry.is_expected and entry.state not in ("error", "missing") for entry in entries):
        return RED
    if counts["not measured"] or counts["fail"]:
        return AMBER
    return GREEN if counts["pass"] else GREY


def _badge_image(label: str, message: str, colour: str) -> str:
    total = _box_width(label) + _box_width(message)
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(total), height="20", role="img")
    svg.set("style", "border-radius:3px;font:11px Verdana,'DejaVu Sans',sans-serif")
    ElementTree.SubElement(svg, "title").text = f"{label}: {message}"
    left = 0
    for text, fill in ((label, "#444"), (message, colour)):
        width = _box_width(text)
        ElementTree.SubElement(svg, "rect", x=str(left), width=str(width), height="20", fill=fill)
        words = ElementTree.SubElement(svg, "text", x=str(left + 6), y="14", fill="#fff", textLength=str(width - 12))
        words.text = text
        left += width
    return ElementTree.tostring(svg, encoding="unicode") + "\n"


def _box_width(text: str) -> int:
    """In pixels: the letters at their average width, and 6 on either side."""
    return round(6.4 * len(text)) + 12
