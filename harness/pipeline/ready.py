"""What passes from resolving a cell to running it."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.model.cell import Cell
from harness.model.lock import Lock
from harness.pipeline.work import Work


@dataclass(frozen=True, kw_only=True)
class ResolvedCell:
    """A cell that is locked, and has only to be fetched and run."""

    cell: Cell
    lock: Lock
    work: Work
    gpu: Mapping[str, str] | None
    inputs: str  # the digest of all that `setup` depends on
    key: str | None  # and of all that the result does
