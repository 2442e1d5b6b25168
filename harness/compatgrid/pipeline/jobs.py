"""From a cell to the job that measures it, and to the key under which its result may be reused."""

import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from compatgrid.backends.job_folder import around_digest, incell_digest
from compatgrid.backends.on_host import secrets_of
from compatgrid.backends.protocol import Executor, Watch
from compatgrid.base.digests import digest
from compatgrid.base.run_context import Once
from compatgrid.cuda.toolkit import toolkit
from compatgrid.judge.environment_rules import job_to_repeat
from compatgrid.judge.gpu_rules import check_device, choose_card
from compatgrid.judge.preparation_rules import check_apt, check_image, check_setup
from compatgrid.matrix.scenario_files import find_files
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock, Runtime
from compatgrid.model.outcome import Outcome
from compatgrid.model.record import WriterRecord
from compatgrid.model.setting_roles import Role, settings_with_role
from compatgrid.project.generated import ours_in_results
from compatgrid.resolve.cell_resolver import CellResolver
from compatgrid.results.input_digests import InputDigests
from compatgrid.standalone.masking import Masker
from compatgrid.standalone.this_host import SYSTEM_PATH
from compatgrid.store.store import Store

JUDGE_VERSION = 5  # raise it when the same outcome would be judged differently
SETUP_SECONDS = 3600
# A path starts a word, or follows a separator, a quote, `file://` or a short option such as -I.
ABSOLUTE_PATH = re.compile(r"""(?:^|[\s=:,;'"(<]|://|-[A-Za-z])(/[^/\s:,;'")][^\s:,;'")]*)""")


@dataclass(frozen=True, kw_only=True)
class FilesCopy:
    """A scenario's files as they were when the run first read them, so that an edit in mid-run changes no result."""

    digest: str
    script: str | None
    script_digest: str | None
    files_digest: str
    reports: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ResolvedCell:
    cell: Cell
    executor: Executor  # the lock and the keys hold for this one alone
    job: Job  # it lacks only the data of `setup`
    files: FilesCopy
    writer: WriterRecord | None = None
    software: str | None  # as in a record
    setup_key: str  # the digest of all that `setup` depends on
    key: str | None  # and of all that the result does. None if some of its inputs cannot be known


class JobMaker:
    """Makes the jobs for one executor."""

    def __init__(self, store: Store, executor: Executor, results: Path) -> None:
        self._store = store
        self._executor = executor
        self._ignore = (*ours_in_results(results.resolve()), store.cache.root)
        self.resolver = CellResolver(store, executor, self._ignore)
        self.input_digests = InputDigests(self._ignore)
        self._links_out: Once[bool] = Once()
        self._copies: Once[FilesCopy] = Once()

    def check_host(self, cell: Cell) -> None:
        """Raises Skipped if the executor cannot run the cell, whatever its lock."""
        check_image(cell, self._executor.host(cell.settings.base_image))
        check_apt(self._executor.lacks(cell.settings.apt))
        survey = self._executor.survey(cell.settings.base_image) if cell.device == "cuda" else None
        check_device(cell, survey)

    def fetch_python(self, cell: Cell) -> None:
        """Installs the cell's Python on this host, before its packages are known."""
        self.check_host(cell)
        catalog = self.resolver.catalog
        runtime = catalog.python(catalog.dated(cell))
        prefixes = self._store.mounted_prefixes if self._executor.name == "docker" else self._store.prefixes
        room = self._store.room
        claim = room.claim_for_runtime(runtime, prefixes)
        if runtime.packages and room.grant_if_free(claim):  # it is too early to know what may be evicted
            try:
                prefixes.on_host(runtime)
            finally:
                room.release(claim)

    def resolve(
        self, cell: Cell, lock: Lock, writer: WriterRecord | None = None, *, for_this_host: bool = True
    ) -> ResolvedCell:
        """Makes a locked cell's job and keys. `writer` says which data the cell reads."""
        cuda = _toolkit_of(cell, lock)
        files = self._files_of(cell)
        job = self._job(cell, lock, files, cuda, data=writer.output if writer else None, for_this_host=for_this_host)
        setup_key = self._setup_key(job, cell.settings.setup)
        reads_host = self._reads_host(job, cell.settings.setup)
        if reads_host:  # what `setup` made of that place serves this run alone
            setup_key = digest(setup_key, self._store.cache.owner)
        key = self._result_key(cell, job, setup_key)
        return ResolvedCell(
            cell=cell,
            executor=self._executor,
            job=job,
            files=files,
            writer=writer,
            software=self._software(job),
            setup_key=setup_key,
            key=None if job.network or reads_host else key,
        )

    def complete(self, resolved: ResolvedCell) -> Job:
        """Downloads all that the job needs, and runs the cell's `setup`."""
        job = resolved.job
        self._executor.prefetch(job)
        command = resolved.cell.settings.setup
        if not command:
            return job
        data = self._store.inputs.output_of(resolved.setup_key, lambda: self._run_setup(job, command))
        return replace(job, data=data)

    def _run_setup(self, job: Job, command: tuple[str, ...]) -> str:
        """Runs `setup`, and returns the digest of the data that it left."""
        setup = replace(job, step="setup", command=command, timeout=SETUP_SECONDS, memory=None, network=True)
        if job.device == "cuda" and not job.gpu:  # `repro`, on a host that may have no card
            setup = replace(setup, device="cpu")
        outcome = self._executor.execute(setup)
        check_setup(setup, outcome)
        return str(outcome.output)

    def _job(
        self, cell: Cell, lock: Lock, files: FilesCopy, cuda: str | None, *, data: str | None, for_this_host: bool
    ) -> Job:
        settings = cell.settings
        stub = None
        gpu: Mapping[str, str] | None = None
        if cell.device == "stub":
            stub = self.resolver.stub_driver(lock.runtime.platform, cuda)
            gpu = _stub_gpu(stub)
        elif cell.device == "cuda" and for_this_host:
            gpu = choose_card(cell, lock, cuda, self._executor.survey(settings.base_image))
        may_hold_secrets = settings.pass_env or cell.texts_with_addresses
        return Job(
            lock=self._store.inputs.add_wheels(lock),
            base_image=settings.base_image,
            apt=settings.apt,
            script=files.script,
            command=cell.scenario.command,
            arguments=cell.scenario.arguments,
            only_tests=cell.scenario.only_tests,
            files=files.digest,
            data=data,
            keep=settings.keep,
            env=cell.env | {"COMPATGRID_DEVICE": cell.device},
            pass_env=settings.pass_env,
            published=cell.scenario.published if may_hold_secrets else (),
            device=cell.device,
            gpu=gpu,
            cuda=cuda,
            cuda_axis=cell.axes.get("cuda"),
            stub_driver=stub,
            services=settings.services,
            timeout=settings.timeout,
            memory=settings.memory,
            network=settings.network,
            is_dependent=cell.scenario.is_dependent,
        )

    def _result_key(self, cell: Cell, job: Job, setup_key: str) -> str:
        """Returns a digest of all that the result depends on."""
        hardware = (job.gpu, job.cuda_axis) if job.gpu else None
        how_it_runs = settings_with_role(cell.settings.as_written(), Role.RUN)
        key = digest(JUDGE_VERSION, setup_key, how_it_runs, hardware, incell_digest(), job.arguments)
        if job.only_tests:
            key = digest(key, job.only_tests)
        if not job.published:
            return key
        masker = Masker(secrets_of(job, self._store))
        unmasked = [text for text in job.published if masker.finds(text)]
        if not unmasked:
            return key
        return digest(key, unmasked)  # an older record has masked what these entries look for

    def _files_of(self, cell: Cell) -> FilesCopy:
        """Returns the copy of the cell's files. Cells that name the same files share one."""
        chosen_by = (cell.scenario, cell.settings.files, cell.settings.files_from, cell.package_names)
        return self._copies.get(chosen_by, lambda: self._copy(cell))

    def _copy(self, cell: Cell) -> FilesCopy:
        root = self.resolver.files_root(cell)
        found = find_files(cell, self._ignore, root, self.resolver.sources.fetched_top(root))
        folder = Path(tempfile.mkdtemp(dir=self._store.cache.scratch))
        copy = found.copy_to(folder)
        return FilesCopy(
            digest=self._store.inputs.add(folder),
            script=copy.script,
            script_digest=copy.script_digest,
            files_digest=copy.files_digest,
            reports=copy.reports,
        )

    def _setup_key(self, job: Job, setup: tuple[str, ...]) -> str:
        """Returns a digest of all that the data of `setup` depends on. Any change to its form retires every result."""
        passed = {name: os.environ[name] for name in job.pass_env if name in os.environ}
        # Salted, so that a published key cannot be used to guess a secret.
        salted = (passed, self._salt()) if passed else {}
        parts: list[object] = [
            [package.build or package.key for package in job.lock.packages],
            job.lock.runtime.key,
            (job.files, job.script, job.command, setup, job.env),
            repr(self._executor.host(job.base_image)),
            salted,
            job.apt,
            self._software(job),
        ]
        if job.data:
            parts.append(job.data)
        if job.lock.torch_backend:
            parts.append(job.lock.torch_backend)
        if job.lock.servers:
            servers = [server.key for server in job.lock.servers.values()]
            parts.append((servers, job.services.model_dump_json(), around_digest()))
        return digest(*parts)

    def _software(self, job: Job) -> str | None:
        """Returns a digest of the programs and libraries that the job has, beyond those of a base image."""
        from_apt = self._executor.apt_versions(job.base_image, job.apt)
        if from_apt:
            return digest(from_apt)[:16]
        return self._executor.host(job.base_image).software[:16] or None

    def _reads_host(self, job: Job, setup: tuple[str, ...]) -> bool:
        """Whether a local job is pointed at a place on the host, which no digest covers."""
        if self._executor.name == "docker":
            return False
        if self._links_out.get(job.files, lambda: _has_link_out(self._store.inputs.path(job.files))):
            return True
        passed = [os.environ.get(name, "") for name in job.pass_env]
        return any(map(_names_host_path, [*job.command, *job.arguments, *setup, *job.env.values(), *passed]))

    def _salt(self) -> bytes:
        """Returns a secret of this cache, which is made when it is first needed."""
        cache = self._store.cache
        with cache.guard("salt"):
            salt = cache.read("salt", "salt")
            if not salt:
                salt = secrets.token_bytes(16)
                cache.write("salt", "salt", salt)
        return salt


def execute(executor: Executor, job: Job, watch: Watch | None = None) -> tuple[Job, Outcome]:
    """Runs a job, and runs it again if the rules say so. Returns the last run's job and outcome."""
    while True:
        outcome = executor.execute(job, watch)
        again = job_to_repeat(job, outcome)
        if not again:
            return job, outcome
        job = again


def _toolkit_of(cell: Cell, lock: Lock) -> str | None:
    """Returns the release of CUDA that the cell runs with."""
    chosen = toolkit(cell.device, cell.axes.get("cuda"), lock.versions)
    return cell.axes.get("cuda") if lock.runtime.system else chosen  # the system has a CUDA of its own


def _stub_gpu(stub: Runtime) -> dict[str, str]:
    """Returns what a record says of the card and driver, where a stub stands in for them."""
    driver = next(package for package in stub.packages if package["name"].startswith("cuda-driver-dev"))
    return {"card": "none", "driver": f"stub {driver['version']}"}


def _names_host_path(text: str) -> bool:
    """Whether it holds an absolute path of this host, other than a device or one of the system's programs."""
    programs = SYSTEM_PATH.split(":")
    for found in ABSOLUTE_PATH.findall(text):
        path = Path(os.path.normpath(found))
        if path.is_relative_to("/dev") or str(path) in programs or str(path.parent) in programs:
            continue
        top_folder = Path(*path.parts[:2])
        if os.path.exists(top_folder):
            return True
    return False


def _has_link_out(folder: Path) -> bool:
    """Whether a link within the folder leads to a place outside it."""
    top = os.path.realpath(folder)
    links = (path for path in folder.rglob("*") if path.is_symlink())
    return not all(Path(os.path.realpath(link)).is_relative_to(top) for link in links)
