"""The version that a reader should see for a cell's axis, also where the cell could not be installed."""

from collections.abc import Iterable

from compatgrid.model.axes import DIRECT, is_any_package, is_version, kind_of
from compatgrid.model.record import Record
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_axes import only_version, resolved


class AxisVersions:
    """A cell that did not resolve cannot tell what `latest` came to, but others of its scenario, Python and day can."""

    def __init__(self, entries: Iterable[ReportCell]) -> None:
        askers: dict[tuple[str, ...], list[Record]] = {}
        for entry in entries:
            for axis, written in entry.record.axes.items():
                if is_any_package(axis) and not is_version(written) and not entry.missing:
                    askers.setdefault(_question(entry.record, axis), []).append(entry.record)
        self._answers = {question: only_version(question[0], records) for question, records in askers.items()}

    def of(self, record: Record, axis: str) -> str:
        """Returns the release that a package's axis came to, or else the axis's value as it is written."""
        written = record.axes[axis]
        if not is_any_package(axis):
            return written
        if kind_of(written) in DIRECT:  # code from a path or an address is no release
            return "source" if written == "." else written
        return resolved(record, axis) or self._answers.get(_question(record, axis)) or written


def date_of(record: Record) -> str:
    """Returns the cell's `as_of`."""
    return str(record.recipe.get("as_of", "today"))


def _question(record: Record, axis: str) -> tuple[str, ...]:
    """Returns an axis and its value, with what decides the release that this stands for."""
    return axis, record.axes[axis], record.scenario, record.axes.get("python", ""), date_of(record)
