"""Copies what is to outlive a cell into one folder: its whole log, its JUnit file, and what `keep` names."""

import os
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from compatgrid.incell.job_log import Log

LOG = "log.txt"
JUNIT = "junit.xml"
FILES = "files"
IN_CONTAINER = "/tmp/cell-kept"
MOST_JUNIT_BYTES = 32 << 20
MOST_BYTES = 256 << 20
MOST_FILES = 5000


def gather(folder: str, log: "Log", scratch: str, site: str, patterns: "list[str]") -> "dict[str, object]":
    """Fills the kept folder, and returns the outcome's fields about it.

    The job's processes have all ended, so the folder holds only the plain files that are put there now.
    Where the outcome holds the whole log and there is nothing else, no folder is made.
    """
    selection = FileSelection(scratch + "/work", site)
    try:
        for pattern in patterns:
            selection.add_matches(pattern)
        selection.add_junit(scratch)
        if not selection.files and log.is_short:
            return {"keep_notes": selection.notes}

        os.mkdir(folder)
        log.save(f"{folder}/{LOG}")
        for name, path in selection.files.items():
            target = f"{folder}/{name}"
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copyfile(path, target)
    except (OSError, RecursionError) as error:  # the verdict is still sound
        return {"keep_notes": [*selection.notes, failure_note(error)]}
    return {"keep_notes": selection.notes, "has_kept_folder": True}


def failure_note(error: Exception) -> str:
    """Returns the note for a cell whose files could not be stored."""
    cause = getattr(error, "strerror", None) or type(error).__name__
    return f"The whole log and the cell's files could not be kept: {cause}."


class FileSelection:
    """The files to keep, and notes on those that are left out."""

    def __init__(self, work: str, site: str) -> None:
        self.files: "dict[str, str]" = {}  # each file's path, by its name in the kept folder
        self.notes: "list[str]" = []
        self._work = work
        self._places = [work, site]  # `site` counts as inside the cell, since tests are linked into it
        self._bytes_left = MOST_BYTES

    def add_matches(self, pattern: str) -> None:
        """Adds the files that one pattern of `keep` matches."""
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        has_matched = False
        left_out: "dict[str, list[str]]" = {}  # names, by the reason
        for path in find(self._work, parts, self._places):
            has_matched = True
            name = os.path.relpath(path, self._work)
            if f"{FILES}/{name}" in self.files:
                continue
            reason = self._reason_to_leave_out(path)
            if reason:
                left_out.setdefault(reason, []).append(name)
            else:
                self.files[f"{FILES}/{name}"] = path
                self._bytes_left -= os.path.getsize(path)

        if not has_matched:
            self.notes.append(f"`keep`: no file in the working folder matches {pattern}.")
        for reason, (name, *others) in left_out.items():
            more = f" and {len(others):,} more" if others else ""
            self.notes.append(f"`keep` left out {name}{more}: {reason}.")

    def add_junit(self, scratch: str) -> None:
        """Adds the JUnit file, if the job wrote one."""
        junit = f"{scratch}/{JUNIT}"
        if not (os.path.isfile(junit) and is_inside(junit, [scratch])):
            return
        if os.path.getsize(junit) <= MOST_JUNIT_BYTES:
            self.files[JUNIT] = junit
        else:
            self.notes.append(f"The JUnit file was not kept: it is larger than {MOST_JUNIT_BYTES >> 20} MiB.")

    def _reason_to_leave_out(self, path: str) -> "str | None":
        if not is_inside(path, self._places):
            return "a link that leads out of the cell is not followed"
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return "only plain files that can be read are kept"
        if os.path.getsize(path) > self._bytes_left or len(self.files) >= MOST_FILES:
            return f"a cell keeps at most {MOST_BYTES >> 20} MiB and {MOST_FILES:,} files"
        return None


def find(path: str, parts: "list[str]", places: "list[str]") -> "Iterator[str]":
    """Yields the paths below `path` that match the parts of a pattern.

    It works as glob does, but a folder stands for all that is in it, and a link that leaves `places` is not entered.
    """
    from fnmatch import fnmatchcase

    if not parts:
        parts = ["**"]
    is_folder = os.path.isdir(path)
    may_enter = is_folder and is_inside(path, places) and os.access(path, os.R_OK | os.X_OK)
    if not may_enter:
        if is_folder or parts == ["**"]:  # such a folder is yielded so that it gets a note
            yield path
        return

    first, *rest = parts
    if first == "**" and rest:  # it may stand for no folder at all
        yield from find(path, rest, places)
    for name in sorted(os.listdir(path)):
        child = f"{path}/{name}"
        if first == "**":
            could_loop = os.path.islink(child) and os.path.isdir(child)
            if not could_loop:
                yield from find(child, parts, places)
        elif name == first or fnmatchcase(name, first):
            yield from find(child, rest, places)


def is_inside(path: str, places: "list[str]") -> bool:
    """Whether the path leads into one of these folders.

    The folders themselves are not resolved, since the job could have put a link where one was.
    """
    real_path = os.path.realpath(path) + "/"
    return any(real_path.startswith(place + "/") for place in places)
