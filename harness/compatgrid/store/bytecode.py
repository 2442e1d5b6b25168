"""Shares bytecode between cells, for each wheel and interpreter.

Only files that some cell has imported are compiled, a fifth of them. What one release of a package imported is taken as
a forecast for its other releases. A clean interpreter compiles them, once for each text: nothing that a
scenario wrote is ever shared.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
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


@dataclass
class _Compiled:
    """One wheel's bytecode for one interpreter, which grows by whole batches."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    batches: list[SealedFolder] | None = None
    forecast: int = -1  # how many of the package's files had been imported when it was last brought up to date


class Bytecode:
    def __init__(self, cache: Cache, context: RunContext) -> None:
        self._cache, self._context = cache, context
        self._lock = threading.Lock()
        self._imported: dict[str, frozenset[str]] = {}
        self._compiled: defaultdict[str, _Compiled] = defaultdict(_Compiled)
        self._latest: dict[tuple[str, str], tuple[SealedFolder, _Compiled]] = {}  # by package and runtime

    def learn(self, wheels: Mapping[str, SealedFolder], imported: Iterable[str]) -> None:
        """`imported` are paths within site-packages."""
        paths = {f"{SITE}/{path}" for path in imported if path.endswith(".py")}
        for name, wheel in wheels.items():
            with self._lock:
                if new := (paths & wheel.manifest.keys()) - (old := self._forecast(name)):
                    self._imported[name] = old | new
                    with suppress(OSError):
                        self._cache.write("imports", digest(name), json.dumps(sorted(old | new)).encode())

    def get(self, wheels: Mapping[str, SealedFolder], runtime: Runtime, prefixes: Prefixes) -> list[SealedFolder]:
        if runtime.system:
            return []  # its Python may be in an image, or on another host
        with self._lock:
            keys = {
                name: digest(wheel.path.name, runtime.python + runtime.abi_flags, runtime.platform)
                for name, wheel in wheels.items()
            }
            shelves = {name: self._compiled[key] for name, key in keys.items()}
        with suppress(BrokenPipeError), ExitStack() as stack:  # closing a compiler that died raises that
            started: list[Popen[str]] = []

            def compiler() -> Popen[str]:
                if not started or started[-1].poll() is not None:
                    command = [f"{prefixes.on_host(runtime)}/bin/python", "-IBS", str(COMPILER)]
                    started.append(stack.enter_context(self._context.open_tool(command, env={})))
                return started[-1]

            for wait in (False, True):  # first all that no other cell is compiling
                for name, shelf in shelves.items():
                    if shelf.lock.acquire(wait):
                        try:
                            self._update(shelf, keys[name], name, wheels[name], runtime, compiler)
                        finally:
                            shelf.lock.release()
        return [batch for shelf in shelves.values() for batch in shelf.batches or ()]

    def _forecast(self, name: str) -> frozenset[str]:
        if name not in self._imported:
            try:
                self._imported[name] = frozenset(json.loads(self._cache.read("imports", digest(name)) or b"[]"))
            except (ValueError, TypeError):
                self._imported[name] = frozenset()
        return self._imported[name]

    def _sound_batches(self, folder: Path) -> list[SealedFolder]:
        """Reads the stored batches, and removes any that is damaged."""
        batches = []
        for path in sorted(folder.glob("*")):
            batch = read_sealed(path)
            if batch and batch.is_intact():
                batches.append(batch)
            else:
                self._cache.evict(path)
        return batches

    def _update(
        self,
        shelf: _Compiled,
        key: str,
        name: str,
        wheel: SealedFolder,
        runtime: Runtime,
        compiler: Callable[[], Popen[str]],
    ) -> None:
        with self._lock:
            forecast = self._forecast(name)
        if shelf.batches is None:
            touch(folder := self._cache.root / "bytecode" / key)
            shelf.batches = self._sound_batches(folder)
        if shelf.forecast == len(forecast):
            return
        shelf.forecast = len(forecast)
        other, others = self._latest.get((name, runtime.key), (wheel, shelf))
        done = {_source_of(path) for batch in shelf.batches for path in batch.manifest}
        wanted = sorted((forecast & wheel.manifest.keys()) - done)

        def fill(folder: Path) -> None:
            earlier = {
                source: (_sealed_file(other, source), _sealed_file(batch, path))
                for batch in others.batches or ()
                for path in batch.manifest
                if (source := _source_of(path)) in other.manifest
            }
            files = [(path, _sealed_file(wheel, path), earlier.get(path)) for path in wanted]
            process = compiler()
            assert process.stdin and process.stdout
            print(ascii((str(folder), files)), file=process.stdin, flush=True)
            if not process.stdout.readline():
                process.wait()  # the next wheel gets another
                raise HarnessError("compiling failed")

        if wanted:
            with suppress(HarnessError, OSError):  # it only saves time, and a container's Python may not run here
                shelf.batches = [*shelf.batches, sealed(self._cache, "bytecode", f"{key}/{digest(wanted)}", fill)]
        self._latest[name, runtime.key] = wheel, shelf


def _sealed_file(entry: SealedFolder, name: str) -> tuple[str, int, int]:
    return f"{entry.path}/files/{name}", *entry.manifest[name][:2]


def _source_of(bytecode: str) -> str:
    folder, _, name = bytecode.rpartition("/__pycache__/")
    return f"{folder}/{name.rsplit('.', 2)[0]}.py"
