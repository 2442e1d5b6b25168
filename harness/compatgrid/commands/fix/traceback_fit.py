"""Finds the releases that a traceback can have come from, by its files, line numbers and lines of source."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from compatgrid.base.run_context import in_parallel
from compatgrid.commands.fix.shelf import FETCHES, wheel_of
from compatgrid.index.client import Index
from compatgrid.index.wheel_archives import UnreadableWheel, open_wheel
from compatgrid.model.releases import Release
from compatgrid.model.target import Target
from compatgrid.project.pasted.tracebacks import Frame

SAMPLE = 16  # releases, spread over the package's history, that are looked into first
MOST_LOOKS = 160
ON_ITS_LINE = 2.0  # points for a frame whose source stands where the traceback says. Any other gets 1 at most


def fitting_releases(
    index: Index, releases: Sequence[Release], frames: Sequence[Frame], target: Target
) -> list[Release]:
    """Returns those of a package's releases that fit its frames best, oldest first. None may fit at all."""
    frames = [frame for frame in frames if frame.line and (frame.path_in_package or "").endswith(".py")]
    if not frames:
        return []

    def score(places: Sequence[int]) -> list[float]:
        chosen = [releases[place] for place in places]
        return in_parallel(partial(_points_of_release, index, frames, target), chosen, FETCHES)

    return [releases[place] for place in best_places(len(releases), score, perfect=ON_ITS_LINE * len(frames))]


def best_places(count: int, score: Callable[[Sequence[int]], list[float]], perfect: float) -> list[int]:
    """Scores a sample of the places, and then ever more around the best, since a line of code drifts only slowly."""
    points: dict[int, float] = {}
    best: list[int] = []
    batch = list(range(count - 1, -1, -max(count // SAMPLE, 1)))
    while batch and len(points) < MOST_LOOKS:
        points.update(zip(batch, score(batch), strict=True))
        most = max(points.values())
        best = sorted(place for place in points if points[place] == most)
        distances = {place: min(abs(place - other) for other in best) for place in range(count) if place not in points}
        if most == perfect:  # all that is left is to find where the fit ends
            distances = {place: distance for place, distance in distances.items() if distance <= 2}
        batch = sorted(distances, key=distances.__getitem__)[:FETCHES]
    return best if best and points[best[0]] else []


def _points_of_release(index: Index, frames: Sequence[Frame], target: Target, release: Release) -> float:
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


def points_of(frames: Sequence[Frame], files: Mapping[str, str]) -> float:
    """Scores how well these files, by their paths in a wheel, fit the frames."""
    points = 0.0
    for frame in frames:
        text = files.get(frame.path_in_package or "")
        if text is not None:
            points += _points_of_frame(frame, [_squeezed(line) for line in text.split("\n")])
    return points


def _points_of_frame(frame: Frame, lines: Sequence[str]) -> float:
    number = frame.line or 0
    if not frame.source:  # all that can be checked is that the file is long enough
        return ON_ITS_LINE if number <= len(lines) else 0
    source = _squeezed(frame.source)
    offsets = [abs(found - number) for found, line in enumerate(lines, 1) if line == source]
    if not offsets:
        return 0
    if min(offsets) == 0:
        return ON_ITS_LINE
    return 0.5 + 0.5 / min(offsets)


def _squeezed(line: str) -> str:
    """Drops the spaces, which pasting may have changed."""
    return "".join(line.split())
