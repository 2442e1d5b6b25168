"""Shares pytest's rewriting of assertions between cells, which is a fifth of a small suite's time.

What pytest has rewritten for a command is the forecast for its next cells. A job of its own rewrites those files,
once for each text, pytest and Python: nothing that a scenario wrote is ever shared.
"""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from harness.digests import digest
from harness.errors import CompatgridError
from harness.execute.job_folder import incell_digest
from harness.execute.store.environment import INCELL, Store
from harness.execute.store.wheels import SITE
from harness.model.job import Job
from harness.model.outcome import Outcome
from harness.run_context import Once

KIND = "assertions"
FEWEST_BYTES = 64 * 1024  # less source than this is rewritten in less time than a job takes to start


class Assertions:
    def __init__(self, store: Store, execute: Callable[[Job], Outcome]) -> None:
        self._store, self._execute = store, execute
        self._lock, self._tried = threading.Lock(), set[str]()
        self._turns: Once[threading.Lock] = Once()

    def learn(self, job: Job, outcome: Outcome) -> None:
        with self._lock, suppress(OSError):
            if job.step == "scenario" and (new := set(outcome.rewritten) - (old := self._forecast(job))):
                self._store.cache.write("imports", _forecast_key(job), json.dumps(sorted(old | new)).encode())

    def prepare(self, job: Job) -> dict[str, bytes]:
        """The rewritten code of the files that the job is likely to import, by `work/PATH` or `site/PATH`."""
        runtime, pytest = job.lock.runtime, next((p.key for p in job.lock.packages if p.name == "pytest"), None)
        if not pytest or job.step != "scenario" or runtime.is_layered or self._store.index.refresh:
            return {}
        with suppress(CompatgridError, OSError):  # it only saves time
            files = list(self._sources(job, pytest))
            # To wait for another cell's rewriting takes no longer than to rewrite the files too.
            with self._turns.get((pytest, runtime.key), threading.Lock):
                found = {key: self._load(key) for _, key, _ in files}
                lacking = {key: text for _, key, text in files if found[key] is None and key not in self._tried}
                if sum(map(len, lacking.values())) >= FEWEST_BYTES:
                    self._tried.update(lacking)
                    found |= self._rewrite(job, lacking)
            return {name: code for name, key, _ in files if (code := found[key])}
        return {}

    def _forecast(self, job: Job) -> set[str]:
        try:
            return set(json.loads(self._store.cache.read("imports", _forecast_key(job)) or b"[]"))
        except (ValueError, TypeError):
            return set()

    def _sources(self, job: Job, pytest: str) -> Iterator[tuple[str, str, bytes]]:
        """Each file's name, its key in the cache, and its text."""
        store, runtime = self._store, job.lock.runtime
        wheels = store.fetch(job.lock).values()
        for name in self._forecast(job):
            top, _, rest = name.partition("/")
            paths = [store.inputs.path(job.files) / rest]  # a package's tests move from there into site-packages
            if top == "site":
                paths += [wheel.files / SITE / rest for wheel in wheels if f"{SITE}/{rest}" in wheel.manifest]
            is_plain = top in ("work", "site") and not {"/", ".."}.intersection(PurePosixPath(rest).parts)
            if is_plain and (path := next(filter(Path.is_file, paths), None)):
                text = path.read_bytes()
                yield name, digest(_checksum(text), pytest, runtime.key, incell_digest()), text

    def _load(self, key: str) -> bytes | None:
        """Each is stored behind its own digest, so that a damaged one is made again."""
        checksum, _, code = (self._store.cache.read(KIND, key) or b"").partition(b"\n")
        return code if checksum == _checksum(code) else None

    def _rewrite(self, job: Job, sources: Mapping[str, bytes]) -> dict[str, bytes]:
        store = self._store
        with store.cache.temporary() as folder:
            for key, text in sources.items():
                (folder / key).write_bytes(text)
            command = ("python", "-Sc", (INCELL / "rewriter.py").read_text())
            files, image = store.inputs.add(folder), job.base_image
            # As a pure build, it needs no compilers, and Docker hands its files back soonest.
            outcome = self._execute(
                Job(step="build", pure=True, command=command, files=files, lock=job.lock, base_image=image, apt=job.apt)
            )
        if not outcome.output or outcome.shared_files_changed:
            return {}
        output = store.inputs.sealed(outcome.output)
        codes = {key: (output.files / key).read_bytes() for key in sources}
        store.cache.evict(output.path)
        for key, code in codes.items():
            store.cache.write(KIND, key, _checksum(code) + b"\n" + code)
        return codes


def _forecast_key(job: Job) -> str:
    return digest(KIND, job.script, job.command, job.arguments)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
