"""An executor for each kind of worker. A lock, a build and a reuse key hold for one kind, as for one machine."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, cast

from compatgrid.backends.cluster.attempts import Attempts
from compatgrid.backends.cluster.roster import Roster
from compatgrid.backends.cluster.slots import LARGE_BYTES, Place, Slots
from compatgrid.backends.cluster.worker import Question, RemoteWorker, WorkerFull, WorkerLost
from compatgrid.backends.protocol import Executor, Watch
from compatgrid.base.errors import CompatgridError, HarnessError
from compatgrid.base.run_context import Once, RunContext, in_parallel
from compatgrid.judge.environment_rules import disk_is_full
from compatgrid.model.cell import Cell
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SYSTEM, SystemPython


class Cluster:
    """The `Machines` of a run on a cluster."""

    def __init__(self, roster: Roster, context: RunContext, jobs: int | None, expected_threads: int) -> None:
        self.roster = roster
        self.context = context
        self.slots = Slots(jobs)
        self._jobs = jobs
        self._expected_threads = expected_threads
        self._executors: list[ClusterExecutor] = []
        self._asked: set[Question] = set()
        self._assigned: Counter[Executor] = Counter()  # how many jobs each has now
        self._lock = threading.Lock()

    @property
    def backend(self) -> str:
        backends = {worker.description["backend"] for worker in self.roster.ready}
        return "local" if "local" in backends else "docker"

    @property
    def capacity(self) -> int:
        ready_threads = sum(worker.threads for worker in self.roster.ready)
        threads = max(ready_threads, self._expected_threads, 1)
        return min(threads, self._jobs or threads)

    def first_executor(self) -> Executor:
        """Returns the executor that tells what values such as `installed` stand for.

        Raises HarnessError if every worker is refused.
        """
        ready = self.roster.ready
        if not ready:
            raise HarnessError(self.roster.why_none("every worker was lost"))
        executor = ClusterExecutor(self, ready[0])
        self._executors.append(executor)
        return executor

    def executors(self, cell: Cell) -> Sequence[Executor]:
        """Returns an executor for each kind of worker. The kind with the most threads comes first."""
        questions = _questions_of_cell(cell)
        if cell.writer:
            questions += _questions_of_cell(cell.writer)
        needs_special_worker = any(question[0] != "host" for question in questions)
        while needs_special_worker and self.roster.is_recovering:
            self.context.sleep(0.1)  # the only worker with its card or its packages may be restarting
        while True:
            threads = self._threads_by_executor(self.roster.wait_for_any(), questions)
            if threads:  # or else every worker was lost while it was asked
                return [executor for executor, _ in threads.most_common()]

    def _threads_by_executor(self, workers: list[RemoteWorker], questions: list[Question]) -> Counter[Executor]:
        """Groups the workers by their answers, and counts the threads of each group."""
        if not self._asked.issuperset(questions):
            in_parallel(lambda worker: _kind(worker.answer, questions), workers, 32)  # each remembers its answers
            self._asked.update(questions)
        threads: Counter[Executor] = Counter()
        kinds: list[object] = []  # these cannot be hashed, so `executors` runs parallel to them
        executors: list[Executor] = []
        for worker in workers:
            kind = _kind(worker.answer, questions)
            if worker.lost.is_set():
                continue
            if kind not in kinds:
                kinds.append(kind)
                executors.append(self._executor_for(worker, questions, kind))
            executor = executors[kinds.index(kind)]
            threads[executor] += worker.threads
        return threads

    @contextmanager
    def assign(self, job: Job, executors: Sequence[Executor]) -> Iterator[Executor]:
        """Picks an executor for the block: one with room that has the job's large wheels, or else the least loaded."""
        places = {executor: cast(ClusterExecutor, executor).places(job, any_card=True) for executor in executors}

        def rank(executor: Executor) -> tuple[bool, int, float]:
            """The lowest is best: whether it is full, then the wheels that it holds, then its load."""
            workers = {place.worker for place in places[executor]}
            if job.device == "cuda":
                room = len(places[executor])
            else:
                room = sum(worker.threads for worker in workers)
            load = self._assigned[executor] / room if room else float("inf")
            if load >= 1:
                return True, 0, load
            held = max(worker.bytes_held(job) // LARGE_BYTES for worker in workers)
            return False, -held, load

        with self._lock:
            chosen = min(executors, key=rank)
            self._assigned[chosen] += 1
        try:
            yield chosen
        finally:
            with self._lock:
                self._assigned[chosen] -= 1

    def _executor_for(self, worker: RemoteWorker, questions: Sequence[Question], kind: object) -> Executor:
        """Returns an earlier executor if one fits, since what was resolved and built for it need not be again."""
        known = 0
        while True:
            for executor in self._executors[known:]:
                if _kind(executor.answer, questions) == kind:
                    return executor
                known += 1
            with self._lock:
                if known == len(self._executors):  # or else another thread has added one meanwhile
                    executor = ClusterExecutor(self, worker)
                    self._executors.append(executor)
                    return executor


class ClusterExecutor:
    """It answers as one worker does, and runs each job on any worker that agrees in all that the job depends on."""

    def __init__(self, cluster: Cluster, model: RemoteWorker) -> None:
        self._cluster = cluster
        self._model = model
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
        if not apt:
            return ()
        return list(self.answer(("lacks", tuple(apt))))

    def apt_versions(self, base_image: str, apt: tuple[str, ...]) -> Sequence[str]:
        if not apt:
            return ()
        return list(self.answer(("apt_versions", base_image, apt)))

    def room_for(self, job: Job) -> AbstractContextManager[None]:
        """Does nothing, since the worker that gets the job makes room for it."""
        return nullcontext()

    def prefetch(self, job: Job) -> None:
        """Does nothing, since it is not known yet which worker will need the wheels."""

    def answer(self, question: Question) -> Any:
        """Asks the model worker. If that is lost, one of the same name takes its place, or else any."""

        def ask() -> Any:
            while True:
                with suppress(WorkerLost):
                    return self._model.answer(question)
                ready = self._cluster.roster.wait_for_any()
                namesakes = [worker for worker in ready if worker.name == self._model.name]
                self._model = namesakes[0] if namesakes else ready[0]

        return self._answers.get(question, ask)

    def places(self, job: Job, *, any_card: bool = False) -> list[Place]:
        """Returns the workers of this kind, or for a GPU job their fitting cards."""
        questions = _questions(job.base_image, job.apt, system=bool(job.lock.runtime.system))
        kind = _kind(self.answer, questions)
        workers = [worker for worker in self._cluster.roster.ready if _kind(worker.answer, questions) == kind]
        if job.device != "cuda":
            return list(map(Place, workers))
        models = [job.gpu]
        if any_card or not job.gpu:
            models = [card.model for card in _cards(self.answer, job)]
        places = []
        for worker in workers:
            for card in _cards(worker.answer, job):
                if card.model in models:
                    places.append(Place(worker, card.uuid))
        return places

    def execute(self, job: Job, watch: Watch | None = None) -> Outcome:
        """Runs the job on a worker. What a worker's trouble may have spoiled is run again, and never returned."""
        slots = self._cluster.slots
        attempts = Attempts(self._cluster.roster)
        while True:
            place = self._take(job, attempts.failed)
            attempts.note_start()
            try:
                outcome = self._run_at(place, job)
            except WorkerFull as error:
                slots.avoid(place.worker)
                attempts.failed[place] = error
            except WorkerLost as error:
                self._cluster.roster.confirm_loss(place.worker)
                attempts.note_loss(place.worker, error)
            except HarnessError as error:
                attempts.note_failure(place, error)
            else:
                if not attempts.should_repeat(place.worker, outcome):
                    for other in attempts.failed:
                        slots.avoid(other)
                    return outcome
            finally:
                slots.give_back(place)

    def _run_at(self, place: Place, job: Job) -> Outcome:
        with self._cluster.slots.on_machine(place.worker, job):
            outcome = place.worker.execute(replace(job, card=place.card))
        if disk_is_full(job, outcome):
            raise WorkerFull(f"the disk of the worker {place.worker.name} is full; free some space, or replace it")
        return outcome

    def _take(self, job: Job, failed: dict[Place, HarnessError]) -> Place:
        """Waits for a free place in which the job has not failed. Raises HarnessError if there will be none."""
        cluster = self._cluster
        while True:
            cluster.context.check()
            cluster.roster.wait_for_any()
            places = [place for place in self.places(job) if place not in failed]
            if not (places or cluster.roster.is_recovering):
                errors = list(failed.values())
                if errors:
                    raise errors[0]
                raise HarnessError("the workers that can run it were lost; start one, and run again")
            place = cluster.slots.take(job, places)
            if place:
                return place


def _questions_of_cell(cell: Cell) -> list[Question]:
    image = cell.settings.base_image
    questions = _questions(image, cell.settings.apt, system=cell.python == SYSTEM)
    if cell.device == "cuda":
        questions.append(("survey", image))
    return questions


def _questions(base_image: str, apt: tuple[str, ...], *, system: bool) -> list[Question]:
    """Returns what a worker must be asked, to know how it would run a job with these settings."""
    questions: list[Question] = [("host", base_image)]
    if apt:
        questions += [("lacks", apt), ("apt_versions", base_image, apt)]
    if system:
        questions.append(("system_python", base_image, apt))
    return questions


def _kind(answer: Callable[[Question], Any], questions: Sequence[Question]) -> list[object]:
    """Returns a value that is equal for workers on which a cell gives the same result."""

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
