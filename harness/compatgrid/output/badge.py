"""The report as a badge for a README."""

from collections.abc import Sequence
from xml.etree import ElementTree

from compatgrid.base.text import printable
from compatgrid.output.entries import ReportCell
from compatgrid.output.report_content import Report

RED = "#c62828"
AMBER = "#a15c00"
GREEN = "#2e7d32"
GREY = "#616161"
FAILING = ("fail", "flaky")


def badge(report: Report) -> str:
    """Returns an SVG image with the numbers of cells that pass and fail."""
    entries = report.entries
    passes = sum(entry.is_plain_pass for entry in entries)
    others = {
        "known": sum(entry.state == "known" for entry in entries),
        "fail": sum(entry.state in FAILING for entry in entries),
        "not measured": sum(entry.is_unmeasured for entry in entries),
    }
    parts = [f"{passes:,} pass"]
    parts += [f"{count:,} {word}" for word, count in others.items() if count]
    title = printable(report.title or "compatibility")
    label = " ".join(title.lower().split())
    return _image(label, ", ".join(parts), _colour(entries))


def _colour(entries: Sequence[ReportCell]) -> str:
    """Returns green only if some cell passed, none failed without a known issue, and none is missing or stale."""
    if any(not entry.is_expected and entry.state not in ("error", "missing") for entry in entries):
        return RED
    if any(entry.is_unmeasured or entry.state in FAILING for entry in entries):
        return AMBER
    if any(entry.is_plain_pass for entry in entries):
        return GREEN
    return GREY


def _image(label: str, message: str, colour: str) -> str:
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
    """Returns the width in pixels: the letters at their average width, and 6 on either side."""
    return round(6.4 * len(text)) + 12
