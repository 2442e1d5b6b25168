"""An executor for each kind of worker. A lock, a build and a reuse key hold for one kind, as for one machine."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, cast

from compatgrid.backends.cluster.roster import Roster
from compatgrid.backends.cluster.slots import LARGE_BYTES, Place, Slots
from compatgrid.backends.cluster.worker import Question, RemoteWorker, WorkerFull, WorkerLost
from compatgrid.backends.protocol import Executor
from compatgrid.base.errors import CompatgridError, HarnessError
from compatgrid.base.run_context import Once, RunContext, in_parallel
from compatgrid.judge.environment_rules import disk_is_full
from compatgrid.model.cell import Cell
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SYSTEM, SystemPython
from compatgrid.standalone.symptom_patterns import KILLED

TRIES = 3  # after which the job is to blame, and not the workers


class Cluster:
    def __init__(self, roster: Roster, context: RunContext, jobs: int | None, expected_threads: int) -> None:
        self.roster, self.context, self.slots = roster, context, Slots(jobs)
        self._jobs, self._expected_threads = jobs, expected_threads
        self._executors: list[ClusterExecutor] = []
        self._asked: set[Question] = set()
        self._assigned, self._lock = Counter[Executor](), threading.Lock()

    @property
    def backend(self) -> str:
        return "local" if any(worker.description["backend"] == "local" for worker in self.roster.ready) else "docker"

    @property
    def capacity(self) -> int:
        threads = max(sum(worker.threads for worker in self.roster.ready), self._expected_threads, 1)
        return min(threads, self._jobs or threads)

    def first_executor(self) -> Executor:
        """It tells what values such as `installed` stand for. Raises HarnessError if every worker is refused."""
        if not (ready := self.roster.ready):
            raise HarnessError(self.roster.why_none("every worker was lost"))
        self._executors.append(executor := ClusterExecutor(self, ready[0]))
        return executor

    def executors(self, cell: Cell) -> Sequence[Executor]:
        """One for each kind of worker. The kind with the most threads comes first."""
        questions = [question for part in filter(None, (cell, cell.writer)) for question in _questions_of_cell(part)]
        # The only worker with its card or its packages may be restarting.
        while self.roster.is_recovering and any(question[0] != "host" for question in questions):
            self.context.sleep(0.1)
        found: list[Executor] = []
        while not found:
            workers = self.roster.wait_for_any()
            if not self._asked.issuperset(questions):
                in_parallel(lambda worker: _kind(worker.answer, questions), workers, 32)
                self._asked.update(questions)
            threads = Counter[Executor]()
            seen: list[object] = []
            executors: list[Executor] = []
            for worker in workers:
                kind = _kind(worker.answer, questions)
                if worker.lost.is_set():
                    continue
                if kind not in seen:
                    seen.append(kind)
                    executors.append(self._executor_for(worker, questions, kind))
                threads[executors[seen.index(kind)]] += worker.threads
            found = [executor for executor, _ in threads.most_common()]
        return found

    @contextmanager
    def assign(self, job: Job, executors: Sequence[Executor]) -> Iterator[Executor]:
        places = {executor: cast(ClusterExecutor, executor).places(job, any_card=True) for executor in executors}

        def rank(executor: Executor) -> tuple[bool, int, float]:
            workers = {place.worker for place in places[executor]}
            room = len(places[executor]) if job.device == "cuda" else sum(worker.threads for worker in workers)
            load = self._assigned[executor] / room if room else float("inf")
            return load >= 1, -max((w.bytes_held(job) // LARGE_BYTES for w in workers), default=0) * (load < 1), load

        with self._lock:
            self._assigned[chosen := min(executors, key=rank)] += 1
        try:
            yield chosen
        finally:
            with self._lock:
                self._assigned[chosen] -= 1

    def _executor_for(self, worker: RemoteWorker, questions: Sequence[Question], kind: object) -> Executor:
        """An earlier one if it fits, since what was resolved and built for that need not be again."""
        known = 0
        while True:
            for executor in self._executors[known:]:
                if _kind(executor.answer, questions) == kind:
                    return executor
                known += 1
            with self._lock:
                if known == len(self._executors):
                    self._executors.append(executor := ClusterExecutor(self, worker))
                    return executor


class ClusterExecutor:
    """It answers as one worker does, and runs each job on any worker that agrees in all that the job depends on."""

    def __init__(self, cluster: Cluster, model: RemoteWorker) -> None:
        self._cluster, self._model = cluster, model
        self._answers: Once[Any] = Once()
        self.name: str = model.description["backend"]
        self.capacity = cluster.capacity

    def host(self, base_image: str) -> HostFacts:
        return cast(HostFacts, self.answer(("host", base_image)))

    def survey(self, base_image: str) -> CardSurvey:
        return cast(CardSurvey, self.answer(("survey", base_image)))

    def system_python(self, base_image: str, apt: tuple[str, ...]) -> SystemPython:
        return cast(SystemPython, self.answer(("system_python", base_image, apt)))

    def lacks(self, apt: Sequence[str]) -> Sequence[str]:
        return list(self.answer(("lacks", tuple(apt)))) if apt else ()

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        return list(self.answer(("apt_versions", base_image, apt))) if apt else ()

    def prefetch(self, job: Job) -> None:
        """It is not known yet which worker will need the wheels."""

    def answer(self, question: Question) -> Any:
        def ask() -> Any:
            while True:
                with suppress(WorkerLost):
                    return self._model.answer(question)
                ready = self._cluster.roster.wait_for_any()
                self._model = min(ready, key=lambda worker: worker.name != self._model.name)

        return self._answers.get(question, ask)

    def places(self, job: Job, *, any_card: bool = False) -> list[Place]:
        questions = _questions(job.base_image, job.apt, system=bool(job.lock.runtime.system))
        kind = _kind(self.answer, questions)
        workers = [worker for worker in self._cluster.roster.ready if _kind(worker.answer, questions) == kind]
        if job.device != "cuda":
            return list(map(Place, workers))
        models = [card.model for card in _cards(self.answer, job)] if any_card or not job.gpu else [job.gpu]
        return [Place(w, card.uuid) for w in workers for card in _cards(w.answer, job) if card.model in models]

    def execute(self, job: Job) -> Outcome:
        """What a worker's trouble may have spoiled is run again, and never returned."""
        slots, failed = self._cluster.slots, dict[Place, HarnessError]()
        tries, was_killed = 0, False
        while True:
            place = self._take(job, failed)
            try:
                with slots.on_machine(place.worker, job):
                    outcome = place.worker.execute(replace(job, card=place.card))
                if disk_is_full(job, outcome):
                    raise WorkerFull(
                        f"the disk of the worker {place.worker.name} is full; free some space, or replace it"
                    )
                # Whatever ends a worker, such as Slurm's time limit, may reach its cells first.
                if outcome.code in KILLED and not (outcome.limit or was_killed):
                    was_killed = True
                    continue
            except WorkerFull as error:
                slots.avoid(place.worker)
                failed[place] = error
            except HarnessError as error:
                if isinstance(error, WorkerLost):
                    self._cluster.roster.confirm_loss(place.worker)
                else:
                    failed[place] = error
                if (tries := tries + 1) == TRIES:
                    raise HarnessError(f"{error} (the last of {TRIES} tries)", log=error.log) from None
            else:
                for other in failed:
                    slots.avoid(other)
                return outcome
            finally:
                slots.give_back(place)

    def _take(self, job: Job, failed: dict[Place, HarnessError]) -> Place:
        cluster = self._cluster
        while True:
            cluster.context.check()
            cluster.roster.wait_for_any()
            places = [place for place in self.places(job) if place not in failed]
            if not (places or cluster.roster.is_recovering):
                lost = HarnessError("the workers that can run it were lost; start one, and run again")
                raise next(iter(failed.values()), lost)
            if place := cluster.slots.take(job, places):
                return place


def _questions_of_cell(cell: Cell) -> list[Question]:
    image = cell.settings.base_image
    questions = _questions(image, cell.settings.apt, system=cell.python == SYSTEM)
    return [*questions, ("survey", image)] if cell.device == "cuda" else questions


def _questions(base_image: str, apt: tuple[str, ...], *, system: bool) -> list[Question]:
    questions: list[Question] = [("host", base_image)]
    if apt:
        questions += [("lacks", apt), ("apt_versions", base_image, apt)]
    if system:
        questions.append(("system_python", base_image, apt))
    return questions


def _kind(answer: Callable[[Question], Any], questions: Sequence[Question]) -> list[object]:
    """Equal for workers on which a cell gives the same result."""

    def essence(question: Question) -> object:
        try:
            found = answer(question)
        except CompatgridError as error:
            return str(error)
        if isinstance(found, CardSurvey):
            return found.problem, {(card.name, card.driver) for card in found.cards}
        return found

    return list(map(essence, questions))


def _cards(answer: Callable[[Question], Any], job: Job) -> Sequence[Any]:
    with suppress(CompatgridError):
        return tuple(answer(("survey", job.base_image)).cards)
    return ()
