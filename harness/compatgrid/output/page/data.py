"""What the page's scripts read: an overview for the grids, and details that are unpacked when a cell is opened."""

import base64
import gzip
import json
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

from compatgrid.base.text import shorten, visible
from compatgrid.model.record import Record
from compatgrid.output.cell_details import card_text, failure_lines, ran_on
from compatgrid.output.dependencies import DependencyTable
from compatgrid.output.entries import BY_URGENCY, MARKS, STATES, ReportCell
from compatgrid.output.grid import Grid
from compatgrid.output.grid_axes import host_labels, value_order
from compatgrid.output.measured_project import measured_code
from compatgrid.output.public import LOG_TAIL, tail
from compatgrid.output.report_content import Report
from compatgrid.output.rerun import rerun_command
from compatgrid.output.suite_words import count_text, failed_listing, full_count, short_count

Keys = Callable[[Record], str]
_Look = tuple[str, tuple[str, ...], str | None]  # a cell's state, marks and known issue
TEXT_LENGTHS = (LOG_TAIL, 1500, 500, 150, 0)
SAMPLE = 1000
MOST_FAILURES = 20


def cell_keys(entries: Sequence[ReportCell]) -> Keys:
    """Returns the function that names a cell in a link: by its id, and by its host if the cell ran on several."""
    label = host_labels([entry.record for entry in entries])

    def key(record: Record) -> str:
        return visible("@".join([record.id, *label(record).values()]))

    return key


def overview(
    report: Report,
    tables: Mapping[str, list[Grid | DependencyTable]],
    keys: Keys,
    anchor: Callable[[str, str], str],
    with_tests: Container[str],
) -> dict[str, Any]:
    """Returns what the scripts need to draw the grids."""
    looks: dict[_Look, int] = {}
    scenarios = []
    counts: dict[str, list[str]] = {}
    for name, found in tables.items():
        blocks = []
        for grid, table in _numbered(found):
            blocks.append(_block(grid, table, keys, looks))
            counts |= _test_counts(grid, keys)
        scenarios.append(
            {
                "name": visible(name),
                "title": visible(report.title_of(name)),
                "anchor": anchor(name, "grid"),
                "blocks": blocks,
                "hasTests": name in with_tests,
            }
        )
    states = {}
    for state, (symbol, meaning) in STATES.items():
        states[state] = {"symbol": symbol, "meaning": meaning, "urgency": BY_URGENCY.index(state)}
    return {
        "scenarios": scenarios,
        "counts": counts,
        "looks": [_look_json(look, anchor) for look in looks],
        "states": states,
        "marks": MARKS,
    }


def _test_counts(grid: Grid, keys: Keys) -> dict[str, list[str]]:
    """Returns the short and the long count of each suite's tests, by its cell's key."""
    counts = {}
    for _, entry in grid.cells:
        text = count_text(entry.record)
        if text:
            counts[keys(entry.record)] = [short_count(entry.record), text]
    return counts


def _block(grid: Grid, table: int | None, keys: Keys, looks: dict[_Look, int]) -> dict[str, Any]:
    """Describes one grid, and adds its cells' looks to `looks`.

    A cell is a list: its key, the index of its look, and the index of its value on each axis.
    """
    places = [place for place, _ in grid.cells]
    axes = []
    indexes: dict[str, dict[str, int]] = {}
    for axis in places[0]:
        values = sorted({place[axis] for place in places}, key=value_order)
        indexes[axis] = {value: index for index, value in enumerate(values)}
        captions = [visible(grid.captions.get((axis, value), value)) for value in values]
        axes.append({"name": axis, "values": list(map(visible, values)), "captions": captions})
    cells = []
    for place, entry in grid.cells:
        look = looks.setdefault((entry.state, entry.marks, entry.record.known), len(looks))
        position = [indexes[axis][place[axis]] for axis in indexes]
        cells.append([keys(entry.record), look, *position])
    return {"column": grid.column_axis, "table": table, "axes": axes, "cells": cells}


def _look_json(look: _Look, anchor: Callable[[str, str], str]) -> dict[str, Any]:
    state, marks, known = look
    issue = {"name": visible(known), "anchor": anchor(known, "known")} if known else None
    return {"state": state, "marks": marks, "known": issue}


def _numbered(tables: Sequence[Grid | DependencyTable]) -> Iterator[tuple[Grid, int | None]]:
    """Yields every grid, with the number of the dependency table that stands for it, if one does."""
    for number, table in enumerate(tables):
        if isinstance(table, DependencyTable):
            for grid in table.grids:
                yield grid, number
        else:
            yield table, None


def details(report: Report, keys: Keys, *, room: int) -> str:
    """Returns each cell's details, compressed. Logs are cut until a sample suggests that all cells fit in `room`."""
    entries = report.entries
    sample = entries[:: max(len(entries) // SAMPLE, 1)]
    for length in TEXT_LENGTHS:
        bytes_per_cell = len(_packed(sample, report, keys, length)) / len(sample)
        if bytes_per_cell * len(entries) <= room:
            break
    return _packed(entries, report, keys, length)


def _packed(entries: Sequence[ReportCell], report: Report, keys: Keys, length: int) -> str:
    """Returns the cells' details. A pin is stored once, and a cell's lock is a list of indexes into the pins."""
    pins: dict[tuple[str, str], int] = {}
    cells = []
    for entry in entries:
        cell: dict[str, object] = {}
        for name, text in _texts(entry, report, length).items():
            if text:
                cell[name] = text if text.isprintable() else visible(text)
        cell["lock"] = [pins.setdefault(pin, len(pins)) for pin in entry.record.all_installed.items()]
        cells.append([keys(entry.record), cell])
    names = [visible(f"{name}=={version}") for name, version in pins]
    return compressed({"pins": names, "cells": cells})


def _texts(entry: ReportCell, report: Report, length: int) -> dict[str, str | None]:
    """Returns what the panel shows of a cell, with its log cut to this length."""
    record = entry.record
    failed = []
    if len(record.failures) > 1:
        failed = failed_listing([record], report.known, max(length // 20, 3)).lines
    return {
        "error": shorten(failure_lines(record, report.known, MOST_FAILURES), max(length, 300)),
        "reason": shorten(record.reason or "", max(length, 300)),
        "log": tail(record.log, length),
        "notes": "\n".join(record.notes),
        "edited": ", ".join(entry.edited),
        "tests": full_count(record),
        "failed": "\n".join(failed),
        "torchBuild": record.torch_backend,
        "card": card_text(record),
        "backend": ran_on(record),
        "host": record.host,
        "python": record.interpreter,
        "sources": record.lock,
        "commits": "; ".join(str(measured_code(record, name)) for name in record.commits),
        "time": record.time,
        "reused": record.recorded if record.cached else None,
        "seconds": f"{record.seconds:.1f}" if record.executed else None,
        "attempt": shorten(f"{entry.attempt.status}: {entry.attempt.reason}", 300) if entry.attempt else None,
        "attemptTime": entry.attempt.time if entry.attempt else None,
        "rerun": rerun_command(record, entry.cell, report.options),
    }


def compressed(data: object) -> str:
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()
