"""The hashes that a user's file or address lists for a package."""

from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version


class ListedHashes(NamedTuple):
    requirement: str  # which release they are for, perhaps with a marker
    digests: tuple[str, ...]  # each as `sha256:HEX`; a file must have one of them
    source: str  # what lists them, for a message
    filenames: tuple[str, ...] = ()  # a lock names its files, and may lack those for some Pythons and platforms

    def covers(self, version: str) -> bool:
        """Whether the hashes are for this version of their package."""
        specifier = Requirement(self.requirement).specifier
        if self.filenames:  # to a lock, 2.0+cpu is another release than 2.0
            return all(Version(test.version) == Version(version) for test in specifier)
        return specifier.contains(version, prereleases=True)
