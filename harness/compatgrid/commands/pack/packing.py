"""Locks cells for the target, and writes them into a bundle with all that they need."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from compatgrid.backends.bundle.archive import PartWriter, write_program
from compatgrid.backends.bundle.manifest import Manifest, PackedCell, receipt_of
from compatgrid.backends.job_folder import write_job
from compatgrid.backends.on_host import runner_timeout
from compatgrid.backends.shared_data import check_data_for_secrets, check_files_are_public
from compatgrid.base.digests import folder_digest
from compatgrid.base.redaction import secrets_of_addresses
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import printable, without_credentials
from compatgrid.cuda.fit import limits_of
from compatgrid.index.config import PROXY_VARIABLES
from compatgrid.judge.gpu_rules import gpu_builds
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock, Runtime
from compatgrid.model.record import Record, timestamp
from compatgrid.model.system_python import InstalledPackage
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.standalone.card_limits import CardLimits
from compatgrid.standalone.parts import PLACEHOLDER
from compatgrid.store.sealed import SealedFolder
from compatgrid.store.store import Store


class Packer:
    """Writes one bundle."""

    def __init__(self, store: Store, runner: CellRunner) -> None:
        self._store = store
        self._runner = runner
        self._parts = PartWriter(store.cache)
        # By cell. It is kept out of the manifest, which comes back in the outcomes.
        self._private: dict[str, dict[str, Any]] = {}

    def write(
        self, cells: Sequence[Cell], survey: Mapping[str, Any], label: str, output: Path, results: Path
    ) -> Manifest:
        """Writes the bundle, and beside the results a receipt by which `ingest` knows it."""
        packed = in_parallel(self._pack, cells, self._runner.jobs + 2)
        manifest = Manifest(
            label=label,
            packed=timestamp("microseconds"),
            target=_target(survey),
            cells={cell.record.id: cell for cell in packed},
            parts=self._parts.index(),
        )
        text = TypeAdapter(Manifest).dump_json(manifest)
        receipt = receipt_of(text, results)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        write_program(output, self._parts.files(), text, json.dumps(self._private))
        receipt.write_text(f"{label}, packed at {manifest.packed}\n")
        return manifest

    def _pack(self, cell: Cell) -> PackedCell:
        record, job = self._runner.prepare(cell)
        if job is None:
            return PackedCell(record=record)
        check_files_are_public(cell)
        check_data_for_secrets(cell, job, self._store)
        return PackedCell(
            record=record,
            job=_without_addresses(job),
            modules=tuple(sorted(self._store.modules(job.lock))),
            overlaps=self._store.overlaps(job.lock),
            launch=self._launch(record, job) | {"repeat": cell.settings.repeat, "card_limits": _card_limits(cell, job)},
        )

    def _launch(self, record: Record, job: Job) -> dict[str, Any]:
        """Adds the job's parts to the bundle, and describes how the target starts it."""
        store = self._store
        runtime = job.lock.runtime
        folders = {place: self._add(folder) for place, folder in store.folders(job).items()}
        folders["job"] = self._add_job_folder(record.id, job)
        axes = "".join(f" {axis}={value}" for axis, value in record.axes.items())
        passed = list(job.pass_env)
        if job.network:
            passed = [*PROXY_VARIABLES, *passed]
        return {
            "title": printable(record.scenario + axes),
            "runtime": self._add_runtime(runtime) if runtime.packages else None,
            "servers": {server.folder: self._add_runtime(server) for server in job.lock.servers.values()},
            "network": job.network,
            "wheels": [self._add(wheel) for wheel in store.fetch(job.lock).values()],
            "folders": folders,
            "site": f"{runtime.library}/site-packages",
            "is_script": bool(job.script),
            "device": job.device,
            "card": job.gpu["card"] if job.gpu else None,
            "apt": job.apt,
            "is_reusable": record.key is not None,
            "passed": passed,
            "secrets": job.pass_env,
            "published": job.published,
            "runner_timeout": runner_timeout(job),
        }

    def _add_job_folder(self, cell_id: str, job: Job) -> str:
        """Adds the folder that the in-cell runner reads. The job's description goes among the private parts."""
        with self._store.cache.temporary() as temporary:
            folder = temporary / "job"
            write_job(folder, replace(job, network=False), self._store)  # without this host's certificates
            description = (folder / "job.json").read_text()
            (folder / "job.json").unlink()  # so that cells share the rest
            part = self._parts.add(folder_digest(folder), lambda: folder)
        secrets = secrets_of_addresses([*job.command, *job.arguments, *job.env.values()])
        self._private[cell_id] = {"description": description, "passwords": [secret.value for secret in secrets]}
        return part

    def _add(self, folder: SealedFolder) -> str:
        return self._parts.add(folder.path.name, lambda: folder.files)

    def _add_runtime(self, runtime: Runtime) -> str:
        with self._store.cache.temporary() as temporary:

            def install() -> Path:
                self._store.prefixes.install(runtime, temporary, path=PLACEHOLDER)
                return temporary

            return self._parts.add(runtime.key, install, is_runtime=True)


def _card_limits(cell: Cell, job: Job) -> list[CardLimits]:
    """Returns what the cell needs of a card, so that the bundle can say at once whether the target's will do."""
    if job.device != "cuda":
        return []
    found = map(limits_of, gpu_builds(cell, job.lock, job.cuda))
    return [limits for limits in found if limits]


def _target(survey: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the facts of the survey that the cells were locked for."""
    python = survey["python"]
    if python:
        packages = {name: {"version": facts["version"]} for name, facts in python["packages"].items()}
        python = {"version": python["version"], "free_threaded": python["free_threaded"], "packages": packages}
    return {"machine": survey["machine"], "glibc": survey["glibc"], "python": python}


def _without_addresses(job: Job) -> Job:
    """The job as `ingest` needs it, with its addresses as a record has them."""
    return replace(
        job,
        lock=_for_judging(job.lock),
        command=tuple(map(without_credentials, job.command)),
        arguments=tuple(map(without_credentials, job.arguments)),
        env={name: without_credentials(value) for name, value in job.env.items()},
    )


def _for_judging(lock: Lock) -> Lock:
    """The lock without its addresses, and with only the versions of the system's packages."""
    packages = tuple(replace(package, file=package.file._replace(url="")) for package in lock.packages)
    system = lock.runtime.system
    if system:
        versions = {name: InstalledPackage(version=package.version) for name, package in system.packages.items()}
        system = replace(system, packages=versions)
    return replace(lock, packages=packages, runtime=replace(lock.runtime, system=system))
