"""Shares bytecode between cells, for each wheel and interpreter.

Only files that some cell has imported are compiled, a fifth of them. What one release of a package imported is taken as
a forecast for its other releases. A clean interpreter compiles them, so nothing that a scenario wrote is ever
shared.
"""

import json
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from subprocess import Popen

from compatgrid.base.cache import Cache, touch
from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.model.lock import Runtime
from compatgrid.store.prefixes import Prefixes
from compatgrid.store.sealed import SealedFolder, read_sealed, sealed
from compatgrid.store.wheels import SITE

COMPILER = Path(__file__).parents[1] / "incell" / "compiler.py"
SourceFile = tuple[str, str, int, int]  # a name and a path, with the size and the time that the file must have


@dataclass
class _Shelf:
    """One wheel's bytecode for one interpreter, which grows by whole batches."""

    key: str
    package: str
    wheel: SealedFolder
    lock: threading.Lock = field(default_factory=threading.Lock)
    batches: list[SealedFolder] | None = None  # None until they have been read from the cache
    forecast_size: int = -1  # how many of the package's files had been imported when it was last brought up to date

    def sources(self) -> set[str]:
        """Returns the files that have been compiled."""
        found = set()
        for batch in self.batches or ():
            for bytecode in batch.manifest:
                found.add(_source_of(bytecode))
        return found


class _Compiler:
    """A process of incell/compiler.py, which is started when it is first needed and ends with the `stack`."""

    def __init__(self, runtime: Runtime, prefixes: Prefixes, context: RunContext, stack: ExitStack) -> None:
        self._runtime = runtime
        self._prefixes = prefixes
        self._context = context
        self._stack = stack
        self._process: Popen[str] | None = None

    def fill(self, files: list[SourceFile], folder: Path) -> None:
        """Writes the files' bytecode into the folder. Raises HarnessError if the process fails."""
        if self._process is None or self._process.poll() is not None:
            command = [f"{self._prefixes.on_host(self._runtime)}/bin/python", "-IBS", str(COMPILER)]
            self._process = self._stack.enter_context(self._context.open_tool(command, env={}))
        process = self._process
        assert process.stdin and process.stdout
        print(ascii((str(folder), files)), file=process.stdin, flush=True)
        if not process.stdout.readline():
            process.wait()  # the next wheel gets another
            raise HarnessError("compiling failed")


class Bytecode:
    """Learns which files cells import, and has those compiled for the cells that follow."""

    def __init__(self, cache: Cache, context: RunContext) -> None:
        self._cache = cache
        self._context = context
        self._lock = threading.Lock()
        self._imported: dict[str, frozenset[str]] = {}  # by package
        self._shelves: dict[str, _Shelf] = {}

    def learn(self, wheels: Mapping[str, SealedFolder], imported: Iterable[str]) -> None:
        """Adds what a cell imported to its packages' forecasts. `imported` are paths within site-packages."""
        paths = {f"{SITE}/{path}" for path in imported if path.endswith(".py")}
        for name, wheel in wheels.items():
            with self._lock:
                known = self._forecast(name)
                forecast = known | (paths & wheel.manifest.keys())
                if forecast != known:
                    self._imported[name] = forecast
                    with suppress(OSError):
                        self._cache.write("imports", digest(name), json.dumps(sorted(forecast)).encode())

    def get(self, wheels: Mapping[str, SealedFolder], runtime: Runtime, prefixes: Prefixes) -> list[SealedFolder]:
        """Returns the folders of these wheels' bytecode, after compiling what the forecasts have gained."""
        if runtime.system:
            return []  # its Python may be in an image, or on another host
        shelves = [self._shelf(name, wheel, runtime) for name, wheel in wheels.items()]
        with suppress(BrokenPipeError), ExitStack() as stack:  # closing a compiler that died raises that
            compiler = _Compiler(runtime, prefixes, self._context, stack)
            for wait in (False, True):  # first all that no other cell is compiling
                for shelf in shelves:
                    if shelf.lock.acquire(blocking=wait):
                        try:
                            self._update(shelf, compiler)
                        finally:
                            shelf.lock.release()
        batches: list[SealedFolder] = []
        for shelf in shelves:
            batches += shelf.batches or ()
        return batches

    def _shelf(self, package: str, wheel: SealedFolder, runtime: Runtime) -> _Shelf:
        key = digest(wheel.path.name, runtime.python + runtime.abi_flags, runtime.platform)
        with self._lock:
            if key not in self._shelves:
                self._shelves[key] = _Shelf(key, package, wheel)
            return self._shelves[key]

    def _forecast(self, package: str) -> frozenset[str]:
        """Returns the files of this package that cells have imported, in any of its releases."""
        if package not in self._imported:
            stored = self._cache.read("imports", digest(package)) or b"[]"
            try:
                self._imported[package] = frozenset(json.loads(stored))
            except (ValueError, TypeError):
                self._imported[package] = frozenset()
        return self._imported[package]

    def _sound_batches(self, shelf: _Shelf) -> list[SealedFolder]:
        """Reads the stored batches, and removes any that is damaged."""
        folder = self._cache.root / "bytecode" / shelf.key
        touch(folder)
        batches = []
        for path in sorted(folder.glob("*")):
            batch = read_sealed(path)
            if batch and batch.is_intact():
                batches.append(batch)
            else:
                self._cache.evict(path)
        return batches

    def _update(self, shelf: _Shelf, compiler: _Compiler) -> None:
        """Adds a batch with the files that the forecast has and the shelf lacks."""
        with self._lock:
            forecast = self._forecast(shelf.package)
        if shelf.batches is None:
            shelf.batches = self._sound_batches(shelf)
        if shelf.forecast_size == len(forecast):
            return
        shelf.forecast_size = len(forecast)
        wanted = sorted((forecast & shelf.wheel.manifest.keys()) - shelf.sources())
        if not wanted:
            return
        files = [_source_file(shelf.wheel, name) for name in wanted]
        with suppress(HarnessError, OSError):  # it only saves time, and a container's Python may not run here
            batch = sealed(self._cache, "bytecode", f"{shelf.key}/{digest(wanted)}", partial(compiler.fill, files))
            shelf.batches = [*shelf.batches, batch]


def _source_file(wheel: SealedFolder, name: str) -> SourceFile:
    size, mtime, _ = wheel.manifest[name]
    return name, f"{wheel.files}/{name}", size, mtime


def _source_of(bytecode: str) -> str:
    """Returns `lib/a.py` for `lib/__pycache__/a.cpython-311.pyc`."""
    folder, _, name = bytecode.rpartition("/__pycache__/")
    module = name.rsplit(".", 2)[0]
    return f"{folder}/{module}.py"
