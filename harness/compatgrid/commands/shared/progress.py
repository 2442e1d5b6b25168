"""Progress: bars on a terminal, plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from compatgrid.base.run_context import RunContext
from compatgrid.base.text import size, without_credentials
from compatgrid.commands.shared.printing import say
from compatgrid.model.record import Record
from compatgrid.output.screen import one_line
from compatgrid.output.suite_words import count_text, failed_listing

QUIET_SECONDS = 30


@contextmanager
def progress(total: int, context: RunContext, *, as_lines: bool = False) -> Iterator[Callable[[Record], None]]:
    """Yields the function to call with each finished cell. With `as_lines`, a terminal gets no bars either."""
    display = _Bars(total) if sys.stderr.isatty() and not as_lines else _Lines(total)
    finished = threading.Event()

    def tick() -> None:
        while not finished.wait(0.2):
            display.downloading(context.downloaded, context.to_download)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield display.finished
    finally:
        finished.set()
        display.close()


def _tests(record: Record) -> str:
    """Returns the end of a cell's line: how many of its tests passed, and the first that failed."""
    count = count_text(record)
    failed = ", ".join(failed_listing([record], (), 2).lines)
    text = ""
    if count:
        text += f"; {count}"
    if failed:
        text += f": {failed}"
    return one_line(text)


class _Lines:
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._bytes = 0  # how many had come when downloads were last mentioned
        self._said = time.monotonic()

    def finished(self, record: Record) -> None:
        self._done += 1
        if record.cached:
            return
        axes = "".join(f" {axis}={value}" for axis, value in record.axes.items())
        line = f"[{self._done}/{self._total}] {without_credentials(record.scenario + axes)}: {record.status}"
        if record.probe:
            line += " (probe)"
        if record.forced:
            line += " (forced)"
        if record.executed:
            line += f" in {record.seconds:.1f} s"
        say(line + _tests(record))

    def downloading(self, done: int, total: int) -> None:
        if done > self._bytes and done < total and time.monotonic() - self._said > QUIET_SECONDS:
            self._bytes = done
            self._said = time.monotonic()
            say(f"Downloaded {size(done)} of {size(total)}")

    def close(self) -> None:
        pass


class _Bars:
    def __init__(self, total: int) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        count = TextColumn("{task.fields[count]}")
        columns = TextColumn("{task.description}"), BarColumn(), count, TimeRemainingColumn()
        self._bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._total = total
        self._done = 0
        self._cells = self._bars.add_task("Cells", total=total, count=f"0/{total}")
        self._bytes = self._bars.add_task("Downloads", visible=False, count="")
        self._bars.start()

    def finished(self, record: Record) -> None:
        self._done += 1
        self._bars.update(self._cells, completed=self._done, count=f"{self._done}/{self._total}")

    def downloading(self, done: int, total: int) -> None:
        self._bars.update(
            self._bytes, completed=done, total=total, visible=done < total, count=f"{size(done)} of {size(total)}"
        )

    def close(self) -> None:
        self._bars.stop()
