"""Runs one command within its limits, keeps its output, and leaves no process behind."""

import os
import resource
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress

LOG_BYTES = 32 * 1024  # the end of the log, for the outcome
HEAD_BYTES, TAIL_BYTES = 15 << 20, 1 << 20  # of a longer log than these, the middle is left out
STACK_SECONDS = 2
PR_SET_CHILD_SUBREAPER = 36


class Abandoned(Exception):
    """The harness has gone, or has asked for a stop."""


class Log:
    """A command's output. Its start goes to a file that has no name, and its end stays in memory."""

    def __init__(self, folder: str) -> None:
        self._head = open(f"{folder}/log", "w+b", buffering=0)  # noqa: SIM115
        os.unlink(f"{folder}/log")
        self._tail, self._size, self._written = bytearray(), 0, 0

    @property
    def is_short(self) -> bool:
        return self._size <= LOG_BYTES

    @property
    def end(self) -> str:
        return self._tail[-LOG_BYTES:].decode("utf-8", "replace")

    def add(self, data: bytes) -> None:
        if self._written == self._size < HEAD_BYTES:
            with suppress(OSError):  # on a full disk, the start ends here
                self._written += self._head.write(data)
        self._size += len(data)
        self._tail += data
        del self._tail[:-TAIL_BYTES]

    def save(self, path: str) -> None:
        rest = self._size - self._written
        with open(path, "wb") as stream:
            self._head.seek(0)
            shutil.copyfileobj(self._head, stream)
            if rest > len(self._tail):
                # Both cuts are at the end of a line, since half of an address could hide its password from redaction.
                self._head.seek(max(self._written - LOG_BYTES, 0))
                stream.seek(self._written - len(self._head.read().rpartition(b"\n")[2]))
                stream.truncate()
                tail = self._tail.partition(b"\n")[2] or self._tail
                stream.write(f"[compatgrid left out {self._size - stream.tell() - len(tail):,} bytes here]\n".encode())
                stream.write(tail)
            elif rest:
                stream.write(self._tail[-rest:])


def adopt_orphans() -> None:
    """Daemons that a scenario starts then stay our descendants. In a container, that holds for process 1 anyway."""
    if os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> "list[int]":
    children: "dict[int, list[int]]" = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if fields:
            children.setdefault(int(fields[1]), []).append(int(pid))
    found = [os.getpid()]
    for parent in found:
        found += children.pop(parent, [])
    return found[1:]


def memory_in_use() -> int:
    """What a container's limit counts: memory that cannot be dropped and read again."""
    lines = (line.split() for pid in descendants() for line in _read(f"/proc/{pid}/smaps_rollup").splitlines())
    return 1024 * sum(int(line[1]) for line in lines if line[0] in ("Pss_Anon:", "Pss_Shmem:"))


def kill_descendants() -> None:
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in descendants():
            _kill(pid)
        time.sleep(0.002)


def reap_orphans(main: int) -> None:
    """As init would, or a scenario that waits for its daemon to go would wait for ever."""
    while True:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None or ended.si_pid == main:
            return
        os.waitpid(ended.si_pid, 0)


def free_disk(folders: "list[str]") -> int:
    found = [os.statvfs(folder) for folder in folders if os.path.isdir(folder)] or [os.statvfs("/")]
    return min(0 if disk.f_files and not disk.f_favail else disk.f_bavail * disk.f_frsize for disk in found)


def dump_stacks(output: int) -> bytes:
    """Aborts each Python, parents first, so that faulthandler prints where its threads are."""
    said, deadline = b"", time.monotonic() + STACK_SECONDS
    for pid in descendants():
        if not os.path.basename(os.path.realpath(f"/proc/{pid}/exe")).startswith("python"):
            continue
        try:
            _forbid_core_dump(pid)
        except OSError:
            continue
        _kill(pid, signal.SIGABRT)
        while time.monotonic() < deadline:
            alive = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()[:1] not in ([], ["Z"])
            if select.select([output], [], [], 0.01 * alive)[0]:
                said = (said + os.read(output, 1 << 16))[-LOG_BYTES:]
            elif not alive:
                break
    return said.replace(b"Fatal Python error: Aborted", b"The threads of a process when the time ran out:")


def supervise(
    command: "list[str]",
    env: "dict[str, str]",
    folder: str,
    timeout: float,
    memory: "int | None",
    disks: "list[str]",
    lifeline: bool,
    log: Log,
) -> "dict[str, object]":
    """With a lifeline, the end of standard input means that the harness has gone."""
    wake, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    output, writer = os.pipe()
    began, stacks, limit, measured, free = time.monotonic(), b"", None, 0.0, free_disk(disks)
    process = subprocess.Popen(
        command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, start_new_session=True
    )
    try:
        while process.poll() is None and not limit:
            left = began + timeout - time.monotonic()
            ready = select.select(
                [output, wake, *([0] if lifeline else [])], [], [], max(0, min(left, 0.02 if memory else 0.1))
            )[0]
            if output in ready:
                log.add(os.read(output, 1 << 16))
                if log.is_short:  # a test runner prints a dot for each test, and waking for each would slow it
                    select.select([wake], [], [], 0.015)
            if wake in ready:
                os.read(wake, 1 << 16)
                reap_orphans(process.pid)
            if 0 in ready:
                raise Abandoned
            if left <= 0:
                limit, stacks = "timeout", dump_stacks(output)
            elif time.monotonic() - measured > 0.015:
                limit = "memory" if memory and memory_in_use() > memory else None
                measured, free = time.monotonic(), min(free, free_disk(disks))
    finally:
        seconds = min(time.monotonic() - began, timeout)
        if process.poll() is None:
            _kill(-process.pid)
            process.wait()
        _kill(-process.pid)
        kill_descendants()
    log.add(stacks)
    while select.select([output], [], [], 0)[0]:
        log.add(os.read(output, 1 << 16))
    ended = {"pid": process.pid, "code": process.returncode, "limit": limit, "seconds": seconds}
    return {
        **ended,
        "log": log.end,
        "stacks": stacks.decode("utf-8", "replace"),
        "free_disk": min(free, free_disk(disks)),
    }


def _forbid_core_dump(pid: int) -> None:
    if hasattr(resource, "prlimit"):
        resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
    else:  # this Python was built against an old glibc
        import ctypes

        ctypes.CDLL(None).prlimit(pid, resource.RLIMIT_CORE, bytes(16), None)


def _kill(pid: int, number: int = signal.SIGKILL) -> None:
    try:
        os.kill(pid, number)
    except OSError:
        return


def _read(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return stream.read().decode("ascii", "replace")
    except OSError:
        return ""
