"""Lists the values of an axis that a search goes through, from the ends that the user gave."""

from collections.abc import Sequence

from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.releases_between import Releases, releases_between, spelled
from compatgrid.model.axes import (
    FLOATING,
    is_any_package,
    is_python,
    is_version,
    kind_of,
    package_of,
    split_python,
    without_writer,
)
from compatgrid.model.cell import Cell
from compatgrid.resolve.catalog import IndexCatalog
from compatgrid.search.pinning import pinned


class AxisValues:
    def __init__(self, catalog: IndexCatalog, cell: Cell, axis: str, releases: Releases) -> None:
        self._catalog = catalog
        self._cell = cell
        self._axis = axis
        self._releases = releases

    def between(self, good: str, bad: str, listed: Sequence[str]) -> list[str]:
        """The values in order from the good end to the bad. An axis that has no releases has those `listed` for it."""
        if is_python(self._axis):
            values = self._pythons_between(good, bad)
        elif is_any_package(self._axis):
            values = self._releases_between(good, bad)
        else:
            values = self._listed_between(good, bad, listed)
        if values[0] == values[-1]:
            raise UsageError(f"--good and --bad are both {self._releases.name} {values[0]}; give two different values")
        return values

    def _pythons_between(self, good: str, bad: str) -> list[str]:
        good_version, good_build = split_python(good)
        bad_version, bad_build = split_python(bad)
        if good_build != bad_build:
            if good_version != bad_version:
                raise UsageError(
                    f"{good} and {bad} differ in both version and free threading;"
                    f" compare {good_version} with {good_version}t first"
                )
            return [good, bad]

        if good_version.count(".") == bad_version.count(".") == 1:
            minors = list(dict.fromkeys(version.rpartition(".")[0] for version in self._releases.versions))
            first = self._existing(good_version, minors)
            last = self._existing(bad_version, minors)
            versions = releases_between(minors, first, last)
        else:
            versions = self._releases_between(good_version, bad_version)
        return [version + good_build for version in versions]

    def _releases_between(self, good: str, bad: str) -> list[str]:
        return self._releases.between(self._exact(good), self._exact(bad))

    def _listed_between(self, good: str, bad: str, listed: Sequence[str]) -> list[str]:
        if without_writer(self._axis) == "cuda":
            order = sorted({good, bad, *listed}, key=Version)
        elif good in listed and bad in listed:
            order = list(dict.fromkeys(listed))
        else:
            order = [good, bad]
        if order.index(good) > order.index(bad):
            order.reverse()
        return order[order.index(good) : order.index(bad) + 1]

    def _exact(self, value: str) -> str:
        """An end as an exact value: `latest`, or Python's 3.12, becomes the release that it stands for."""
        if self._is_floating(value):
            return self._resolved(value)
        if is_version(value):
            return self._existing(value, self._releases.versions)
        return value

    def _is_floating(self, value: str) -> bool:
        if is_python(self._axis):
            return value.count(".") < 2
        return kind_of(value) in FLOATING

    def _resolved(self, value: str) -> str:
        name = self._releases.name
        cell = pinned(self._cell, {self._axis: value}, as_axes=True)
        axis_with_extras = next(axis for axis in cell.axes if package_of(axis) == name)
        version = self._catalog.resolve(cell, axis_with_extras)
        if not version:
            raise UsageError(f"{name} has no release for {value} that installs here; give an exact version")
        return version

    def _existing(self, value: str, versions: Sequence[str]) -> str:
        """The version as the index spells it. Raises UsageError if there is no such release."""
        name = self._releases.name
        if not versions:
            raise UsageError(f"--over {name}: the index has no such project; give a package, an axis, date or freeze")
        version = spelled(versions, value)
        if not version:
            below = [other for other in versions if Version(other) < Version(value)]
            above = [other for other in versions if Version(other) > Version(value)]
            raise UsageError(f"{name} has no release {value}; the nearest: {', '.join(below[-1:] + above[:1])}")
        return version
