"""Starts a scheduler in this process, and its workers on this host. `slurm.py` does the same through Slurm."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from distributed import LocalCluster, Security

from compatgrid.standalone.this_host import default_capacity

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
    has_retired: Callable[[str], bool] = lambda _: False  # whether the worker of this name ended as its time was up
    replace_retired: Callable[[], None] = lambda: None  # starts new workers in place of those


@contextmanager
def start_local(jobs: int | None, scratch: Path) -> Iterator[Scheduler]:
    """Starts two workers on this host. Without TLS, any other user of it could run code on them."""
    security = temporary_security(scratch)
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
        stack.callback(close_cluster, cluster)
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


def temporary_security(folder: Path) -> Security:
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


def close_cluster(cluster: LocalCluster, seconds: float = 5) -> None:
    with suppress(Exception):
        cluster.close(timeout=seconds)
