"""From the value of `--cluster` to a cluster that is ready for jobs. Nothing imports Dask before this is called."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

from compatgrid.backends.cluster.addresses import scheduler_address
from compatgrid.backends.cluster.executor import Cluster
from compatgrid.backends.cluster.roster import Roster
from compatgrid.backends.cluster.worker import RemoteWorker
from compatgrid.base.errors import Interrupted, UsageError
from compatgrid.base.text import plural
from compatgrid.store.store import Store

log = logging.getLogger(__name__)


@contextmanager
def open_cluster(
    store: Store,
    where: str,
    backend: str,
    base_images: Iterable[str],
    *,
    bake: bool = False,
    jobs: int | None = None,
    allow_unencrypted: bool = False,
    wait: float = 60,
) -> Iterator[Cluster]:
    """Yields the cluster once its workers are ready. If it is lost, interrupts every thread and raises HarnessError.

    `wait` is the seconds for which a scheduler that was started elsewhere may have no worker.
    """
    _check_installed(where)
    if bake and backend == "local":
        raise UsageError("--bake builds Docker images; drop it, or --backend local")
    try:
        import_module("distributed")
    except ValueError as error:  # Dask reads its configuration as it is imported
        raise UsageError(f"correct Dask's configuration: {' '.join(str(error).split())}") from None
    from compatgrid.backends.cluster.launch import Scheduler, start_local
    from compatgrid.backends.cluster.link import connect, quiet_dask, read_patience, read_security

    images = list(base_images)
    given_wait = _seconds_to_wait()
    patience = read_patience()
    security = read_security()
    with ExitStack() as stack:
        stack.enter_context(quiet_dask())
        if where == "local":
            scheduler = stack.enter_context(start_local(jobs, store.cache.scratch))
        elif where == "slurm":
            from compatgrid.backends.cluster.slurm import start_slurm

            scheduler = stack.enter_context(start_slurm(jobs))
        else:
            has_tls = bool(security.tls_ca_file)
            address = scheduler_address(where, has_tls=has_tls, allow_unencrypted=allow_unencrypted)
            scheduler = Scheduler(address=address, security=security, wait=wait)
        scheduler = replace(scheduler, wait=given_wait or scheduler.wait)
        link = stack.enter_context(connect(scheduler.address, scheduler.security, patience))

        def open_session(worker: RemoteWorker) -> None:
            worker.open(backend, images, bake)

        roster = Roster(link, scheduler, store, open_session, allow_unencrypted=allow_unencrypted)
        stack.callback(roster.close)
        try:
            roster.settle()
            if backend == "auto":
                _warn_of_workers_without_docker(roster.ready)
            yield Cluster(roster, store.context, jobs, scheduler.threads)
        except Interrupted as stop:
            raise store.context.failure or stop from None


def _check_installed(where: str) -> None:
    needs = ["distributed"]
    if where in ("local", "slurm"):
        needs.append("cryptography")  # for a temporary certificate
    if where == "slurm":
        needs.append("dask_jobqueue")
    for name in needs:
        if not find_spec(name):
            raise UsageError(f"--cluster needs {name}, which is not installed; install compatgrid[cluster]")


def _warn_of_workers_without_docker(workers: list[RemoteWorker]) -> None:
    names = [worker.name for worker in workers if worker.description["backend"] == "local"]
    if names:
        log.warning(
            "Without Docker, cells can reach the network and the files of %s, such as %s",
            plural(len(names), "worker"),
            names[0],
        )


def _seconds_to_wait() -> float:
    try:
        return float(os.environ.get("COMPATGRID_CLUSTER_WAIT") or 0)
    except ValueError:
        raise UsageError("COMPATGRID_CLUSTER_WAIT must be a number of seconds") from None
