"""Spreads a grid that is too large for one night over several. Each night runs its share."""

from collections.abc import Sequence
from dataclasses import dataclass

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.matrix.blocks import Matrix
from compatgrid.matrix.expand import Selection, select_blocks
from compatgrid.model.axes import is_unordered
from compatgrid.model.cell import Cell
from compatgrid.shares.dividing import divide, large_packages, largest_of

MOVING = ("latest", "pre")


@dataclass(frozen=True, kw_only=True)
class Share:
    """The share of night `number`, of `count` nights. The default is the whole grid."""

    number: int = 1
    count: int = 1
    every_night: tuple[str, ...] = ()  # the profiles that are in every share

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    @property
    def is_one_of_several(self) -> bool:
        return self.count > 1

    def check(self, matrix: Matrix, selection: Selection) -> None:
        """Raises UsageError if a profile that should run every night would run on none."""
        if not self.every_night:
            return
        selected: set[str] = set()
        for block in select_blocks(matrix, Selection(profiles=selection.profiles)):
            selected.update(block.settings.profiles)
        for name in self.every_night:
            if name not in matrix.profiles:
                hint = did_you_mean(name, matrix.profiles)
                raise UsageError(f"--every-night: no cell has the profile {name!r}{hint}")
            if name not in selected:
                raise UsageError(f"--every-night: the profile {name} is not selected; add it to --profile")

    def among(self, matrix: Matrix, cells: Sequence[Cell]) -> list[Cell]:
        """Returns those of the cells that run on this night, in their order."""
        if not self.is_one_of_several:
            return list(cells)
        spread = [cell for cell in cells if not self.runs_every_night(cell)]
        # Runners with and without a GPU each select only their own cells, and must still agree on the shares.
        on_cpu = [cell for cell in spread if cell.device != "cuda"]
        on_gpu = [cell for cell in spread if cell.device == "cuda"]
        resting = {cell.id for cell in spread}
        for kind in (on_cpu, on_gpu):
            tonight = divide(matrix, kind, self.count)[self.number - 1]
            resting -= {cell.id for cell in tonight}
        return [cell for cell in cells if cell.id not in resting]

    def runs_every_night(self, cell: Cell) -> bool:
        is_named = any(profile in self.every_night for profile in cell.settings.profiles)
        return is_named or _follows_new_releases(cell)


WHOLE = Share()


def _follows_new_releases(cell: Cell) -> bool:
    """Whether the cell is there to meet each new release.

    An old torch with the latest numpy does not count, or every night would download every torch.
    """
    if cell.settings.as_of != "today":
        return False
    large = large_packages(cell)
    if large and large[largest_of(large)] not in MOVING:
        return False
    return any(value in MOVING for axis, value in cell.axes.items() if not is_unordered(axis))
