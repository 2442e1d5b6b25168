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
TEXT_LENGTHS = (LOG_TAIL, 1500, 500, 150, 0)
SAMPLE = 1000
MOST_FAILURES = 20


def cell_keys(entries: Sequence[ReportCell]) -> Keys:
    """What names a cell in a link: its id, with the platform, back end and card where the report has several."""
    label = host_labels([entry.record for entry in entries])

    def key(record: Record) -> str:
        return visible("@".join([record.id, *label(record).values()]))

    return key


def overview(
    tables: Mapping[str, list[Grid | DependencyTable]],
    keys: Keys,
    anchor: Callable[[str, str], str],
    with_tests: Container[str],
) -> dict[str, Any]:
    """A cell is a list: its key, an index into `looks` (status, marks and known issue), and one into each axis."""
    looks: dict[tuple[str, tuple[str, ...], str | None], int] = {}

    def block(grid: Grid, table: int | None) -> dict[str, Any]:
        axes = {axis: sorted({place[axis] for place, _ in grid.cells}, key=value_order) for axis in grid.cells[0][0]}
        numbers = {axis: {value: n for n, value in enumerate(values)} for axis, values in axes.items()}
        return {
            "column": grid.column_axis,
            "table": table,  # the number of the dependency table that stands for it
            "axes": [
                {
                    "name": axis,
                    "values": [visible(value) for value in values],
                    "captions": [visible(grid.captions.get((axis, value), value)) for value in values],
                }
                for axis, values in axes.items()
            ],
            "cells": [
                [
                    keys(entry.record),
                    looks.setdefault((entry.state, entry.marks, entry.record.known), len(looks)),
                    *(numbers[axis][place[axis]] for axis in axes),
                ]
                for place, entry in grid.cells
            ],
        }

    scenarios = [
        {
            "name": visible(name),
            "anchor": anchor(name, "grid"),
            "blocks": [block(*pair) for pair in _numbered(found)],
            "hasTests": name in with_tests,
        }
        for name, found in tables.items()
    ]
    records = (entry.record for found in tables.values() for grid, _ in _numbered(found) for _, entry in grid.cells)
    return {
        "scenarios": scenarios,
        "counts": {keys(record): [short_count(record), text] for record in records if (text := count_text(record))},
        "looks": [
            {
                "state": state,
                "marks": marks,
                "known": known and {"name": visible(known), "anchor": anchor(known, "known")},
            }
            for state, marks, known in looks
        ],
        "states": {
            s: {"symbol": STATES[s][0], "meaning": STATES[s][1], "urgency": BY_URGENCY.index(s)} for s in STATES
        },
        "marks": MARKS,
    }


def _numbered(tables: Sequence[Grid | DependencyTable]) -> Iterator[tuple[Grid, int | None]]:
    for n, table in enumerate(tables):
        yield from ((grid, n) for grid in table.grids) if isinstance(table, DependencyTable) else [(table, None)]


def details(report: Report, keys: Keys, *, room: int) -> str:
    """Each cell's details, compressed. Logs are cut until a sample of the cells suggests that all fit in `room`."""
    entries = report.entries
    sample = entries[:: max(len(entries) // SAMPLE, 1)]
    for length in TEXT_LENGTHS:
        if len(_packed(sample, report, keys, length)) * len(entries) <= room * len(sample):
            break
    return _packed(entries, report, keys, length)


def _packed(entries: Sequence[ReportCell], report: Report, keys: Keys, length: int) -> str:
    pins: dict[tuple[str, str], int] = {}
    cells = []
    for entry in entries:
        record = entry.record
        failed = failed_listing([record], report.known, max(length // 20, 3)).lines if record.failures[1:] else []
        texts = {
            "error": shorten(failure_lines(record, report.known, MOST_FAILURES), max(length, 300)),
            "reason": shorten(record.reason or "", max(length, 300)),
            "log": tail(record.log, length),
            "notes": "\n".join(record.notes),
            "edited": ", ".join(entry.edited),
            "tests": full_count(record),
            "failed": "\n".join(failed),
            "card": card_text(record),
            "backend": ran_on(record),
            "host": record.host,
            "python": record.interpreter,
            "sources": record.lock,
            "commits": "; ".join(str(measured_code(record, name)) for name in record.commits),
            "time": record.time,
            "reused": record.recorded if record.cached else None,
            "seconds": record.executed and f"{record.seconds:.1f}",
            "attempt": entry.attempt and shorten(f"{entry.attempt.status}: {entry.attempt.reason}", 300),
            "attemptTime": entry.attempt and entry.attempt.time,
            "rerun": rerun_command(record, entry.cell, report.options),
        }
        cell: dict[str, object] = {k: v if v.isprintable() else visible(v) for k, v in texts.items() if v}
        cell["lock"] = [pins.setdefault(pin, len(pins)) for pin in record.all_installed.items()]
        cells.append([keys(record), cell])
    names = [visible(f"{name}=={version}") for name, version in pins]
    return compressed({"pins": names, "cells": cells})


def compressed(data: object) -> str:
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()
