"""Shows what scenarios print, for `run -v`."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from compatgrid.backends.kept_folders import whole_log
from compatgrid.base.text import without_credentials
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record


class LiveOutput:
    """Hands each cell's lines to `show`, behind the cell's name if there are several cells.

    A thread of its own does that, so that a slow reader never holds up a cell, whose time is limited.
    """

    def __init__(self, cells: Sequence[Cell], show: Callable[[str], None]) -> None:
        self._show = show
        self._prefixes = _prefixes(cells)
        self._heard: set[str] = set()  # the cells whose output came as they ran
        self._showing = ThreadPoolExecutor(1, "show")

    def add(self, cell_id: str, lines: str) -> None:
        """Shows these lines soon. Any thread may call it."""
        self._heard.add(cell_id)
        prefix = self._prefixes[cell_id]
        text = "\n".join(prefix + line.removesuffix("\r") for line in lines.split("\n"))
        self._showing.submit(self._show, text)

    def finish(self, record: Record) -> None:
        """Waits until the cell's output has been shown. One that was reused, or ran on a cluster, shows its log."""
        if record.id not in self._heard:
            log = (whole_log(record.kept) or record.log).removesuffix("\n")
            if log and record.cached:
                self.add(record.id, f"[reused: this is the output of {record.time}]")
            if log:
                self.add(record.id, log)
        self._showing.submit(lambda: None).result()


def _prefixes(cells: Sequence[Cell]) -> dict[str, str]:
    """Returns what goes before each cell's lines: its id, and its values on the axes in which the cells differ."""
    if len(cells) == 1:
        return {cells[0].id: ""}
    common = set(cells[0].axes.items()) if cells else set()
    for cell in cells:
        common &= cell.axes.items()
    names = {}
    for cell in cells:
        own = [f"{axis}={value}" for axis, value in cell.axes.items() if (axis, value) not in common]
        names[cell.id] = without_credentials(" ".join([cell.id, *own]))
    width = max(map(len, names.values()), default=0)
    return {cell_id: f"{name.ljust(width)} | " for cell_id, name in names.items()}
