"""What a few measured cells of a grid imply about the rest.

There is one premise: along any line of the grid, a cell between two that ended alike ends as they did. That holds
for steps, corners and staircases in any direction, and for any number of them with errors of their own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.int64]
"""For each cell, a number from zero for the way in which it ends, or else UNKNOWN or ABSENT."""
PASSED = 0
UNKNOWN = -1
ABSENT = -2  # cannot run, or says nothing of its neighbours; lines pass over it


def is_labelled(labels: Labels) -> NDArray[np.bool_]:
    """For each cell, whether it is neither UNKNOWN nor ABSENT."""
    return labels >= 0


@dataclass(frozen=True, kw_only=True)
class Nearest:
    """For every cell, the nearest labelled cell on one side along one axis, itself apart."""

    place: Labels  # its index on that axis; beyond the edge if there is none
    label: Labels  # UNKNOWN if there is none


def nearest(labels: Labels, axis: int) -> tuple[Nearest, Nearest]:
    """Finds each cell's nearest labelled cells along an axis: the one before it, and the one after it."""
    lines = np.moveaxis(labels, axis, -1)
    length = lines.shape[-1]
    padded = np.full((*lines.shape[:-1], length + 2), UNKNOWN)
    padded[..., 1:-1] = lines
    places = np.arange(length + 2)
    has_label = is_labelled(padded)

    # A running maximum of the labelled places gives the last one so far. Going backwards, a minimum gives the next.
    last_so_far = np.maximum.accumulate(np.where(has_label, places, 0), axis=-1)
    backwards = np.flip(np.where(has_label, places, length + 1), axis=-1)
    next_from_here = np.flip(np.minimum.accumulate(backwards, axis=-1), axis=-1)
    # A cell does not count itself, so it takes the answers of the places on either side.
    before = last_so_far[..., :-2]
    after = next_from_here[..., 2:]

    def side(found: Labels) -> Nearest:
        label = np.take_along_axis(padded, found, axis=-1)
        return Nearest(place=np.moveaxis(found - 1, -1, axis), label=np.moveaxis(label, -1, axis))

    return side(before), side(after)


def fill(measured: Labels) -> Labels:
    """Labels all that the premise reaches. A cell on which two of its lines disagree stays unknown."""
    labels = measured.copy()
    while True:
        votes = np.stack([_enclosing(labels, axis) for axis in range(labels.ndim)])
        vote = votes.max(axis=0)
        none_disagrees = ((votes == vote) | (votes == UNKNOWN)).all(axis=0)
        agreed = (labels == UNKNOWN) & is_labelled(vote) & none_disagrees
        if not agreed.any():
            return labels
        labels[agreed] = vote[agreed]


def _enclosing(labels: Labels, axis: int) -> Labels:
    """For each cell, the label that its nearest labelled cells on both sides share, or else UNKNOWN."""
    before, after = nearest(labels, axis)
    return np.where(before.label == after.label, before.label, UNKNOWN)


def line_ends(labels: Labels, axis: int) -> NDArray[np.bool_]:
    """The first and last cell that can run in each line along this axis."""
    before, after = nearest(np.where(labels == ABSENT, ABSENT, 0), axis)
    return np.asarray((labels != ABSENT) & ((before.label == UNKNOWN) | (after.label == UNKNOWN)))


def corners(labels: Labels) -> NDArray[np.bool_]:
    """The cells that lie between no others, so that nothing but a run can label them."""
    return np.asarray(np.all([line_ends(labels, axis) for axis in range(labels.ndim)], axis=0))


def doubtful(measured: Labels, labels: Labels) -> NDArray[np.bool_]:
    """Inferred cells beside a measured one that breaks the premise, by lying between cells of their label."""
    doubts = np.zeros(labels.shape, dtype=bool)
    for axis in range(labels.ndim):
        before, after = nearest(labels, axis)
        for label in np.unique(labels[is_labelled(labels)]):
            own = labels == label
            own_so_far = np.cumsum(own, axis=axis)
            is_between_own = (own_so_far > 0) & (own_so_far < own.sum(axis=axis, keepdims=True))
            intruders = is_labelled(measured) & ~own & is_between_own
            for side in (before, after):
                place = side.place.clip(0, labels.shape[axis] - 1)
                doubts |= own & np.take_along_axis(intruders, place, axis=axis)
    return np.asarray(doubts & (measured == UNKNOWN))
