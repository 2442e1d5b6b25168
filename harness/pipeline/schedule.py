"""Measures many cells, with resolving, downloading and running overlapped."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from harness.execute.store.environment import Store
from harness.model.cell import Cell
from harness.model.record import Record
from harness.pipeline.jobs import ResolvedCell
from harness.text import size

log = logging.getLogger(__name__)
UNANNOUNCED_BYTES = 300 * 10**6  # cells start at once up to this; the rest wait until the total has been said
UNPACKED_RATIO = 2.5


def overlap(
    cells: Sequence[Cell],
    resolve: Callable[[Cell], Record | ResolvedCell],
    prefetch: Callable[[ResolvedCell], object],
    run: Callable[[ResolvedCell], Record],
    downloads: "Downloads",
    jobs: int,
) -> Iterator[Record]:
    done: SimpleQueue[Future[Record | ResolvedCell]] = SimpleQueue()
    resolving, fetching = ThreadPoolExecutor(jobs + 2, "resolve"), ThreadPoolExecutor(3, "fetch")
    # A cuda cell waits for a card, and must not keep a CPU cell waiting meanwhile.
    running, on_cards = ThreadPoolExecutor(jobs, "run"), ThreadPoolExecutor(jobs, "cuda")

    def submit(pool: ThreadPoolExecutor, work: Callable[..., Record | ResolvedCell], item: Cell | ResolvedCell) -> None:
        pool.submit(work, item).add_done_callback(done.put)

    def fetch(resolved: ResolvedCell) -> None:
        with suppress(Exception):  # `run` meets the same error, and records it
            prefetch(resolved)
        submit(on_cards if resolved.cell.device == "cuda" else running, run, resolved)

    unresolved, held = {cell.id for cell in cells}, []
    try:
        for cell in cells:
            submit(resolving, resolve, cell)
        unfinished = len(cells)
        while unfinished:
            result = done.get().result()
            if isinstance(result, Record):
                unfinished -= 1
                yield result
            elif downloads.add(result):
                fetching.submit(fetch, result)
            else:
                held.append(result)
            if unresolved:
                unresolved.discard(result.id if isinstance(result, Record) else result.cell.id)
                if not unresolved:
                    downloads.announce()
                    for resolved in held:
                        fetching.submit(fetch, resolved)
    finally:
        for pool in (resolving, fetching, running, on_cards):
            pool.shutdown(wait=False, cancel_futures=True)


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
