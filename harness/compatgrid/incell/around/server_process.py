"""What every server has: a process that cannot outlive this one, a folder, and a log."""

import ctypes
import fnmatch
import os
import subprocess
import time
from abc import ABC, abstractmethod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from compatgrid.incell.around import loopback
else:
    import loopback

PR_SET_PDEATHSIG = 1
START_SECONDS = 120
STOP_SECONDS = 3
TOOL_SECONDS = 600
QUOTED_CHARACTERS = 500


class ServerProcess(ABC):
    """One server. `prefix` is where it is installed, and `is_private` says that only the cell can reach its port."""

    name: str
    programs: "tuple[str, ...]"  # patterns of those that the job gets. The prefix also has its libraries' programs
    stop_signal: int  # which ends it and its children at once
    ready_words: str  # in its log, in lower case

    def __init__(self, prefix: str, folder: str, port: int, is_private: bool, options: "dict[str, Any]") -> None:
        self.prefix = prefix
        self.folder = folder
        self.port = port
        self.is_private = is_private
        self.options = options
        self._process: "subprocess.Popen[bytes] | None" = None
        # None of the job's variables, which could point it to other libraries or another server.
        self._env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "LC_ALL": "C", "TZ": "UTC", "PGCLIENTENCODING": "UTF8"}
        os.mkdir(folder, 0o700)

    @abstractmethod
    def start(self, saved: str) -> None:
        """Starts it, with the data of the file `saved` if there is one. Raises OSError."""

    @abstractmethod
    def save(self, saved: str) -> None:
        """Writes its data to this file."""

    @abstractmethod
    def variables(self) -> "dict[str, str]":
        """Returns the variables that tell the job where it is."""

    def check(self) -> None:
        """Raises OSError if it has not served the job to its end."""
        if self._process and self._process.poll() not in (None, 0):
            raise OSError(f"{self.name} crashed or was killed while the scenario ran: {_end_of(self.log())}")

    def stop(self) -> None:
        if not self._process:
            return
        self._process.send_signal(self.stop_signal)
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def link_programs(self, folder: str) -> None:
        for name in os.listdir(self.prefix + "/bin"):
            if any(fnmatch.fnmatch(name, pattern) for pattern in self.programs):
                os.symlink(f"{self.prefix}/bin/{name}", f"{folder}/{name}")

    def log(self) -> str:
        with open(self.folder + "/log", encoding="utf-8", errors="replace") as stream:
            return stream.read()

    def launch(self, program: str, *arguments: str) -> None:
        """Starts the server's process, and waits until its log says that it is ready."""
        with open(self.folder + "/log", "wb") as log:
            self._process = self._spawn(program, arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while self.ready_words not in self.log().lower():
            if self._process.poll() is not None:
                raise OSError(f"{self.name} did not start: {_end_of(self.log())}")
            if time.monotonic() > deadline:
                raise OSError(f"{self.name} did not start within {START_SECONDS} s: {_end_of(self.log())}")
            loopback.pause(0.01)

    def run_tool(self, failure: str, program: str, *arguments: str, stdin: bytes = b"") -> bytes:
        """Runs one of its programs, and returns the output. If that fails, the error says `failure` and why."""
        pipe = subprocess.PIPE
        with self._spawn(program, arguments, stdin=pipe, stdout=pipe, stderr=pipe) as process:
            try:
                output, errors = process.communicate(stdin, TOOL_SECONDS)
            except subprocess.TimeoutExpired:
                raise OSError(f"{self.name} {failure}: {program} took more than {TOOL_SECONDS} s") from None
            finally:
                process.kill()
        if process.returncode:
            raise OSError(f"{self.name} {failure}: {_end_of((errors or output).decode(errors='replace'))}")
        return output

    def prepare_child(self) -> None:
        """Runs in each new process, before its program does."""
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, self.stop_signal, 0, 0, 0)

    def _spawn(self, program: str, arguments: "tuple[str, ...]", **streams: "Any") -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                [f"{self.prefix}/bin/{program}", *arguments],
                env=self._env,
                cwd=self.folder,
                start_new_session=True,
                preexec_fn=self.prepare_child,
                **streams,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise OSError(f"{self.name} did not start: {error}") from None


def _end_of(log: str) -> str:
    return " ".join(log.split())[-QUOTED_CHARACTERS:] or "it printed nothing"
