"""Shares the work of rewriting assertions, which pytest would otherwise repeat in each cell.

A clean job does it, with nothing installed but pytest, so nothing that a scenario wrote is ever shared. It takes the
texts that an earlier cell with the same Python and pytest had to rewrite, and the tests that several are about to.
"""

import hashlib
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import Once
from compatgrid.incell import assertions
from compatgrid.incell.assertions import CODE_SUFFIX, TEXT_SUFFIX
from compatgrid.incell.checkout_scan import TEST_FILE
from compatgrid.model.job import Job
from compatgrid.model.lock import Artifact, Lock
from compatgrid.model.outcome import Outcome
from compatgrid.store.job_inputs import Inputs
from compatgrid.store.sealed import SealedFolder, set_plain_modes
from compatgrid.store.wheels import SITE, Wheels

KIND = "assertions"
PROGRAM = Path(assertions.__file__)
LEAST_BYTES = 100_000  # less text is rewritten in less time than a job takes to start
ENOUGH_JOBS = 3  # fewer would not repay the clean job
MOST_GUESSED_BYTES = 2_000_000  # of a larger suite, the command may well run only a part
# An entry is one of these two, or else the code behind its own digest.
WANTED = b"wanted"
LEFT_TO_PYTEST = b"left to pytest"
CHECK_BYTES = 32


class RewrittenCode:
    """The cache has an entry for each text that a cell has rewritten, on a shelf for its Python and pytest."""

    def __init__(self, cache: Cache, inputs: Inputs, wheels: Wheels, *, refresh: bool) -> None:
        """With `refresh`, pytest does all its own rewriting."""
        self._cache = cache
        self._inputs = inputs
        self._wheels = wheels
        self._refresh = refresh
        self._texts_in: Once[dict[str, Path]] = Once()
        self._requirements: Once[list[str]] = Once()
        self._expected: Counter[tuple[str | None, str]] = Counter()  # jobs, by their shelf and their files
        self._filling: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def expect(self, job: Job) -> None:
        """Takes a hint that the job is about to run. Test files that enough jobs have are wanted without more proof."""
        if job.only_tests or job.arguments:
            return
        alike = (self._shelf(job), job.files)
        self._expected[alike] += 1
        if alike[0] and self._expected[alike] == ENOUGH_JOBS:
            tests = {text: path for text, path in self._texts(job).items() if TEST_FILE.fullmatch(path.name)}
            if _size(tests.values()) <= MOST_GUESSED_BYTES:
                self.learn(job, tests)

    def learn(self, job: Job, digests: Iterable[str]) -> None:
        """Notes that cells like this job's rewrite the texts with these digests."""
        shelf = self._shelf(job)
        if not shelf:
            return
        for text in self._texts(job).keys() & digests:
            with suppress(OSError):
                if not self._cache.read(KIND, digest(shelf, text)):
                    self._cache.write(KIND, digest(shelf, text), WANTED)

    def fill(self, job: Job, execute: Callable[[Job], Outcome]) -> None:
        """Has a clean job rewrite those of this job's texts that are wanted, if that is worth a job."""
        if job.only_tests or job.arguments:  # it would pay for more files than it imports
            return
        shelf = self._shelf(job)
        if not shelf or not self._filling[shelf].acquire(blocking=False):  # no cell waits for another
            return
        try:
            wanted = {}
            for text, path in self._texts(job).items():
                if self._cache.read(KIND, digest(shelf, text)) == WANTED:
                    wanted[text] = path
            if _size(wanted.values()) >= LEAST_BYTES:
                with suppress(HarnessError, OSError):  # it only saves time
                    self._rewrite(shelf, wanted, job, execute)
        finally:
            self._filling[shelf].release()

    def copy_to(self, folder: Path, job: Job) -> None:
        """Makes a folder with the code that there is for the job's texts."""
        shelf = self._shelf(job)
        if not shelf:
            return
        folder.mkdir()
        for text in self._texts(job):
            entry = self._cache.read(KIND, digest(shelf, text)) or b""
            code = entry[CHECK_BYTES:]
            if entry[:CHECK_BYTES] == hashlib.sha256(code).digest():
                (folder / f"{text}{CODE_SUFFIX}").write_bytes(code)
        set_plain_modes(folder)

    def _rewrite(self, shelf: str, wanted: dict[str, Path], job: Job, execute: Callable[[Job], Outcome]) -> None:
        folder = self._cache.scratch / f"{KIND}-{digest(shelf, sorted(wanted))}"  # an input stays until the run ends
        folder.mkdir()
        shutil.copyfile(PROGRAM, folder / PROGRAM.name)
        for text, path in wanted.items():
            shutil.copyfile(path, folder / f"{text}{TEXT_SUFFIX}")
        lock = Lock(runtime=job.lock.runtime, packages=self._pytest_alone(job.lock))
        clean = Job(step="build", lock=lock, base_image=job.base_image, apt=job.apt, files=self._inputs.add(folder))
        outcome = execute(replace(clean, command=("python", PROGRAM.name)))

        output = self._inputs.path(outcome.output) if outcome.output else None
        for text in wanted:
            entry = LEFT_TO_PYTEST
            if output and (output / f"{text}{CODE_SUFFIX}").is_file():
                code = (output / f"{text}{CODE_SUFFIX}").read_bytes()
                entry = hashlib.sha256(code).digest() + code
            self._cache.write(KIND, digest(shelf, text), entry)

    def _shelf(self, job: Job) -> str | None:
        """Returns a digest of all that rewritten code depends on but its text. None if the job shares no such code."""
        runtime = job.lock.runtime
        if self._refresh or job.step != "scenario" or runtime.is_layered:
            return None
        packages = self._pytest_alone(job.lock)
        if not packages:
            return None
        wheels = [package.key for package in packages]
        return digest(wheels, runtime.python, runtime.abi_flags, runtime.platform, file_digest(PROGRAM))

    def _pytest_alone(self, lock: Lock) -> tuple[Artifact, ...]:
        """Returns the lock's pytest and what that requires, if it has one."""
        locked = {package.name: package for package in lock.packages}
        found: dict[str, Artifact] = {}
        waiting = ["pytest"]
        while waiting:
            name = waiting.pop()
            if name in locked and name not in found:
                found[name] = locked[name]
                waiting += self._required_by(locked[name])
        return tuple(found.values())

    def _required_by(self, package: Artifact) -> list[str]:
        """Returns the names that a wheel requires on any platform, without its extras."""

        def read() -> list[str]:
            names: list[str] = []
            for text in _distribution(self._wheels.get([package])[0]).requires or ():
                with suppress(InvalidRequirement):
                    requirement = Requirement(text)
                    if "extra" not in str(requirement.marker):
                        names.append(canonicalize_name(requirement.name))
            return names

        return self._requirements.get(package.key, read)

    def _texts(self, job: Job) -> dict[str, Path]:
        """Returns the Python files that pytest may rewrite, by their digests: the job's own, and those of plugins."""
        texts = dict(self._texts_in.get(job.files, lambda: _python_files(self._inputs.path(job.files))))
        for wheel in self._wheels.get(job.lock.packages):
            texts |= self._plugin_texts(wheel)
        return texts

    def _plugin_texts(self, wheel: SealedFolder) -> dict[str, Path]:
        def read() -> dict[str, Path]:
            is_plugin = "[pytest11]" in (_distribution(wheel).read_text("entry_points.txt") or "")
            return _python_files(wheel.files / SITE) if is_plugin else {}

        return self._texts_in.get(wheel.path, read)


def _size(files: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in files)


def _distribution(wheel: SealedFolder) -> PathDistribution:
    site = wheel.files / SITE
    return PathDistribution(next(site.glob("*.dist-info"), site))


def _python_files(folder: Path) -> dict[str, Path]:
    paths = [path for path in folder.rglob("*.py") if path.is_file() and not path.is_symlink()]
    return {file_digest(path): path for path in paths}
