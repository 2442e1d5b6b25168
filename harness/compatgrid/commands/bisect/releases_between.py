"""The values of an axis that lie between two ends."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from packaging.version import Version

from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.model.axes import is_any_package, is_python, is_version, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.change import VersionChange
from compatgrid.resolve.pins import dated_cutoff
from compatgrid.search.line import Bracket
from compatgrid.search.trials import Trial


class Releases:
    """All the releases of one axis, with those that are yanked. An axis such as `cuda` has none."""

    def __init__(self, bisector: Bisector, axis: str, cell: Cell, *, listed: bool = True) -> None:
        """No index is asked about a package that is not `listed`, as one that comes only from git."""
        self.name = package_of(axis)
        self._bisector = bisector
        self._axis = axis
        self._cell = cell
        has_releases = listed and (is_any_package(axis) or is_python(axis))
        found = bisector.runner.catalog.releases(axis, cell) if has_releases else []
        self.versions = [release.version for release in found]  # oldest first
        self._yanked = {release.version for release in found if release.yanked}
        self._days: dict[str, str] = {}
        if not is_python(axis):  # Python's dates are those of conda-forge's builds, which would mislead
            self._days = {release.version: release.released[:10] for release in found if release.released}
        owner, name = cell.owner_of(self.name)
        cutoff = None if name in owner.settings.indexes else dated_cutoff(owner)
        self._as_of = cutoff[:10] if cutoff else "9999"

    def between(self, good: str, bad: str) -> list[str]:
        """The releases between the ends that existed by `as_of`, or by the release date of an end that is newer."""
        last_day = max(self._as_of, self._days.get(good, ""), self._days.get(bad, ""))
        return releases_between((v for v in self.versions if self._days.get(v, "") <= last_day), good, bad)

    def candidates(self, values: Sequence[str], cell_with: Callable[[str, Mapping[str, str]], Cell]) -> Candidates:
        """Apart from the ends, a release that is newer than `as_of` is never tried.

        `cell_with` pins a value, and the yanked releases of other packages that it cannot do without.
        """

        def trial(value: str) -> Trial:
            if value not in self._yanked:
                return Trial(name=f"{self.name} {value}", cell=cell_with(value, {}))
            needed = self._bisector.runner.catalog.yanked_with(self._axis, value, self._cell)
            return Trial(name=f"{self.name} {value} (yanked)", cell=cell_with(value, needed))

        too_new = (value for value in values[1:-1] if self._days.get(value, "") > self._as_of)
        return Candidates(self._bisector, values, trial, dict.fromkeys(too_new, f"is newer than as_of {self._as_of}"))

    def change(self, values: Sequence[str], bracket: Bracket) -> VersionChange:
        span = values[max(bracket.good, 0) : bracket.bad + 1]
        old, new = span[0], span[-1]
        yanked = tuple(value for value in span if value in self._yanked)
        return VersionChange(self.name, old, new, self._days.get(old), self._days.get(new), tuple(span[1:-1]), yanked)


def spelled(versions: Sequence[str], version: str) -> str | None:
    """The version as the index spells it. If the index has only local builds, such as 2.1.0+cpu, it is one of those."""
    same = (other for other in versions if Version(other) == Version(version))
    builds = (other for other in reversed(versions) if Version(Version(other).public) == Version(version))
    return next(same, None) or next(builds, None)


def releases_between(versions: Iterable[str], good: str, bad: str) -> list[str]:
    """From good to bad, both included. `none` is older than every release, and a path or a URL is newer.

    Pre-releases count only where an end is one of the same release, since nobody's resolver would pick them.
    """
    ends = [Version(end) for end in (good, bad) if is_version(end)]
    if not ends:
        return [good, bad]

    def place(value: str) -> tuple[int, Version]:
        if is_version(value):
            return 1, Version(value)
        if value == "none":
            return 0, ends[0]
        return 2, ends[0]

    wanted = {end.release for end in ends if end.is_prerelease}
    low, high = sorted([place(good), place(bad)])
    inside = [
        version
        for version in versions
        if low < place(version) < high and (not Version(version).is_prerelease or Version(version).release in wanted)
    ]
    return [good, *sorted(inside, key=Version, reverse=place(good) > place(bad)), bad]
