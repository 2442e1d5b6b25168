"""The interpreter and platform that a lock is for, and which files install there."""

import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags, parse_tag
from packaging.version import Version

from compatgrid.base.errors import HarnessError
from compatgrid.model.releases import File

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
LEGACY_TAGS = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}  # by glibc's minor version
OTHER_SYSTEMS = {"darwin": "macOS", "win32": "Windows", "linux": "Linux without glibc"}


@dataclass(frozen=True)
class Platform:
    machine: str
    glibc: str

    def __post_init__(self) -> None:
        if self.machine not in SUBDIRS:
            raise HarnessError(f"cells run on {' and '.join(SUBDIRS)}, not on {self.machine}")

    def __str__(self) -> str:
        return f"linux-{self.machine}"


def host_platform() -> Platform:
    """Returns this machine's platform. Raises HarnessError on a host that can run no cell."""
    if sys.platform == "linux":
        library, version = platform.libc_ver()
        if library == "glibc":
            return Platform(platform.machine(), version)
    name = OTHER_SYSTEMS.get(sys.platform, sys.platform)
    raise HarnessError(
        f"this command needs Linux with glibc, and this is {name}",
        way_out="run compatgrid in a container "
        "(docs/mac-and-windows.md has the two commands), a virtual machine or WSL 2",
    )


def listing_platform() -> Platform:
    """Returns the platform for which releases are listed when nothing is run. On a Mac or Windows, a CI runner's."""
    try:
        return host_platform()
    except HarnessError:
        return Platform("x86_64", "2.36")


@dataclass(frozen=True)
class Target:
    python: str  # in full: to pip and uv, 3.7 means 3.7.0
    platform: Platform
    free_threaded: bool = False

    @property
    def abi_flags(self) -> str:
        return "t" if self.free_threaded else ""

    def __str__(self) -> str:
        return f"Python {self.python}{self.abi_flags} on {self.platform}"

    def best(self, files: Iterable[File]) -> File | None:
        """Returns the one of a release's files that pip would take: the closest wheel, or else the source."""
        candidates = []
        for file in files:
            rank = _rank(self, file)
            if rank is not None and _admits(file.requires_python, self.python):
                preference = (not file.yanked, -rank, file.filename)
                candidates.append((preference, file))
        if not candidates:
            return None
        _, best = max(candidates)
        return best

    def lacks_wheel(self, files: Sequence[File]) -> bool:
        """Whether a release has wheels, all for other Pythons or platforms, so that pip would compile it."""
        best = self.best(files)
        if not best or best.is_wheel:
            return False
        return any(file.is_wheel and "-any." not in file.filename for file in files)

    @property
    def markers(self) -> dict[str, str]:
        """The values against which a requirement's marker is evaluated."""
        return {
            "python_version": ".".join(self.python.split(".")[:2]),
            "python_full_version": self.python,
            "implementation_version": self.python,
            "platform_machine": self.platform.machine,
            "extra": "",
        }


def _rank(target: Target, file: File) -> int | None:
    """Returns a lower number for a file that pip prefers, and None for a wheel that does not install there."""
    if not file.is_wheel:
        return sys.maxsize
    tags = file.filename.rsplit("-", 3)[1:]
    return _wheel_rank(target, "-".join(tags).removesuffix(".whl"))


@cache
def _wheel_rank(target: Target, tags: str) -> int | None:
    ranks = _supported(target)
    try:
        return min((ranks[tag] for tag in parse_tag(tags) if tag in ranks), default=None)
    except ValueError:
        return None


@cache
def _supported(target: Target) -> dict[Tag, int]:
    """Returns the rank of each tag that installs there."""
    version = Version(target.python).release[:2]
    systems = []
    for minor in range(Version(target.platform.glibc).minor, 4, -1):
        systems.append(f"manylinux_2_{minor}")
        if minor in LEGACY_TAGS:
            systems.append(LEGACY_TAGS[minor])
    platforms = [f"{system}_{target.platform.machine}" for system in [*systems, "linux"]]
    interpreter = f"cp{version[0]}{version[1]}"
    abi = f"{interpreter}m" if version < (3, 8) else interpreter + target.abi_flags  # which rules out abi3
    tags = [*cpython_tags(version, [abi], platforms), *compatible_tags(version, interpreter, platforms)]
    return {tag: rank for rank, tag in enumerate(tags)}


@cache
def _admits(requires_python: str | None, python: str) -> bool:
    try:
        return SpecifierSet(requires_python or "").contains(python, prereleases=True)
    except InvalidSpecifier:
        return True  # as pip has it
