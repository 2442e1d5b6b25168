"""A results folder: a file of JSON lines for each run, so that folders merge by being copied together."""

import json
import logging
import os
import secrets
import threading
from collections.abc import Iterator
from pathlib import Path

from harness.errors import HarnessError, UsageError
from harness.records.record import FORMAT_VERSION, Record, timestamp

log = logging.getLogger(__name__)


def new_run_name() -> str:
    return f"{timestamp().replace('-', '').replace(':', '')}-{secrets.token_hex(3)}"


def to_line(record: Record) -> str:
    return json.dumps({"version": FORMAT_VERSION, **record.to_json()}, separators=(",", ":")) + "\n"


class RunFile:
    """Appends one run's records, each as soon as it is known."""

    def __init__(self, folder: Path, run: str) -> None:
        self.path = folder / "runs" / f"{run}.jsonl"
        self._lock = threading.Lock()

    def append(self, record: Record) -> None:
        line = to_line(record).encode()
        try:
            with self._lock:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab", buffering=0) as stream:
                    size = stream.tell()
                    if stream.write(line) < len(line):
                        stream.truncate(size)  # half a line would take the next one with it
                        raise OSError(28, os.strerror(28))
        except OSError as error:
            raise HarnessError(
                f"cannot write to the results folder: {error.strerror}; fix that, or use --results"
            ) from None


def record_files(folder: Path) -> list[Path]:
    return [folder] if folder.is_file() else sorted(folder.rglob("*.jsonl"))


def read_records(folder: Path) -> Iterator[Record]:
    """Every record under a folder, or in one run's file, in no set order."""
    for path in record_files(folder):
        try:
            with path.open("rb") as stream:
                for number, line in enumerate(stream, 1):
                    if line.strip() and (record := _parse(path, number, line)):
                        yield record
        except FileNotFoundError:
            continue  # thinned away since it was listed


def _parse(path: Path, number: int, line: bytes) -> Record | None:
    try:
        data = json.loads(line)
        if data["version"] > FORMAT_VERSION:
            raise UsageError(
                f"{path}:{number} is in format {data['version']}, from a newer release; upgrade compatgrid"
            )
        return Record.from_json(data)
    except (ValueError, KeyError, TypeError):
        log.warning("%s:%d is torn or damaged, and was passed over; its cell will be measured again", path, number)
        return None
