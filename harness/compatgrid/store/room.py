"""Keeps a run within the free space of the cache's disk.

A job claims its entries before it downloads them, and no entry is evicted while it is claimed. A job that does not fit
waits for others to end, and has unclaimed entries evicted.
"""

import heapq
import logging
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.base.text import size
from compatgrid.index.client import Index
from compatgrid.model.job import Job
from compatgrid.model.lock import Artifact, Lock, Runtime
from compatgrid.store.cache_entries import entry_size, list_entries, others_may_use, remove_entry
from compatgrid.store.footprints import Footprint, Footprints
from compatgrid.store.prefixes import Prefixes

log = logging.getLogger(__name__)
CLAIMED_KINDS = ("wheels", "runtimes", "conda")
UNCLAIMED_KINDS = ("bytecode", "builds", "sources", "outputs")  # these go only if this run has not used them
# What is kept free if it can be, for bytecode, logs and what scenarios write: a share of the disk, up to a limit.
MARGIN_SHARE = 1 / 20
MOST_MARGIN = 10**9
POLL_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Claim:
    """What one job needs of the disk."""

    footprint: Footprint
    lock: Lock | None = None  # the job's very object, which its `setup` and its repeats share
    copies: int = 0  # where each running job needs its own copy of its entries, how many may run at once

    @cached_property
    def copy(self) -> int:
        """The bytes of its own copy."""
        return sum(self.footprint.sizes.values()) if self.copies else 0


class Room:
    """Grants claims. Threads may share it."""

    def __init__(self, cache: Cache, index: Index, context: RunContext, forget: Callable[[Path], None]) -> None:
        """`forget` is told of each entry that is about to be evicted."""
        self._cache = cache
        self._context = context
        self._forget = forget
        self._footprints = Footprints(cache, index)
        self._changed = threading.Condition()
        self._granted: set[Claim] = set()
        self._claimed: Counter[Path] = Counter()
        self._promised: dict[Path, int] = {}  # the claimed entries that are not made yet, with their sizes
        self._downloads: list[int] = []  # the sizes of the wheels that are being downloaded or unpacked
        self._expected: list[Claim] = []

    def expect(self, claims: Sequence[Claim]) -> None:
        """Learns which claims will come, and in what order, so that their entries are the last to be evicted."""
        with self._changed:
            self._expected = list(claims)

    def claim_for(self, job: Job, prefixes: Prefixes, *, copies: int) -> Claim:
        """Measures a job, for which it may ask the index. `copies` is as in a claim."""
        return Claim(self._footprints.of_job(job, prefixes), job.lock, copies)

    def has_room_for_all(self, claims: Sequence[Claim]) -> bool:
        """Whether these would fit together, with nothing evicted."""
        with self._changed:
            return self._left_after(claims) >= self._margin()

    def grant_if_free(self, claim: Claim) -> bool:
        """Grants the claim if that takes no waiting and no eviction. Returns whether it did."""
        with self._changed:
            fits = self.has_room_for_all([claim])
            if fits:
                self._grant(claim)
            return fits

    def grant(self, claim: Claim) -> None:
        """Waits until the claim fits, and grants it. Raises HarnessError if it cannot fit even alone."""
        with self._changed:
            with suppress(ValueError):
                self._expected.remove(claim)
            while not self._make_room(claim):
                self._wait()
            self._grant(claim)

    def release(self, claim: Claim) -> None:
        with self._changed:
            self._granted.remove(claim)
            for path in claim.footprint.sizes:
                self._claimed[path] -= 1
                if not self._claimed[path]:
                    del self._claimed[path]
                    self._promised.pop(path, None)
            self._changed.notify_all()

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[None]:
        """Holds the claim during the block. A thread that has one already must not ask: it might wait for itself."""
        self.grant(claim)
        try:
            yield
        finally:
            self.release(claim)

    def has_granted(self, job: Job) -> bool:
        with self._changed:
            return any(claim.lock is job.lock for claim in self._granted)

    def claim_for_runtime(self, runtime: Runtime, prefixes: Prefixes) -> Claim:
        return Claim(self._footprints.of_runtime(runtime, prefixes))

    @contextmanager
    def downloading(self, wheel: Artifact) -> Iterator[None]:
        """Waits until the wheel may be downloaded. A claim has room for only one download at a time."""
        packed = wheel.file.size or self._footprints.wheel_size(wheel).packed
        with self._changed:
            while self._downloads and self._unpromised() - sum(self._downloads) - packed < self._margin():
                self._wait()
            self._downloads.append(packed)
        try:
            yield
        finally:
            with self._changed:
                self._downloads.remove(packed)
                self._changed.notify_all()

    # All that follows is called with the condition held.

    def _wait(self) -> None:
        self._changed.wait(POLL_SECONDS)
        self._context.check()

    def _grant(self, claim: Claim) -> None:
        self._granted.add(claim)
        self._claimed.update(claim.footprint.sizes.keys())
        self._promised.update(claim.footprint.missing())

    def _margin(self) -> float:
        return min(shutil.disk_usage(self._cache.root).total * MARGIN_SHARE, MOST_MARGIN)

    def _unpromised(self) -> int:
        """Returns the bytes that will be free once the granted claims have all their entries."""
        self._promised = {path: bytes_ for path, bytes_ in self._promised.items() if not path.exists()}
        return shutil.disk_usage(self._cache.root).free - sum(self._promised.values())

    def _left_after(self, claims: Sequence[Claim]) -> int:
        """Returns the bytes that would stay free if these were granted too. It is negative if they do not fit."""
        free = self._unpromised()
        missing: dict[Path, int] = {}
        for claim in claims:
            missing.update(claim.footprint.missing())
        entries = sum(bytes_ for path, bytes_ in missing.items() if path not in self._promised)
        download = max((claim.footprint.largest_download() for claim in claims), default=0)
        at_once = max((claim.copies for claim in claims), default=0)
        copies = heapq.nlargest(at_once, (claim.copy for claim in (*claims, *self._granted)))
        return free - entries - download - sum(copies)

    def _make_room(self, claim: Claim) -> bool:
        """Evicts what it may, and returns whether the claim can be granted now."""
        margin = self._margin()
        if self._left_after([claim]) >= margin:
            return True
        if self._promised:  # half-made entries count twice until they are done, so there may yet be room
            return False

        unneeded, needed_later = self._evictable(claim)
        if self._granted:  # what later jobs need stays for as long as waiting may help
            return self._evict(unneeded, claim, until_left=margin)
        self._check_can_fit(claim, [*unneeded, *needed_later])
        self._evict(unneeded, claim, until_left=margin)
        if self._left_after([claim]) < 0:
            self._evict(needed_later, claim, until_left=margin)
        self._check_can_fit(claim, [])
        return True

    def _evictable(self, claim: Claim) -> tuple[list[Path], list[Path]]:
        """Returns the entries that no claim needs, and those that a later one does. Both are in the order to evict."""
        next_use: dict[Path, int] = {}
        for position, expected in enumerate(self._expected):
            for path in expected.footprint.sizes:
                next_use.setdefault(path, position)

        spared = self._claimed.keys() | claim.footprint.sizes.keys()
        last_use = {}
        for path in list_entries(self._cache, (*CLAIMED_KINDS, *UNCLAIMED_KINDS)):
            with suppress(FileNotFoundError):  # another process has removed it
                if path not in spared and self._is_idle(path):
                    last_use[path] = path.stat().st_mtime
        unneeded = sorted(last_use.keys() - next_use.keys(), key=last_use.__getitem__)
        needed_later = sorted(last_use.keys() & next_use.keys(), key=next_use.__getitem__, reverse=True)
        return unneeded, needed_later

    def _is_idle(self, entry: Path) -> bool:
        """Whether this run can do without an entry that nothing claims."""
        return entry.parent.name in CLAIMED_KINDS or not self._cache.may_have_used(self._cache.owner, entry)

    def _evict(self, entries: Sequence[Path], claim: Claim, *, until_left: float) -> bool:
        """Evicts these in turn, until so much would be left after the claim. Returns whether it would."""
        free_before = shutil.disk_usage(self._cache.root).free
        has_evicted = False
        for path in entries:
            if self._left_after([claim]) >= until_left:
                break
            self._forget(path)
            self._cache.disown(path)
            has_evicted |= remove_entry(self._cache, path, only_if=partial(self._is_idle, path))
        freed = shutil.disk_usage(self._cache.root).free - free_before
        if has_evicted and freed > 0:
            log.info("The disk is nearly full, so %s was removed from the cache", size(freed))
        return self._left_after([claim]) >= until_left

    def _check_can_fit(self, claim: Claim, evictable: Sequence[Path]) -> None:
        """Raises HarnessError if the claim would not fit alone, even with these entries gone."""
        lacking = -self._left_after([claim])
        others_have = 0
        for path in evictable:
            if lacking <= 0:
                break
            with suppress(FileNotFoundError):
                if others_may_use(self._cache, path):
                    others_have += entry_size(path)
                else:
                    lacking -= entry_size(path)
        if lacking <= 0:
            return
        footprint = claim.footprint
        needed = sum(footprint.sizes.values()) + footprint.largest_download() + claim.copy
        cause = f"No space left for this cell: it needs about {size(needed)} in the cache"
        cause += f", which is {size(lacking)} more than can be had"
        if others_have:
            cause += f" while another run uses {size(others_have)}"
        raise HarnessError(cause, way_out="free some space, or set COMPATGRID_CACHE to a folder on a larger disk")
