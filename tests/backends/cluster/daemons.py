"""A real Dask scheduler and plain workers. Each has its own cache, and every address is named."""

import json
import os
import subprocess
import sys

from distributed import Security

from tests.support.waiting import wait_for

QUIET = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    def __init__(self, folder, *, tls=True, host="127.0.0.1", prefix=()):
        self.folder, self.host, self.prefix, self.processes = folder, host, prefix, {}
        self.file, self.settings = folder / "scheduler.json", {}
        if tls:
            made = Security.temporary()
            (certificate := folder / "certificate.pem").write_text(made.tls_ca_file)
            (key := folder / "key.pem").write_text(made.tls_worker_key)
            files = {"CA_FILE": certificate}
            for role in ("SCHEDULER", "WORKER", "CLIENT"):
                files |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
            self.settings = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in files.items()}
        self.protocol = ["--protocol", "tls" if tls else "tcp"]
        self._start("scheduler", "dask_scheduler", ["--host", host, "--port", "0"], {}, prefix)

    @property
    def address(self):
        wait_for(lambda: "Scheduler at" in self.log("scheduler") and self.file.exists() and self.file.read_text())
        return json.loads(self.file.read_text())["address"]

    def add(self, name, *, threads=1, host=None, prefix=None, nanny=False, **env):
        """Its PATH has the system's Python, so that cells with `python: system` need no runtime."""
        options = ["--name", name, "--nthreads", str(threads), "--host", host or self.host]
        options += ["--nanny" if nanny else "--no-nanny", "--memory-limit", "0", "--local-directory", str(self.folder)]
        own = {"COMPATGRID_CACHE": self.folder / name, "PATH": "/usr/sbin:/usr/bin:/bin"}
        self._start(name, "dask_worker", options, own | env, prefix or self.prefix)

    def wait(self):
        def has_joined(name):
            assert self.processes[name].poll() is None, self.log(name)
            return "Registered to" in self.log(name)

        wait_for(lambda: all(map(has_joined, self.processes.keys() - {"scheduler"})))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        for name in list(self.processes):
            self.kill(name)

    def _start(self, name, program, options, env, prefix):
        command = [*prefix, sys.executable, "-P", "-m", f"distributed.cli.{program}", *options, *self.protocol, *QUIET]
        inherited = {k: v for k, v in os.environ.items() if k not in ("COMPATGRID_BACKEND", "CUDA_VISIBLE_DEVICES")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [*command, "--scheduler-file", self.file],
                env=inherited | self.settings | {key: str(value) for key, value in env.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
