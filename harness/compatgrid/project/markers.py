"""Environment markers in a lock, which may be for many platforms, Pythons and extras."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from compatgrid.model.axes import OLDEST_PYTHON

MINORS = range(OLDEST_PYTHON[1], 20)


@dataclass(frozen=True)
class Pythons:
    """The Pythons that a lock is read for."""

    version: str | None = None  # 3.11 or 3.11.4; None is any
    requires: str = ""  # the lock's own bound

    def may_meet(self, marker: str) -> bool:
        """Whether it holds on this platform, for one of these Pythons, with or without an extra that it names."""
        return not marker or _may_hold(marker, self)

    def may_meet_bound(self, bound: str) -> bool:
        return any(_admits(bound, python) for python in self.examples(bound))

    def examples(self, text: str = "") -> list[str]:
        """Returns the versions that it is enough to try against a marker or a bound."""
        if self.version and self.version.count(".") > 1:
            found = [self.version]
        else:
            minors = [self.version] if self.version else [f"3.{minor}" for minor in MINORS]
            patches = _telling_patches(f"{text} {self.requires}")
            found = [f"{minor}.{patch}" for minor, patch in product(minors, patches)]
        return [python for python in found if _admits(self.requires, python)]


def _telling_patches(text: str) -> list[int]:
    """Returns the first and last patch release, each one that the text names, and the one after that."""
    patches = {0, 99}
    for named in re.findall(r"3\.\d+\.(\d{1,2})", text):
        patches |= {int(named), int(named) + 1}
    return sorted(patches)


def readable(marker: str) -> str:
    """Returns the marker if it can be read. Otherwise raises ValueError with the end of a sentence on its package."""
    try:
        Pythons("3.11.0").may_meet(marker)
    except (ValueError, UndefinedEnvironmentName, RecursionError):
        raise ValueError("has a marker that cannot be read") from None
    return marker


@cache
def _may_hold(marker: str, pythons: Pythons) -> bool:
    parsed = Marker(marker)
    names = []  # any quoted word may be an extra or a group
    if re.search("extra|dependency_groups", marker):
        names = re.findall(r"""["']([\w.-]+)["']""", marker)
    examples = pythons.examples(marker)
    if "version" not in marker:  # then one Python answers for all
        examples = examples[:1]
    for python in examples:
        versions = dict.fromkeys(("python_full_version", "implementation_version"), python)
        versions["python_version"] = python.rpartition(".")[0]
        for name in ("", *names):
            chosen = frozenset([name] if name else [])
            if parsed.evaluate({**versions, "extra": name, "extras": chosen, "dependency_groups": chosen}):
                return True
    return False


def _admits(bound: str, python: str) -> bool:
    try:
        return SpecifierSet(bound).contains(python, prereleases=True)
    except InvalidSpecifier:  # Poetry has a syntax of its own, such as ^3.9
        return True
