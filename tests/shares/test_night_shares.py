from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatgrid.base.errors import UsageError
from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.matrix.expand import Selection, expand
from compatgrid.model.cell import Scenario
from compatgrid.model.settings import Settings
from compatgrid.shares.nights import Share
from tests.shares.test_dividing import Releases, numbered


def block(axes, **settings):
    scenario = Scenario(name="s", root=Path(), script="s.py")
    return Block(scenario=scenario, settings=Settings.model_validate(settings), axes=axes)


def matrix_of(*blocks):
    matrix = Matrix(root=Path(), blocks=blocks)
    return matrix, expand(matrix, Selection(profiles=None), Releases())


def shares(count, matrix, cells, every_night=()):
    return [Share(number=n + 1, count=count, every_night=every_night).among(matrix, cells) for n in range(count)]


@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 9))
def test_every_cell_has_one_night_and_runners_with_and_without_a_gpu_agree_on_it(torches, others, count):
    matrix, cells = matrix_of(block({"torch": numbered(torches), "lib": numbered(others), "device": ("cpu", "cuda")}))
    of_all = shares(count, matrix, cells)
    assert sorted(cell.id for share in of_all for cell in share) == sorted(cell.id for cell in cells)
    for device in ("cpu", "cuda"):
        own = [cell for cell in cells if cell.device == device]
        assert shares(count, matrix, own) == [[cell for cell in share if cell in own] for share in of_all]


@pytest.mark.parametrize(
    ("axes", "settings", "nights"),
    [
        ({"lib": "latest"}, {}, 3),
        ({"lib": "pre"}, {}, 3),
        ({"torch": "latest", "torchcodec": "0.5"}, {}, 3),
        ({"lib": "latest"}, {"with": ["torch>=2"]}, 3),
        ({"torch": "2.3.1"}, {"profiles": ["all", "small"]}, 3),
        ({"lib": "1.*"}, {}, 1),
        ({"lib": "latest"}, {"as_of": "2022-01-01"}, 1),
        ({"env.CHANNEL": "latest"}, {}, 1),
        ({"torch": "2.3.1", "numpy": "latest"}, {}, 1),
        ({"numpy": "latest"}, {"with": ["torch==2.3.1"]}, 1),
    ],
)
def test_which_cells_run_every_night(axes, settings, nights):
    matrix, cells = matrix_of(block({axis: (value,) for axis, value in axes.items()}, **settings))
    assert sum(map(len, shares(3, matrix, cells, every_night=("small",)))) == nights


@pytest.mark.parametrize(("name", "message"), [("smal", "did you mean"), ("small", "add it to --profile")])
def test_a_profile_for_every_night_must_be_among_those_that_run(name, message):
    matrix, _ = matrix_of(block({"lib": ("1",)}), block({"lib": ("2",)}, profiles=["small"]))
    with pytest.raises(UsageError, match=message):
        Share(count=2, every_night=(name,)).check(matrix, Selection())
