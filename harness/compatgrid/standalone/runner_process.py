"""Starts the in-cell runner as a process of this user."""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable, ContextManager

from compatgrid.standalone.answers import OnLive, without_live_output
from compatgrid.standalone.folders import remove_tree

PROJECT_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "conftest.py",
    ".git",
)
LONGEST_TEMPORARY_PATH = 24  # a socket's path within it must still fit in 108 bytes
OnStop = Callable[[Callable[[], None]], ContextManager[object]]  # has the function called if the run is stopped


class JobSlots:
    """Limits how many jobs run at once. A job that must run alone takes every slot."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._free = threading.Semaphore(capacity)
        self._taking = threading.Lock()

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        """Waits for a slot, or for all of them, and holds that during the block."""
        count = self._capacity if alone else 1
        with ExitStack() as held:
            with self._taking:  # or two jobs could each wait for the slots that the other has
                for _ in range(count):
                    held.enter_context(self._free)
            yield


def runner_command(python: object, root: object, *, around: bool = False) -> list[str]:
    program = "around/around_runner.py" if around else "runner.py"
    return [str(python), "-IBS", f"{root}/job/{program}"]


def supervise(
    command: Sequence[str],
    env: Mapping[str, str],
    seconds: float,
    on_stop: OnStop,
    on_live: OnLive | None = None,
) -> tuple[str, str]:
    """Runs the runner, and returns its standard output and error. `on_live` gets the job's output as it comes.

    The runner ends the job when its standard input closes, which happens even if we are killed.
    """
    flags = ["--lifeline", "--live"] if on_live else ["--lifeline"]
    lifeline, held = os.pipe()
    with open(held, "wb") as holder:
        with open(lifeline, "rb") as end:
            process = subprocess.Popen(
                [*command, *flags],
                stdin=end,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                errors="replace",
                start_new_session=True,
            )

        def stop() -> None:
            holder.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()

        try:
            with on_stop(stop):
                if on_live:
                    return _follow(process, seconds, on_live)
                return process.communicate(timeout=seconds)
        except (subprocess.TimeoutExpired, futures.TimeoutError):
            return "", "it stopped answering"
        finally:
            stop()


def _follow(process: subprocess.Popen[str], seconds: float, on_live: OnLive) -> tuple[str, str]:
    """Does what `communicate` does, but hands on the live output in place of keeping it."""
    assert process.stdout and process.stderr
    readers = futures.ThreadPoolExecutor(2, "live")
    output = readers.submit(without_live_output, process.stdout, on_live)
    errors = readers.submit(process.stderr.read)
    readers.shutdown(wait=False)
    return output.result(seconds), errors.result(seconds)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a new folder for the job's working, home and temporary folders, and removes it afterwards."""
    folder = Path(tempfile.mkdtemp(prefix="cell", dir=_temporary_place())).resolve()
    try:
        yield folder
    finally:
        remove_tree(folder)


def _temporary_place() -> Path:
    default = Path(tempfile.gettempdir())
    for place in (default, Path("/tmp"), Path("/var/tmp")):
        if _is_ordinary(place):
            return place
    return default


def _is_ordinary(place: Path) -> bool:
    """Whether the path is short, programs can run there, and it is in no project whose settings a tool would find."""
    if len(str(place)) > LONGEST_TEMPORARY_PATH or not os.access(place, os.W_OK):
        return False
    if os.statvfs(place).f_flag & os.ST_NOEXEC:
        return False
    return not any(_is_project(folder) for folder in (place, *place.parents))


def _is_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in PROJECT_FILES)
