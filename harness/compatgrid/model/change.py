"""A package's change from one version to another, as `diff`, `bisect` and `check` report it."""

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.model.axes import is_package, is_unordered, is_variable, is_version, without_writer


@dataclass(frozen=True)
class VersionChange:
    package: str  # or python, or another axis
    old: str  # "none" if it is not installed, as on an axis. In a bisection, the good side
    new: str
    old_released: str | None = None
    new_released: str | None = None
    between: tuple[str, ...] = ()  # releases that a bisection could not judge, any of which may be the real boundary
    yanked: tuple[str, ...] = ()  # those of all these releases that are yanked; only a bisection looks
    builds: str | None = None  # for a build tool, the package that it builds

    def __str__(self) -> str:
        old, new = self.installed
        if old is None:
            return f"{self.package} {new} (added)"
        if new is None:
            return f"{self.package} {old} (removed)"
        return f"{self.package} {old} → {new}{self.role}"

    @property
    def role(self) -> str:
        return f" (a build tool of {self.builds})" if self.builds else ""

    @property
    def installed(self) -> list[str | None]:
        """The old and the new version, with None where the package is not installed."""
        if is_variable(without_writer(self.package)):  # to a variable, `none` is a value like any other
            return [self.old, self.new]
        return [None if side == "none" else side for side in (self.old, self.new)]

    @property
    def is_ordered(self) -> bool:
        return is_version(self.old) and is_version(self.new) and not is_unordered(self.package)

    @property
    def is_downgrade(self) -> bool:
        return self.is_ordered and Version(self.old) > Version(self.new)

    @property
    def pin(self) -> str:
        """A requirement that allows the old version and excludes the new one."""
        if self.installed[0] is None:
            return f"no {self.package}"
        if not self.is_ordered:
            return self._exact_pin
        if self.is_downgrade:
            return f"{self.package}>={self.old}"
        if "+" in self.old or "+" in self.new:  # a local version cannot be a bound at all
            return f"{self.package}=={self.old}"
        if self.between:
            return f"{self.package}<={Version(self.old).public}"
        return f"{self.package}<{Version(self.new).public}"  # `<2.0` admits 1.9.post1, and shuts out 2.0rc1

    @property
    def _exact_pin(self) -> str:
        if not is_package(without_writer(self.package)):
            return f"{self.package}={self.old}"
        if is_version(self.old):
            return f"{self.package}=={self.old}"
        return f"{self.package} @ {self.old}"


def version_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[VersionChange]:
    """Returns the packages whose versions differ, in the order of their names."""
    changes = []
    for name in sorted({*old, *new}):
        before = old.get(name, "none")
        after = new.get(name, "none")
        if before != after:
            changes.append(VersionChange(name, before, after))
    return changes
