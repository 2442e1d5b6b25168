"""The values of an axis that lie between two ends."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from packaging.version import Version

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.model.axes import is_any_package, is_python, is_version, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.change import VersionChange
from compatgrid.model.dates import day_or_instant
from compatgrid.resolve.pins import dated_cutoff
from compatgrid.search.line import Bracket
from compatgrid.search.trials import Trial


class Releases:
    """All the releases of one axis, with those that are yanked. An axis such as `cuda` has none."""

    def __init__(
        self, bisector: Bisector, axis: str, cell: Cell, *, ask_index: bool = True, builds: str | None = None
    ) -> None:
        """Without `ask_index`, no release is known. For a build tool, `builds` names the package that it builds."""
        self.name = package_of(axis)
        self.builds = builds
        self._bisector = bisector
        self._axis = axis
        self._cell = cell

        found = []
        if ask_index and (is_any_package(axis) or is_python(axis)):
            found = bisector.runner.catalog.releases(axis, cell)
        self.versions = [release.version for release in found]  # oldest first
        self._yanked = {release.version for release in found if release.yanked}
        self._uploaded: dict[str, str] = {}
        if not is_python(axis):  # Python's dates are those of conda-forge's builds, which would mislead
            self._uploaded = {release.version: release.released for release in found if release.released}

        owner, name = cell.owner_of(self.name)
        self._cutoff = None if name in owner.settings.indexes else dated_cutoff(owner)

    def between(self, good: str, bad: str) -> list[str]:
        """The releases between the ends that existed by `as_of`, or by the release of an end that is newer."""
        versions = self.versions
        if self._cutoff:
            limit = max(self._cutoff, self._uploaded.get(good, ""), self._uploaded.get(bad, ""))
            versions = [version for version in versions if self._uploaded.get(version, "") <= limit]
        return releases_between(versions, good, bad)

    def candidates(self, values: Sequence[str], cell_with: Callable[[str, Mapping[str, str]], Cell]) -> Candidates:
        """Makes a line of these values. Apart from the ends, a release that is newer than `as_of` is never tried.

        `cell_with` pins a value, and the yanked releases of other packages that it cannot do without.
        """

        def trial(value: str) -> Trial:
            name = f"{self.name} {value}"
            needed = {}
            if value in self._yanked:
                name += " (yanked)"
                needed = self._bisector.runner.catalog.yanked_with(self._axis, value, self._cell)
            if self.builds:
                name = f"{self.builds} built with {name}"
            return Trial(name=name, cell=cell_with(value, needed))

        barred = {}
        for value in values[1:-1]:
            if self._cutoff and self._uploaded.get(value, "") > self._cutoff:
                barred[value] = f"is newer than as_of {day_or_instant(self._cutoff)}"
        return Candidates(self._bisector, values, trial, barred)

    def change(self, values: Sequence[str], bracket: Bracket) -> VersionChange:
        """The change from the bracket's good side to its bad side."""
        span = values[max(bracket.good, 0) : bracket.bad + 1]
        return VersionChange(
            package=self.name,
            old=span[0],
            new=span[-1],
            old_released=self._day_of(span[0]),
            new_released=self._day_of(span[-1]),
            between=tuple(span[1:-1]),
            yanked=tuple(value for value in span if value in self._yanked),
            builds=self.builds,
        )

    def _day_of(self, version: str) -> str | None:
        uploaded = self._uploaded.get(version)
        return uploaded[:10] if uploaded else None


def spelled(versions: Sequence[str], version: str) -> str | None:
    """The version as the index spells it. If the index has only local builds, such as 2.1.0+cpu, it is one of those."""
    wanted = Version(version)
    for other in versions:
        if Version(other) == wanted:
            return other
    for other in reversed(versions):
        if Version(Version(other).public) == wanted:
            return other
    return None


def releases_between(versions: Iterable[str], good: str, bad: str) -> list[str]:
    """The values from good to bad, both included.

    Pre-releases count only where an end is one of the same release, since nobody's resolver would pick them.
    """
    ends = [Version(end) for end in (good, bad) if is_version(end)]
    if not ends:
        return [good, bad]
    with_prereleases = {end.release for end in ends if end.is_prerelease}
    low, high = sorted([_place(good), _place(bad)])
    inside = []
    for text in versions:
        version = Version(text)
        is_offered = not version.is_prerelease or version.release in with_prereleases
        if is_offered and low < _place(text) < high:
            inside.append(text)
    inside.sort(key=Version, reverse=_place(good) > _place(bad))
    return [good, *inside, bad]


def _place(value: str) -> tuple[int, Version]:
    """A key that sorts by age. `none` is older than every release, and a path or a URL is newer."""
    if is_version(value):
        return 1, Version(value)
    if value == "none":
        return 0, Version("0")
    return 2, Version("0")
