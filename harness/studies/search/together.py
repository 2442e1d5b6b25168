"""Measures several cells at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from harness.model.cell import Cell
from harness.model.record import Record

T = TypeVar("T")
R = TypeVar("R")


def together(work: Callable[[T], R], items: Sequence[T], jobs: int) -> list[R]:
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, it is for the runner to end what is running


def executions(cell: Cell, record: Record) -> int:
    """How often the scenario ran for this record."""
    return cell.settings.repeat if record.executed and not record.cached else 0
