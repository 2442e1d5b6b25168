"""Rules for seeded synthetic grids, against the truth found by trying everything."""

import random
from itertools import combinations_with_replacement, product

import pytest

from compatgrid.model.status import Status
from compatgrid.rules.findings import find
from tests.support.evidence import CAPSULE, record


def cell(point, fails, **fields):
    return record({name: f"1.{n}" for name, n in zip("abc", point, strict=False)}, CAPSULE if fails else None, **fields)


def shortest(sizes, failing, passing):
    """The fewest terms, then the fewest bounds, over every union of boxes."""
    boxes = {}
    for box in product(*(combinations_with_replacement(range(size), 2) for size in sizes)):
        inside = set(product(*(range(low, high + 1) for low, high in box)))
        if not inside & passing:
            bounds = sum((low > 0) + (high < size - 1) for (low, high), size in zip(box, sizes, strict=True))
            held = frozenset(inside & failing)
            boxes[held] = min(bounds, boxes.get(held, bounds))
    reached, terms = {frozenset(failing): 0}, 0
    while frozenset() not in reached:
        step, terms = {}, terms + 1
        for left, bounds in reached.items():
            for held, more in boxes.items():
                if min(left) in held:
                    step[left - held] = min(bounds + more, step.get(left - held, 99))
        reached = step
    return terms, reached[frozenset()]


@pytest.mark.parametrize("sizes", [(7,), (4, 4), (3, 3, 2)])
def test_no_shorter_rule_exists_for_random_grids_with_cells_missing(sizes):
    for seed in range(60):
        chance = random.Random(seed)
        points = list(product(*map(range, sizes)))
        chance.shuffle(points)
        ran = points[: chance.randint(2, len(points))]
        split = chance.randint(1, len(ran) - 1)
        (finding,) = find([cell(point, n < split) for n, point in enumerate(ran)], ())
        rule = finding.rule
        assert finding.fit.exhaustive
        assert (len(rule.terms), rule.length) == shortest(sizes, set(ran[:split]), set(ran[split:])), (seed, str(rule))
        for other in (rule, *finding.fit.rivals):
            assert all(map(other.covers, finding.failing)) and not any(map(other.covers, finding.passing))


SIDE = 14
SHAPES = {  # each with the number of terms that it takes
    "step": (1, lambda a, b, xs, ys: a >= xs[0]),
    "two culprits": (1, lambda a, b, xs, ys: a >= xs[0] and b < ys[0]),
    "either of two": (2, lambda a, b, xs, ys: a >= xs[0] or b >= ys[0]),
    "hole": (1, lambda a, b, xs, ys: xs[0] <= a < xs[1] and ys[0] <= b < ys[1]),
    "staircase": (4, lambda a, b, xs, ys: any(a >= x and b < y for x, y in zip(xs, ys, strict=True))),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_are_recovered_exactly_despite_unbuildable_releases_and_packages_that_tag_along(shape):
    terms, fails = SHAPES[shape]
    for seed in range(8):
        chance = random.Random(seed)
        xs, ys = (sorted(chance.sample(range(1, SIDE), 4)) for _ in "ab")
        broken = chance.choice([n for n in range(1, SIDE) if not {n, n + 1} & set(xs)])
        records = [
            cell((a, b), False, status=Status.UNAVAILABLE)
            if a == broken
            else cell((a, b), fails(a, b, xs, ys), installed={"x": f"{a // 2}", "y": f"{b // 3}"})
            for a, b in product(range(SIDE), repeat=2)
        ]
        chance.shuffle(records)
        (finding,) = find(records, ())
        assert len(finding.rule.terms) == terms and set(finding.rule.names) <= {"a", "b"}, (seed, str(finding.rule))
        for a, b in product(range(SIDE), repeat=2):  # the cells that never ran too
            assert finding.rule.covers(cell((a, b), False)) == fails(a, b, xs, ys), (seed, str(finding.rule))


def test_noise_gets_no_rule():
    chance = random.Random(0)
    (finding,) = find([cell(point, chance.random() < 0.5) for point in product(range(20), repeat=2)], ())
    assert finding.rule is None and "no short rule" in finding.no_rule
