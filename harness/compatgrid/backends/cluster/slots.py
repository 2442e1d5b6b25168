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
        """`limit` is the most jobs that may run at once in the whole cluster."""
        self._limit = limit
        self._changed = threading.Condition()
        self._busy: Counter[RemoteWorker] = Counter()
        self._taken_cards: set[str | None] = set()
        self._avoided_until: dict[Place | RemoteWorker, float] = {}
        self._machines: defaultdict[str, JobSlots] = defaultdict(lambda: JobSlots(MOST_ON_A_MACHINE))

    def take(self, job: Job, places: Sequence[Place]) -> Place | None:
        """Takes the free place that has most of the job's wheels. With none free, waits a little and returns None."""

        def rank(place: Place) -> tuple[int, float]:
            held = place.worker.bytes_held(job) // LARGE_BYTES
            return -held, self._load(place.worker)

        with self._changed:
            sound = [place for place in places if not self._is_avoided(place)]
            free = [place for place in sound or places if self._is_free(place)]
            is_at_limit = self._limit and self._busy.total() >= self._limit
            if not free or is_at_limit:
                self._changed.wait(0.5)
                return None
            best = min(free, key=rank)
            self._busy[best.worker] += 1
            if best.card is not None:
                self._taken_cards.add(best.card)
            return best

    def give_back(self, place: Place) -> None:
        with self._changed:
            self._busy[place.worker] -= 1
            self._taken_cards.discard(place.card)
            self._changed.notify_all()

    def avoid(self, place: Place | RemoteWorker) -> None:
        """Gives it, for a while, only what no other can take. One that fails at once would else get most jobs."""
        self._avoided_until[place] = time.monotonic() + AVOID_SECONDS

    def on_machine(self, worker: RemoteWorker, job: Job) -> AbstractContextManager[None]:
        """Holds a slot on the worker's machine. A job that runs alone waits for all there, since they share ports."""
        with self._changed:
            return self._machines[worker.machine].take(alone=job.alone)

    def _is_avoided(self, place: Place) -> bool:
        until = max(self._avoided_until.get(place, 0), self._avoided_until.get(place.worker, 0))
        return until >= time.monotonic()

    def _is_free(self, place: Place) -> bool:
        has_idle_thread = self._busy[place.worker] < place.worker.threads
        return has_idle_thread and place.card not in self._taken_cards

    def _load(self, worker: RemoteWorker) -> float:
        return self._busy[worker] / worker.threads
