"""What running cells would take. It resolves them, and builds, runs and records nothing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness.errors import CompatgridError
from harness.matrix.model import Cell
from harness.pipeline.builds import NotBuilt
from harness.pipeline.lab import Lab
from harness.pipeline.verdict import settled


@dataclass(frozen=True, kw_only=True)
class Cost:
    outlook: str  # run, reuse, or the status that resolving alone gives
    reason: str | None = None
    downloads: Mapping[str, int] = field(default_factory=dict)
    builds: tuple[str, ...] = ()


def estimate(lab: Lab, cells: Sequence[Cell]) -> dict[str, Cost]:
    pool = ThreadPoolExecutor(lab.jobs + 2)
    try:
        return dict(zip((cell.id for cell in cells), pool.map(lambda cell: _cost(lab, cell), cells), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cost(lab: Lab, cell: Cell) -> Cost:
    try:
        lab.gpus.screen(cell)
        ready = lab.ready(cell, lab.lock(cell, build=False))
    except NotBuilt as own:
        return Cost(outlook="run", reason=f"resolved once {own} is built", builds=(str(own),))
    except CompatgridError as error:
        return Cost(outlook=settled(error).status, reason=str(error))
    if lab.ledger.history.find(ready):
        return Cost(outlook="reuse")
    builds = tuple(f"{package.name} {package.version}" for package in ready.lock.packages if not package.file.is_wheel)
    return Cost(outlook="run", downloads=lab.store.missing(ready.lock), builds=builds)
