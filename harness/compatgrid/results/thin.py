"""Drops the records that only repeat later ones, for `prune --records`.

Any record that differs from the rest may be the only evidence for `check`, `explain`, `bisect` or reuse. So the rule
does not ask what each command reads: whatever a dropped record said, two later runs say too.
"""

import fcntl
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from compatgrid.base.digests import digest
from compatgrid.model.record import Record, timestamp
from compatgrid.results.clock import RecordDates, sortable
from compatgrid.results.distinct_records import INCIDENTAL
from compatgrid.results.folder import LINE_START, READ_BUFFER, NewerFormat, from_line, record_dates
from compatgrid.results.incomplete_runs import forget_removed_runs, mark_thinned
from compatgrid.results.test_results import FOLDER, unused_test_results

RUNS_KEPT = 2  # `diff` compares a cell's last two


@dataclass(frozen=True, kw_only=True, slots=True)
class _Line:
    path: Path
    number: int
    size: int
    recorded: str = ""
    result: str | None = None  # a digest of all that its record says; None if the line is torn


def thin(folder: Path, *, dry_run: bool = False) -> tuple[int, int]:
    """Drops the needless records of a results folder. Returns their number, and the bytes freed.

    Each file is replaced in one step, and only ever loses what other files repeat, so a crash loses nothing.
    """
    if not folder.is_dir():
        return 0, 0
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)  # a second `thin` would count lines that this one moves
        dropped = _needless(_lines(folder))
        if not dry_run:
            _drop(dropped)
            forget_removed_runs(folder)
        # A dropped record has the same tests' results as one that stays, so a dry run finds the same files.
        freed = _drop_test_results(folder, dry_run=dry_run)
        freed += sum(line.size for line in dropped)
        return len(dropped), freed


def _lines(folder: Path) -> Iterator[_Line]:
    """Reads the files of the runs that have ended. Records anywhere else were put there by the user."""
    dates = record_dates(folder)
    for path in sorted(folder.glob("runs/*.jsonl")):
        if path.is_symlink() or not path.is_file():
            continue
        with path.open("rb", buffering=READ_BUFFER) as stream:
            if _try_lock(stream.fileno()):
                yield from _lines_of_run(path, stream, dates)


def _lines_of_run(path: Path, texts: Iterable[bytes], dates: RecordDates) -> list[_Line]:
    """Describes a file's lines. It returns none unless they are just what one run wrote, under that run's name."""
    lines: list[_Line] = []
    now = sortable(timestamp("microseconds"))
    for number, text in enumerate(texts):
        try:
            record = from_line(text)
        except NewerFormat:
            return []
        is_torn = text.startswith(LINE_START) and not text.endswith((b"\n", b"}"))
        if record and record.run == path.stem:
            if sortable(record.recorded) <= now:  # or else its place in the order is not settled yet
                recorded = sortable(dates.correct(record).recorded or record.time)
                lines.append(_Line(path=path, number=number, size=len(text), recorded=recorded, result=_result(record)))
        elif is_torn and lines:
            lines.append(_Line(path=path, number=number, size=len(text)))
        else:
            return []
    return lines


def _result(record: Record) -> str:
    """Returns a digest of all that the record says about its cell."""
    said = {name: value for name, value in record.to_json().items() if name not in INCIDENTAL}
    if record.commits and record.commits.keys() <= record.built_from.keys():
        # `built_from` identifies the project's code. Its commit also moves when a night commits only results.
        # So does the key, if a grid in the README has gone into the wheel.
        said["commits"] = said["key"] = None
    return digest(said)


def _needless(lines: Iterable[_Line]) -> list[_Line]:
    """Returns the torn lines, and those whose result the newest runs also have."""
    by_result = defaultdict(list)
    for line in lines:
        by_result[line.result].append(line)
    needless = by_result.pop(None, [])
    for alike in by_result.values():
        alike.sort(key=lambda line: (line.recorded, line.path.stem), reverse=True)
        runs = list(dict.fromkeys(line.path for line in alike))
        needless += [line for line in alike if line.path not in runs[:RUNS_KEPT]]
    return needless


def _drop(lines: Iterable[_Line]) -> None:
    by_file = defaultdict(list)
    for line in lines:
        by_file[line.path].append(line)
    for path, its_lines in by_file.items():
        if any(line.result for line in its_lines):
            mark_thinned(path)
        _rewrite(path, without={line.number for line in its_lines})


def _rewrite(path: Path, *, without: set[int]) -> None:
    """Removes these lines, and the file itself if none is left."""
    draft = path.with_name(f".{path.name}.thinning")
    try:
        with path.open("rb", buffering=READ_BUFFER) as source, draft.open("wb") as target:
            target.writelines(line for number, line in enumerate(source) if number not in without)
            target.flush()
            os.fsync(target.fileno())
            is_empty = target.tell() == 0
        if is_empty:
            path.unlink()
        else:
            shutil.copymode(path, draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _drop_test_results(folder: Path, *, dry_run: bool) -> int:
    """Removes the tests' results that no record refers to, unless a run is in progress. Returns their size."""
    if not (folder / FOLDER).is_dir():
        return 0
    freed = 0
    with _opened(folder / FOLDER) as descriptor:
        if not _try_lock(descriptor):
            return 0
        for path in unused_test_results(folder):
            freed += path.stat().st_size
            if not dry_run:
                path.unlink()
    return freed


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
