"""Which cells this host can run."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.model.cell import Cell
from harness.model.status import Status
from harness.pipeline.costs import estimate
from harness.pipeline.runner import CellRunner


@dataclass(frozen=True, kw_only=True)
class Prospect:
    id: str
    scenario: str
    device: str
    runnable: bool
    reason: str | None


def prospects(runner: CellRunner, cells: Sequence[Cell]) -> list[Prospect]:
    """Only a `cuda` cell depends on the host's hardware, so only those are resolved."""
    costs = estimate(runner, [cell for cell in cells if cell.device == "cuda"])
    reasons = {name: cost.reason for name, cost in costs.items() if cost.outlook in (Status.SKIPPED, Status.ERROR)}
    return [
        Prospect(
            id=cell.id,
            scenario=cell.scenario.name,
            device=cell.device,
            runnable=cell.id not in reasons,
            reason=reasons.get(cell.id),
        )
        for cell in cells
    ]
