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
        while not (ready := self.ready):
            self._context.sleep(0.05)  # if none comes, `_watch_scheduler` ends the run
        return ready

    def confirm_loss(self, worker: RemoteWorker) -> None:
        """Raises Interrupted if it was the scheduler that was lost."""
        while worker in self.everyone:
            self._context.sleep(0.05)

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
        try:
            last_worker = last_asked = time.monotonic()
            said_waiting = False
            while True:
                self._look()
                now = time.monotonic()
                if self.ready or any(not worker.refusal for worker in self.everyone):
                    last_worker, said_waiting = now, False
                elif now > last_worker + self._scheduler.wait:
                    raise HarnessError(self.why_none(f"no worker connected within {self._scheduler.wait:g} seconds"))
                elif now > last_worker + 3 and not said_waiting:
                    log.info("Waiting for a worker")
                    said_waiting = True
                elif now > last_asked + ASK_SECONDS:
                    last_asked = now
                    if reason := self._scheduler.gave_up():
                        raise HarnessError(self.why_none(reason))
                self._context.sleep(1 if len(self._workers) >= self._scheduler.expected else 0.1)
        except Interrupted:
            pass
        except Exception as error:  # whatever it is, nothing else would end the run
            self._context.abort(error if isinstance(error, HarnessError) else HarnessError(f"Dask failed: {error!r}"))
            for worker in self.everyone:
                worker.close()

    def why_none(self, otherwise: str) -> str:
        refused = next((worker for worker in self.everyone if worker.refusal), None)
        reason = f"{refused.name} is refused, since {refused.refusal}" if refused else otherwise
        return f"the cluster has no worker to use: {reason}"

    def _look(self) -> None:
        """Asks the scheduler for its workers, drops those that have gone, and admits the new ones."""
        try:
            found = self._link.workers()
        except OSError:
            self._context.check()
            raise HarnessError(f"the scheduler at {self._link.address} was lost") from None
        for worker in self.everyone:
            if worker.address not in found or worker.lost.is_set():
                self._drop(worker)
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
