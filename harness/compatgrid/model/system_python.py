"""The Python of an image or a host, with its packages: what `python: system` runs on."""

from collections.abc import Mapping
from dataclasses import dataclass

SYSTEM = "system"


@dataclass(frozen=True, kw_only=True)
class InstalledPackage:
    version: str
    requires: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # top-level ones
    direct: bool = False  # it came from a path or an address, and may differ from the release of that version
    digest: str = ""  # of its metadata and its list of files


@dataclass(frozen=True, kw_only=True)
class SystemPython:
    version: str
    free_threaded: bool = False
    packages: Mapping[str, InstalledPackage]
    variables: str = ""  # the digest of those that it gets from the host, and of the state of its files there

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in sorted(self.packages.items())}
