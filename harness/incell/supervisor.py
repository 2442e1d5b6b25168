"""Runs one command within its limits, keeps the end of its output, and leaves no process behind."""

import os
import select
import signal
import subprocess
import time

LOG_BYTES = 32 * 1024
PR_SET_CHILD_SUBREAPER = 36


class Abandoned(Exception):
    """The harness has gone, or has asked for a stop."""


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


def supervise(
    command: "list[str]", env: "dict[str, str]", folder: str, timeout: float, memory: "int | None", lifeline: bool
) -> "dict[str, object]":
    """With a lifeline, the end of standard input means that the harness has gone."""
    wake, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    output, writer = os.pipe()
    began, log, limit, measured = time.monotonic(), b"", None, 0.0
    process = subprocess.Popen(
        command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, start_new_session=True
    )
    try:
        while process.poll() is None and not limit:
            left = began + timeout - time.monotonic()
            ready = select.select(
                [output, wake, *([0] if lifeline else [])], [], [], max(0, min(left, 0.02 if memory else 1))
            )[0]
            if output in ready:
                log = (log + os.read(output, 1 << 16))[-LOG_BYTES:]
            if wake in ready:
                os.read(wake, 1 << 16)
            if 0 in ready:
                raise Abandoned
            if left <= 0:
                limit = "timeout"
            elif memory and time.monotonic() - measured > 0.015:
                limit, measured = "memory" if memory_in_use() > memory else None, time.monotonic()
    finally:
        seconds = time.monotonic() - began
        if process.poll() is None:
            _kill(-process.pid)
            process.wait()
        _kill(-process.pid)
        kill_descendants()
    while select.select([output], [], [], 0)[0]:
        log = (log + os.read(output, 1 << 16))[-LOG_BYTES:]
    text = log.decode("utf-8", "replace")
    return {"pid": process.pid, "code": process.returncode, "limit": limit, "seconds": seconds, "log": text}


def _kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return


def _read(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return stream.read().decode("ascii", "replace")
    except OSError:
        return ""
