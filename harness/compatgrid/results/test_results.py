"""Each test's result, in compressed files that are named by their content, so that equal results share one."""

import json
import logging
import lzma
import os
import re
import secrets
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError
from compatgrid.model.record import Record
from compatgrid.project.generated import DETAILS
from compatgrid.results.folder import record_files

log = logging.getLogger(__name__)

FOLDER = f"{DETAILS}/tests"
SUFFIX = ".json.xz"
_OUR_NAME = re.compile(r"([0-9a-f]{32}|\.[0-9a-f]{16})\.json\.xz")


class SuiteResultStore:
    """It holds a shared lock on its folder, so that `prune` removes no file that a run may yet refer to."""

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

        with suppress(OSError):  # no folder yet, or a file system without locks, where `prune` removes nothing
            if not self._locked:
                descriptor = os.open(self._folder, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                self._locked = True


class SuiteResultReader:
    """Reads from results folders, which it searches once. For a run's file, it looks in the folder that holds it."""

    def __init__(self, *results: Path) -> None:
        self._folders = [path.resolve().parent.parent / FOLDER if path.is_file() else path for path in results]
        self._warned = False

    @cached_property
    def _files(self) -> list[dict[str, Path]]:
        return [{path.name: path for path in folder.rglob(f"*{SUFFIX}")} for folder in self._folders]

    def read(self, record: Record) -> dict[str, str] | None:
        """For each test's id, whether it passed, failed or was skipped. None if that is not stored."""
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
    """The stored files, and the drafts of killed runs, that no record refers to."""
    ours = (path for path in (results / FOLDER).glob(f"*{SUFFIX}") if _OUR_NAME.fullmatch(path.name))
    unused = {path.name.removesuffix(SUFFIX): path for path in ours}
    if not unused:
        return []
    for path in record_files(results):
        # Read as text, so that a damaged line or a newer format keeps its files too.
        with path.open("rb") as lines:
            for line in lines:
                for name in re.findall(rb'"test_results":\s*"(\w+)"', line):
                    unused.pop(name.decode(), None)
    return list(unused.values())
