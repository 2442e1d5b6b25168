"""What the commands that show records share."""

import gc
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.commands.shared.printing import print_json, write_line
from compatgrid.commands.shared.workplace import DEFAULT_FILE
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.expand import Catalog
from compatgrid.model.record import Record
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_overview import cells_overview
from compatgrid.output.json_report import CellsJson
from compatgrid.output.public import without_bulk
from compatgrid.output.screen import Screen
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.times import parse_time
from compatgrid.results import history
from compatgrid.results.history import History


def screen(output: Path | None = None) -> Screen:
    """Returns the width and the colours to write with. `output` is the file that the text goes to, if any."""
    width = shutil.get_terminal_size((120, 24)).columns
    return Screen(width=width, colour=output is None and _wants_colour())


def _wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def open_catalog() -> AbstractContextManager[Catalog]:
    from compatgrid.resolve import catalog  # it is slow to import, and most reports need no index

    return catalog.open_catalog()


def print_grid(records: Sequence[Record], known: Sequence[Known], *, as_json: bool) -> None:
    if as_json:
        print_json(CellsJson(cells=records))
    elif records:
        entries = [ReportCell(record=record) for record in records]
        write_line(to_terminal(cells_overview(entries, known), screen()), sys.stdout)


def read_histories(folder: Path, *, optional: bool = False, partial: bool = False) -> list[History]:
    gc.disable()  # records hold no cycles, and searching them for some slows a large report
    found = history.read_histories(folder, without_bulk, partial=partial)
    if not found and not optional:
        raise UsageError(
            f"nothing is recorded in {folder}; run `compatgrid run` first, or name another folder with --results"
        )
    return found


def given_options(file: Path | None, results: Path | None) -> list[str]:
    """What a suggested command needs to find the same matrix file and records."""
    words = []
    if file:
        words += ["-f", str(file)]
    if results:
        words += ["--results", str(results)]
    return words


def published_options(file: Path | None) -> list[str]:
    """The -f option for a command in a published report, which must not show a path of this host."""
    if file is None or file.name == str(DEFAULT_FILE):
        return []
    return ["-f", file.name if file.is_absolute() else str(file)]


def read_time(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--since: {text!r} is not a time; write 2026-01-31 or 2026-01-31T06:00:00Z") from None
    return parse_time(text)
