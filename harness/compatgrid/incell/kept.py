"""Copies what is to outlive a cell into one folder: its whole log, its JUnit file, and what `keep` names."""

import os
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from compatgrid.incell.supervisor import Log

LOG, JUNIT, FILES = "log.txt", "junit.xml", "files"
IN_CONTAINER = "/tmp/cell-kept"
MOST_JUNIT_BYTES = 32 << 20
MOST_BYTES = 256 << 20
MOST_FILES = 5000


def gather(folder: str, log: "Log", scratch: str, site: str, patterns: "list[str]") -> "dict[str, object]":
    """The job's processes have all ended, so the folder holds only the plain files that are put there now.

    Where the outcome holds the whole log and there is nothing else, no folder is made.
    """
    notes: "list[str]" = []
    try:
        files = choose(scratch + "/work", site, patterns, notes) if patterns else {}
        junit = f"{scratch}/{JUNIT}"
        if os.path.isfile(junit) and is_inside(junit, [scratch]):
            if os.path.getsize(junit) <= MOST_JUNIT_BYTES:
                files[JUNIT] = junit
            else:
                notes.append(f"The JUnit file was not kept: it is larger than {MOST_JUNIT_BYTES >> 20} MiB.")
        if not files and log.is_short:
            return {"keep_notes": notes}
        os.mkdir(folder)
        log.save(f"{folder}/{LOG}")
        for name, path in files.items():
            os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
            shutil.copyfile(path, f"{folder}/{name}")
    except (OSError, RecursionError) as error:  # the verdict is still sound
        return {"keep_notes": [*notes, failure_note(error)]}
    return {"keep_notes": notes, "has_kept_folder": True}


def failure_note(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or type(error).__name__
    return f"The whole log and the cell's files could not be kept: {cause}."


def choose(work: str, site: str, patterns: "list[str]", notes: "list[str]") -> "dict[str, str]":
    """Each file's path, by its name in the kept folder. `site` counts as inside, since tests are linked into it."""
    files: "dict[str, str]" = {}
    room, places = MOST_BYTES, [work, site]
    for pattern in patterns:
        matched = False
        left_out: "dict[str, list[str]]" = {}
        for path in find(work, [part for part in pattern.split("/") if part not in ("", ".")], places):
            matched, name = True, os.path.relpath(path, work)
            if f"{FILES}/{name}" in files:
                continue
            if not is_inside(path, places):
                why = "a link that leads out of the cell is not followed"
            elif not (os.path.isfile(path) and os.access(path, os.R_OK)):
                why = "only plain files that can be read are kept"
            elif os.path.getsize(path) > room or len(files) >= MOST_FILES:
                why = f"a cell keeps at most {MOST_BYTES >> 20} MiB and {MOST_FILES:,} files"
            else:
                files[f"{FILES}/{name}"], room = path, room - os.path.getsize(path)
                continue
            left_out.setdefault(why, []).append(name)
        if not matched:
            notes.append(f"`keep`: no file in the working folder matches {pattern}.")
        for why, (name, *others) in left_out.items():
            more = f" and {len(others):,} more" if others else ""
            notes.append(f"`keep` left out {name}{more}: {why}.")
    return files


def find(path: str, parts: "list[str]", places: "list[str]") -> "Iterator[str]":
    """As glob does, but a folder stands for all in it, and the search stops at a link that leads elsewhere."""
    from fnmatch import fnmatchcase

    first, *rest = parts = parts or ["**"]
    is_folder = os.path.isdir(path)
    if not (is_folder and is_inside(path, places) and os.access(path, os.R_OK | os.X_OK)):
        if is_folder or parts == ["**"]:
            yield path
        return
    if first == "**" and rest:
        yield from find(path, rest, places)
    for name in sorted(os.listdir(path)):
        child = f"{path}/{name}"
        if first != "**":
            if name == first or fnmatchcase(name, first):
                yield from find(child, rest, places)
        elif not (os.path.islink(child) and os.path.isdir(child)):  # it could be a loop
            yield from find(child, parts, places)


def is_inside(path: str, places: "list[str]") -> bool:
    """The places themselves are not resolved, since the job could have put a link where one was."""
    return (os.path.realpath(path) + "/").startswith(tuple(place + "/" for place in places))
