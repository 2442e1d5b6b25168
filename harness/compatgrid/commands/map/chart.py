"""Charts a whole grid with few runs: searches along its boundaries, then audits what it inferred."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from compatgrid.commands.map.aim import Point, Weights, as_point, best_point, samples
from compatgrid.commands.map.infer import ABSENT, UNKNOWN, Labels, corners, doubtful, fill, is_labelled, line_ends

Measure = Callable[[Sequence[Point]], Sequence[int]]
"""Labels for several cells, which may run at the same time. A pass is 0."""

AUDIT_BATCH = 4  # fixed, so that the chart does not depend on the number of cores


@dataclass(frozen=True, kw_only=True)
class Chart:
    labels: Labels
    audits: int
    surprises: int


def allowance(runnable: int) -> int:
    """How many cells may be measured before audits stop: under a quarter of a small grid, under 2% of a large one."""
    return int(min(0.22 * runnable, max(90, 0.018 * runnable)))


def chart(
    known: Labels,
    measure: Measure,
    *,
    priors: Sequence[Weights] | None = None,
    interest: Weights | None = None,
    seed: int = 0,
    audits: int = 0,
) -> Chart:
    """Labels every unknown cell, by running some and inferring the rest.

    It runs cells until the labels are whole and consistent, however many that takes. Then it audits: it runs inferred
    cells until the allowance is used up and at least `audits` in a row have agreed. A surprise reopens the search.

    `priors` has, for each axis, how likely a boundary is after each value. `interest` draws audits to some cells.
    """
    if interest is None:
        interest = np.ones(known.shape)
    if not priors:
        priors = [np.ones(length - 1) for length in known.shape]
    measured = known.copy()
    rng = np.random.default_rng(seed)
    limit = allowance(int((known != ABSENT).sum()))
    surprises: list[Point] = []  # the audited cells that did not end as inferred
    audited = 0
    agreed = 0  # audits in a row that did

    def run(points: Sequence[Point]) -> None:
        for point, label in zip(points, measure(points), strict=True):
            measured[point] = label

    while True:
        labels = fill(measured)
        points = _open_questions(measured, labels, priors, surprises)
        if points:
            run(points)
            continue
        # A grid whose search used up the allowance is an intricate one, which needs some audits all the more.
        still_to_agree = max(audits, limit // 12, 1) - agreed
        allowance_left = limit - int(is_labelled(measured).sum())
        count = min(max(allowance_left, still_to_agree), AUDIT_BATCH)
        points = samples(measured, labels, interest, count, rng)
        if not points:
            return Chart(labels=labels, audits=audited, surprises=len(surprises))
        run(points)
        disagrees = is_labelled(measured) & (measured != labels)
        wrong = [point for point in points if disagrees[point]]
        surprises += wrong
        audited += len(points)
        if wrong:
            agreed = 0
        else:
            agreed += len(points)


def _open_questions(
    measured: Labels, labels: Labels, priors: Sequence[Weights], surprises: Sequence[Point]
) -> list[Point]:
    """The cells to run next, if the labels are not yet whole and consistent."""
    needed = (corners(measured) | _ends_of_lines_through(surprises, measured)) & (measured == UNKNOWN)
    if needed.any():
        return [as_point(places) for places in np.argwhere(needed)]
    if (labels == UNKNOWN).any():
        return [best_point(labels, priors, surprises)]
    return [as_point(places) for places in np.argwhere(doubtful(measured, labels))]


def _ends_of_lines_through(surprises: Sequence[Point], measured: Labels) -> NDArray[np.bool_]:
    """A surprise is most often one release that is bad with everything, which the far ends of its lines will show."""
    found = np.zeros(measured.shape, dtype=bool)
    if not surprises:
        return found
    for axis in range(measured.ndim):
        ends = line_ends(measured, axis)
        for point in surprises:
            line: tuple[int | slice, ...] = (*point[:axis], slice(None), *point[axis + 1 :])
            found[line] |= ends[line]
    return found
