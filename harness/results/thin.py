"""Drops outdated records, for `prune --records`."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.model.record import Record
from harness.results.folder import LINE_START, READ_BUFFER, NewerFormat, from_line, record_files
from harness.results.history import records_in_use
from harness.results.test_results import FOLDER, unused_test_results


def thin(folder: Path) -> tuple[int, int]:
    """Keeps each cell's History, and returns the records dropped and the bytes freed.

    Each file is replaced in one step, and only ever loses what another record outdates, so a crash loses nothing.
    """
    if not folder.is_dir():
        return 0, 0
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)  # a second `thin` would count lines that this one moves
        droppable: dict[Path, set[int]] = {}
        for record in records_in_use(_scan(folder, droppable)):
            path, _, number = record.log.rpartition(":")
            droppable.get(Path(path), set()).discard(int(number))
        freed = sum(_drop(path, numbers) for path, numbers in droppable.items() if numbers)
        return sum(map(len, droppable.values())), freed + _drop_test_results(folder)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _drop_test_results(folder: Path) -> int:
    freed = 0
    if (folder / FOLDER).is_dir():
        with _opened(folder / FOLDER) as descriptor:
            for path in unused_test_results(folder) if _try_lock(descriptor) else ():
                freed += path.stat().st_size
                path.unlink()
    return freed


def _scan(folder: Path, droppable: dict[Path, set[int]]) -> Iterator[Record]:
    """Yields each record without its bulk and with `FILE:LINE` as its log, and notes the lines that may be dropped."""
    for path in record_files(folder):
        if path.is_symlink():
            continue
        with path.open("rb", buffering=READ_BUFFER) as stream:
            finished = _try_lock(stream.fileno())
            try:
                outlines = dict(_outlines(path, stream))
            except NewerFormat:
                continue
        if finished:
            droppable[path] = set(outlines)
        yield from filter(None, outlines.values())


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _outlines(path: Path, lines: Iterable[bytes]) -> Iterator[tuple[int, Record | None]]:
    """Records, and a torn last line. Any other line is not ours to drop."""
    for n, line in enumerate(lines):
        if record := from_line(line):
            yield n, replace(record, installed={}, lock="", runtime="", declared={}, recipe={}, log=f"{path}:{n}")
        elif line.startswith(LINE_START) and not line.endswith((b"\n", b"}")):
            yield n, None


def _drop(path: Path, numbers: set[int]) -> int:
    before, draft = path.stat().st_size, path.with_name(f".{path.name}.thinning")
    try:
        with path.open("rb", buffering=READ_BUFFER) as source, draft.open("wb") as target:
            target.writelines(line for n, line in enumerate(source) if n not in numbers)
            target.flush()
            os.fsync(target.fileno())
            after = target.tell()
        if after:
            shutil.copymode(path, draft)
            draft.replace(path)
        else:
            path.unlink()
    finally:
        draft.unlink(missing_ok=True)
    return before - after
