"""Starts a scheduler in this process, and its workers on this host or through Slurm. Both use TLS."""

import asyncio
import logging
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import dask
from distributed import LocalCluster, Security
from platformdirs import user_log_path

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.base.text import plural
from compatgrid.standalone.this_host import default_capacity

log = logging.getLogger(__name__)
WORKERS = 2
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]  # Dask still serves its health there
SCHEDULER_WITHOUT_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
WITHOUT_PROFILING = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
}


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    address: str
    security: Security
    expected: int = 1  # how many workers to wait for
    threads: int = 0  # how many they will have in all, if that is known
    wait: float = 60  # the seconds to wait while there is no worker
    gave_up: Callable[[], str | None] = lambda: None  # why no more workers will come


@contextmanager
def start_local(jobs: int | None, scratch: Path) -> Iterator[Scheduler]:
    """Starts two workers on this host. Without TLS, any other user of it could run code on them."""
    security = _temporary_security(scratch)
    output = scratch / "workers.log"
    threads = math.ceil((jobs or default_capacity()) / WORKERS)
    with ExitStack() as stack:
        cluster = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            security=security,
            silence_logs=False,
            scheduler_kwargs=SCHEDULER_WITHOUT_DASHBOARD,
        )
        stack.callback(_close, cluster)
        command = _worker_command(cluster.scheduler_address, security, threads, scratch)
        stream = stack.enter_context(output.open("wb"))
        workers = []
        for number in range(1, WORKERS + 1):
            # In a session of its own, so that Ctrl-C reaches only us.
            worker = subprocess.Popen(
                [*command, "--name", f"local-{number}"],
                env=WITHOUT_PROFILING | os.environ,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)  # its session is closed by then

        def gave_up() -> str | None:
            if any(worker.poll() is None for worker in workers):
                return None
            return f"both workers have ended, saying: {output.read_text(errors='replace').strip()[-300:]}"

        yield Scheduler(address=cluster.scheduler_address, security=security, expected=WORKERS, gave_up=gave_up)


def _worker_command(scheduler: str, security: Security, threads: int, scratch: Path) -> list[str]:
    options = {
        "--host": "127.0.0.1",
        "--nthreads": str(threads),
        "--memory-limit": "0",
        "--death-timeout": "60",
        "--local-directory": str(scratch),
        "--tls-ca-file": security.tls_ca_file,
        "--tls-cert": security.tls_worker_cert,
        "--tls-key": security.tls_worker_key,
    }
    command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", scheduler, "--no-nanny", *NO_DASHBOARD]
    for option, value in options.items():
        command += [option, value]
    return command


@contextmanager
def start_slurm(jobs: int | None) -> Iterator[Scheduler]:
    """Enough Slurm jobs for so many cells at once, each as dask-jobqueue's configuration describes it."""
    from dask_jobqueue import SLURMCluster

    settings = {name.replace("_", "-"): value for name, value in dask.config.get("jobqueue.slurm").items()}
    if not shutil.which("sbatch"):
        raise UsageError("--cluster slurm needs Slurm's `sbatch`; run it on a login node")
    if not (settings["cores"] and settings["memory"]):
        raise UsageError(
            "--cluster slurm needs the size of a Slurm job; write `jobqueue: {slurm: {cores: 8, memory: 16GB}}`"
            " in ~/.config/dask/jobqueue.yaml"
        )
    logs = Path(os.path.expanduser(settings["log-directory"] or user_log_path("compatgrid")))
    logs.mkdir(parents=True, exist_ok=True)
    options = SCHEDULER_WITHOUT_DASHBOARD | (settings["scheduler-options"] or {})
    if not (settings["interface"] or options.keys() & {"host", "interface"}):
        options["host"] = socket.gethostname()
    with ExitStack() as stack:
        if not (security := Security()).tls_ca_file:
            shared = os.path.expanduser(os.path.expandvars(settings["shared-temp-directory"] or "~"))
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".compatgrid-tls-", dir=shared))
            security = _temporary_security(Path(folder))
        try:
            cluster = SLURMCluster(
                name="slurm",
                security=security,
                scheduler_options=options,
                log_directory=str(logs),
                silence_logs=False,
                worker_extra_args=[*NO_DASHBOARD, *settings["worker-extra-args"]],
            )
            stack.callback(_close, cluster, 60)
            count = math.ceil(jobs / int(settings["cores"])) if jobs else WORKERS
            cluster.scale(jobs=count)
            cluster.sync(_submitted, cluster)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            said = str(error.__cause__ or error).rpartition("stderr:")[2]
            raise HarnessError(f"Slurm's jobs could not be started: {' '.join(said.split())}") from None
        ids = ",".join(job.job_id for job in cluster.workers.values())
        log.info("Submitted %s to Slurm (%s), with logs in %s", plural(count, "job"), ids, logs)

        def gave_up() -> str | None:
            listed = subprocess.run(["squeue", "-hj", ids], capture_output=True, text=True, start_new_session=True)
            if listed.stdout.strip() or (listed.returncode and "Invalid job id" not in listed.stderr):
                return None
            return f"its Slurm jobs have ended; see their logs in {logs}, and check `walltime` and `interface`"

        threads = count * int(settings["cores"])
        yield Scheduler(
            address=cluster.scheduler_address, security=security, threads=threads, wait=24 * 3600, gave_up=gave_up
        )


async def _submitted(cluster: LocalCluster) -> None:
    """`scale` returns at once, and would only log what `sbatch` refuses."""
    await cluster._correct_state()
    await asyncio.gather(*cluster.workers.values())


def _temporary_security(folder: Path) -> Security:
    """Makes a new certificate for every role, in files that only this user can read."""
    made = Security.temporary()
    certificate = _write_private(folder / "certificate.pem", made.tls_ca_file)
    key = _write_private(folder / "key.pem", made.tls_worker_key)
    files = {"tls_ca_file": certificate}
    for role in ("client", "scheduler", "worker"):
        files[f"tls_{role}_cert"] = certificate
        files[f"tls_{role}_key"] = key
    return Security(require_encryption=True, **files)


def _write_private(path: Path, text: str) -> str:
    path.touch(0o600)
    path.write_text(text)
    return str(path)


def _close(cluster: LocalCluster, seconds: float = 5) -> None:
    with suppress(Exception):
        cluster.close(timeout=seconds)
