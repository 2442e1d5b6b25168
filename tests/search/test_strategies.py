import math
import random
from itertools import combinations

import pytest

from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.subset import smallest_set

GOOD, BAD, OTHER = Mark


def searched(truth, **options):
    """The brackets, and each round of points that was asked for."""
    rounds = []

    def ask(points):
        rounds.append(points)
        return [truth[point] for point in points]

    return list(narrow(Bracket(good=0, bad=len(truth) - 1), ask, **options)), rounds


@pytest.mark.parametrize("length", [2, 3, 10, 33, 100])
def test_a_step_takes_log2_runs(length):
    for first_bad in range(1, length):
        brackets, rounds = searched([GOOD] * first_bad + [BAD] * (length - first_bad))
        assert brackets[-1] == Bracket(good=first_bad - 1, bad=first_bad)
        assert sum(map(len, rounds)) <= math.ceil(math.log2(length - 1))


def test_more_jobs_take_fewer_rounds():
    for first_bad in range(1, 64):
        _, rounds = searched([GOOD] * first_bad + [BAD] * (65 - first_bad), jobs=3)
        assert len(rounds) <= 3
        assert max(map(len, rounds)) == 3


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("linear", [False, True])
def test_any_line_gives_a_true_boundary(jobs, linear):
    rng = random.Random(0)
    for _ in range(300):
        truth = [GOOD, *rng.choices(list(Mark), [rng.random() for _ in Mark], k=rng.randrange(30)), BAD]
        brackets, rounds = searched(truth, jobs=jobs, linear=linear)
        asked = [point for points in rounds for point in points]
        assert len(asked) == len(set(asked))
        assert all((truth[bracket.good], truth[bracket.bad]) == (GOOD, BAD) for bracket in brackets)
        assert all(truth[point] is OTHER and point in asked for point in brackets[-1].between)
        if linear:
            assert brackets[-1].bad == truth.index(BAD)


def test_a_long_run_that_does_not_install_is_leapt():
    brackets, rounds = searched([GOOD] * 10 + [BAD] * 20 + [OTHER] * 40 + [BAD] * 30)
    assert brackets[-1] == Bracket(good=9, bad=10)
    assert len(rounds) <= 9


def blamed(changes, answer, closure=frozenset, **options):
    asked = set()

    def ask(sets):
        asked.update(map(closure, sets))
        return [answer(closure(changed)) for changed in sets]

    return smallest_set(changes, ask, closure, **options), len(asked)


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_changes_that_are_guilty_only_together(count, jobs):
    rng = random.Random(count)
    changes = [f"p{number}" for number in range(32)]
    for _ in range(50):
        guilty = set(rng.sample(changes, count))
        found, runs = blamed(changes, lambda changed, guilty=guilty: BAD if guilty <= changed else GOOD, jobs=jobs)
        assert found == guilty
        assert jobs > 1 or runs <= count * 7


def test_of_two_causes_the_simpler_is_named():
    found, _ = blamed("abcd", lambda changed: BAD if {"a", "b"} <= changed or "d" in changed else GOOD)
    assert found == {"d"}


def test_tied_and_masked_changes_against_every_subset():
    rng = random.Random(0)
    changes = list("abcdefgh")
    for _ in range(300):
        needs = [rng.sample(changes, 2) for _ in range(rng.randrange(5))]
        guilty, (masking, mending) = set(rng.sample(changes, rng.randint(1, 2))), rng.sample(changes, 2)

        def closure(changed, needs=needs):
            more = changed | {needed for change, needed in needs if change in changed}
            return frozenset(changed) if more == changed else closure(more)

        def answer(changed, guilty=guilty, masking=masking, mending=mending):
            return OTHER if masking in changed and mending not in changed else BAD if guilty <= changed else GOOD

        subsets = (closure(frozenset(some)) for size in range(9) for some in combinations(changes, size))
        smallest = min(len(changed) for changed in subsets if answer(changed) is BAD)
        found, _ = blamed(changes, answer, closure)
        assert answer(found) is BAD
        assert len(found) == smallest
