"""Measures many cells, with resolving, downloading and running overlapped."""

import logging
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any

from compatgrid.base.text import size
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.standalone.this_host import default_capacity
from compatgrid.store.store import Store

log = logging.getLogger(__name__)
UNANNOUNCED_BYTES = 300 * 10**6  # cells start at once up to this; the rest wait until the total has been said
UNPACKED_RATIO = 2.5
HEAD_START_SECONDS = 8
MOST_IN_FLIGHT = 4096  # each takes a thread


def overlap(
    cells: Sequence[Cell],
    resolve: Callable[[Cell], Record | ResolvedCell],
    prefetch: Callable[[ResolvedCell], object],
    run: Callable[[ResolvedCell], Record],
    downloads: "Downloads | None",
    jobs: Callable[[], int],
    *,
    reuse: bool,
    ahead: Sequence[Callable[[], object]] = (),
) -> Iterator[Record]:
    """`jobs` is asked again and again, since a cluster may grow. Without `downloads`, nothing is prepared early.

    `ahead` is work that cells will need. It starts at once, and its errors are left for those cells to meet.
    """
    done: SimpleQueue[tuple[str, Any, Future[Any]]] = SimpleQueue()
    resolvers = min(jobs(), max(default_capacity(), 8)) + 2  # they work on this host, however large the cluster
    sizes = {"ahead": 1, "resolve": resolvers, "fetch": 3, "run": MOST_IN_FLIGHT}
    pools = {stage: ThreadPoolExecutor(count, stage) for stage, count in sizes.items()}

    def submit(stage: str, work: Callable[[Any], object], item: Cell | ResolvedCell) -> None:
        pools[stage].submit(work, item).add_done_callback(lambda future: done.put((stage, item, future)))

    unresolved, unfinished, held, waiting = len(cells), len(cells), list[ResolvedCell](), WaitingCells(reuse=reuse)
    try:
        for work in ahead:
            pools["ahead"].submit(work)
        # Python's threads share one core, so the first cells are prepared alone. The rest are prepared while they run.
        later, deadline = cells[jobs() :], time.monotonic() + HEAD_START_SECONDS
        for cell in cells[: len(cells) - len(later)]:
            submit("resolve", resolve, cell)
        while unfinished:
            for resolved in (ready := list(waiting.take(jobs()))):
                submit("run", run, resolved)
            if ready or held or unfinished < len(cells) or time.monotonic() > deadline:
                for cell in later:
                    submit("resolve", resolve, cell)
                later = ()
            try:
                stage, item, future = done.get(timeout=1)
            except Empty:
                continue
            if stage == "fetch":  # if that failed, `run` meets the same error and records it
                waiting.add(item)
                continue
            if isinstance(result := future.result(), Record):
                unfinished -= 1
                yield result
            elif not downloads:
                waiting.add(result)
            elif downloads.add(result):
                submit("fetch", prefetch, result)
            else:
                held.append(result)
            if stage == "run":
                waiting.finish(item)
            elif not (unresolved := unresolved - 1) and downloads:
                downloads.announce()
                for resolved in held:
                    submit("fetch", prefetch, resolved)
    finally:
        for pool in pools.values():
            pool.shutdown(wait=False, cancel_futures=True)


class WaitingCells:
    """Cells that wait for a card, or for the result of an identical cell, keep no other cell waiting."""

    def __init__(self, *, reuse: bool) -> None:
        self._reuse = reuse
        self._ready = {on_card: deque[ResolvedCell]() for on_card in (False, True)}
        self._running = Counter[bool]()
        self._identical: dict[str | None, list[ResolvedCell]] = {}  # by the key of the cell that they wait for

    def add(self, resolved: ResolvedCell) -> None:
        if resolved.key in self._identical:
            self._identical[resolved.key].append(resolved)
            return
        if self._reuse and resolved.key:
            self._identical[resolved.key] = []
        self._ready[resolved.cell.device == "cuda"].append(resolved)

    def take(self, jobs: int) -> Iterator[ResolvedCell]:
        for on_card, ready in self._ready.items():
            while ready and self._running[on_card] < jobs:
                self._running[on_card] += 1
                yield ready.popleft()

    def finish(self, resolved: ResolvedCell) -> None:
        on_card = resolved.cell.device == "cuda"
        self._running[on_card] -= 1
        self._ready[on_card].extendleft(self._identical.pop(resolved.key, ()))


class Downloads:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._all: dict[str, int] = {}
        self._started: dict[str, int] = {}

    def add(self, resolved: ResolvedCell) -> bool:
        """Whether the cell may start before the total is known."""
        missing = self._store.missing(resolved.job.lock)
        self._all |= missing
        self._store.context.to_download = sum(size for name, size in self._all.items() if name.endswith(".whl"))
        if missing and sum((self._started | missing).values()) > UNANNOUNCED_BYTES:
            return False
        self._started |= missing
        return True

    def announce(self) -> None:
        if (total := sum(self._all.values())) > 10**6:
            log.info("Downloading %s in all, about %s on disk", size(total), size(total * UNPACKED_RATIO))
            if (free := shutil.disk_usage(self._store.cache.root).free) < total * UNPACKED_RATIO:
                log.warning(
                    "The cache's disk has only %s free; see `compatgrid prune`, or set COMPATGRID_CACHE", size(free)
                )
