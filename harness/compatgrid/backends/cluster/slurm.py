"""Starts a scheduler in this process and its workers through Slurm, and replaces each job that reaches its walltime."""

import asyncio
import logging
import math
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dask
from dask_jobqueue import SLURMCluster
from distributed import Security
from platformdirs import user_log_path

from compatgrid.backends.cluster.launch import (
    NO_DASHBOARD,
    SCHEDULER_WITHOUT_DASHBOARD,
    WORKERS,
    Scheduler,
    close_cluster,
    temporary_security,
)
from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.base.text import plural

log = logging.getLogger(__name__)
QUEUE_SECONDS = 24 * 3600
SUBMIT_ERRORS = (OSError, RuntimeError, TypeError, ValueError)
ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}


@contextmanager
def start_slurm(jobs: int | None) -> Iterator[Scheduler]:
    """Submits enough Slurm jobs for so many cells at once, each as dask-jobqueue's configuration describes it."""
    settings = _read_settings()
    logs = Path(os.path.expanduser(settings["log-directory"] or user_log_path("compatgrid")))
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        security = stack.enter_context(_security(settings))
        try:
            cluster = SLURMCluster(
                name="slurm",
                security=security,
                scheduler_options=_scheduler_options(settings),
                log_directory=str(logs),
                silence_logs=False,
                worker_extra_args=[*NO_DASHBOARD, *settings["worker-extra-args"]],
            )
            stack.callback(close_cluster, cluster, 60)
            cores = int(settings["cores"])
            count = math.ceil(jobs / cores) if jobs else WORKERS
            slurm_jobs = SlurmJobs(cluster, logs)
            slurm_jobs.submit(count)
        except SUBMIT_ERRORS as error:
            raise HarnessError(f"Slurm's jobs could not be started: {_words_of_sbatch(error)}") from None
        yield Scheduler(
            address=cluster.scheduler_address,
            security=security,
            threads=count * cores,
            wait=QUEUE_SECONDS,
            gave_up=slurm_jobs.gave_up,
            has_retired=slurm_jobs.has_retired,
            replace_retired=slurm_jobs.replace_retired,
        )


class JobState(NamedTuple):
    state: str
    reason: str

    @property
    def is_out_of_time(self) -> bool:
        """Whether it has reached its walltime. While Slurm is still ending it, only the reason says so."""
        return self.state == "TIMEOUT" or (self.state, self.reason) == ("COMPLETING", "TimeLimit")


class SlurmJobs:
    """The jobs of one run. Only one that reaches its walltime is replaced, so a broken one is not submitted for ever.

    Dask's `adapt` would not do: it sizes the cluster by its waiting tasks, and we submit none that cannot start.
    """

    def __init__(self, cluster: SLURMCluster, logs: Path) -> None:
        self._cluster = cluster
        self._logs = logs
        self._ids: dict[str, str] = {}  # of the jobs that have not been replaced, by Dask's name for each
        self._replaced: set[str] = set()  # names

    def submit(self, count: int, in_place_of: Sequence[str] = ()) -> None:
        known = set(self._ids.values())
        try:
            self._cluster.sync(self._submit, count, in_place_of)
        finally:  # Slurm may have taken some of them
            for name, job in self._cluster.workers.copy().items():
                if job.job_id and name not in self._replaced:
                    self._ids[name] = job.job_id
        new = [job_id for job_id in self._ids.values() if job_id not in known]
        log.info("Submitted %s to Slurm (%s), with logs in %s", plural(len(new), "job"), ",".join(new), self._logs)

    async def _submit(self, count: int, in_place_of: Sequence[str]) -> None:
        """Does what `scale` does, which would return at once and only log what `sbatch` refuses."""
        cluster = self._cluster
        for _ in range(count):  # first, so that no name is used twice
            cluster.worker_spec.update(cluster.new_worker_spec())
        for name in in_place_of:
            del cluster.worker_spec[name]
        await cluster._correct_state()
        await asyncio.gather(*cluster.workers.values())

    def replace_retired(self) -> None:
        retired = self._retired()
        if not retired:
            return
        self._replaced.update(retired)
        for name in retired:
            del self._ids[name]
        try:
            self.submit(len(retired), in_place_of=retired)
        except SUBMIT_ERRORS as error:  # the other jobs may still finish the run
            log.warning("A Slurm job that reached its walltime could not be replaced: %s", _words_of_sbatch(error))

    def has_retired(self, worker: str) -> bool:
        """Whether this worker's job has reached its walltime. A job with several workers adds a number to its name."""
        retired = {*self._retired(), *self._replaced}
        return worker in retired or worker.rpartition("-")[0] in retired

    def gave_up(self) -> str | None:
        """Says why no worker will come, once every job has ended."""
        states = self._states()
        if states is None:
            return None
        if any(job.state not in ENDED or job.is_out_of_time for job in states.values()):
            return None
        return f"its Slurm jobs have ended; see their logs in {self._logs}, and check `interface`"

    def _retired(self) -> list[str]:
        states = self._states() or {}
        return [name for name, job in states.items() if job.is_out_of_time]

    def _states(self) -> dict[str, JobState] | None:
        """Returns the state of each job that Slurm still knows, by name, or None if Slurm does not answer."""
        names = {job_id: name for name, job_id in self._ids.copy().items()}
        if not names:
            return {}
        command = ["squeue", "--noheader", "--states=all", "--format=%i|%T|%r", f"--jobs={','.join(names)}"]
        listed = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
        if listed.returncode and "Invalid job id" not in listed.stderr:
            return None
        states = {}
        for line in listed.stdout.splitlines():
            job_id, _, rest = line.partition("|")
            state, _, reason = rest.partition("|")
            if job_id in names:
                states[names[job_id]] = JobState(state, reason)
        return states


def _read_settings() -> dict[str, Any]:
    """Returns dask-jobqueue's settings for Slurm. Raises UsageError if no job can be submitted with them."""
    settings = {name.replace("_", "-"): value for name, value in dask.config.get("jobqueue.slurm").items()}
    if not shutil.which("sbatch"):
        raise UsageError("--cluster slurm needs Slurm's `sbatch`; run it on a login node")
    if not (settings["cores"] and settings["memory"]):
        raise UsageError(
            "--cluster slurm needs the size of a Slurm job; write `jobqueue: {slurm: {cores: 8, memory: 16GB}}`"
            " in ~/.config/dask/jobqueue.yaml"
        )
    return settings


def _scheduler_options(settings: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = SCHEDULER_WITHOUT_DASHBOARD | (settings["scheduler-options"] or {})
    if not settings["interface"] and "host" not in options and "interface" not in options:
        options["host"] = socket.gethostname()
    return options


@contextmanager
def _security(settings: dict[str, Any]) -> Iterator[Security]:
    """Yields the user's TLS settings, or else a temporary certificate in a folder that the nodes can read."""
    security = Security()
    if security.tls_ca_file:
        yield security
        return
    shared = os.path.expanduser(os.path.expandvars(settings["shared-temp-directory"] or "~"))
    with tempfile.TemporaryDirectory(prefix=".compatgrid-tls-", dir=shared) as folder:
        yield temporary_security(Path(folder))


def _words_of_sbatch(error: Exception) -> str:
    stderr = str(error.__cause__ or error).rpartition("stderr:")[2]
    return " ".join(stderr.split())
