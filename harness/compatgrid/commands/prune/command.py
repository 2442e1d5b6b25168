"""`compatgrid prune`."""

import re
from typing import Annotated

import typer

from compatgrid.base.errors import UsageError
from compatgrid.base.json_model import JsonModel
from compatgrid.base.text import plural, size
from compatgrid.commands.prune.unused import prune
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json, say
from compatgrid.commands.shared.workplace import results_folder
from compatgrid.model.settings import read_size
from compatgrid.results.thin import thin

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class PruneJson(JsonModel):
    """What was removed, or would be."""

    freed_bytes: int
    entries: int
    images: int
    records: int


def command(
    older_than: Annotated[
        str | None,
        typer.Option(
            metavar="AGE", help="Remove what has not been used for this long, such as 12h or 7d.  [default: 30d]"
        ),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Remove the least recently used until the cache fits this size, such as 10G."
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Remove everything that no run in progress is using.")
    ] = False,
    records: Annotated[
        bool, typer.Option("--records", help="Also remove the records that two later runs repeat.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be removed, and remove nothing.")] = False,
    file: options.File = None,
    results: options.Results = None,
    as_json: options.Json = False,
) -> None:
    """Free disk space by removing old packages, runtimes, builds, logs and images.

    It is safe during a run, and touches nothing that compatgrid did not make.

    \b
    Examples:
      compatgrid prune --older-than 7d
      compatgrid prune --max-size 10G --records
    """
    limit = None if max_size is None else _bytes(max_size)
    if everything:
        age: float | None = 0
    elif max_size and older_than is None:
        age = None  # the size alone decides
    else:
        age = _seconds(older_than or "30d")
    freed = prune(age=age, limit=limit, dry_run=dry_run)
    record_count = record_bytes = 0
    if records:
        record_count, record_bytes = thin(results_folder(file, results), dry_run=dry_run)
    freed_bytes = freed.size + record_bytes

    if as_json:
        print_json(PruneJson(freed_bytes=freed_bytes, entries=freed.entries, images=freed.images, records=record_count))
    parts = [f"{freed.entries:,} in the cache", plural(freed.images, "image")]
    if records:
        parts.append(plural(record_count, "record"))
    verb = "Would free" if dry_run else "Freed"
    say(f"{verb} {size(freed_bytes)}: {', '.join(parts)}. {size(freed.kept)} is kept.")


def _bytes(text: str) -> int:
    try:
        if text.isdecimal() and int(text):
            raise ValueError(f"{text} has no unit; write one such as {text}G")
        return read_size(text)
    except ValueError as error:
        raise UsageError(f"--max-size: {error}") from None


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhdw]?)", text.strip())
    if not found:
        raise UsageError(f"--older-than: {text!r} is not an age; write one such as 7d or 12h")
    number, unit = found.groups()
    return float(number) * SECONDS_IN[unit or "d"]
