"""The smallest change of versions that reaches a cell which was seen to pass."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from packaging.version import Version

from compatgrid.commands.check.compare import UNKNOWN, changes, tested_packages
from compatgrid.commands.check.environment import Environment
from compatgrid.model.axes import family, is_conda, is_package, is_variable, is_version
from compatgrid.model.change import VersionChange, version_changes
from compatgrid.model.record import Record
from compatgrid.rules.seen_versions import by_family, is_probe


@dataclass(frozen=True, kw_only=True)
class Remedy:
    cell: Record
    changes: tuple[VersionChange, ...]

    @property
    def requirements(self) -> list[str]:
        """What to install, under the names that the cell had."""
        cupy_build = next((name for name in self.cell.installed if family(name) == "cupy"), "cupy")
        pins = []
        for change in self.changes:
            if is_package(change.package) and is_version(change.new):
                name = cupy_build if change.package == "cupy" else change.package
                pins.append(f"{name}=={change.new}")
        return pins


def nearest(
    environment: Environment, passing: Iterable[Record], names: Iterable[str] = (), like: Record | None = None
) -> Remedy | None:
    """Finds the passing cell that takes the least effort to reach, comparing `names` beside its tested packages.

    `like` is the failing cell that the environment resembles. It supplies what the environment leaves open.
    """
    names = set(names)
    remedies = []
    for cell in passing:
        steps = changes(environment, cell, also=names)
        if like:
            steps += _unstated_changes(environment, like, cell, names)
            steps += _unlisted_changes(environment, like, cell, names)
        remedies.append(Remedy(cell=cell, changes=tuple(steps)))
    return min(remedies, key=_effort, default=None)


def _unstated_changes(environment: Environment, like: Record, cell: Record, names: set[str]) -> list[VersionChange]:
    """Lists how the two cells differ in the packages that matter, and whose version the text does not state."""
    unstated = set(filter(environment.is_unknown, filter(is_package, names | tested_packages(cell))))
    if not unstated:
        return []
    found = []
    for change in version_changes(by_family(like.installed), by_family(cell.installed)):
        if change.package in unstated:
            found.append(VersionChange(change.package, UNKNOWN, change.new))
    return found


def _unlisted_changes(environment: Environment, like: Record, cell: Record, names: set[str]) -> list[VersionChange]:
    """Lists how the two cells differ in what a listing cannot show.

    That is `env.` axes, the CUDA toolkit, the image, conda's packages, and Python if it is to blame and not listed.
    """
    unlisted = set()
    for name in (*like.axes, *cell.axes):
        if name in ("cuda", "base_image", "torch_backend") or is_variable(name) or is_conda(name):
            unlisted.add(name)
    if "python" in names and not environment.knows_python_patch and not changes(environment, cell, also=["python"]):
        unlisted.add("python")
    found = []
    for change in version_changes(like.versions, cell.versions):
        if change.package == "python" and "python" in unlisted and not environment.python:
            found.append(VersionChange("python", UNKNOWN, change.new))
        elif change.package in unlisted:
            found.append(change)
    return found


def _effort(remedy: Remedy) -> tuple[object, ...]:
    """Ranks remedies: few changes, to releases rather than checkouts; the same Python; upgrades; short steps."""
    unreleased = 0
    downgrades = 0
    distances = []
    for change in remedy.changes:
        if is_version(change.old) and is_version(change.new):
            have, want = Version(change.old), Version(change.new)
            distances.append(_distance(have, want))
            if want.is_prerelease:
                unreleased += 1
            if want < have:
                downgrades += 1
        elif is_package(change.package) and change.new != "none" and not is_version(change.new):
            unreleased += 1
    changes_runtime = any(change.package in ("python", "cuda") for change in remedy.changes)
    longest_first = sorted(distances, reverse=True)
    cell = remedy.cell
    return len(remedy.changes), unreleased, changes_runtime, downgrades, longest_first, is_probe(cell), cell.id


def _distance(have: Version, want: Version) -> tuple[int, ...]:
    """Measures a step by the first part that differs. Within that, the release that is reached first is the nearest."""
    parts = list(zip_longest(have.release, want.release, fillvalue=0))
    direction = 1 if want > have else -1
    for position, (old, new) in enumerate(parts):
        if old != new:
            later_parts = [direction * wanted for _, wanted in parts[position + 1 :]]
            return (-position, abs(old - new), *later_parts)
    return (-len(parts),)
