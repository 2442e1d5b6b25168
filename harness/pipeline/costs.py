"""What running cells would take. It resolves them, and builds, runs and records nothing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness.errors import CompatgridError
from harness.judge.verdict import settled
from harness.model.cell import Cell
from harness.pipeline.runner import CellRunner
from harness.resolve.builds import NotBuilt


@dataclass(frozen=True, kw_only=True)
class Cost:
    outlook: str  # run, reuse, or the status that resolving alone gives
    reason: str | None = None
    downloads: Mapping[str, int] = field(default_factory=dict)
    builds: tuple[str, ...] = ()


def estimate(runner: CellRunner, cells: Sequence[Cell]) -> dict[str, Cost]:
    pool = ThreadPoolExecutor(runner.jobs + 2)
    try:
        return dict(zip((cell.id for cell in cells), pool.map(lambda cell: _cost(runner, cell), cells), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cost(runner: CellRunner, cell: Cell) -> Cost:
    try:
        runner.gpus.screen(cell)
        ready = runner.ready(cell, runner.lock(cell, build=False))
    except NotBuilt as own:
        return Cost(outlook="run", reason=f"resolved once {own} is built", builds=(str(own),))
    except CompatgridError as error:
        return Cost(outlook=settled(error).status, reason=str(error))
    if runner.ledger.reusable(ready.key, cell.id):
        return Cost(outlook="reuse")
    builds = tuple(f"{package.name} {package.version}" for package in ready.lock.packages if not package.file.is_wheel)
    return Cost(outlook="run", downloads=runner.store.missing(ready.lock), builds=builds)
