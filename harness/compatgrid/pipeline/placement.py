"""Says which executors may take a cell. One host has a single executor, and a cluster one for each kind of worker."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compatgrid.backends.protocol import Executor, Machines
from compatgrid.base.errors import CompatgridError, Skipped
from compatgrid.base.run_context import Once
from compatgrid.model.cell import Cell
from compatgrid.model.system_python import SYSTEM
from compatgrid.pipeline.jobs import JobMaker, ResolvedCell
from compatgrid.pipeline.writers import Writers
from compatgrid.store.store import Store


class Preparers(NamedTuple):
    """What prepares cells for one executor. Its platform decides their locks, so each executor has its own."""

    maker: JobMaker
    writers: Writers


class Placement:
    def __init__(self, store: Store, machines: Machines, results: Path, *, on_cluster: bool) -> None:
        self._store = store
        self._machines = machines
        self._results = results
        self._on_cluster = on_cluster
        self._preparers: Once[Preparers] = Once()
        self._choosing = threading.Lock()
        self._only_executor: Executor | None = None
        # In a search, the model of card for each scenario and toolkit. None outside a search.
        self._cards: dict[tuple[str, str | None], Mapping[str, str]] | None = None

    def executors(self, cell: Cell) -> Sequence[Executor]:
        """Returns the executors to try for this cell, in order."""
        if self._only_executor:
            return [self._only_executor]
        return self._machines.executors(cell)

    def preparers(self, executor: Executor) -> Preparers:
        def make() -> Preparers:
            maker = JobMaker(self._store, executor, self._results)
            return Preparers(maker, Writers(self._store, executor, maker))

        return self._preparers.get(id(executor), make)

    def keep_to_one_kind(self, cells: Sequence[Cell]) -> Executor | None:
        """Keeps later cells to one model of card, and to the kind of worker that can take the most of these.

        Only the first call that has cells chooses. Returns the choice, or None while there is none.
        """
        with self._choosing:
            if self._cards is None:
                self._cards = {}
            if self._on_cluster and cells and not self._only_executor:
                self._only_executor = self._most_able(cells)
            return self._only_executor

    def check_card(self, resolved: ResolvedCell) -> None:
        """Raises Skipped if a search would move to another model of card, as it can where a host has several."""
        cell = resolved.cell
        card = resolved.job.gpu
        if self._cards is None or cell.device != "cuda" or not card:
            return
        first = self._cards.setdefault((cell.scenario.name, cell.axes.get("cuda")), card)
        if card != first:
            raise Skipped(
                f"it would run on the {card['card']}, and cannot be compared with this search's cells on the"
                f" {first['card']}; choose one model of card with CUDA_VISIBLE_DEVICES"
            )

    def _most_able(self, cells: Sequence[Cell]) -> Executor:
        """Returns the executor that meets the most of the different needs that these cells have of a host."""
        examples = {}
        for cell in cells:
            needs = (cell.python == SYSTEM, cell.device, cell.settings.base_image, cell.settings.apt)
            examples[needs] = cell
        candidates: list[Executor] = []
        for cell in examples.values():
            candidates += self._machines.executors(cell)

        def needs_met(executor: Executor) -> int:
            return sum(self._can_take(executor, cell) for cell in examples.values())

        return max(candidates, key=needs_met)

    def _can_take(self, executor: Executor, cell: Cell) -> bool:
        try:
            self.preparers(executor).maker.check_host(cell)
        except CompatgridError:
            return False
        return True
