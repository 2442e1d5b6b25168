"""A worker's side of one run: its own store and executor, for as long as the client keeps asking for them."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import validate_call

from compatgrid.backends.choose import choose_executor
from compatgrid.backends.cluster.calls import Message
from compatgrid.backends.cluster.parcels import PIECE_BYTES, WHEEL_KEY, encode, pack, read_piece, unpack
from compatgrid.backends.docker.engine import Engine
from compatgrid.backends.docker.executor import DockerExecutor
from compatgrid.backends.kept_folders import kept_folder
from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.errors import CompatgridError, HarnessError, Interrupted
from compatgrid.base.run_context import RunContext
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock
from compatgrid.store.sealed import sealed
from compatgrid.store.store import open_store

SESSIONS: dict[str, "Session"] = {}


def serve(request: Message, dask_worker: Any) -> Message:
    """Answers one call of the client. It never raises, since Dask would log the exception with whatever that holds."""
    try:
        name, method, arguments = json.loads(request.text)
        if method == "open":
            SESSIONS[name] = Session(name, dask_worker, *arguments)
            method = "describe"
            arguments = []
        session = SESSIONS.get(name)
        if not session:
            raise Interrupted
        if request.data:
            arguments.append(request.data)
        value = getattr(session, method)(*arguments)
        if isinstance(value, Message):
            return value
        return encode({"value": value})
    except Interrupted:
        return encode({"error": "Interrupted"})
    except Exception as raised:
        error = raised if isinstance(raised, CompatgridError) else HarnessError(_cause(raised))
        return encode(
            {
                "error": type(error).__name__,
                "message": error.cause,
                "way_out": error.way_out,
                "log": error.log,
                "free": _free_disk(),
            }
        )


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror or type(error).__name__}, in its cache"
    return f"a fault in compatgrid, worth reporting: {error!r}"


def _free_disk() -> int:
    """Returns the free bytes on the cache's disk. The cache may not have been made yet."""
    folder = cache_root()
    while not os.path.exists(folder):
        folder = folder.parent
    return shutil.disk_usage(folder).free


class Session:
    """One run's store and executor on this worker. The client calls its public methods by name."""

    def __init__(
        self, name: str, dask_worker: Any, backend: str, images: list[str], bake: bool, threads: int, lease: float
    ) -> None:
        self._name = name
        self._lease = lease
        self._closing = threading.Lock()
        self._passed: dict[str, str] = {}
        self._downloads: dict[str, int] = {}
        if backend == "auto" and os.environ.get("COMPATGRID_BACKEND") in ("docker", "local"):
            backend = os.environ["COMPATGRID_BACKEND"]
        # Dask's nanny sets this for its own arrays. It would reach every cell, and hide a fault that needs threads.
        if dask_worker.nanny and os.environ.get("OPENBLAS_NUM_THREADS") == "1":
            os.environ.pop("OPENBLAS_NUM_THREADS", None)
        with ExitStack() as stack:
            self._store = stack.enter_context(open_store())
            self._store.environ = self._passed
            self._executor = choose_executor(self._store, backend, images, bake=bake, capacity=threads)
            self._engine = self._executor.engine.title if isinstance(self._executor, DockerExecutor) else None
            self._reaper = ExitStack()  # it is let go last
            if self._engine:
                self._reaper.enter_context(_reaper())
            self._stack = stack.pop_all()
        self.renew()
        threading.Thread(target=self._watch, args=[dask_worker], daemon=True).start()

    def renew(self) -> tuple[int, int]:
        """Extends the lease. Returns the bytes that have been downloaded, and those that will be in all."""
        self._expiry = time.monotonic() + self._lease
        return self._store.context.downloaded, sum(self._downloads.copy().values())

    def close(self) -> None:
        """Ends its processes and containers."""
        with self._closing:
            SESSIONS.pop(self._name, None)
            self._stack.close()
            self._reaper.close()

    def describe(self) -> dict[str, object]:
        wheels = [path.name[:WHEEL_KEY] for path in self._store.cache.root.glob("wheels/*")]
        return {"backend": self._executor.name, "engine": self._engine, "free": _free_disk(), "wheels": wheels}

    def host(self, base_image: str) -> object:
        return self._executor.host(base_image)

    def survey(self, base_image: str) -> object:
        return self._executor.survey(base_image)

    def system_python(self, base_image: str, apt: list[str]) -> object:
        return self._executor.system_python(base_image, tuple(apt))

    def lacks(self, apt: list[str]) -> object:
        return self._executor.lacks(apt)

    def apt_versions(self, base_image: str, apt: list[str]) -> object:
        return self._executor.apt_versions(base_image, tuple(apt))

    def write(self, digest: str, offset: int, is_last: bool, data: bytes = b"") -> None:
        """Takes a piece of an input."""
        archive = self._store.cache.scratch / f"{digest}.tar"
        try:
            with archive.open("ab" if offset else "wb") as stream:
                stream.write(data)
            if is_last:
                sealed(self._store.cache, "outputs", digest, partial(unpack, archive))
                archive.unlink()
        except BaseException:
            archive.unlink(missing_ok=True)  # on a full disk, the other cells need the room
            raise

    def read(self, name: str, offset: int) -> Message:
        """Gives a piece of what a job left. The last is the one that is short."""
        archive = self._store.cache.scratch / name
        piece = read_piece(archive, offset)
        if len(piece) < PIECE_BYTES:
            archive.unlink()
        return encode({"value": None}, piece)

    @validate_call
    def execute(self, job: Job, passed: Any, logins: Any) -> Message:
        """Gives the digests of the inputs that it lacks, or else the outcome and the start of what the job left."""
        store = self._store
        missing = self._missing(job)
        if missing:
            return encode({"value": {"missing": missing}})
        self._passed |= passed
        for url in logins:
            store.index.http.register_credentials(url)
        self._count_downloads(job.lock)
        with self._executor.room_for(job):
            self._executor.prefetch(job)
            outcome = self._executor.execute(job)
        kept = kept_folder(outcome.kept)
        archive = store.cache.scratch / secrets.token_hex(8)
        left_behind = {}
        if kept:
            left_behind["kept"] = kept
        if outcome.output:
            left_behind["output"] = store.inputs.path(outcome.output)
        try:
            pack(archive, left_behind)
        except BaseException:
            archive.unlink(missing_ok=True)
            raise
        finally:
            if kept:
                store.cache.evict(kept)
        value = {"outcome": replace(outcome, imported=(), rewritten=()), "archive": archive.name}
        return encode({"value": value}, self.read(archive.name, 0).data)

    def _missing(self, job: Job) -> list[str]:
        """Returns the inputs that have not been sent yet, and hands the others to the store.

        An input lies among the cache's outputs, and a wheel is there as a folder with that one file.
        """
        inputs = self._store.inputs
        wheels = {package.file.sha256 for package in job.lock.packages if not package.file.url}
        missing = []
        for digest in job.inputs:
            if not inputs.has_output(digest):
                missing.append(digest)
            elif digest != job.data:  # which the store reads from its outputs, and checks each time
                path = self._store.cache.root / "outputs" / digest / "files"
                if digest in wheels:
                    path = next(path.iterdir())
                inputs.add(path, digest)
        return missing

    def _count_downloads(self, lock: Lock) -> None:
        self._downloads |= {name: size for name, size in self._store.missing(lock).items() if name.endswith(".whl")}

    def _watch(self, dask_worker: Any) -> None:
        """Closes the session once its client is killed or cut off, or the worker is closing. Nothing else would."""
        with suppress(Interrupted):
            while time.monotonic() < self._expiry and dask_worker.status.name not in ("closing", "closed"):
                self._store.context.sleep(0.5)
            self.close()


@contextmanager
def _reaper() -> Iterator[None]:
    """Has this worker's containers removed if it is killed during the block, since they would outlive it.

    A shell that is not the worker's child reads from a pipe. A line says that all is well, and the end of the pipe
    without one says that the worker has died.
    """
    code = "from compatgrid.backends.cluster.session import remove_orphans; remove_orphans()"
    shell = ["sh", "-c", 'exec 3<&0; (read -r _ <&3 || exec "$@") &', "sh", sys.executable, "-Pc", code]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        shell, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, start_new_session=True
    ) as process:
        process.wait()
        yield
        with suppress(OSError):
            assert process.stdin
            process.stdin.write(b"\n")


def remove_orphans() -> None:
    Engine(Cache(cache_root()), RunContext()).clear_orphans()
