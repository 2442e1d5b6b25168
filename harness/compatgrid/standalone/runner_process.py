"""Starts the in-cell runner as a process of this user."""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable, ContextManager

from compatgrid.standalone.folders import remove_tree

PROJECT_FILES = "pytest.ini .pytest.ini pytest.toml pyproject.toml tox.ini setup.cfg setup.py conftest.py .git"
OnStop = Callable[[Callable[[], None]], ContextManager[object]]  # has the function called if the run is stopped


class JobSlots:
    """Limits how many jobs run at once. A job that must run alone takes every slot."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._free, self._taking = capacity, threading.Semaphore(capacity), threading.Lock()

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        with ExitStack() as held:
            with self._taking:
                for _ in range(self._capacity if alone else 1):
                    held.enter_context(self._free)
            yield


def runner_command(python: object, root: object) -> list[str]:
    return [str(python), "-IBS", f"{root}/job/runner.py"]


def supervise(
    command: Sequence[str],
    env: Mapping[str, str],
    seconds: float,
    on_stop: OnStop,
) -> tuple[str, str]:
    """The runner's standard output and error. It ends the job when its standard input closes, even if we are killed."""
    lifeline, held = os.pipe()
    with open(held, "wb") as holder:
        with open(lifeline, "rb") as end:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                [*command, "--lifeline"],
                stdin=end,
                stdout=pipe,
                stderr=pipe,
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
                return process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            return "", "it stopped answering"
        finally:
            stop()


@contextmanager
def scratch_folder() -> Iterator[dict[str, str]]:
    """The variable that names a folder for the job's working, home and temporary folders."""
    places = [Path(place) for place in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    folder = Path(tempfile.mkdtemp(prefix="cell", dir=next(filter(_is_ordinary, places), places[0]))).resolve()
    try:
        yield {"COMPATGRID_SCRATCH": str(folder)}
    finally:
        remove_tree(folder)


def _is_ordinary(place: Path) -> bool:
    """Short enough for a socket's path, fit for programs, and below no project whose settings a tool would find."""
    if len(str(place)) > 24 or not os.access(place, os.W_OK) or os.statvfs(place).f_flag & os.ST_NOEXEC:
        return False
    return not any((folder / name).exists() for folder in (place, *place.parents) for name in PROJECT_FILES.split())
