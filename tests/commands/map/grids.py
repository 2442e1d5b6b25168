"""Synthetic grids whose truth is known, for the property tests and for bench/search.py. A pass is 0."""

import numpy as np

from compatgrid.commands.map.chart import chart
from compatgrid.commands.map.infer import ABSENT, UNKNOWN


def step(shape, rng):
    """One release breaks everything."""
    axis = rng.integers(len(shape))
    return _turned(np.indices(shape)[axis] >= rng.integers(1, shape[axis]), rng)


def corner(shape, rng):
    """Releases that are guilty only together."""
    beyond = [places >= rng.integers(1, len(places_on)) for places, places_on in _axes(shape)]
    return _turned(np.all(beyond, axis=0), rng)


def staircase(shape, rng, steps=4):
    """Each newer release of one package bears a newer release of the other."""
    cuts = [np.sort(rng.choice(np.arange(1, length), steps, replace=length <= steps)) for length in shape]
    places = np.indices(shape)
    stairs = [
        np.all([places[axis] >= cuts[axis][stair if axis else -1 - stair] for axis in range(len(shape))], axis=0)
        for stair in range(steps)
    ]
    return _turned(np.any(stairs, axis=0), rng)


def diagonal(shape, rng):
    """A staircase with a step at every release."""
    return _turned(sum(places / len(on) for places, on in _axes(shape)) >= len(shape) / 2, rng)


def three_errors(shape, rng):
    """Corners with errors of their own, where an earlier one masks a later."""
    truth = np.zeros(shape, dtype=int)
    for label in (1, 2, 3):
        truth[corner(shape, rng) == 1] = label
    return truth


def unbuildable(shape, rng):
    """A corner, among releases that do not install and pairs whose metadata conflicts."""
    truth = corner(shape, rng)
    truth[staircase(shape, rng, steps=2) & corner(shape, rng) == 1] = ABSENT
    for places, on in _axes(shape):
        truth[np.isin(places, rng.choice(on, max(len(on) // 10, 1)))] = ABSENT
    return truth


def bad_release(shape, rng):
    """A corner, and one release that is broken and mended by the next."""
    truth = corner(shape, rng)
    axis = rng.integers(len(shape))
    truth[np.indices(shape)[axis] == rng.integers(1, shape[axis] - 1)] = 2
    return truth


def hole(shape, rng):
    """A corner, and a failing patch, a fifth of each side, that touches no edge."""
    truth = corner(shape, rng)
    sides = [max(length // 5, 1) for length in shape]
    starts = [rng.integers(1, length - side) for length, side in zip(shape, sides, strict=True)]
    truth[tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))] = 2
    return truth


def _axes(shape):
    return zip(np.indices(shape), map(np.arange, shape), strict=True)


def _turned(failing, rng):
    return np.flip(failing, tuple(np.flatnonzero(rng.integers(2, size=failing.ndim)))).astype(int)


def charted(truth, **options):
    """The chart of a grid, and the cells that were run for it."""
    ran = []

    def measure(points):
        ran.extend(points)
        return [truth[point] for point in points]

    return chart(np.where(truth == ABSENT, ABSENT, UNKNOWN), measure, **options), ran
