"""Estimates what running a cell would take. Nothing is built, run or recorded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from compatgrid.base.errors import CompatgridError
from compatgrid.judge.preparation_rules import judge_exception
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock
from compatgrid.model.record import Record
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.pipeline.placement import Preparers
from compatgrid.resolve.builds import NotBuilt
from compatgrid.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Cost:
    outlook: str  # run, reuse, or the status that resolving alone gives
    reason: str | None = None
    downloads: Mapping[str, int] = field(default_factory=dict)
    builds: tuple[str, ...] = ()


def cost_of(
    cell: Cell, preparers: Preparers, store: Store, find_reusable: Callable[[ResolvedCell], Record | None]
) -> Cost:
    """Returns the cell's cost on one executor."""
    maker, writers = preparers
    try:
        maker.check_host(cell)
        lock = maker.resolver.lock(cell, build=False)
        writer, writers_locks = writers.foresee(cell)
        resolved = maker.resolve(cell, lock, writer)
    except NotBuilt as own:
        return Cost(outlook="run", reason=f"it can be resolved only after {own} is built", builds=(str(own),))
    except CompatgridError as error:
        return Cost(outlook=judge_exception(error).status, reason=str(error))
    if not writers_locks and find_reusable(resolved):
        return Cost(outlook="reuse")
    return _cost_of_installing([*writers_locks, lock], store)


def likeliest(costs: Iterable[Cost]) -> Cost:
    """Picks, of one cell's costs on several executors, the one that a run would meet."""
    ranks = {"reuse": 0, "run": 1, "skipped": 3}
    any_other_status = 2
    return min(costs, key=lambda cost: ranks.get(cost.outlook, any_other_status))


def _cost_of_installing(locks: Iterable[Lock], store: Store) -> Cost:
    downloads: dict[str, int] = {}
    builds = []
    for lock in locks:
        downloads |= store.missing(lock)
        for package in lock.packages:
            if not package.file.is_wheel:
                builds.append(f"{package.name} {package.version}")
    return Cost(outlook="run", downloads=downloads, builds=tuple(builds))
