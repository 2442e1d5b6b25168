"""Runs jobs under coverage.py for `run --coverage`, and keeps each cell's data in the cache."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from compatgrid.backends.job_folder import around_digest
from compatgrid.backends.kept_folders import kept_folder
from compatgrid.backends.protocol import Watch
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.judge.rules import judge
from compatgrid.judge.verdict import Verdict
from compatgrid.model.coverage_data import CellCoverage, CoverageRequest
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.status import Status
from compatgrid.pipeline.jobs import ResolvedCell, execute
from compatgrid.project.coverage_settings import CoverageSettings
from compatgrid.resolve.cell_resolver import CellResolver
from compatgrid.store.store import Store
from compatgrid.store.wheels import SITE, module_files

log = logging.getLogger(__name__)
KIND = "coverage"
SLOWDOWN = 3  # how much longer than its `timeout` a job may take while it is measured


@dataclass(frozen=True, kw_only=True)
class MeasuredFile:
    name: str  # its path in site-packages or in the working folder
    digest: str  # of its content, by which it is found in the checkout
    is_installed: bool
    executed: tuple[tuple[int, ...], ...]  # as in a CellCoverage


_STORED = TypeAdapter(list[MeasuredFile])


class CoverageMeter:
    """Threads may share it."""

    def __init__(self, store: Store, settings: CoverageSettings) -> None:
        self._store = store
        self._settings = settings
        self.files: dict[str, list[MeasuredFile]] = {}  # by the id of each cell that has data
        self.failed: set[str] = set()  # the cells that did not pass while they were measured

    def recall(self, resolved: ResolvedCell) -> bool:
        """Takes the data of an earlier job with the same key. Returns whether there is some."""
        stored = self._store.cache.read(KIND, self._key(resolved))
        try:
            self.files[resolved.cell.id] = _STORED.validate_json(stored or b"")
        except ValidationError:
            return False
        return True

    def measure(
        self, resolved: ResolvedCell, job: Job, resolver: CellResolver, watch: Watch | None, *, may_count: bool
    ) -> Verdict | None:
        """Runs the job under coverage.py, and keeps its data.

        Returns the verdict if it `may_count`, and can stand for the cell. Otherwise the caller runs the job as it is.
        """
        try:
            request = self._request(job, resolver)
            measured = replace(job, coverage=request, timeout=job.timeout * SLOWDOWN)
            measured, outcome = execute(resolved.executor, measured, watch)
        except (Unrunnable, HarnessError) as error:
            log.warning("The coverage of %s cannot be measured: %s", resolved.cell.id, error)
            return None
        if outcome.coverage and not outcome.limit:
            self._keep(resolved, job, outcome.coverage)

        verdict = judge(measured, outcome)
        paused_own = outcome.coverage and outcome.coverage.paused_own  # which then fails for want of data
        if verdict.status is Status.PASS and may_count and not paused_own and _is_like_a_plain_run(job, outcome):
            note = f"It was measured by coverage.py {request.tool.versions['coverage']}, from outside its packages."
            return replace(verdict, notes=(*verdict.notes, note))
        if (outcome.suite and outcome.suite.failures) or (outcome.code and not paused_own):
            self.failed.add(resolved.cell.id)
        unwanted = kept_folder(outcome.kept)
        if unwanted:
            self._store.cache.evict(unwanted)
        return None

    def _request(self, job: Job, resolver: CellResolver) -> CoverageRequest:
        tool = self._store.inputs.add_wheels(resolver.lock_tool("coverage", job.lock.runtime))
        modules = {name.partition("/")[0] for name in self._own_modules(job)}
        settings = self._settings
        return CoverageRequest(
            tool=tool,
            modules=tuple(sorted(modules)),
            branch=settings.branch,
            concurrency=settings.concurrency,
            sigterm=settings.sigterm,
        )

    def _own_modules(self, job: Job) -> dict[str, Path]:
        """Returns the modules that the job installs from a folder or a wheel of this host, and where each is stored."""
        wheels = self._store.fetch(job.lock)
        modules: dict[str, Path] = {}
        for package in job.lock.packages:
            is_own_wheel = not package.built_from and not package.file.url
            if is_own_wheel or str(package.built_from).startswith("tree:"):
                wheel = wheels[package.name]
                modules |= {name: wheel.files / SITE / name for name in module_files(wheel) if name.endswith(".py")}
        return modules

    def _keep(self, resolved: ResolvedCell, job: Job, coverage: CellCoverage) -> None:
        installed = self._own_modules(job)
        work = self._store.inputs.path(job.files)
        files = []
        for place_and_name, executed in coverage.files.items():
            place, _, name = place_and_name.partition("/")
            path = installed.get(name) if place == "site" else work / name
            if path and path.is_file():  # or else the job itself has made it
                content = file_digest(path)
                files.append(MeasuredFile(name=name, digest=content, is_installed=place == "site", executed=executed))
        self.files[resolved.cell.id] = files
        if resolved.key:
            self._store.cache.write(KIND, self._key(resolved), _STORED.dump_json(files))

    def _key(self, resolved: ResolvedCell) -> str:
        settings = self._settings
        return digest(resolved.key, around_digest(), settings.branch, settings.concurrency, settings.sigterm)


def _is_like_a_plain_run(job: Job, outcome: Outcome) -> bool:
    """Whether a pass under coverage.py is a pass without it too.

    coverage.py imports much of the standard library, which may hide an import that a script lacks. A test runner
    does as much by itself.
    """
    return bool(outcome.suite) and not job.script and outcome.seconds <= job.timeout
