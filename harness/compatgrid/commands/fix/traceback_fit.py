"""Finds the releases that a traceback can have come from, by its files, line numbers and lines of source."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from packaging.version import Version

from compatgrid.base.run_context import in_parallel
from compatgrid.commands.fix.shelf import FETCHES, file_to_read
from compatgrid.index.client import Index
from compatgrid.index.release_contents import UnreadableRelease, read_modules
from compatgrid.model.releases import Release
from compatgrid.model.target import Target
from compatgrid.project.pasted.tracebacks import Frame

SAMPLE = 16  # releases, spread over the package's history, that are looked into first
MOST_LOOKS = 80
ON_ITS_LINE = 2.0  # points for a frame whose source stands where the traceback says. Any other gets 1 at most


class FrameFit(NamedTuple):
    releases: list[Release]  # those that fit best, oldest first. Empty if none fits at all
    is_exact: bool  # every frame is on its line


def fitting_releases(index: Index, releases: Sequence[Release], frames: Sequence[Frame], target: Target) -> FrameFit:
    """Finds which of a package's releases fit its frames. A pre-release counts only if no other fits as well."""
    frames = [frame for frame in frames if frame.line and (frame.path_in_package or "").endswith(".py")]
    if not frames:
        return FrameFit([], is_exact=False)

    def score(places: Sequence[int]) -> list[float]:
        chosen = [releases[place] for place in places]
        return in_parallel(partial(_points_of_release, index, frames, target), chosen, FETCHES)

    perfect = ON_ITS_LINE * len(frames)
    places, points = best_places(len(releases), score, perfect)
    best = [releases[place] for place in places]
    final = [release for release in best if not Version(release.version).is_prerelease]
    return FrameFit(final or best, is_exact=points == perfect)


def best_places(count: int, score: Callable[[Sequence[int]], list[float]], perfect: float) -> tuple[list[int], float]:
    """Returns the places with the most points, and those points.

    It scores a sample, and then halves the gaps beside the best, since a line of code drifts only slowly.
    """
    if not count:
        return [], 0
    points: dict[int, float] = {}
    batch = sorted({0, *range(count - 1, -1, -max(count // SAMPLE, 1))})
    while batch and len(points) < MOST_LOOKS:
        points.update(zip(batch, score(batch), strict=True))
        batch = [(low + high) // 2 for low, high in _gaps_to_halve(points, perfect)[:FETCHES]]

    most = max(points.values())
    if not most:
        return [], 0
    best = {place for place in points if points[place] == most}
    for low, high in pairwise(sorted(points)):
        if points[low] == points[high] == most:
            best.update(range(low, high))
    return sorted(best), most


def _gaps_to_halve(points: Mapping[int, float], perfect: float) -> list[tuple[int, int]]:
    """Returns the unscored stretches that are worth a look, the likeliest first."""
    gaps = [(low, high) for low, high in pairwise(sorted(points)) if high - low > 1]
    if perfect in points.values():  # all that is left is to find where the fit ends
        return [(low, high) for low, high in gaps if (points[low] == perfect) != (points[high] == perfect)]
    return sorted(gaps, key=lambda gap: (max(points[gap[0]], points[gap[1]]), gap[1] - gap[0]), reverse=True)


def _points_of_release(index: Index, frames: Sequence[Frame], target: Target, release: Release) -> float:
    file = file_to_read(release, target)
    if not file:
        return 0
    try:
        files = read_modules(index, file, {frame.path_in_package or "" for frame in frames})
    except UnreadableRelease:
        return 0
    return points_of(frames, files)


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
