"""The patch release of Python that a user had at a moment in the past."""

from compatgrid.model.axes import WRITER, split_python
from compatgrid.model.cell import Cell
from compatgrid.model.dates import last_second
from compatgrid.model.releases import Release
from compatgrid.model.system_python import SYSTEM
from compatgrid.resolve.catalog import IndexCatalog


class DatedPython:
    """Follows a cell's Python, and its writer's, through time. A release dates from conda-forge's first build of it."""

    def __init__(self, catalog: IndexCatalog, cell: Cell, last_moment: str) -> None:
        self._catalog = catalog
        self._cell = cell
        self._patches: dict[str, list[Release]] = {}  # by axis, oldest first
        axes = ["python"]
        if f"{WRITER}python" in cell.axes:
            axes.append(f"{WRITER}python")
        for axis in filter(self._is_floating, axes):
            patches = self._patches_of(axis)
            if _released_by(patches, last_moment):  # or else nobody had this Python, and today's will do
                self._patches[axis] = patches

    @property
    def moves(self) -> bool:
        """Whether any Python follows the date."""
        return bool(self._patches)

    def axes_at(self, moment: str) -> dict[str, str]:
        """The newest patch release of that moment, for each axis. Before the first came out, it is the first."""
        axes = {}
        for axis, patches in self._patches.items():
            _, free_threaded = split_python(self._cell.values[axis])
            for release in [*reversed(_released_by(patches, moment)), *patches]:
                value = release.version + free_threaded
                if self._catalog.resolve(self._cell.vary({axis: value}), axis):  # some were built only as PyPy
                    axes[axis] = value
                    break
        return axes

    def _is_floating(self, axis: str) -> bool:
        """Whether the axis leaves the patch release open. With conda packages, the solver follows the date already."""
        owner, _ = self._cell.owner_of(axis)
        return owner.python != SYSTEM and owner.python.count(".") < 2 and not owner.uses_conda

    def _patches_of(self, axis: str) -> list[Release]:
        releases = self._catalog.releases(axis, self._cell)
        minor, _ = split_python(self._cell.values[axis])
        if minor == "latest":
            minor = releases[-1].version.rpartition(".")[0]
        return [release for release in releases if release.version.startswith(f"{minor}.")]


def _released_by(releases: list[Release], moment: str) -> list[Release]:
    return [release for release in releases if release.released and release.released <= last_second(moment)]
