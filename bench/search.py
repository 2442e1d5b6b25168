"""Measures what `map` and `bisect` cost, and how often they are wrong, on synthetic grids.

Run it from the repository's root: python -m bench.search
"""

import math
import random
from statistics import mean

import numpy as np
from tabulate import tabulate

from compatgrid.commands.map.infer import ABSENT
from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.subset import smallest_set
from tests.commands.map import grids

SHAPES = {(15, 15): 100, (6, 10, 10): 50, (100, 100): 20}  # and how many seeds each gets
KINDS = (
    *(grids.step, grids.corner, grids.unbuildable, grids.staircase),
    *(grids.diagonal, grids.three_errors, grids.bad_release, grids.hole),
)


def map_row(kind, shape, seeds):
    runs, shares, wrong = [], [], []
    for seed in range(seeds):
        truth = kind(shape, np.random.default_rng(seed))
        found, ran = grids.charted(truth)
        runnable = (truth != ABSENT).sum()
        runs.append(len(ran))
        shares.append(len(ran) / runnable)
        wrong.append((found.labels != truth).sum() / runnable)
    return {
        "Grid": " x ".join(map(str, shape)),
        "Kind": kind.__name__.replace("_", " "),
        "Mean runs": f"{mean(runs):.0f}",
        "Mean share": f"{np.mean(shares):.1%}",
        "Worst share": f"{max(shares):.1%}",
        "Grids with an error": f"{np.count_nonzero(wrong)} of {seeds}",
        "Wrong cells": f"{np.mean(wrong):.2%}",
    }


def line_row(length, unbuildable, jobs):
    rng, runs, rounds = random.Random(0), [], []
    for _ in range(500):
        first_bad = rng.randrange(1, length)
        truth = [Mark.GOOD if point < first_bad else Mark.BAD for point in range(length)]
        truth[1:-1] = [Mark.OTHER if rng.random() < unbuildable else answer for answer in truth[1:-1]]
        asked = []

        def ask(points, truth=truth, asked=asked):
            asked.append(points)
            return [truth[point] for point in points]

        *_, bracket = narrow(Bracket(good=0, bad=length - 1), ask, jobs=jobs)
        assert bracket.good < first_bad <= bracket.bad
        runs.append(sum(map(len, asked)))
        rounds.append(len(asked))
    return {
        "Releases": length,
        "Stepped around": f"{unbuildable:.0%}",
        "Jobs": jobs,
        "log2(n)": f"{math.log2(length):.1f}",
        "Mean tried": f"{mean(runs):.1f}",
        "Mean rounds": f"{mean(rounds):.1f}",
    }


def subset_row(count, guilty_count):
    rng, runs, right = random.Random(0), [], 0
    changes = [str(number) for number in range(count)]
    for _ in range(500):
        guilty, asked = set(rng.sample(changes, guilty_count)), set()

        def ask(sets, guilty=guilty, asked=asked):
            asked.update(sets)
            return [Mark.BAD if guilty <= changed else Mark.GOOD for changed in sets]

        right += smallest_set(changes, ask) == guilty
        runs.append(len(asked))
    return {
        "Changed": count,
        "Guilty together": guilty_count,
        "Mean runs": f"{mean(runs):.1f}",
        "Right": f"{right} of 500",
    }


def main():
    tables = (
        [line_row(*row) for row in ((16, 0, 1), (128, 0, 1), (128, 0.2, 1), (128, 0, 4))],
        [subset_row(50, guilty) for guilty in (1, 2, 3)],
        [map_row(kind, shape, seeds) for shape, seeds in SHAPES.items() for kind in KINDS],
    )
    for rows in tables:
        print(tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True), end="\n\n")


if __name__ == "__main__":
    main()
