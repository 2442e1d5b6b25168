"""Starts compatgrid by forking a process that has done its imports, which are most of what a short command costs.

A small client stands for the command: it hands over its arguments, folder, variables and standard streams, and ends as
the command does. Tests that use `Cli.start` or give a variable to Python still start a new interpreter.
"""

import atexit
import gc
import itertools
import marshal
import os
import pkgutil
import runpy
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib import import_module
from pathlib import Path

FORKS = not os.environ.get("COMPATGRID_TEST_NO_FORK")
LIBRARIES = """asyncio docker filelock http.server installer jinja2 packaging.requirements pydantic.main pydantic.fields
pydantic.type_adapter pypi_simple rattler requests tabulate tenacity typer wcwidth yaml"""
PACKAGES = ("commands", "matrix", "pipeline", "results", "output")  # these read nothing as they are imported
CLIENT = """
import _socket, marshal, os, sys
link = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
link.connect(sys.argv[1])
streams = b"".join(n.to_bytes(4, sys.byteorder) for n in range(3))
request = marshal.dumps([sys.argv[2:], os.getcwd(), dict(os.environ)])
link.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
code = int(link.recv(16))
os._exit(code) if code >= 0 else os.kill(os.getpid(), -code)
"""
TURNS = itertools.cycle(range(2))  # two servers, so that one command and the next differ in their hash seed


def read_at_start(env):
    """The variables that have no effect on a Python that is running already."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_", "LD_"))}


def forked_command(env):
    """Stands for `python -P -m compatgrid`."""
    return [sys.executable, "-ISc", CLIENT, _server(next(TURNS), frozenset(env.items()))]


@cache
def command_path():
    """Folders for the PATH of a shell script, in which `compatgrid` is forked and `python` is the tests' own."""
    own = os.path.dirname(sys.executable)
    if not FORKS:
        return own
    first, second = (forked_command(read_at_start(os.environ)) for _ in range(2))
    script = Path(first[-1]).with_name("compatgrid")
    either = f'[ $(($$ % 2)) = 0 ] && exec {shlex.join(first)} "$@"\nexec {shlex.join(second)} "$@"'
    script.write_text(f"#!/bin/sh\n{either}\n")
    script.chmod(0o755)
    return f"{script.parent}{os.pathsep}{own}"


@cache
def _server(_turn, env):
    folder = tempfile.TemporaryDirectory(prefix="fork-", dir="/tmp")  # short, for the socket's sake
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address := f"{folder.name}/socket")
        listener.listen()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)  # as a command's are
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        server = subprocess.Popen(command, env=dict(env), pass_fds=[listener.fileno()], **pipes)
    assert server.stdout.readline() == b"ready\n", server.stderr.read().decode()
    atexit.register(lambda: (server.stdin.close(), folder.cleanup()))
    return address


def _next_client(listener):
    """Returns in a child, for each client. The server ends when its standard input closes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while 0 not in select.select([0, listener], [], [])[0]:
        link, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return link
        link.close()
    os._exit(0)


def _watch(link, child):
    """Reports how the command ended, or kills it if the client has gone."""
    try:
        if link in select.select([link, os.pidfd_open(child)], [], [])[0]:
            os.kill(child, signal.SIGKILL)
        link.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def _serve(listener):
    for name in LIBRARIES.split():
        import_module(name)
    for package in (import_module(f"compatgrid.{name}") for name in PACKAGES):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in import_module("compatgrid.commands.shared.help").COMMANDS:
        import_module("compatgrid.cli").load_command(name)
    assert len(os.listdir("/proc/self/task")) == 1, "a fork would lose the other threads"
    gc.freeze()
    print("ready", flush=True)
    with _next_client(listener) as link:
        request, streams, *_ = socket.recv_fds(link, 1 << 18, 3)
        if child := os.fork():
            _watch(link, child)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv[1:], folder, env = marshal.loads(request)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    time.tzset()
    runpy.run_module("compatgrid", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
