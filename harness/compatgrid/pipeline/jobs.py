"""From a cell to the job that measures it, and to the key under which its result may be reused."""

import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from compatgrid.backends.job_folder import incell_digest
from compatgrid.backends.on_host import secrets_of
from compatgrid.backends.protocol import Executor
from compatgrid.base.digests import digest
from compatgrid.base.run_context import Once
from compatgrid.cuda.toolkit import toolkit
from compatgrid.judge.gpu_rules import check_device, choose_card
from compatgrid.judge.preparation_rules import check_apt, check_image, check_setup
from compatgrid.matrix.scenario_files import find_files
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock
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
    def __init__(self, store: Store, executor: Executor, results: Path) -> None:
        self._store, self._executor = store, executor
        self._ignore = (*ours_in_results(results.resolve()), store.cache.root)
        self.resolver = CellResolver(store, executor, self._ignore)
        self.input_digests = InputDigests(self._ignore)
        self._links_out: Once[bool] = Once()
        self._copies: Once[FilesCopy] = Once()

    def check_host(self, cell: Cell) -> None:
        """Raises Skipped if the executor cannot run the cell, whatever its lock."""
        check_image(cell, self._executor.host(cell.settings.base_image))
        check_apt(self._executor.lacks(cell.settings.apt))
        check_device(cell, self._executor.survey(cell.settings.base_image) if cell.device == "cuda" else None)

    def fetch_python(self, cell: Cell) -> None:
        """Installs the cell's Python on this host, before its packages are known."""
        self.check_host(cell)
        if (runtime := self.resolver.catalog.python(self.resolver.catalog.dated(cell))).packages:
            (self._store.mounted_prefixes if self._executor.name == "docker" else self._store.prefixes).on_host(runtime)

    def resolve(
        self, cell: Cell, lock: Lock, writer: WriterRecord | None = None, *, for_this_host: bool = True
    ) -> ResolvedCell:
        """`writer` says which data the cell reads."""
        data = writer.output if writer else None
        settings, cuda = cell.settings, toolkit(cell.device, cell.axes.get("cuda"), lock.versions)
        cuda = cell.axes.get("cuda") if lock.runtime.system else cuda  # the system has a CUDA of its own
        files = self._copies.get(
            (cell.scenario, settings.files, settings.files_from, cell.package_names), lambda: self._copy(cell)
        )
        stub = None
        gpu: Mapping[str, str] | None = None
        if cell.device == "stub":
            stub = self.resolver.stub_driver(lock.runtime.platform, cuda)
            version = next(p["version"] for p in stub.packages if p["name"].startswith("cuda-driver-dev"))
            gpu = {"card": "none", "driver": f"stub {version}"}
        elif cell.device == "cuda" and for_this_host:
            gpu = choose_card(cell, lock, cuda, self._executor.survey(settings.base_image))
        job = Job(
            lock=self._store.inputs.add_wheels(lock),
            script=files.script,
            command=cell.scenario.command,
            arguments=cell.scenario.arguments,
            files=files.digest,
            data=data,
            env=cell.env | {"COMPATGRID_DEVICE": cell.device},
            device=cell.device,
            gpu=gpu,
            cuda=cuda,
            cuda_axis=cell.axes.get("cuda"),
            stub_driver=stub,
            apt=settings.apt,
            keep=settings.keep,
            published=cell.scenario.published if settings.pass_env or cell.texts_with_addresses else (),
            **{name: getattr(settings, name) for name in ("base_image", "pass_env", "timeout", "memory", "network")},
        )
        setup_key = self._setup_key(job, settings.setup)
        reads_host = self._reads_host(job, settings.setup)
        if reads_host:  # what `setup` made of that place serves this run alone
            setup_key = digest(setup_key, self._store.cache.owner)
        hardware = gpu and (gpu, job.cuda_axis)
        how_it_runs = settings_with_role(settings.as_written(), Role.RUN)
        key = digest(JUDGE_VERSION, setup_key, how_it_runs, hardware, incell_digest(), job.arguments)
        masker = Masker(secrets_of(job, self._store)) if job.published else None
        if masker and (unmasked := list(filter(masker.finds, job.published))):
            key = digest(key, unmasked)  # an older record has masked what these entries look for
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
        job, command = resolved.job, resolved.cell.settings.setup
        self._executor.prefetch(job)

        def set_up() -> str:
            setup = replace(job, step="setup", command=command, timeout=SETUP_SECONDS, memory=None, network=True)
            if job.device == "cuda" and not job.gpu:  # `repro`, on a host that may have no card
                setup = replace(setup, device="cpu")
            check_setup(setup, outcome := self._executor.execute(setup))
            return str(outcome.output)

        return replace(job, data=self._store.inputs.output_of(resolved.setup_key, set_up)) if command else job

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
        passed = {name: os.environ[name] for name in job.pass_env if name in os.environ}
        return digest(
            [package.build or package.key for package in job.lock.packages],
            job.lock.runtime.key,
            (job.files, job.script, job.command, setup, job.env),
            repr(self._executor.host(job.base_image)),
            passed and (passed, self._salt()),  # salted, so that a published key cannot be used to guess a secret
            job.apt,
            self._software(job),
            *filter(None, [job.data]),
        )

    def _software(self, job: Job) -> str | None:
        """A digest of the programs and libraries that the job has, beyond those of a base image."""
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
        cache = self._store.cache
        with cache.guard("salt"):
            if not (salt := cache.read("salt", "salt")):
                cache.write("salt", "salt", salt := secrets.token_bytes(16))
        return salt


def _names_host_path(text: str) -> bool:
    """Whether it holds an absolute path of this host, other than a device or one of the system's programs."""
    programs = SYSTEM_PATH.split(":")
    for found in ABSOLUTE_PATH.findall(text):
        path = Path(os.path.normpath(found))
        if path.is_relative_to("/dev") or str(path) in programs or str(path.parent) in programs:
            continue
        if os.path.exists(Path(*path.parts[:2])):
            return True
    return False


def _has_link_out(folder: Path) -> bool:
    """Whether a link within the folder leads to a place outside it."""
    top = os.path.realpath(folder)
    links = (path for path in folder.rglob("*") if path.is_symlink())
    return not all(Path(os.path.realpath(link)).is_relative_to(top) for link in links)
