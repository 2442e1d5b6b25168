"""Gives a cell's servers their ports: in a network of the cell's own if it can, and else safely in the host's."""

import ctypes
import errno
import os
import select
import socket
import struct
import sys
import time
from contextlib import ExitStack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Says whose network the job starts in. Without it, that is its container's own.
NETWORK_VARIABLE = "COMPATGRID_HOST_NETWORK"
LEAVE = "leave"  # the host's, which it leaves if the kernel allows
STAY = "stay"  # the host's, in which it must stay

TURN_SECONDS = 6 * 3600  # the longest wait for a port that other cells have
CLONE_NEWNET = 0x40000000
CLONE_NEWUSER = 0x10000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
STDIN = 0


def make_private() -> bool:
    """Moves this process into a network of its own, if it may. Returns whether it is in one now."""
    hosts_network = os.environ.pop(NETWORK_VARIABLE, None)
    if hosts_network is None:
        return True
    if hosts_network == STAY or not _can_leave():
        return False
    _leave_network()
    return True


def _can_leave() -> bool:
    """Tries it in a child, since some kernels allow the first step and not the rest, and there is no way back."""
    child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        _leave_network()
        os._exit(0)
    finally:
        os._exit(1)


def _leave_network() -> None:
    """Enters a new network that has only loopback. Anyone but root needs a user namespace, and keeps their ids."""
    import fcntl  # which Windows lacks

    user = os.geteuid()
    group = os.getegid()
    flags = CLONE_NEWNET if user == 0 else CLONE_NEWNET | CLONE_NEWUSER
    if ctypes.CDLL(None).unshare(flags) != 0:
        raise OSError("the cell could not get a network of its own")
    if user != 0:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as stream:
                stream.write(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def claim_ports(services: "dict[str, Any]", is_private: bool, cleanup: ExitStack) -> "dict[str, int]":
    """Returns each service's port. In the host's network, no other cell gets one of them until `cleanup` closes.

    Raises OSError if something else listens there: a project that has the port in its code would talk to that.
    """
    ports = {name: options["port"] for name, options in services.items()}
    if is_private:
        return ports
    for name in sorted(ports, key=ports.__getitem__):  # in one order, or two cells could wait for each other
        if services[name]["takes_any_port"]:
            ports[name] = _claim_free_port(cleanup)
            continue
        _wait_for_turn(ports[name], cleanup)
        if _is_in_use(ports[name]):
            raise OSError(
                f"port {ports[name]} of this host is in use, and the cell shares the host's network, so it might reach"
                f" that server in place of its own {name}; stop that server, give the cell a network of its own with"
                f" Docker, or if the scenario takes the port from its variables, write"
                f" `services: {{{name}: {{port: any}}}}`"
            )
    return ports


def _claim_free_port(cleanup: ExitStack) -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if not _is_in_use(port) and _try_claim(port, cleanup):
            return port


def _wait_for_turn(port: int, cleanup: ExitStack) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    while not _try_claim(port, cleanup):
        if time.monotonic() > deadline:
            raise OSError(f"another cell or shell has had port {port} for hours; end it, and run again")
        pause(0.1)


def _try_claim(port: int, cleanup: ExitStack) -> bool:
    """Takes a lock that all in this network share, and that the kernel frees however this process ends."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0compatgrid-port-{port}")
    except OSError as error:
        lock.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    cleanup.enter_context(lock)
    return True


def _is_in_use(port: int) -> bool:
    """Whether something listens on the port. It is found by binding, so that no server gets a connection."""
    return any(_bind_error(address, port) == errno.EADDRINUSE for address in addresses())


def addresses() -> "list[str]":
    """Returns the addresses that `localhost` may stand for."""
    if _bind_error("::1", 0):
        return ["127.0.0.1"]
    return ["127.0.0.1", "::1"]


def _bind_error(address: str, port: int) -> "int | None":
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the servers do
            probe.bind((address, port))
    except OSError as error:
        return error.errno
    return None


def pause(seconds: float) -> None:
    """Sleeps, and exits if the harness has gone. With a lifeline, that closes our standard input."""
    watched = [STDIN] if "--lifeline" in sys.argv else []
    if select.select(watched, [], [], seconds)[0]:
        sys.exit(0)
