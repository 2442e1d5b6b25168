"""A second, real Docker daemon that a test may configure, stop and start, with the base image loaded."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import docker
import pytest

from compatgrid.model.settings import DEFAULT_BASE_IMAGE


class Daemon:
    """Use it in a `with`. `url` is for DOCKER_HOST; with `tcp`, so is `tcp_url`. Its containers have no network.

    `config` is its daemon.json, and the programs in `bin` come first on its PATH. Both are read as it starts.
    """

    def __init__(self, *, tcp=False, config=None, dockerd=None, bin=None):
        self._path = f"{f'{bin}:' if bin else ''}{os.environ['PATH']}:/usr/sbin:/sbin"
        self._dockerd = dockerd or shutil.which("dockerd", path=self._path)
        if os.geteuid() != 0 or not self._dockerd:
            pytest.skip("a second Docker daemon needs root and dockerd")
        self.config = config or {}
        self.folder = Path(tempfile.mkdtemp(prefix="dockerd-", dir="/tmp"))  # short, for its sockets' sake
        self.url, self.tcp_url = f"unix://{self.folder}/docker.sock", None
        self._port = 0 if tcp else None
        self._process = None

    def __enter__(self):
        try:
            self.start()
            self.client().api.load_image(docker.from_env().api.get_image(DEFAULT_BASE_IMAGE))
            self.client().images.get(DEFAULT_BASE_IMAGE)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def client(self):
        return docker.DockerClient(self.url, timeout=300)

    def start(self):
        folder = self.folder
        (folder / "daemon.json").write_text(json.dumps(self.config))
        command = [
            # In the host's own network, `--bridge none` would delete the first daemon's docker0.
            *("unshare", "--net", self._dockerd, "--bridge", "none", "--iptables=false", "-H", self.url),
            *("--config-file", folder / "daemon.json", "--pidfile", folder / "pid", "--shutdown-timeout", "1"),
            *("--data-root", folder / "data", "--exec-root", folder / "exec"),
            *("--containerd-namespace", folder.name.replace("_", "0"), "--cgroup-parent", f"{folder.name}.slice"),
        ]
        with (folder / "log").open("ab") as log, socket.socket() as listener:
            if self._port is not None:  # it listens here, and the daemon takes the socket over as from systemd
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind(("127.0.0.1", self._port))
                listener.listen()
                self._port = listener.getsockname()[1]
                self.tcp_url = f"tcp://127.0.0.1:{self._port}"
                command = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" -H fd:// 3<&0 </dev/null', "-", *command]
            env = os.environ | {"PATH": self._path}
            self._process = subprocess.Popen(command, stdin=listener, stdout=log, stderr=log, env=env)
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(docker.errors.DockerException):
                return self.client().ping()
            time.sleep(0.1)
        pytest.fail(f"dockerd did not start:\n{(folder / 'log').read_text()[-2000:]}")

    def stop(self):
        """It ends its containers as it goes."""
        if self._process and self._process.poll() is None:
            self._process.terminate()
            try:
                self._process.wait(60)
            finally:
                self._process.kill()
