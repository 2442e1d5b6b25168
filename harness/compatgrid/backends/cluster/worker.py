"""One worker, as the client sees it."""

import json
import secrets
import tarfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import TypeAdapter

from compatgrid.backends.cluster import calls
from compatgrid.backends.cluster.parcels import PIECE_BYTES, WHEEL_KEY, encode, pack, read_piece, unpack
from compatgrid.backends.kept_folders import store_kept
from compatgrid.base import errors
from compatgrid.base.errors import CompatgridError, HarnessError, Unrunnable
from compatgrid.base.run_context import Once
from compatgrid.incell.kept import failure_note
from compatgrid.model.host import CardSurvey, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.system_python import SystemPython
from compatgrid.standalone.answers import clean_answer
from compatgrid.standalone.masking import Masker, Secret
from compatgrid.standalone.symptom_patterns import LOW_DISK
from compatgrid.standalone.written_names import WrittenNames
from compatgrid.store.store import Store

if TYPE_CHECKING:
    from compatgrid.backends.cluster.link import Link

Question = tuple[Any, ...]  # a method of an executor, and its arguments
ANSWERS = {
    "host": HostFacts,
    "survey": CardSurvey,
    "system_python": SystemPython,
    "lacks": list[str],
    "apt_versions": list[str],
}
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class WorkerLost(HarnessError):
    """The worker has ended, or is silent."""


class FailedOnWorker(HarnessError):
    """An error that a worker raised, with the worker's name before it."""

    def __init__(self, worker: str, original: CompatgridError) -> None:
        super().__init__(f"on the worker {worker}, {original.cause}", way_out=original.way_out, log=original.log)
        self.original = original


class WorkerFull(HarnessError):
    """It failed with its disk nearly full."""


class RemoteWorker:
    def __init__(self, link: "Link", store: Store, address: str, facts: dict[str, Any]) -> None:
        self._link = link
        self._store = store
        self._session = secrets.token_hex(16)
        self.address = address
        self.name = str(facts["name"])
        self.machine = str(facts["host"])
        self.threads: int = facts["nthreads"]
        self.description: dict[str, Any] = {}  # empty until its session is open
        self.refusal: CompatgridError | None = None  # why it gets no job
        self.lost = threading.Event()
        self.downloads = (0, 0)  # bytes done, and in all
        self._wheels: set[str] = set()
        self._pending: set[Future[Any]] = set()
        self._answers: Once[Any] = Once()
        self._sending = threading.Lock()
        self._sent: dict[str, int] = {}  # how often each input has been sent

    def check_release(self) -> None:
        """Raises HarnessError unless it has this very compatgrid."""
        fix = "install the client's compatgrid[cluster] there, and restart it"
        try:
            theirs = self._link.call(self.address, calls.release).result(self._link.patience)
        except (ImportError, AttributeError):
            raise HarnessError("its compatgrid is missing, or has no cluster support", way_out=fix) from None
        except Exception:
            raise WorkerLost(
                "it does not answer the scheduler", way_out="check the address that it listens on"
            ) from None
        if theirs != calls.release():
            raise HarnessError(f"it has {theirs}, and this is {calls.release()}", way_out=fix)

    def open(self, backend: str, base_images: list[str], bake: bool) -> None:
        description, _ = self._ask("open", backend, base_images, bake, self.threads, self._link.patience)
        self._wheels = set(description.pop("wheels"))
        self.description = description

    def renew(self) -> bool:
        """Extends the session. Returns False if the worker is silent, or has ended our session."""
        was_open = bool(self.description)
        try:
            found = self._wait(self._link.call(self.address, calls.renew, self._session), self._link.patience)
        except WorkerLost:
            return False
        self.downloads = found or self.downloads
        return bool(found) or not was_open

    def close(self) -> Future[Any]:
        """Ends every call to it. The future ends once its jobs have, and never if it is out of reach."""
        self.lost.set()
        for future in self._pending.copy():
            future.cancel()
        return self._link.call(self.address, calls.ask, encode([self._session, "close", []]))

    def answer(self, question: Question) -> Any:
        """Asks the worker's executor, once for each question."""
        method, *arguments = question

        def ask() -> Any:
            value, _ = self._ask(method, *arguments)
            return _adapter(ANSWERS[method]).validate_python(value)

        return self._answers.get(question, ask)

    def bytes_held(self, job: Job) -> int:
        """Returns how much of the job's wheels it has already."""
        held = [package for package in job.lock.packages if package.key[:WHEEL_KEY] in self._wheels]
        return sum(package.file.size or 0 for package in held)

    def execute(self, job: Job) -> Outcome:
        """Runs the job there. If the worker answers that it lacks inputs, it is sent those and asked again."""
        self._wheels |= {package.key[:WHEEL_KEY] for package in job.lock.packages}
        passed = {name: self._store.environ[name] for name in job.pass_env if name in self._store.environ}
        request = encode([self._session, "execute", [job, passed, self._logins(job)]])
        for _ in range(3):
            sent = self._sent.copy()
            reply = self._wait(self._link.submit(self.address, request))
            value, piece = self._read(reply)
            if "outcome" in value:
                return self._receive(job, value["outcome"], value["archive"], piece)
            with self._sending:
                for digest in value["missing"]:
                    if self._sent.get(digest) == sent.get(digest):  # or else another job has just sent it
                        self._send(digest)
                        self._sent[digest] = sent.get(digest, 0) + 1
        raise HarnessError(f"the worker {self.name} keeps losing the files that it is sent; check its cache")

    def _logins(self, job: Job) -> list[str]:
        """Returns the addresses of those wheels that need a login, each with its login."""
        found = []
        for package in job.wheels:
            url = package.file.url
            login = self._store.index.http.login_for(url) if url else None
            if login:
                user, password = (quote(part, "", "latin-1") for part in login)
                found.append(url.replace("://", f"://{user}:{password}@", 1))
        return found

    def _send(self, digest: str) -> None:
        """Sends one input, in pieces."""
        path = self._store.inputs.path(digest)
        with self._store.cache.temporary() as folder:
            archive = pack(folder / "input.tar", {"." if path.is_dir() else path.name: path})
            size = archive.stat().st_size
            for offset in range(0, size, PIECE_BYTES):
                is_last = offset + PIECE_BYTES >= size
                self._ask("write", digest, offset, is_last, data=read_piece(archive, offset))

    def _receive(self, job: Job, said: dict[str, Any], name: str, piece: bytes) -> Outcome:
        """Moves what the job left into this host's cache. The worker has masked only the secrets that it was sent."""
        store = self._store
        written = WrittenNames([store.inputs.path(job.files)])
        masker = Masker(map(Secret, store.index.http.secrets()), job.published, written)
        said = clean_answer(said, masker.text, masker.name)
        said["host"] = said["host"] | {"name": self.name}
        outcome: Outcome = _adapter(Outcome).validate_python(said)
        try:
            with store.cache.temporary() as folder:
                self._download(name, piece, folder / "left.tar")
                unpack(folder / "left.tar", folder)
                if outcome.output:
                    outcome = replace(outcome, output=store.inputs.keep_output(folder / "output"))
                if outcome.kept:
                    kept, notes = store_kept(store.cache, (folder / "kept").rename, "", masker, masker.text)
                    outcome = replace(outcome, kept=kept, keep_notes=(*outcome.keep_notes, *notes))
        except (OSError, tarfile.TarError) as error:
            if outcome.output:
                raise HarnessError(
                    f"the files that a job wrote on {self.name} could not be stored here: {error}"
                ) from None
            return replace(outcome, kept=None, keep_notes=(*outcome.keep_notes, failure_note(error)))
        return outcome

    def _download(self, name: str, first_piece: bytes, target: Path) -> None:
        """Fetches the rest of the worker's archive of this name. The last piece is the one that is short."""
        piece = first_piece
        with target.open("wb") as stream:
            stream.write(piece)
            while len(piece) == PIECE_BYTES:
                _, piece = self._ask("read", name, stream.tell())
                stream.write(piece)

    def _ask(self, method: str, *arguments: object, data: bytes = b"") -> tuple[Any, bytes]:
        """Calls a method of the worker's session, and returns the reply's value and data."""
        request = encode([self._session, method, arguments], data)
        reply = self._wait(self._link.call(self.address, calls.ask, request))
        return self._read(reply)

    def _wait(self, future: Future[Any], seconds: float | None = None) -> Any:
        """Returns the result of a call. Raises WorkerLost if none comes."""
        self._pending.add(future)
        try:
            if not self.lost.is_set():
                with suppress(Exception):  # our functions raise nothing, so it is Dask that has lost touch
                    return future.result(seconds)
            self._store.context.check()
            self.lost.set()
            raise WorkerLost(f"the worker {self.name} was lost")
        finally:
            future.cancel()
            self._pending.discard(future)

    def _read(self, reply: calls.Message) -> tuple[Any, bytes]:
        """Returns a reply's value and data, or raises the error that it carries."""
        said = json.loads(reply.text)
        if "value" in said:
            return said["value"], reply.data
        if said["error"] == "Interrupted":
            self.lost.set()
            raise WorkerLost(f"the worker {self.name} was lost")
        kind: Callable[..., CompatgridError] = getattr(errors, said["error"], HarnessError)
        error = kind(said["message"], log=said["log"])
        if isinstance(error, Unrunnable):
            raise error
        failure = FailedOnWorker(self.name, HarnessError(said["message"], way_out=said["way_out"], log=said["log"]))
        if said["free"] < LOW_DISK:
            raise WorkerFull(failure.cause, way_out=failure.way_out, log=failure.log)
        raise failure
