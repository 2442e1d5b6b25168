"""What the executors on this host share: a limit on jobs, the cards, and the host's variables."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from compatgrid.backends.cards.pool import CardPool
from compatgrid.backends.cards.routes import Attachment, Route
from compatgrid.backends.protocol import Watch
from compatgrid.base.redaction import secrets_of_addresses
from compatgrid.incell.around.loopback import TURN_SECONDS
from compatgrid.index.config import PROXY_VARIABLES
from compatgrid.model.host import CardSurvey
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.target import host_platform
from compatgrid.standalone.masking import Secret, secrets_of_variables
from compatgrid.standalone.runner_process import JobSlots
from compatgrid.standalone.this_host import default_capacity, host_variables
from compatgrid.standalone.written_names import WrittenNames
from compatgrid.store.room import Claim
from compatgrid.store.store import Store

GRACE_SECONDS = 60  # for the in-cell runner itself, beyond the job's limit


class HostExecutor(ABC):
    def __init__(self, store: Store, routes: Sequence[Route], capacity: int | None) -> None:
        host_platform()  # which refuses a host on which no cell can run
        self.capacity = capacity or default_capacity()
        self._store = store
        self._slots = JobSlots(self.capacity)
        self._cards = CardPool(store.context, routes, self._probe)

    def survey(self, base_image: str) -> CardSurvey:
        return self._cards.survey(base_image)

    def room_for(self, job: Job) -> AbstractContextManager[None]:
        room = self._store.room
        if room.has_granted(job):
            return nullcontext()
        return room.holding(self.claim_for(job))

    @abstractmethod
    def claim_for(self, job: Job) -> Claim:
        """Returns what the job needs of the disk."""

    def expect(self, job: Job) -> None:
        """Takes a hint that the job, whose downloads are done, is about to run."""
        self._store.rewritten.expect(job)

    def execute(self, job: Job, watch: Watch | None = None) -> Outcome:
        self._store.rewritten.fill(job, self.execute)
        with self._cards.lend(job) as (card, attachment):
            with self._slots.take(alone=job.alone):
                self._store.context.check()  # the run may have been stopped while the job waited
                outcome = self._run(job, attachment, watch)
            if card:
                outcome = replace(outcome, card_before=card, card_after=self._cards.look_at(card, job.base_image))
        self._store.bytecode.learn(self._store.fetch(job.lock), outcome.imported)
        self._store.rewritten.learn(job, outcome.rewritten)
        return outcome

    @abstractmethod
    def _run(self, job: Job, attachment: Attachment, watch: Watch | None) -> Outcome:
        """Lays the job out, runs it, and clears it away."""

    @abstractmethod
    def _probe(self, command: Sequence[str], attachment: Attachment, base_image: str) -> str:
        """Runs a command where a job would run, and returns all it prints. Raises Skipped if cards cannot be had."""


def process_env(job: Job, attachment: Attachment, store: Store) -> dict[str, str]:
    """Returns the variables that come from this host. They are given to the process, and never written to a file."""
    env = host_variables()
    if job.network:
        env |= {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ}
    env |= {name: store.environ[name] for name in job.pass_env if name in store.environ}
    env |= attachment.env
    return env


def secrets_of(job: Job, store: Store) -> list[Secret]:
    """Returns the values of the job's `pass_env`, and the secrets in the addresses that it or this run was given."""
    passed = {name: store.environ.get(name, "") for name in job.pass_env}
    return [
        *secrets_of_variables(passed),
        *secrets_of_addresses([*passed.values(), *job.command, *job.arguments, *job.env.values()]),
        *map(Secret, store.index.http.secrets()),
    ]


def written_names(job: Job, store: Store) -> WrittenNames:
    wheels = [wheel.files for wheel in store.fetch(job.lock).values()]
    return WrittenNames([store.inputs.path(job.files)], wheels)


def runner_timeout(job: Job) -> float:
    """Returns the seconds after which the in-cell runner is given up."""
    commands = 3 if job.device == "cuda" else 1  # a cuda job may check torch and cupy first
    waiting = TURN_SECONDS if job.lock.servers else 0  # for their ports
    return job.timeout * commands + waiting + GRACE_SECONDS
