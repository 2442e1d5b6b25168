"""Chooses the cell of a grid whose run should settle the most."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from compatgrid.commands.map.infer import PASSED, UNKNOWN, Labels, is_labelled, nearest

Point = tuple[int, ...]
Weights = NDArray[np.float64]

TINY = 1e-9  # stands in for a zero that would be divided by
WORTH_OF_AUDITING_A_FAILURE = 0.45  # against that of a pass, since a wrong pass misleads more


def best_point(labels: Labels, priors: Sequence[Weights], surprises: Sequence[Point]) -> Point:
    """Scores each unknown cell by how likely each label is, and by how many cells that label would then settle.

    This only saves runs. Whichever cell is chosen, the same rule infers the rest.
    """
    unknown = labels == UNKNOWN
    kinds = np.unique(labels[is_labelled(labels)])[:, None]
    # Each of these has a row for each label, and a column for each unknown cell.
    chance = np.ones((len(kinds), int(unknown.sum())))  # that the cell ends with that label
    reach = np.ones_like(chance)  # about how many cells that would settle
    offered = np.zeros(chance.shape, dtype=bool)  # whether a nearest labelled cell has that label
    for axis, places in enumerate(np.nonzero(unknown)):
        before, after = nearest(labels, axis)
        weights = _learned(priors[axis], labels, axis, [point[axis] for point in surprises])
        # mass[place + 1] is the weight of all steps before that place. Places run from -1 to one beyond the edge.
        mass = np.concatenate([[0, 0], np.cumsum(weights), [weights.sum()]])
        low = before.place[unknown]
        high = after.place[unknown]
        like_before = before.label[unknown] == kinds
        like_after = after.label[unknown] == kinds
        # How likely a boundary is between the cell and the nearest labelled one on each side.
        back = mass[places + 1] - mass[low + 1]
        ahead = mass[high + 1] - mass[places + 1]
        enclosed = like_before.any(axis=0) & like_after.any(axis=0)
        # It ends as the cell before it does if the boundary lies ahead of it.
        share = (like_before * ahead + like_after * back) / np.maximum(back + ahead, TINY)
        chance *= np.where(enclosed, share + 0.01, 1)
        settled = like_before * (places - low) + like_after * (high - places)
        reach *= np.maximum(settled, 1)
        offered |= like_before | like_after
    chance *= offered
    chance /= np.maximum(chance.sum(axis=0), TINY)
    doubt = 1.02 - (chance**2).sum(axis=0)  # a run whose outcome is certain teaches little
    score = (chance * reach).sum(axis=0) * doubt**2
    return as_point(np.argwhere(unknown)[score.argmax()])


def _learned(prior: Weights, labels: Labels, axis: int, surprises: Sequence[int]) -> Weights:
    """Raises the weight of places that are a boundary in another line of the grid, or that lie beside a surprise."""
    lines = np.moveaxis(labels, axis, 0).reshape(labels.shape[axis], -1)
    before = lines[:-1]
    after = lines[1:]
    is_boundary = (before != after) & is_labelled(before) & is_labelled(after)
    familiar = is_boundary.any(axis=1)
    for place in surprises:
        familiar[max(place - 1, 0) : place + 1] = True
    return np.asarray(prior / max(prior.sum(), TINY) + familiar / max(familiar.sum(), 1))


def samples(measured: Labels, labels: Labels, interest: Weights, count: int, rng: np.random.Generator) -> list[Point]:
    """Chooses inferred cells to audit. First come releases never yet seen to end as is claimed, above all to pass."""
    seen = is_labelled(measured)
    inferred = (measured == UNKNOWN) & is_labelled(labels)
    points: list[Point] = []
    while len(points) < count and inferred.any():
        need = rng.random(labels.shape) * 0.01  # which only breaks ties
        for label, level in product(np.unique(labels[inferred]), np.unique(interest[inferred])):
            claims = (labels == label) & (interest == level)
            # A run in a cell of lesser interest does not count as an audit of one of greater interest.
            audited = (labels == label) & (interest >= level) & seen
            worth = 1 if label == PASSED else WORTH_OF_AUDITING_A_FAILURE
            for axis in range(labels.ndim):
                other_axes = tuple(other for other in range(labels.ndim) if other != axis)
                runs_of_release = audited.sum(axis=other_axes, keepdims=True)
                need += claims * level * worth / (1 + runs_of_release) ** 3
        point = as_point(np.unravel_index((need * inferred).argmax(), labels.shape))
        seen[point] = True
        inferred[point] = False
        points.append(point)
    return points


def as_point(places: Iterable[SupportsInt]) -> Point:
    return tuple(int(place) for place in places)
