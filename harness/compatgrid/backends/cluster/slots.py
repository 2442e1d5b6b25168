"""Hands out the workers' threads and cards, so that a job is sent only where it can start at once."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from compatgrid.backends.cluster.worker import RemoteWorker
from compatgrid.model.job import Job
from compatgrid.standalone.runner_process import JobSlots

LARGE_BYTES = 10**6  # less than this is not worth crowding one worker for
AVOID_SECONDS = 60
MOST_ON_A_MACHINE = 1024


class Place(NamedTuple):
    worker: RemoteWorker
    card: str | None = None  # its UUID


class Slots:
    def __init__(self, limit: int | None) -> None:
        self._limit, self._changed = limit, threading.Condition()
        self._busy, self._cards = Counter[RemoteWorker](), set[str | None]()
        self._avoided: dict[Place | RemoteWorker, float] = {}
        self._machines: defaultdict[str, JobSlots] = defaultdict(lambda: JobSlots(MOST_ON_A_MACHINE))

    def take(self, job: Job, places: Sequence[Place]) -> Place | None:
        """The free one that has most of the job's wheels. With none free, it waits a little and returns None."""
        with self._changed:
            now = time.monotonic()
            sound = [p for p in places if max(self._avoided.get(p, 0), self._avoided.get(p.worker, 0)) < now]
            free = [p for p in sound or places if self._busy[p.worker] < p.worker.threads and p.card not in self._cards]
            if not free or (self._limit and self._busy.total() >= self._limit):
                self._changed.wait(0.5)
                return None
            place = min(free, key=lambda p: (-(p.worker.bytes_held(job) // LARGE_BYTES), self._load(p.worker)))
            self._busy[place.worker] += 1
            self._cards |= {place.card} - {None}
            return place

    def give_back(self, place: Place) -> None:
        with self._changed:
            self._busy[place.worker] -= 1
            self._cards.discard(place.card)
            self._changed.notify_all()

    def avoid(self, place: Place | RemoteWorker) -> None:
        """For a while, it gets only what no other can take. One that fails at once would else get most jobs."""
        self._avoided[place] = time.monotonic() + AVOID_SECONDS

    def on_machine(self, worker: RemoteWorker, job: Job) -> AbstractContextManager[None]:
        """Workers on one machine share its ports, so a job that must run alone waits for them all."""
        with self._changed:
            return self._machines[worker.machine].take(alone=job.alone)

    def _load(self, worker: RemoteWorker) -> float:
        return self._busy[worker] / worker.threads
