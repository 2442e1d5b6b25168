"""A bisection's result as text to paste into a bug report."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from harness.model.change import VersionChange
from harness.model.record import Record
from harness.studies.search.finding import Bisection, Conclusion, Untested
from harness.text import plural, printable

MOST_LISTED = 12
ERROR_LINES = 8


def summary(finding: Bisection, command: str, options: Sequence[str] = ()) -> str:
    """`options` say where the matrix file and the records are."""
    rows = [*_boundary(finding), *_context(finding), ("Command", command)]
    if finding.good_cell:
        cells = (record.id for record in (finding.bad_cell, finding.good_cell) if record)
        rows.append(("Logs", "\n".join(shlex.join(["compatgrid", "show", cell, *options]) for cell in cells)))
    width = max(len(label) for label, _ in rows) + 2
    table = (f"{label}:".ljust(width) + textwrap.indent(text, " " * width).lstrip() for label, text in rows)
    return printable("\n".join([_headline(finding), "", *table]))


def _headline(finding: Bisection) -> str:
    if finding.outcome is not Conclusion.FOUND:
        return str(finding.reason)
    if all(change.is_downgrade for change in finding.culprits):
        return f"Fixed by {' or '.join(f'{change.package} {change.old}' for change in finding.culprits)}."
    names = (f"{c.package} {c.new}" if c.installed[1] else f"the absence of {c.package}" for c in finding.culprits)
    return f"Broken by {' together with '.join(names)}."


def _boundary(finding: Bisection) -> Iterator[tuple[str, str]]:
    found = finding.outcome is Conclusion.FOUND
    if finding.over == "date" and finding.last_good:
        yield "Days", f"good as of {finding.last_good}, bad as of {finding.first_bad}"
    for change in finding.culprits:
        yield "Good", _release(change.package, change.installed[0], change.old_released)
        yield "Bad", _release(change.package, change.installed[1], change.new_released)
        if change.between:
            yield "Between", f"{', '.join(change.between)} could not be judged, so the change may be there"
    if finding.along:
        yield "With it", _listed([_moved(change) for change in finding.along])
    if finding.suspects:
        yield "So far", _listed([_moved(change) for change in finding.suspects])
    if finding.bad_cell:
        yield "Error", _error(finding.bad_cell)
    if found:
        note = {
            True: " (the bad end passes with it)" if len(finding.culprits) == 1 else "",
            False: "; the bad end still fails with that, so it holds a second cause",
            None: "",
        }[finding.pin_suffices]
        yield "Avoid with", " or ".join(change.pin for change in finding.culprits) + note


def _context(finding: Bisection) -> Iterator[tuple[str, str]]:
    if finding.untested:
        yield "Untested", _grouped(finding.untested)
    if finding.errors:
        yield "Harness errors", _grouped(finding.errors)
    if (record := finding.bad_cell) and record.python:
        device = "" if record.device == "cpu" else f", device {record.device}"
        marks = ", a probe" * record.probe + ", declared bounds ignored" * record.forced
        yield "On", f"Python {record.python}, {record.platform}{device}{marks}"
    yield "Cost", plural(finding.runs, "run")


def _release(package: str, version: str | None, released: str | None) -> str:
    return f"{package} {version or 'not installed'}" + (f", released {released}" if released else "")


def _moved(change: VersionChange) -> str:
    return f"{change.package} {' -> '.join(version or 'absent' for version in change.installed)}"


def _error(record: Record) -> str:
    error = record.error
    text = str(error) if error else f"{record.status}: {record.reason}"
    lines = text.strip().splitlines()
    return "\n".join([*(line[:500] for line in lines[:ERROR_LINES]), *["…"] * (len(lines) > ERROR_LINES)])


def _grouped(items: Sequence[Untested]) -> str:
    by_reason: dict[str, list[str]] = {}
    for item in items:
        by_reason.setdefault(item.reason, []).append(item.value)
    return _listed([f"{', '.join(values)}: {reason}" for reason, values in by_reason.items()])


def _listed(lines: Sequence[str]) -> str:
    rest = len(lines) - MOST_LISTED
    return "\n".join([*lines[:MOST_LISTED], *([f"and {rest} more; --json lists all"] if rest > 0 else [])])
