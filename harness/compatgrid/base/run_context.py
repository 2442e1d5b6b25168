"""What a run's threads share: work that is done once, progress, and the signal to stop."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from compatgrid.base.errors import HarnessError, Interrupted, Unrunnable

STOP_SECONDS = 8
T = TypeVar("T")
R = TypeVar("R")


class Once(Generic[T]):
    """Computes each key's value once, however many threads ask for it."""

    # Long enough that a dead index is not retried by every cell, and short enough that an outage ends.
    REMEMBER_ERRORS_FOR = 20

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._futures: dict[Hashable, Future[T]] = {}
        self._expiry: dict[Hashable, float] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Returns the key's value, or raises its error. The first thread to ask computes it, and the others wait."""
        with self._lock:
            has_expired = key in self._expiry and self._expiry[key] < time.monotonic()
            if has_expired:
                self._futures.pop(key, None)
                del self._expiry[key]
            is_first = key not in self._futures
            future = self._futures.setdefault(key, Future())
        if is_first:
            try:
                future.set_result(compute())
            except BaseException as error:
                if not isinstance(error, Unrunnable):  # which is a verdict, and lasts
                    self._expiry[key] = time.monotonic() + self.REMEMBER_ERRORS_FOR
                future.set_exception(error)
        return future.result()

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._futures.pop(key, None)


def in_parallel(work: Callable[[T], R], items: Sequence[T], jobs: int) -> list[R]:
    """Calls `work` for each item on so many threads, and returns the results in the items' order."""
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, it is for `RunContext.stop` to end what is running


class RunContext:
    """Counts a run's downloads, and stops its threads and the programs that they have started."""

    def __init__(self) -> None:
        self.downloaded = 0
        self.to_download = 0
        self.failure: HarnessError | None = None  # why it was aborted
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._on_stop: list[Callable[[], object]] = []

    def count_download(self, count: int) -> None:
        with self._lock:
            self.downloaded += count
        self.check()

    def check(self) -> None:
        """Raises Interrupted if the run is stopping."""
        self.sleep(0)

    def sleep(self, seconds: float) -> None:
        """Waits so long, or raises Interrupted as soon as the run is stopping."""
        if self._stopping.wait(seconds):
            raise Interrupted

    def abort(self, failure: HarnessError) -> None:
        """Stops a run that cannot go on."""
        self.failure = failure
        self.stop()

    def stop(self) -> None:
        """Ends all that is running. Whatever a thread sees after this is not recorded."""
        with self._lock:
            self._stopping.set()
            actions = list(self._on_stop)
        for action in actions:
            threading.Thread(target=action, daemon=True).start()
        deadline = time.monotonic() + STOP_SECONDS
        while self._on_stop and time.monotonic() < deadline:  # each thread clears up after itself
            time.sleep(0.01)

    @contextmanager
    def on_stop(self, action: Callable[[], object]) -> Iterator[None]:
        """Has the action called if the run is stopped during the block, which then raises Interrupted."""
        with self._lock:
            self._on_stop.append(action)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._on_stop.remove(action)
        self.check()

    def run_tool(
        self, command: Sequence[str | os.PathLike[str]], *, env: Mapping[str, str], stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Runs a program to its end, and returns what it printed."""
        with self.open_tool(command, env=env) as process:
            out, err = process.communicate(stdin)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    @contextmanager
    def open_tool(
        self, command: Sequence[str | os.PathLike[str]], *, env: Mapping[str, str]
    ) -> Iterator[subprocess.Popen[str]]:
        """Starts a program, which is killed when the block ends or the run is stopped.

        It has a session of its own, so that Ctrl-C cannot reach it first and pass for its failure.
        """
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, errors="replace", start_new_session=True
        ) as process:
            try:
                with self.on_stop(lambda: _kill(process)):
                    yield process
            finally:
                _kill(process)


def _kill(process: subprocess.Popen[str]) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
