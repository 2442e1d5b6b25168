"""What the commands that show records share."""

import gc
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from compatgrid.base.errors import UsageError
from compatgrid.commands.shared.printing import ignore_broken_pipe, print_json, write_line

if TYPE_CHECKING:
    from compatgrid.base.stamps import Syntax
    from compatgrid.matrix.blocks import Known
    from compatgrid.matrix.expand import Catalog
    from compatgrid.model.record import Record
    from compatgrid.output.screen import Screen
    from compatgrid.results.history import History

AllProfiles = Annotated[
    list[str] | None, Option("--profile", metavar="NAME", help="Select a profile's cells.  [default: all]")
]
Output = Annotated[
    Path | None, Option("-o", "--output", metavar="PATH", help="Write this file.  [default: standard output]")
]
Force = Annotated[bool, Option("--force", help="Overwrite a file that compatgrid did not write, or that was edited.")]


def screen(output: Path | None = None) -> "Screen":
    from compatgrid.output.screen import Screen

    wanted = (sys.stdout.isatty() and os.environ.get("TERM") != "dumb") or bool(os.environ.get("FORCE_COLOR"))
    colour = wanted and not output and not os.environ.get("NO_COLOR")
    return Screen(width=shutil.get_terminal_size((120, 24)).columns, colour=colour)


def open_catalog() -> "AbstractContextManager[Catalog]":
    from compatgrid.resolve import catalog

    return catalog.open_catalog()


def print_grid(records: Sequence["Record"], known: Sequence["Known"], *, as_json: bool) -> None:
    if as_json:
        from compatgrid.output.json_report import cells_json

        print_json(cells_json(records))
    elif records:
        from compatgrid.output.terminal import terminal_grid

        write_line(terminal_grid(records, known, screen()), sys.stdout)


def read_histories(folder: Path, *, optional: bool = False, partial: bool = False) -> "list[History]":
    from compatgrid.output.public import without_bulk
    from compatgrid.results import history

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
    from compatgrid.commands.shared.workplace import DEFAULT_FILE

    if file is None or file.name == str(DEFAULT_FILE):
        return []
    return ["-f", file.name if file.is_absolute() else str(file)]


def read_time(text: str | None) -> datetime | None:
    from compatgrid.output.entries import parse_time

    if text is None:
        return None
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--since: {text!r} is not a time; write 2026-01-31 or 2026-01-31T06:00:00Z") from None
    return parse_time(text)


def is_standard_output(output: Path) -> bool:
    return str(output) in ("-", "/dev/stdout")


def write(text: str | Iterable[str], output: Path | None, form: str, *, force: bool = False) -> None:
    """Prints a text in the format `form`, or writes it to the file that -o named."""
    from compatgrid.base.destinations import write_text
    from compatgrid.base.stamps import encoded

    pieces = [text] if isinstance(text, str) else text
    if output is None or is_standard_output(output):
        with ignore_broken_pipe(sys.stdout):
            sys.stdout.flush()
            sys.stdout.buffer.writelines(encoded(pieces))
            sys.stdout.buffer.flush()
    else:
        write_text(output, list(pieces), syntax_of(form), force=force)


def syntax_of(form: str) -> "Syntax":
    """How a stamp is written in one of the formats that --format takes."""
    from compatgrid.base.stamps import Syntax

    if form in ("markdown", "summary", "html", "junit", "badge"):
        return Syntax.MARKUP
    return {"terminal": Syntax.TEXT, "json": Syntax.JSON, "csv": Syntax.CSV, "dockerfile": Syntax.DOCKERFILE}[form]
