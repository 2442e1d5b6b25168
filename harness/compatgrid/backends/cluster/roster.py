"""Keeps track of the workers that come and go, and ends the run if it cannot go on."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import TYPE_CHECKING

from compatgrid.backends.cluster.addresses import INSIST, is_exposed
from compatgrid.backends.cluster.worker import FailedOnWorker, RemoteWorker, WorkerLost
from compatgrid.base.errors import CompatgridError, HarnessError, Interrupted
from compatgrid.base.run_context import STOP_SECONDS
from compatgrid.store.store import Store

if TYPE_CHECKING:
    from compatgrid.backends.cluster.launch import Scheduler
    from compatgrid.backends.cluster.link import Link

log = logging.getLogger(__name__)
RESTART_SECONDS = 10  # in which Dask's nanny replaces a worker that died
ASK_SECONDS = 10  # between two questions to Slurm


class Roster:
    """The cluster's workers. A thread of its own asks the scheduler for them, and admits or refuses each."""

    def __init__(
        self,
        link: "Link",
        scheduler: "Scheduler",
        store: Store,
        open_session: Callable[[RemoteWorker], None],
        *,
        allow_unencrypted: bool,
    ) -> None:
        self._link = link
        self._scheduler = scheduler
        self._store = store
        self._context = store.context
        self._open_session = open_session
        self._allow_unencrypted = allow_unencrypted
        self._workers: dict[str, RemoteWorker] = {}
        self._last_loss = -float("inf")
        self._has_looked = False
        threading.Thread(target=self._watch_scheduler, daemon=True).start()

    @property
    def everyone(self) -> list[RemoteWorker]:
        return sorted(self._workers.copy().values(), key=lambda worker: worker.name)

    @property
    def ready(self) -> list[RemoteWorker]:
        return [worker for worker in self.everyone if worker.description and not worker.lost.is_set()]

    @property
    def is_recovering(self) -> bool:
        """Whether a worker that was lost may be about to return."""
        if time.monotonic() < self._last_loss + min(RESTART_SECONDS, self._link.patience):
            return True
        return any(worker.description and worker.lost.is_set() for worker in self.everyone)  # lost, and not dropped yet

    def settle(self) -> None:
        """Waits until the workers that are there, or are known to be starting, are ready or refused."""
        deadline = time.monotonic() + self._link.patience
        while True:
            settled = [worker for worker in self.everyone if worker.description or worker.refusal]
            if self._has_looked and len(settled) >= max(len(self._workers), self._scheduler.expected):
                return
            if self.ready and time.monotonic() > deadline:
                return
            self._context.sleep(0.01)

    def wait_for_any(self) -> list[RemoteWorker]:
        """Returns the ready workers, as soon as there is one. If none comes, `_watch_scheduler` ends the run."""
        while True:
            ready = self.ready
            if ready:
                return ready
            self._context.sleep(0.05)

    def confirm_loss(self, worker: RemoteWorker) -> None:
        """Waits until the worker is dropped. Raises Interrupted if it was the scheduler that was lost."""
        while worker in self.everyone:
            self._context.sleep(0.05)

    def has_retired(self, worker: RemoteWorker) -> bool:
        """Whether the worker is ending, or has ended, because its time is up."""
        return self._scheduler.has_retired(worker.name)

    def close(self) -> None:
        self._context.stop()
        closing = []
        for worker in self.everyone:
            was_lost = worker.lost.is_set()
            future = worker.close()
            if not was_lost:  # a lost worker would never answer
                closing.append(future)
        wait(closing, STOP_SECONDS + 2)

    def _watch_scheduler(self) -> None:
        """Follows the workers until the run ends, and aborts the run if the cluster is lost."""
        try:
            self._follow_workers()
        except Interrupted:
            pass
        except Exception as error:  # whatever it is, nothing else would end the run
            failure = error if isinstance(error, HarnessError) else HarnessError(f"Dask failed: {error!r}")
            self._context.abort(failure)
            for worker in self.everyone:
                worker.close()

    def _follow_workers(self) -> None:
        """Looks at the workers again and again. Raises HarnessError once there is none, and none will come."""
        last_had_worker = last_asked = time.monotonic()
        has_said_waiting = False
        while True:
            self._look()
            now = time.monotonic()
            if self.ready or any(not worker.refusal for worker in self.everyone):
                last_had_worker = now
                has_said_waiting = False
            elif now > last_had_worker + self._scheduler.wait:
                raise HarnessError(self.why_none(f"no worker connected within {self._scheduler.wait:g} seconds"))
            elif now > last_had_worker + 3 and not has_said_waiting:
                log.info("Waiting for a worker")
                has_said_waiting = True
            elif now > last_asked + ASK_SECONDS:
                last_asked = now
                self._scheduler.replace_retired()
                reason = self._scheduler.gave_up()
                if reason:
                    raise HarnessError(self.why_none(reason))
            has_all_workers = len(self._workers) >= self._scheduler.expected
            self._context.sleep(1 if has_all_workers else 0.1)

    def why_none(self, otherwise: str) -> str:
        """Says why there is no worker: the first refusal, or else the reason that is given."""
        reason = otherwise
        refused = [worker for worker in self.everyone if worker.refusal]
        if refused:
            reason = f"{refused[0].name} is refused, since {refused[0].refusal}"
        return f"the cluster has no worker to use: {reason}"

    def _look(self) -> None:
        """Asks the scheduler for its workers, drops those that have gone, and admits the new ones."""
        try:
            found = self._link.workers()
        except OSError:
            self._context.check()
            raise HarnessError(f"the scheduler at {self._link.address} was lost") from None
        gone = [worker for worker in self.everyone if worker.address not in found or worker.lost.is_set()]
        for worker in gone:
            self._drop(worker)
        if gone:
            self._scheduler.replace_retired()
        for address in found.keys() - self._workers.keys():
            worker = RemoteWorker(self._link, self._store, address, found[address])
            self._workers[address] = worker
            threading.Thread(target=self._admit, args=[worker], daemon=True).start()
        downloads = [worker.downloads for worker in self.everyone if worker.downloads[1]]
        if downloads:
            self._context.downloaded = sum(done for done, _ in downloads)
            self._context.to_download = sum(total for _, total in downloads)
        self._has_looked = True

    def _drop(self, worker: RemoteWorker) -> None:
        """Forgets a worker. If the scheduler still lists it, it is tried again with a new session."""
        if worker.description:
            log.warning("The worker %s was lost; its cells will run elsewhere", worker.name)
            self._last_loss = time.monotonic()
        worker.close()
        del self._workers[worker.address]

    def _admit(self, worker: RemoteWorker) -> None:
        """Opens a session on a new worker, or notes why it is refused. One that does not answer is tried again."""
        try:
            if is_exposed(worker.address) and not self._allow_unencrypted:
                raise HarnessError("its address is not encrypted", way_out=INSIST)
            worker.check_release()
            threading.Thread(target=self._keep_alive, args=[worker], daemon=True).start()
            self._open_session(worker)
        except Exception as error:
            worker.refusal = _as_refusal(error)
            if not isinstance(error, WorkerLost):
                log.warning("The worker %s is not used, since %s", worker.name, worker.refusal)
                return
            with suppress(Interrupted):
                self._context.sleep(self._link.patience)
            worker.lost.set()
        except Interrupted:
            pass

    def _keep_alive(self, worker: RemoteWorker) -> None:
        """Renews the session until the worker is silent. Dask would wait five minutes for one that has frozen."""
        with suppress(Interrupted):
            while not (worker.lost.wait(self._link.patience / 6) or worker.refusal):
                if not worker.renew():
                    worker.lost.set()


def _as_refusal(error: Exception) -> CompatgridError:
    """Returns why a worker is refused, without its name, which is shown beside that."""
    if isinstance(error, FailedOnWorker):
        return error.original
    if isinstance(error, CompatgridError):
        return error
    return HarnessError(str(error))
