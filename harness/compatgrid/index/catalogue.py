"""Tells the reader of a text which of its words are packages, by asking the index."""

from collections.abc import Collection

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.index.client import Index
from compatgrid.index.metadata import read_headers
from compatgrid.model.releases import Release

MOST_NAMES = 200  # a long log has any number of words with a number after them


class IndexCatalogue:
    is_complete = True

    def __init__(self, index: Index) -> None:
        self._index = index
        self._asked: set[str] = set()

    def has(self, name: str, version: str | None) -> bool:
        """Whether the index has the package, and this release of it. `1.16` stands for any 1.16.*."""
        releases = self._releases(name)
        if version is None:
            return bool(releases)
        public = Version(Version(version).public)
        for release in releases:
            if Version(release.version) == public or release.version.startswith(f"{public}."):
                return True
        return False

    def requires(self, name: str, version: str) -> Collection[str]:
        """Returns the packages that a wheel of the release needs on every platform."""
        for release in self._releases(name):
            wheels = [file for file in release.files if file.is_wheel]
            if wheels and Version(release.version) == Version(version):
                return _unconditional_needs(self._index.metadata(wheels[0]))
        return ()

    def _releases(self, name: str) -> tuple[Release, ...]:
        if name not in self._asked and len(self._asked) >= MOST_NAMES:
            return ()
        self._asked.add(name)
        return self._index.releases(name)


def _unconditional_needs(metadata: bytes) -> list[str]:
    names: list[str] = []
    for line in read_headers(metadata).get_all("Requires-Dist", []):
        try:
            requirement = Requirement(str(line))
        except InvalidRequirement:
            continue
        if requirement.marker is None:
            names.append(canonicalize_name(requirement.name))
    return names
