"""The smallest change of versions that reaches a cell which was seen to pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from packaging.version import Version

from compatgrid.commands.check.compare import changes
from compatgrid.commands.check.environment import Environment
from compatgrid.model.axes import family, is_conda, is_package, is_variable, is_version
from compatgrid.model.change import VersionChange, version_changes
from compatgrid.model.record import Record
from compatgrid.rules.seen_versions import is_probe


@dataclass(frozen=True, kw_only=True)
class Remedy:
    cell: Record
    changes: tuple[VersionChange, ...]

    @property
    def requirements(self) -> list[str]:
        """To install, under the names that the cell had."""
        cupy = next((name for name in self.cell.installed if family(name) == "cupy"), "cupy")
        wanted = [c for c in self.changes if is_package(c.package) and is_version(c.new)]
        return [f"{cupy if c.package == 'cupy' else c.package}=={c.new}" for c in wanted]


def nearest(
    environment: Environment, passing: Iterable[Record], names: Iterable[str] = (), like: Record | None = None
) -> Remedy | None:
    """`like` is the failing cell that the environment resembles. It supplies what a listing cannot show."""
    names = set(names)
    remedies = (
        Remedy(cell=cell, changes=(*changes(environment, cell, names), *_unseen(environment, like, cell, names)))
        for cell in passing
    )
    return min(
        remedies, key=lambda remedy: (_effort(remedy.changes), is_probe(remedy.cell), remedy.cell.id), default=None
    )


def _unseen(environment: Environment, like: Record | None, cell: Record, names: set[str]) -> list[VersionChange]:
    """`env.` axes, the CUDA toolkit, and Python where it is to blame and the listing does not name it."""
    if like is None:
        return []
    unseen = {
        name
        for name in (*like.axes, *cell.axes)
        if name in ("cuda", "base_image") or is_variable(name) or is_conda(name)
    }
    if "python" in names and (environment.python or "").count(".") < 2 and not changes(environment, cell, ["python"]):
        unseen.add("python")
    return [change for change in version_changes(like.versions, cell.versions) if change.package in unseen]


def _effort(steps: Sequence[VersionChange]) -> tuple[object, ...]:
    """Few changes, to releases rather than checkouts; the same Python; upgrades; short steps."""
    moves = [(Version(c.old), Version(c.new)) for c in steps if is_version(c.old) and is_version(c.new)]
    unreleased = sum(is_package(c.package) and c.new != "none" and not is_version(c.new) for c in steps)
    return (
        len(steps),
        unreleased + sum(want.is_prerelease for _, want in moves),
        any(change.package in ("python", "cuda") for change in steps),
        sum(want < have for have, want in moves),
        sorted((_distance(*move) for move in moves), reverse=True),
    )


def _distance(have: Version, want: Version) -> tuple[int, ...]:
    """Grows with the first part that differs; within that, the release that is reached first is the nearest."""
    parts = list(zip_longest(have.release, want.release, fillvalue=0))
    at = next((n for n, (a, b) in enumerate(parts) if a != b), len(parts))
    rest = (b if want > have else -b for _, b in parts[at + 1 :])
    return (-at, *(abs(a - b) for a, b in parts[at : at + 1]), *rest)
