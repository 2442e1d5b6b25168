"""Measures one Python process of a cell. A .pth file that cell_coverage.py wrote calls `start`.

It uses a copy of coverage.py that lies outside the cell's packages, and keeps that out of sys.modules.
"""

import atexit
import marshal
import os
import signal
import sys
import warnings
from contextlib import contextmanager, suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from compatgrid.incell.import_watch import after_import
else:
    from _compatgrid_import_watch import after_import

# The real functions, since a test may leave them mocked.
_open = open
_rename = os.rename
_urandom = os.urandom

_started: "list[ProcessCoverage]" = []


def start(settings: "dict[str, Any]") -> None:
    if not _started:  # in a virtual environment, Python reads each .pth file twice
        _started.append(ProcessCoverage(settings))


class ProcessCoverage:
    def __init__(self, settings: "dict[str, Any]") -> None:
        self._settings = settings
        self._modules: "dict[str, Any]" = {}  # those of our coverage.py
        with self._own_modules():
            self._coverage = self._start_coverage()
        after_import(("coverage",), self._pause_cells_own)

        atexit.register(self._save)
        self._exit = os._exit
        os._exit = self._save_and_exit  # type: ignore[assignment]  # as a forked child ends, without atexit
        if settings["sigterm"]:
            signal.signal(signal.SIGTERM, self._save_and_die)

    @contextmanager
    def _own_modules(self) -> "Iterator[None]":
        """Within the block, the name `coverage` stands for our copy."""
        cells_own = _take_coverage_modules()
        sys.modules.update(self._modules)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            self._modules = _take_coverage_modules()
            sys.modules.update(cells_own)

    def _start_coverage(self) -> "Any":
        sys.path.insert(0, self._settings["tool"])
        try:
            import coverage
        finally:
            del sys.path[0]

        # A cell may lack the library that the project's settings name, and then cannot be using it.
        concurrency = [name for name in self._settings["concurrency"] if _is_importable(name)]
        measurer: "Any" = coverage.Coverage(
            data_file=None,
            config_file=False,
            branch=self._settings["branch"],
            include=self._settings["include"],
            concurrency=["thread", *concurrency],
        )
        measurer._warn = lambda *_, **__: None  # the job's output must stay its own
        measurer.start()
        return measurer

    def _pause_cells_own(self, package: "Any") -> None:
        """Keeps the cell's own coverage.py from starting, since a thread can have only one tracer."""

        def note_in_place_of_starting(*_: object) -> None:
            _open(self._settings["folder"] + "/paused-own", "w").close()

        if hasattr(package, "Coverage"):
            package.Coverage.start = note_in_place_of_starting
            package.Coverage.switch_context = note_in_place_of_starting

    def _save(self) -> None:
        with suppress(Exception), self._own_modules():  # nothing here may change how the process ends
            data = self._coverage.get_data()
            files = {}
            for path in data.measured_files():
                for place, folder in self._settings["places"].items():
                    if path.startswith(folder + "/"):
                        files[place + path[len(folder) :]] = self._items(data, path)
            draft = f"{self._settings['folder']}/{_urandom(8).hex()}"
            with _open(draft, "wb") as stream:
                stream.write(marshal.dumps(files))
            _rename(draft, draft + ".done")

    def _items(self, data: "Any", path: str) -> "list[tuple[int, ...]]":
        if self._settings["branch"]:
            return [tuple(arc) for arc in data.arcs(path) or ()]
        return [(line,) for line in data.lines(path) or ()]

    def _save_and_exit(self, status: int) -> None:
        self._save()
        self._exit(status)

    def _save_and_die(self, number: int, _frame: object) -> None:
        self._save()
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)


def _take_coverage_modules() -> "dict[str, Any]":
    names = [name for name in list(sys.modules) if name.partition(".")[0] == "coverage"]
    return {name: sys.modules.pop(name) for name in names}


def _is_importable(name: str) -> bool:
    import importlib.util

    return importlib.util.find_spec(name) is not None
