"""Measures many cells, with resolving, downloading and running overlapped."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from compatgrid.base.text import size
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.standalone.this_host import default_capacity
from compatgrid.store.store import Store

log = logging.getLogger(__name__)
UNANNOUNCED_BYTES = 300 * 10**6  # cells start at once up to this; the rest wait until the total has been said
NEGLIGIBLE_BYTES = 10**6
UNPACKED_RATIO = 2.5
HEAD_START_SECONDS = 8
MOST_IN_FLIGHT = 4096  # each takes a thread


class Stage(StrEnum):
    AHEAD = "ahead"
    RESOLVE = "resolve"
    FETCH = "fetch"
    RUN = "run"


class _EndedWork(NamedTuple):
    stage: Stage
    cell: Any  # a Cell for resolving, and a ResolvedCell after that
    future: Future[Any]


class Schedule:
    """Takes cells through resolving, fetching and running. Each stage has its own threads, so the stages overlap.

    The threads do the work alone. Whatever follows from it is decided in the thread that iterates over `records`.
    """

    def __init__(
        self,
        *,
        resolve: Callable[[Cell], Record | ResolvedCell],
        fetch: Callable[[ResolvedCell], object],
        run: Callable[[ResolvedCell], Record],
        jobs: Callable[[], int],
        downloads: "Downloads | None",
        reuse: bool,
    ) -> None:
        """`jobs` is asked again and again, since a cluster may grow. Without `downloads`, nothing is fetched early."""
        self._jobs = jobs
        self._downloads = downloads
        self._work: dict[Stage, Callable[[Any], object]] = {Stage.RESOLVE: resolve, Stage.FETCH: fetch, Stage.RUN: run}
        resolvers = min(jobs(), max(default_capacity(), 8)) + 2  # they work on this host, however large the cluster
        self._pools = {
            Stage.AHEAD: ThreadPoolExecutor(1, Stage.AHEAD),
            Stage.RESOLVE: ThreadPoolExecutor(resolvers, Stage.RESOLVE),
            Stage.FETCH: ThreadPoolExecutor(3, Stage.FETCH),
            Stage.RUN: ThreadPoolExecutor(MOST_IN_FLIGHT, Stage.RUN),
        }
        self._ended: SimpleQueue[_EndedWork] = SimpleQueue()
        self._waiting = WaitingCells(reuse=reuse)
        self._held: list[ResolvedCell] = []  # their downloads wait until the total has been announced
        self._unresolved = 0

    def records(self, cells: Sequence[Cell], ahead: Sequence[Callable[[], object]] = ()) -> Iterator[Record]:
        """Yields each cell's record as it is finished.

        `ahead` is work that cells will need. It starts at once, and its errors are left for those cells to meet.
        """
        try:
            for work in ahead:
                self._pools[Stage.AHEAD].submit(work)
            yield from self._measure(cells)
        finally:
            for pool in self._pools.values():
                pool.shutdown(wait=False, cancel_futures=True)

    def _measure(self, cells: Sequence[Cell]) -> Iterator[Record]:
        self._unresolved = len(cells)
        # Python's threads share one core, so the first cells are prepared alone. The rest are prepared while they run.
        head = self._jobs()
        self._start(Stage.RESOLVE, cells[:head])
        later = cells[head:]
        deadline = time.monotonic() + HEAD_START_SECONDS

        finished = 0
        while finished < len(cells):
            ready = self._waiting.take(self._jobs())
            self._start(Stage.RUN, ready)
            head_start_is_over = ready or self._held or finished or time.monotonic() > deadline
            if head_start_is_over:
                self._start(Stage.RESOLVE, later)
                later = ()
            try:
                ended = self._ended.get(timeout=1)
            except Empty:
                continue
            record = self._follow_up(ended)
            if record:
                finished += 1
                yield record

    def _start(self, stage: Stage, cells: Sequence[Cell | ResolvedCell]) -> None:
        def report(cell: Cell | ResolvedCell, future: Future[Any]) -> None:
            self._ended.put(_EndedWork(stage, cell, future))

        for cell in cells:
            future = self._pools[stage].submit(self._work[stage], cell)
            future.add_done_callback(partial(report, cell))

    def _follow_up(self, ended: _EndedWork) -> Record | None:
        """Moves a cell on to its next stage. Returns its record if it has been through its last."""
        if ended.stage is Stage.FETCH:  # if that failed, the run meets the same error and records it
            self._waiting.add(ended.cell)
            return None
        result: Record | ResolvedCell = ended.future.result()
        if isinstance(result, ResolvedCell):
            self._fetch_or_hold(result)
        if ended.stage is Stage.RUN:
            self._waiting.finish(ended.cell)
        else:
            self._count_resolved()
        return result if isinstance(result, Record) else None

    def _fetch_or_hold(self, resolved: ResolvedCell) -> None:
        if not self._downloads:
            self._waiting.add(resolved)
        elif self._downloads.add(resolved):
            self._start(Stage.FETCH, [resolved])
        else:
            self._held.append(resolved)

    def _count_resolved(self) -> None:
        """After the last cell, the total of the downloads is known, and those that were held may start."""
        self._unresolved -= 1
        if self._unresolved == 0 and self._downloads:
            self._downloads.announce()
            self._start(Stage.FETCH, self._held)


class WaitingCells:
    """The cells that could run now. Those that wait for a card, or for an identical cell, keep no other waiting."""

    def __init__(self, *, reuse: bool) -> None:
        self._reuse = reuse
        self._without_card = _Lane()
        self._with_card = _Lane()
        self._identical: dict[str | None, list[ResolvedCell]] = {}  # by the key of the cell that they wait for

    def add(self, resolved: ResolvedCell) -> None:
        if resolved.key in self._identical:
            self._identical[resolved.key].append(resolved)
            return
        if self._reuse and resolved.key:
            self._identical[resolved.key] = []
        self._lane_of(resolved).ready.append(resolved)

    def take(self, jobs: int) -> list[ResolvedCell]:
        """Removes the cells that may start, so that at most `jobs` run with a card and `jobs` without."""
        taken = []
        for lane in (self._without_card, self._with_card):
            while lane.ready and lane.running < jobs:
                lane.running += 1
                taken.append(lane.ready.popleft())
        return taken

    def finish(self, resolved: ResolvedCell) -> None:
        """Frees the cell's place. The cells that waited for its result go first."""
        lane = self._lane_of(resolved)
        lane.running -= 1
        lane.ready.extendleft(self._identical.pop(resolved.key, ()))

    def _lane_of(self, resolved: ResolvedCell) -> "_Lane":
        return self._with_card if resolved.cell.device == "cuda" else self._without_card


@dataclass
class _Lane:
    ready: deque[ResolvedCell] = field(default_factory=deque)
    running: int = 0


class Downloads:
    """Adds up what a run has to download, so that a large total is announced before it starts."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._all: dict[str, int] = {}  # the size of each file, by its name
        self._started: dict[str, int] = {}

    def add(self, resolved: ResolvedCell) -> bool:
        """Counts the files that the cell lacks. Returns whether it may fetch them before the total is known."""
        missing = self._store.missing(resolved.job.lock)
        self._all |= missing
        self._store.context.to_download = sum(size for name, size in self._all.items() if name.endswith(".whl"))
        if missing and sum((self._started | missing).values()) > UNANNOUNCED_BYTES:
            return False
        self._started |= missing
        return True

    def announce(self) -> None:
        total = sum(self._all.values())
        if total <= NEGLIGIBLE_BYTES:
            return
        on_disk = total * UNPACKED_RATIO
        log.info("Downloading %s in all, about %s on disk", size(total), size(on_disk))
        free = shutil.disk_usage(self._store.cache.root).free
        if free < on_disk:
            log.warning(
                "The cache's disk has only %s free; see `compatgrid prune`, or set COMPATGRID_CACHE", size(free)
            )
