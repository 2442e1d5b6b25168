import numpy as np
import pytest

from compatgrid.commands.map.chart import chart
from compatgrid.commands.map.infer import ABSENT, UNKNOWN, fill
from tests.commands.map import grids


def seeded(kind, shape, count):
    return (kind(shape, np.random.default_rng(seed)) for seed in range(count))


@pytest.mark.parametrize("shape", [(15, 15), (8, 30), (6, 8, 10)])
@pytest.mark.parametrize("kind", [grids.step, grids.corner, grids.staircase, grids.unbuildable])
def test_one_boundary_is_charted_exactly_within_a_quarter(kind, shape):
    for truth in seeded(kind, shape, 6):
        found, ran = grids.charted(truth)
        assert (found.labels == truth).all()
        assert len(ran) == len(set(ran)) <= (truth != ABSENT).sum() / 4
        assert all(truth[point] != ABSENT for point in ran)


@pytest.mark.parametrize("kind", [grids.diagonal, grids.three_errors, grids.bad_release])
def test_harder_grids_are_charted_exactly(kind):
    for truth in seeded(kind, (16, 18), 10):
        found, ran = grids.charted(truth)
        assert (found.labels == truth).all()
        assert len(ran) <= truth.size * 0.3


@pytest.mark.parametrize("kind", [grids.step, grids.corner, grids.staircase])
def test_a_hundred_by_a_hundred_takes_under_two_percent(kind):
    for truth in seeded(kind, (100, 100), 2):
        found, ran = grids.charted(truth)
        assert (found.labels == truth).all()
        assert len(ran) < 200


def test_a_patch_that_an_audit_hits_is_charted_whole():
    hits = 0
    for truth in seeded(grids.hole, (20, 20), 8):
        found, ran = grids.charted(truth)
        hit = any(truth[point] == 2 for point in ran)
        assert (found.labels == truth).all() == hit
        hits += hit
    assert hits >= 6


def test_what_ran_is_never_contradicted_even_on_noise():
    truth = np.random.default_rng(1).integers(3, size=(8, 8))
    found, ran = grids.charted(truth)
    assert all(found.labels[point] == truth[point] for point in ran)
    assert (found.labels >= 0).all()


def test_enough_audits_find_any_single_cell():
    truth = np.zeros((9, 9), dtype=int)
    truth[4, 6] = 1
    found, _ = grids.charted(truth, audits=81)
    assert (found.labels == truth).all()
    assert found.surprises == 1


def test_the_seed_alone_chooses_the_audits():
    truth = next(seeded(grids.corner, (15, 15), 1))
    assert grids.charted(truth, seed=1)[1] == grids.charted(truth, seed=1)[1] != grids.charted(truth, seed=2)[1]


def test_a_cell_that_says_nothing_is_passed_over():
    labels = chart(np.full((5, 5), UNKNOWN), lambda points: [ABSENT if p == (0, 0) else 0 for p in points]).labels
    assert labels[0, 0] == ABSENT
    assert (labels.ravel()[1:] == 0).all()


@pytest.mark.parametrize("shape", [(1,), (2,), (1, 1), (1, 7), (3, 1, 2)])
def test_thin_grids(shape):
    truth = (np.indices(shape).sum(axis=0) > 1).astype(int)
    assert (grids.charted(truth)[0].labels == truth).all()


def test_lines_that_disagree_infer_nothing():
    measured = np.array([[UNKNOWN, 1, UNKNOWN], [0, UNKNOWN, 0], [UNKNOWN, 1, UNKNOWN]])
    assert fill(measured)[1, 1] == UNKNOWN
