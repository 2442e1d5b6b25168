"""Each test's result, in compressed files that are named by their content, so that equal results share one."""

import json
import logging
import lzma
import os
import re
import secrets
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError
from compatgrid.model.record import Record
from compatgrid.project.generated import DETAILS
from compatgrid.results.record_reader import RecordLine, RecordReader

log = logging.getLogger(__name__)

FOLDER = f"{DETAILS}/tests"
SUFFIX = ".json.xz"
_OUR_NAME = re.compile(r"([0-9a-f]{32}|\.[0-9a-f]{16})\.json\.xz")


class SuiteResultStore:
    """Writes a run's results. It holds a shared lock on their folder, so that `prune` removes none that it may need."""

    def __init__(self, results: Path) -> None:
        self._folder = results / FOLDER
        self._locked = False
        self._written: set[str] = set()
        self._lock()

    def write(self, outcomes: Mapping[str, str]) -> str:
        """Stores each test's result. Returns the digest to keep in the record."""
        name = digest(dict(outcomes))[:32]
        if name in self._written:
            return name
        draft = self._folder / f".{secrets.token_hex(8)}{SUFFIX}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock()
            draft.write_bytes(lzma.compress(json.dumps(dict(outcomes), sort_keys=True).encode()))
            draft.replace(self._folder / f"{name}{SUFFIX}")
        except OSError as error:
            raise HarnessError(
                f"cannot store the tests' results: {error.strerror}; only their counts are kept"
            ) from None
        self._written.add(name)
        return name

    def _lock(self) -> None:
        import fcntl  # Windows has none, and only reads results

        if self._locked:
            return
        with suppress(OSError):  # no folder yet, or a file system without locks, where `prune` removes nothing
            descriptor = os.open(self._folder, os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            self._locked = True


class SuiteResultReader:
    """Reads from results folders, which it searches once. For a run's file, it looks in the folder that holds it."""

    def __init__(self, *results: Path) -> None:
        self._folders = []
        for path in results:
            if path.is_file():
                path = path.resolve().parent.parent / FOLDER
            self._folders.append(path)
        self._warned = False

    @cached_property
    def _files(self) -> list[dict[str, Path]]:
        """The files of each folder, by name."""
        found = []
        for folder in self._folders:
            found.append({path.name: path for path in folder.rglob(f"*{SUFFIX}")})
        return found

    def read(self, record: Record) -> dict[str, str] | None:
        """Returns for each test's id whether it passed, failed or was skipped; or None if that is not stored."""
        if not record.test_results:
            return None
        for files in self._files:
            path = files.get(record.test_results + SUFFIX)
            if not path:
                continue
            with suppress(OSError, lzma.LZMAError, ValueError, TypeError):
                return dict(json.loads(lzma.decompress(path.read_bytes())))
        if self._folders and not self._warned:  # once, since a whole folder may have been left behind
            log.warning("The results of the tests of %s are missing or damaged; run it again with --rerun", record.id)
        self._warned = True
        return None


def read_test_results(results: Path, record: Record) -> dict[str, str] | None:
    return SuiteResultReader(results).read(record)


def unused_test_results(results: Path) -> list[Path]:
    """Returns the stored files, and the drafts of killed runs, that no record refers to."""
    unused = {}
    for path in (results / FOLDER).glob(f"*{SUFFIX}"):
        if _OUR_NAME.fullmatch(path.name):
            unused[path.name.removesuffix(SUFFIX)] = path
    for line in RecordReader(results).lines():
        if not unused:
            break
        for name in _names_in(line, unused):
            unused.pop(name, None)
    return list(unused.values())


def _names_in(line: RecordLine, names: Iterable[str]) -> list[str]:
    """Returns the stored results that a line refers to. One that is damaged or in a newer format keeps any it holds."""
    label = line.label()
    if not label:
        return [name for name in names if name.encode() in line.text]
    return [label.test_results] if label.test_results else []
