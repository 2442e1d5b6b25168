"""Reads each cell's history, newest run first, without parsing the lines that are too old to be part of it."""

import re
from collections.abc import Callable
from pathlib import Path

from harness.model.record import Record
from harness.results.folder import LINE_START, read_records
from harness.results.history import History

# As `to_line` writes them. A quote within a string is escaped, so neither can match there; any other line is parsed.
_CELL = re.compile(re.escape(LINE_START) + rb'"id":"([^"\\]*)"')
_WHEN = re.compile(rb'"recorded":"([^"\\]+)","seconds":[\d.e-]+,"backend":"[^"\\]*","platform":"([^"\\]*)"')


def read_histories(folder: Path, slim: Callable[[Record], Record] = lambda record: record) -> list[History]:
    """The same as `histories(map(slim, read_records(folder)))`, in a fraction of the time."""
    found: dict[tuple[str, str], History] = {}

    def matters(line: bytes) -> bool:
        if not ((cell := _CELL.match(line)) and (when := _WHEN.search(line))):
            return True
        history = found.get((cell[1].decode("latin-1"), when[2].decode("latin-1")))
        return not history or history.may_hold(when[1].decode("latin-1"), passed=b'"status":"pass"' in line)

    for record in read_records(folder, matters):
        found.setdefault((record.id, record.platform), History()).add(slim(record))
    return list(found.values())
