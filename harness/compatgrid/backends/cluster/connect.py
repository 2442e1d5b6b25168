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
    """If the cluster is lost, every thread is interrupted, and this raises HarnessError.

    `wait` is the seconds for which a scheduler that was started elsewhere may have no worker.
    """
    needs = {"local": ["cryptography"], "slurm": ["cryptography", "dask_jobqueue"]}.get(where, [])
    if missing := next((name for name in ("distributed", *needs) if not find_spec(name)), None):
        raise UsageError(f"--cluster needs {missing}, which is not installed; install compatgrid[cluster]")
    if bake and backend == "local":
        raise UsageError("--bake builds Docker images; drop it, or --backend local")
    try:
        import_module("distributed")
    except ValueError as error:  # Dask reads its configuration as it is imported
        raise UsageError(f"correct Dask's configuration: {' '.join(str(error).split())}") from None
    from compatgrid.backends.cluster.launch import Scheduler, start_local, start_slurm
    from compatgrid.backends.cluster.link import connect, quiet_dask, read_patience, read_security

    images, given_wait, patience = list(base_images), _seconds_to_wait(), read_patience()
    security = read_security()
    with ExitStack() as stack:
        stack.enter_context(quiet_dask())
        if where == "local":
            scheduler = stack.enter_context(start_local(jobs, store.cache.scratch))
        elif where == "slurm":
            scheduler = stack.enter_context(start_slurm(jobs))
        else:
            has_tls = bool(security.tls_ca_file)
            address = scheduler_address(where, has_tls=has_tls, allow_unencrypted=allow_unencrypted)
            scheduler = Scheduler(address=address, security=security, wait=wait)
        scheduler = replace(scheduler, wait=given_wait or scheduler.wait)
        link = stack.enter_context(connect(scheduler.address, scheduler.security, patience))
        roster = Roster(
            link, scheduler, store, lambda w: w.open(backend, images, bake), allow_unencrypted=allow_unencrypted
        )
        stack.callback(roster.close)
        try:
            roster.settle()
            local = [worker.name for worker in roster.ready if worker.description["backend"] == "local"]
            if local and backend == "auto":
                log.warning(
                    "Without Docker, cells can reach the network and the files of %s, such as %s",
                    plural(len(local), "worker"),
                    local[0],
                )
            yield Cluster(roster, store.context, jobs, scheduler.threads)
        except Interrupted as stop:
            raise store.context.failure or stop from None


def _seconds_to_wait() -> float:
    try:
        return float(os.environ.get("COMPATGRID_CLUSTER_WAIT") or 0)
    except ValueError:
        raise UsageError("COMPATGRID_CLUSTER_WAIT must be a number of seconds") from None
