"""Turns the rows of one list into the versions that it states for one Python."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_credentials
from compatgrid.model.axes import is_version
from compatgrid.project.listings import ListedPackage
from compatgrid.project.markers import Pythons
from compatgrid.project.pasted.reading import Mention, Standing

Row = tuple[int, ListedPackage]  # with the number of its line


@dataclass(frozen=True, kw_only=True)
class RowReader:
    source: str
    python: str | None  # as the user chose it
    python_flag: str  # with which the user can choose it

    def mentions(
        self, rows: Sequence[Row], standing: Standing, *, requires_python: str = "", is_lock: bool = False
    ) -> list[Mention]:
        """Returns the rows that apply. With no Python given or listed, those that any Python would get must agree."""
        pythons = Pythons(self.python or _listed_python(rows), requires_python)
        if requires_python and not pythons.examples():
            raise UsageError(
                f"{self.source} is for Python {pythons.requires}, not {pythons.version}; change {self.python_flag}"
            )
        rows = [(number, row) for number, row in rows if pythons.may_meet(row.marker)]
        installed_by_pip = {canonicalize_name(row.name) for _, row in rows if not row.by_conda}
        first_rows: dict[str, ListedPackage] = {}
        mentions = []
        for number, row in rows:
            name = canonicalize_name(row.name)
            if row.by_conda and name in installed_by_pip:  # pip installed over it
                continue
            first = first_rows.setdefault(name, row)
            is_fork = is_lock or row.marker or first.marker
            if is_fork and not _agree(row, first):
                raise UsageError(
                    f"{self.source}: {name} is listed twice, as {_shown(first)} and {_shown(row)};"
                    f" {self._way_out(pythons.version)}"
                )
            mentions.append(
                Mention(name=name, version=row.version, address=row.address, line=number, standing=standing)
            )
        return mentions

    def _way_out(self, python: str | None) -> str:
        export = "export the lock with the extras that you use, or give the output of `pip freeze`"
        if python is None:
            return f"the lock is for several environments, so name the Python's version with {self.python_flag}"
        if python.count(".") == 1:
            return f"both can apply on Python {python}, so give the full version with its patch number, {export}"
        return f"both can apply on Python {python}, so {export}"


def _listed_python(rows: Sequence[Row]) -> str | None:
    for _, row in rows:
        if row.name.lower() == "python" and is_version(row.version):
            return row.version
    return None


def _agree(one: ListedPackage, other: ListedPackage) -> bool:
    if is_version(one.version) and is_version(other.version):
        return Version(one.version) == Version(other.version)
    return (one.version, one.address) == (other.version, other.address)


def _shown(row: ListedPackage) -> str:
    return row.version or without_credentials(row.address)
