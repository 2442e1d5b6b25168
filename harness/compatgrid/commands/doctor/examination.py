"""The steps of `doctor`: check the host or the cluster, and then which of the project's cells it can run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from compatgrid.backends.choose import choose_executor
from compatgrid.commands.doctor.checks import Check, check_client, check_host
from compatgrid.commands.doctor.worker_checks import check_workers
from compatgrid.commands.shared import options
from compatgrid.commands.shared.workplace import DEFAULT_FILE, Project, open_project, results_folder
from compatgrid.model.cell import Cell
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.pipeline.shards import select
from compatgrid.store.store import open_store

# If one of these is broken, no cell can even be resolved.
NEEDED_FOR_CELLS = {"docker", "base image", "index", "runtimes", "cluster"}


@dataclass(kw_only=True)
class Examination:
    checks: list[Check]
    backend: str | None  # None for a cluster that has no usable worker
    workers: list[dict[str, Any]] | None = None  # None if no cluster was examined
    cells: Sequence[Cell] = ()
    unrunnable: dict[str, str | None] = field(default_factory=dict)  # the reason, by cell

    @property
    def broken(self) -> set[str]:
        return {check.name for check in self.checks if check.state == "broken"}

    def to_json(self) -> dict[str, Any]:
        data = {
            "version": 1,
            "backend": self.backend,
            "checks": [asdict(check) for check in self.checks],
            "cells": [self._cell_json(cell) for cell in self.cells],
        }
        if self.workers is not None:
            data["workers"] = self.workers
        return data

    def _cell_json(self, cell: Cell) -> dict[str, Any]:
        return {
            "id": cell.id,
            "scenario": cell.scenario.name,
            "device": cell.device,
            "runnable": cell.id not in self.unrunnable,
            "reason": self.unrunnable.get(cell.id),
        }


def _optional_project(flags: options.SelectFlags) -> Project | None:
    """Opens the matrix file, unless there is none and no flag asks for one."""
    if flags.file or flags.profiles or flags.where or DEFAULT_FILE.exists():
        return open_project(None, flags)
    return None


def examine_host(flags: options.SelectFlags, backend: str, *, require_gpu: bool) -> Examination:
    project = _optional_project(flags)
    images = _base_images(project)
    results = results_folder(flags.file, flags.results)
    with open_store() as store:
        executor = choose_executor(store, backend, images)
        runner = CellRunner(store, executor, results)
        checks = check_host(store, executor, images, backend=backend, require_gpu=require_gpu)
        examination = Examination(checks=checks, backend=runner.backend)
        _add_cells(examination, project, runner)
    return examination


def examine_cluster(
    flags: options.SelectFlags, backend: str, address: str, *, require_gpu: bool, allow_unencrypted: bool
) -> Examination:
    from compatgrid.backends.cluster.connect import open_cluster  # only a cluster needs Dask

    project = _optional_project(flags)
    images = _base_images(project)
    results = results_folder(flags.file, flags.results)
    with (
        open_store() as store,
        open_cluster(store, address, backend, images, allow_unencrypted=allow_unencrypted, wait=5) as cluster,
    ):
        checks, workers = check_workers(cluster.roster.everyone, images, require_gpu=require_gpu)
        examination = Examination(checks=checks + check_client(store), backend=None, workers=workers)
        if cluster.roster.ready:
            runner = CellRunner(store, cluster.first_executor(), results, cluster=cluster)
            examination.backend = runner.backend
            _add_cells(examination, project, runner)
    return examination


def _base_images(project: Project | None) -> list[str]:
    images = project.base_images if project else []
    return images or [DEFAULT_BASE_IMAGE]


def _add_cells(examination: Examination, project: Project | None, runner: CellRunner) -> None:
    """Adds the project's cells, and the reason for each that cannot run."""
    if project is None or examination.broken & NEEDED_FOR_CELLS:
        return
    examination.cells = select(project.matrix, project.selection, runner.catalog, None)
    costs = runner.estimate([cell for cell in examination.cells if _depends_on_host(cell)])
    for cell_id, cost in costs.items():
        if cost.outlook in (Status.SKIPPED, Status.ERROR):
            examination.unrunnable[cell_id] = cost.reason


def _depends_on_host(cell: Cell) -> bool:
    return cell.device == "cuda" or bool(cell.settings.model_fields_set & {"apt", "base_image"})
