"""Finds the releases that a traceback can have come from, by its files, line numbers and lines of source."""

import zipfile
from collections.abc import Mapping, Sequence
from functools import partial

from compatgrid.base.run_context import in_parallel
from compatgrid.commands.fix.shelf import FETCHES, wheel_of
from compatgrid.index.client import Index
from compatgrid.index.wheel_archives import UnreadableWheel, open_wheel
from compatgrid.model.releases import Release
from compatgrid.model.target import Target
from compatgrid.project.pasted.tracebacks import Frame

MOST_RELEASES = 200  # the newest are looked into
ON_ITS_LINE = 2  # points for a frame whose source stands where the traceback says
ELSEWHERE = 1  # and for one whose source is on another line of that file


def fitting_releases(
    index: Index, releases: Sequence[Release], frames: Sequence[Frame], target: Target
) -> list[Release]:
    """Returns those of a package's releases that fit its frames best, oldest first. None may fit at all."""
    frames = [frame for frame in frames if frame.line and (frame.path_in_package or "").endswith(".py")]
    if not frames:
        return []
    perfect = ON_ITS_LINE * len(frames)
    newest_first = list(reversed(releases))[:MOST_RELEASES]
    points: dict[str, int] = {}
    for start in range(0, len(newest_first), FETCHES):
        batch = newest_first[start : start + FETCHES]
        found = in_parallel(partial(_points_of_release, index, frames, target), batch, FETCHES)
        has_passed_the_fit = perfect in points.values() and perfect not in found
        if has_passed_the_fit:
            break
        points.update(zip((release.version for release in batch), found, strict=True))
    best = max(points.values(), default=0)
    if not best:
        return []
    return [release for release in releases if points.get(release.version) == best]


def _points_of_release(index: Index, frames: Sequence[Frame], target: Target, release: Release) -> int:
    wheel = wheel_of(release, target)
    if not wheel:
        return 0
    try:
        with open_wheel(index, wheel) as archive:
            files = _read_files(archive, {frame.path_in_package or "" for frame in frames})
    except UnreadableWheel:
        return 0
    return points_of(frames, files)


def _read_files(archive: zipfile.ZipFile, paths: set[str]) -> dict[str, str]:
    present = paths.intersection(archive.namelist())
    return {path: archive.read(path).decode(errors="replace") for path in present}


def points_of(frames: Sequence[Frame], files: Mapping[str, str]) -> int:
    """Scores how well these files, by their paths in a wheel, fit the frames."""
    points = 0
    for frame in frames:
        text = files.get(frame.path_in_package or "")
        if text is not None:
            points += _points_of_frame(frame, [_squeezed(line) for line in text.split("\n")])
    return points


def _points_of_frame(frame: Frame, lines: Sequence[str]) -> int:
    number = frame.line or 0
    if not frame.source:  # all that can be checked is that the file is long enough
        return ON_ITS_LINE if number <= len(lines) else 0
    source = _squeezed(frame.source)
    if 0 < number <= len(lines) and lines[number - 1] == source:
        return ON_ITS_LINE
    return ELSEWHERE if source in lines else 0


def _squeezed(line: str) -> str:
    """Drops the spaces, which pasting may have changed."""
    return "".join(line.split())
