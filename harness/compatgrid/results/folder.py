"""A results folder: a file of JSON lines for each run, so that folders merge by being copied together."""

import errno
import json
import os
import secrets
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from pydantic import TypeAdapter

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.model.older_records import NEWEST_FIELD, StoredRecord, upgrade
from compatgrid.model.record import FORMAT_VERSION, Record, timestamp
from compatgrid.results.clock import RecordDates

LINE_START = b'{"version":%d,' % FORMAT_VERSION
READ_BUFFER = 1 << 20  # lines are longer than the default
_RECORD = msgspec.json.Decoder(Record)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class NewerFormat(UsageError):
    """A record that a later release wrote."""


def new_run_name() -> str:
    moment = timestamp().replace("-", "").replace(":", "")
    return f"{moment}-{secrets.token_hex(3)}"


def to_line(record: Record) -> str:
    return json.dumps({"version": FORMAT_VERSION, **record.to_json()}, separators=(",", ":")) + "\n"


def from_line(line: bytes) -> Record | None:
    """Returns the line's record, or None if the line is torn or damaged. Raises NewerFormat."""
    if line.startswith(LINE_START):
        with suppress(ValueError, RecursionError):
            record = _RECORD.decode(line)
            if NEWEST_FIELD in line:
                return record
            return upgrade(record, stored_fields=_FIELDS.decode(line))
    # The slower way reads what the quick one does not: other spacing, and text that is not Unicode.
    try:
        data = json.loads(line)
        if data["version"] > FORMAT_VERSION:
            raise NewerFormat(f"is in format {data['version']}, from a newer release; upgrade compatgrid")
        return _upgrading_reader().validate_python(data)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


@cache
def _upgrading_reader() -> TypeAdapter[Record]:
    return TypeAdapter(StoredRecord)


class RunFile:
    """Appends one run's records, each as soon as it is known. It holds a lock on the file, which `thin` respects."""

    def __init__(self, folder: Path, run: str) -> None:
        self.path = folder / "runs" / f"{run}.jsonl"
        self._lock = threading.Lock()
        self._descriptor: int | None = None

    def append(self, record: Record) -> None:
        line = to_line(record).encode()
        try:
            with self._lock:
                descriptor = self._open()
                size = os.fstat(descriptor).st_size
                if os.write(descriptor, line) < len(line):
                    os.ftruncate(descriptor, size)  # half a line would take the next one with it
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise HarnessError(
                f"cannot write to the results folder: {error.strerror}; fix that, or use --results"
            ) from None

    def _open(self) -> int:
        import fcntl  # Windows has none, and only reads records

        # A file with no link was deleted while the run went on.
        while self._descriptor is None or not os.fstat(self._descriptor).st_nlink:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            weakref.finalize(self, os.close, self._descriptor)
            with suppress(OSError):  # a file system without locks; `thin` then changes nothing there
                fcntl.flock(self._descriptor, fcntl.LOCK_SH)
        return self._descriptor


def record_files(folder: Path) -> list[Path]:
    """Returns the files of records under a folder. A file stands for itself."""
    if folder.is_file():
        return [folder]
    return sorted(path for path in folder.rglob("*.jsonl") if path.is_file())


def record_dates(folder: Path) -> RecordDates:
    """Returns the corrections for the records under a folder, which may hold several results folders."""
    results_folders = {path.parent.parent for path in record_files(folder)}
    return RecordDates({folder} | results_folders)
