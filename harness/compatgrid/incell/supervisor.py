"""Runs one command within its limits, keeps its output, and leaves no process behind."""

import os
import select
import signal
import subprocess
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from compatgrid.incell import descendants, job_log
else:
    import descendants
    import job_log

STDIN = 0
READ_BYTES = 1 << 16
STACK_SECONDS = 2
MEASURE_EVERY_SECONDS = 0.015


class Abandoned(Exception):
    """The harness has gone, or has asked for a stop."""


class Supervisor:
    """Watches over one run of one command.

    `memory` is in bytes. `disks` are the folders whose free space is measured. With a `lifeline`, the end of
    standard input means that the harness has gone.
    """

    def __init__(
        self, log: job_log.Log, timeout: float, memory: "int | None", disks: "list[str]", lifeline: bool
    ) -> None:
        self._log = log
        self._timeout = timeout
        self._memory = memory
        self._disks = disks
        self._lifeline = lifeline
        self._child_ended = _pipe_for_ended_children()
        self._output, self._output_writer = os.pipe()
        self._began = time.monotonic()
        self._least_free_disk = free_disk(disks)
        self._stacks = b""

    def run(self, command: "list[str]", env: "dict[str, str]", folder: str) -> "dict[str, object]":
        """Runs the command, and returns the outcome's fields about how it ended. Raises Abandoned."""
        process = subprocess.Popen(
            command,
            env=env,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=self._output_writer,
            stderr=self._output_writer,
            start_new_session=True,
        )
        try:
            limit = self._wait_for_end(process)
        finally:
            seconds = min(time.monotonic() - self._began, self._timeout)
            _kill_everything(process)

        self._log.add(self._stacks)
        while _readable([self._output], 0):
            self._log.add(os.read(self._output, READ_BYTES))
        self._measure_disk()
        return {
            "pid": process.pid,
            "code": process.returncode,
            "limit": limit,
            "seconds": seconds,
            "log": self._log.end,
            "stacks": self._stacks.decode("utf-8", "replace"),
            "free_disk": self._least_free_disk,
        }

    def _wait_for_end(self, process: "subprocess.Popen[bytes]") -> "str | None":
        """Waits until the process ends or reaches a limit. Returns the name of that limit, if any."""
        longest_wait = 0.02 if self._memory else 0.1
        last_measured = 0.0
        while process.poll() is None:
            seconds_left = self._began + self._timeout - time.monotonic()
            self._handle_events(process.pid, max(0, min(seconds_left, longest_wait)))
            if seconds_left <= 0:
                self._stacks = dump_stacks(self._output)
                return "timeout"
            if time.monotonic() - last_measured > MEASURE_EVERY_SECONDS:
                is_over_memory = self._memory and descendants.memory_in_use() > self._memory
                last_measured = time.monotonic()
                self._measure_disk()
                if is_over_memory:
                    return "memory"
        return None

    def _handle_events(self, main: int, seconds: float) -> None:
        """Waits at most so long for output, for a child to end, or for the lifeline to close."""
        watched = [self._output, self._child_ended]
        if self._lifeline:
            watched.append(STDIN)
        ready = _readable(watched, seconds)
        if self._output in ready:
            self._log.add(os.read(self._output, READ_BYTES))
            if self._log.is_short:  # a test runner prints a dot for each test, and waking for each would slow it
                _readable([self._child_ended], 0.015)
        if self._child_ended in ready:
            os.read(self._child_ended, READ_BYTES)
            descendants.reap_orphans(main)
        if STDIN in ready:
            raise Abandoned

    def _measure_disk(self) -> None:
        self._least_free_disk = min(self._least_free_disk, free_disk(self._disks))


def free_disk(folders: "list[str]") -> int:
    """Returns the free bytes on the fullest of these folders' disks. One that has run out of inodes has none."""
    existing = [folder for folder in folders if os.path.isdir(folder)]
    free = []
    for folder in existing or ["/"]:
        disk = os.statvfs(folder)
        if disk.f_files and not disk.f_favail:
            return 0
        free.append(disk.f_bavail * disk.f_frsize)
    return min(free)


def dump_stacks(output: int) -> bytes:
    """Aborts each Python, parents first, so that faulthandler prints where its threads are. Returns that text."""
    printed = b""
    deadline = time.monotonic() + STACK_SECONDS
    for pid in descendants.list_all():
        if not descendants.is_python(pid):
            continue
        try:
            descendants.forbid_core_dump(pid)
        except OSError:
            continue
        descendants.send_signal(pid, signal.SIGABRT)
        while time.monotonic() < deadline:
            is_alive = descendants.is_alive(pid)
            if _readable([output], 0.01 if is_alive else 0):
                printed += os.read(output, READ_BYTES)
                printed = printed[-job_log.LOG_BYTES :]
            elif not is_alive:
                break
    return printed.replace(b"Fatal Python error: Aborted", b"The threads of a process when the time ran out:")


def _pipe_for_ended_children() -> int:
    """Returns a descriptor that becomes readable whenever a child ends."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)  # Python writes to the pipe only for a signal that has a handler
    signal.set_wakeup_fd(writer)
    return reader


def _readable(descriptors: "list[int]", seconds: float) -> "list[int]":
    """Waits at most so long for one of them to be readable, and returns those that are."""
    return select.select(descriptors, [], [], seconds)[0]


def _kill_everything(process: "subprocess.Popen[bytes]") -> None:
    """Kills the process's group, and then the descendants that have left that group."""
    if process.poll() is None:
        descendants.send_signal(-process.pid, signal.SIGKILL)
        process.wait()
    descendants.send_signal(-process.pid, signal.SIGKILL)
    descendants.kill_all()
