from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.matrix.expand import Selection, expand
from compatgrid.model.axes import Range
from compatgrid.model.cell import Scenario
from compatgrid.model.settings import Settings
from compatgrid.shares.dividing import divide


class Releases:
    def __init__(self, count=0):
        self.count = count

    def versions(self, axis, cell, yanked=False):
        return [] if yanked else numbered(self.count)

    def resolve(self, cell, axis):
        return None


def numbered(count):
    return tuple(f"1.{n}" for n in range(count))


def shards_of(count, *products, releases=0):
    scenario = Scenario(name="s", root=Path(), script="s.py")
    matrix = Matrix(
        root=Path(), blocks=tuple(Block(scenario=scenario, settings=Settings(), axes=axes) for axes in products)
    )
    cells = expand(matrix, Selection(), Releases(releases))
    return cells, divide(matrix, cells, count)


@given(st.integers(1, 6), st.integers(1, 12), st.integers(1, 20))
def test_every_cell_is_in_exactly_one_shard_and_none_is_overloaded(torches, others, count):
    cells, shards = shards_of(count, {"torch": numbered(torches), "lib": numbered(others)})
    assert sorted(cell.id for shard in shards for cell in shard) == sorted(cell.id for cell in cells)
    assert max(map(len, shards)) <= 2 * len(cells) / count + 1


def test_cells_that_share_a_large_download_stay_together():
    _, shards = shards_of(3, {"lib": numbered(5), "torch": numbered(3)}, {"torch": ("1.0",), "other": ("1.0",)})
    assert [{cell.axes["torch"] for cell in shard} for shard in shards] == [{"1.0"}, {"1.1"}, {"1.2"}]


def test_one_torch_stays_together_whatever_comes_with_it_and_neighbours_are_in_the_order_of_release():
    torches = ("2.8.0", "2.9.0", "2.10.0", "2.11.0")
    plain = {"torch": torches, "python": ("3.11", "3.12")}
    _, shards = shards_of(2, plain, {"torch": torches, "torchvision": ("0.1", "0.2")}, {"torch": ("2.9.*",)})
    assert [{cell.axes["torch"] for cell in shard} for shard in shards] == [
        {"2.8.0", "2.9.0", "2.9.*"},
        {"2.10.0", "2.11.0"},
    ]


def test_the_cells_of_a_range_join_those_that_have_their_torch():
    torches = ("2.0", "2.1", "2.2", "2.3")
    _, shards = shards_of(4, {"torch": torches}, {"torch": torches, "lib": (Range(">=1"),)}, releases=3)
    assert [[cell.axes["torch"] for cell in shard] for shard in shards] == [[torch] * 4 for torch in torches]


def test_a_release_between_two_shards_starts_moves_no_cell():
    products = ({"lib": numbered(7)}, {"moving": (Range(">=1"),)})
    (_, before), (_, after) = (shards_of(3, *products, releases=count) for count in (5, 6))
    assert all({cell.id for cell in old} <= {cell.id for cell in new} for old, new in zip(before, after, strict=True))
