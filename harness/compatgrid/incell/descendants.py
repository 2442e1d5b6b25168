"""Finds, measures and ends the processes that this one has started, and those that they have started."""

import os
import resource
import signal
import time
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
KILL_SECONDS = 10


def adopt_orphans() -> None:
    """Keeps the daemons that a scenario starts among our descendants. A container's process 1 has them anyway."""
    if os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def list_all() -> "list[int]":
    """Returns the ids of all descendants, with parents before their children."""
    children: "dict[int, list[int]]" = {}
    for name in os.listdir("/proc"):
        if not name.isdigit():
            continue
        fields = _status_fields(int(name))
        if fields:
            parent = int(fields[1])
            children.setdefault(parent, []).append(int(name))

    family = [os.getpid()]
    for parent in family:  # which grows as it is read
        family += children.pop(parent, [])
    return family[1:]


def memory_in_use() -> int:
    """Returns the bytes that a container's limit would count: memory that cannot be dropped and read again."""
    kibibytes = 0
    for pid in list_all():
        for line in _read(f"/proc/{pid}/smaps_rollup").splitlines():
            fields = line.split()
            if fields[0] in ("Pss_Anon:", "Pss_Shmem:"):
                kibibytes += int(fields[1])
    return kibibytes * 1024


def kill_all() -> None:
    """Kills and reaps descendants until none is left, or the time is up."""
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:  # there is no child any more
            return
        for pid in list_all():
            send_signal(pid, signal.SIGKILL)
        time.sleep(0.002)


def reap_orphans(main: int) -> None:
    """Reaps the children that have ended, other than `main`.

    init would do so, and a scenario that waits for its daemon to go would otherwise wait for ever.
    """
    while True:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None or ended.si_pid == main:
            return
        os.waitpid(ended.si_pid, 0)


def is_alive(pid: int) -> bool:
    """Whether the process exists, and is no zombie."""
    fields = _status_fields(pid)
    return bool(fields) and fields[0] != "Z"


def is_python(pid: int) -> bool:
    program = os.path.realpath(f"/proc/{pid}/exe")
    return os.path.basename(program).startswith("python")


def forbid_core_dump(pid: int) -> None:
    if hasattr(resource, "prlimit"):
        resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
    else:  # this Python was built against an old glibc
        import ctypes

        ctypes.CDLL(None).prlimit(pid, resource.RLIMIT_CORE, bytes(16), None)


def send_signal(pid: int, number: int) -> None:
    """Signals a process if it is still there. A negative id stands for a process group."""
    with suppress(OSError):
        os.kill(pid, number)


def _status_fields(pid: int) -> "list[str]":
    """Returns the fields of /proc/PID/stat after the name: state, parent, and so on. Empty once it has gone."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _read(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return stream.read().decode("ascii", "replace")
    except OSError:
        return ""
