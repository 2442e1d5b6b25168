"""Measures many cells, with resolving, downloading and running overlapped."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple, Protocol, TypeVar

from compatgrid.backends.on_host import HostExecutor
from compatgrid.base.text import size
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.pipeline.jobs import ResolvedCell
from compatgrid.pipeline.refusals import CellRefused
from compatgrid.pipeline.sharing_order import sharing_order
from compatgrid.standalone.this_host import default_capacity
from compatgrid.store.room import Claim, Room
from compatgrid.store.store import Store

log = logging.getLogger(__name__)
UNANNOUNCED_BYTES = 300 * 10**6  # cells start at once up to this; the rest wait until the total has been said
NEGLIGIBLE_BYTES = 10**6
HEAD_START_SECONDS = 8
MOST_IN_FLIGHT = 4096  # each takes a thread
T = TypeVar("T")


FollowUp = Callable[[], None]  # what is to be done once a piece of work has ended


class Stages(Protocol):
    """What `CellRunner` does with one cell. Its methods say more."""

    @property
    def jobs(self) -> int:
        """How many cells may run at once. It is asked again and again, since a cluster may grow."""

    def resolve(self, cell: Cell) -> ResolvedCell: ...

    def record_refusal(self, refusal: CellRefused) -> Record: ...

    def record_error(self, resolved: ResolvedCell, error: Exception) -> Record: ...

    def reuse(self, resolved: ResolvedCell) -> Record | None: ...

    def complete(self, resolved: ResolvedCell) -> object: ...

    def run(self, resolved: ResolvedCell) -> Record: ...


class Host(NamedTuple):
    """This machine, where it runs the cells itself."""

    executor: HostExecutor
    room: Room
    downloads: "Downloads"


class Schedule:
    """Takes cells through resolving, fetching and running. Each stage has its own threads, so the stages overlap.

    The threads change nothing in the schedule. Each returns a follow-up, which the thread that iterates over
    `records` then calls. So none of this needs a lock.
    """

    def __init__(self, stages: Stages, host: "Host | None", *, reuse: bool) -> None:
        """Without a `host`, as on a cluster, nothing is fetched early."""
        self._stages = stages
        self._host = host
        resolvers = min(stages.jobs, max(default_capacity(), 8)) + 2  # they work here, however large the cluster
        self._working_ahead = ThreadPoolExecutor(1, "ahead")
        self._resolving = ThreadPoolExecutor(resolvers, "resolve")
        self._making_room = ThreadPoolExecutor(1, "room")  # one thread, which keeps the cells in order
        self._fetching = ThreadPoolExecutor(3, "fetch")
        self._running = ThreadPoolExecutor(MOST_IN_FLIGHT, "run")
        self._ended: SimpleQueue[Future[FollowUp]] = SimpleQueue()
        self._waiting = WaitingCells(reuse=reuse)
        self._held: list[ResolvedCell] = []  # they wait until the total of the downloads is known
        self._claims: dict[int, Claim] = {}  # by the `id` of each cell that needs room on the disk
        self._unresolved = 0
        self._finished: list[Record] = []

    def records(
        self, first: Sequence[Cell], others: Sequence[Cell], ahead: Sequence[Callable[[], object]] = ()
    ) -> Iterator[Record]:
        """Yields each cell's record as it is finished.

        The `first` cells have the machine to themselves, until one has ended and none is left to take its place.
        `ahead` is work that cells will need. It starts at once, and its errors are left for those cells to meet.
        """
        try:
            for work in ahead:
                self._working_ahead.submit(work)
            yield from self._measure(first, others)
        finally:
            for pool in (self._working_ahead, self._resolving, self._making_room, self._fetching, self._running):
                pool.shutdown(wait=False, cancel_futures=True)

    def _measure(self, first: Sequence[Cell], others: Sequence[Cell]) -> Iterator[Record]:
        total = len(first) + len(others)
        self._unresolved = total
        # Python's threads share one core, so the head is prepared alone. The rest are prepared while it runs.
        jobs = self._stages.jobs
        leading = first or others
        self._start(self._resolving, self._resolve, leading[:jobs])
        later = leading[jobs:]
        last = others if first else ()
        deadline = time.monotonic() + HEAD_START_SECONDS

        while len(self._finished) < total:
            ready = self._waiting.take(self._stages.jobs)
            self._start(self._running, self._run, ready)
            head_start_is_over = ready or self._held or self._finished or time.monotonic() > deadline
            if head_start_is_over:
                self._start(self._resolving, self._resolve, later)
                later = ()
            first_have_had_their_turn = self._finished and len(first) - len(self._finished) < jobs
            if first_have_had_their_turn or self._held:  # a held cell waits until all are resolved
                self._start(self._resolving, self._resolve, last)
                last = ()
            try:
                follow_up = self._ended.get(timeout=1).result()
            except Empty:
                continue
            finished_before = len(self._finished)
            follow_up()
            yield from self._finished[finished_before:]

    def _start(self, pool: ThreadPoolExecutor, work: Callable[[T], FollowUp], cells: Sequence[T]) -> None:
        for cell in cells:
            pool.submit(work, cell).add_done_callback(self._ended.put)

    # The work, in the pools' threads

    def _resolve(self, cell: Cell) -> FollowUp:
        try:
            resolved = self._stages.resolve(cell)
        except CellRefused as refusal:
            return partial(self._finish_without_run, self._stages.record_refusal(refusal))
        reused = self._stages.reuse(resolved)
        if reused:
            return partial(self._finish_without_run, reused)
        if not self._host:
            return partial(self._queue, resolved)
        try:
            claim = self._host.executor.claim_for(resolved.job)
        except Exception as error:
            return partial(self._finish_without_run, self._stages.record_error(resolved, error))
        return partial(self._fetch_or_hold, self._host, resolved, claim)

    def _make_room(self, room: Room, claim: Claim, resolved: ResolvedCell) -> FollowUp:
        try:
            room.grant(claim)
        except Exception as error:
            return partial(self._finished.append, self._stages.record_error(resolved, error))
        return partial(self._start, self._fetching, self._fetch, [resolved])

    def _fetch(self, resolved: ResolvedCell) -> FollowUp:
        with suppress(Exception):  # the run meets the same error, and records it
            self._stages.complete(resolved)
            if self._host:
                self._host.executor.expect(resolved.job)
        return partial(self._waiting.add, resolved)

    def _run(self, resolved: ResolvedCell) -> FollowUp:
        record = self._stages.run(resolved)
        return partial(self._finish_run, resolved, record)

    # The follow-ups

    def _finish_without_run(self, record: Record) -> None:
        self._finished.append(record)
        self._count_resolved()

    def _queue(self, resolved: ResolvedCell) -> None:
        self._waiting.add(resolved)
        self._count_resolved()

    def _fetch_or_hold(self, host: Host, resolved: ResolvedCell, claim: Claim) -> None:
        self._claims[id(resolved)] = claim
        if host.downloads.add(resolved, claim) and host.room.grant_if_free(claim):
            self._start(self._fetching, self._fetch, [resolved])
        else:
            self._held.append(resolved)
        self._count_resolved()

    def _finish_run(self, resolved: ResolvedCell, record: Record) -> None:
        self._finished.append(record)
        self._waiting.finish(resolved)
        if self._host:
            self._host.room.release(self._claims.pop(id(resolved)))

    def _count_resolved(self) -> None:
        """Counts a cell. After the last, the total of the downloads is known, and those that were held may start."""
        self._unresolved -= 1
        if self._unresolved == 0 and self._host:
            self._host.downloads.announce()
            self._start_held(self._host.room)

    def _start_held(self, room: Room) -> None:
        """Has room made for each held cell in turn. If they do not all fit, those that share the most go together."""
        claims = [self._claims[id(resolved)] for resolved in self._held]
        order: Sequence[int] = range(len(claims))
        if not room.has_room_for_all(claims):
            entries = [claim.footprint.sizes for claim in claims]
            present = {path for path in set[Path]().union(*entries) if path.exists()}
            order = sharing_order(entries, present)
        room.expect([claims[position] for position in order])
        for position in order:
            self._start(self._making_room, partial(self._make_room, room, claims[position]), [self._held[position]])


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
        self._unpacked: dict[Path, int] = {}  # the size of each entry that they will make

    def add(self, resolved: ResolvedCell, claim: Claim) -> bool:
        """Counts the files that the cell lacks. Returns whether it may fetch them before the total is known."""
        missing = self._store.missing(resolved.job.lock)
        self._all |= missing
        self._unpacked |= claim.footprint.missing()
        self._store.context.to_download = sum(size for name, size in self._all.items() if name.endswith(".whl"))
        if missing and sum((self._started | missing).values()) > UNANNOUNCED_BYTES:
            return False
        self._started |= missing
        return True

    def announce(self) -> None:
        total = sum(self._all.values())
        if total <= NEGLIGIBLE_BYTES:
            return
        log.info("Downloading %s in all, about %s on disk", size(total), size(sum(self._unpacked.values())))
