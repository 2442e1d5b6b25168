"""The steps of `doctor`: check the host or the cluster, and then which of the project's cells it can run."""

from collections.abc import Sequence

from compatgrid.backends.choose import choose_executor
from compatgrid.commands.doctor.checks import check_client, check_host
from compatgrid.commands.doctor.doctor_json import CellOutlook, Check, Findings
from compatgrid.commands.doctor.worker_checks import check_workers
from compatgrid.commands.shared import options
from compatgrid.commands.shared.workplace import DEFAULT_FILE, Project, open_project, results_folder
from compatgrid.model.cell import Cell
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.shares.shards import select
from compatgrid.store.store import open_store

# The checks that every cell depends on.
NEEDED_FOR_CELLS = {"docker", "base image", "index", "runtimes", "cluster"}


def _optional_project(flags: options.SelectFlags) -> Project | None:
    """Opens the matrix file, unless there is none and no flag asks for one."""
    if flags.file or flags.profiles or flags.where or DEFAULT_FILE.exists():
        return open_project(None, flags)
    return None


def examine_host(flags: options.SelectFlags, backend: str, *, require_gpu: bool) -> Findings:
    project = _optional_project(flags)
    images = _base_images(project)
    results = results_folder(flags.file, flags.results)
    with open_store() as store:
        executor = choose_executor(store, backend, images)
        runner = CellRunner(store, executor, results)
        checks = check_host(store, executor, images, backend=backend, require_gpu=require_gpu)
        return Findings(backend=runner.backend, checks=checks, cells=_outlooks(project, runner, checks))


def examine_cluster(
    flags: options.SelectFlags, backend: str, address: str, *, require_gpu: bool, allow_unencrypted: bool
) -> Findings:
    from compatgrid.backends.cluster.connect import open_cluster  # only a cluster needs Dask

    project = _optional_project(flags)
    images = _base_images(project)
    results = results_folder(flags.file, flags.results)
    with (
        open_store() as store,
        open_cluster(store, address, backend, images, allow_unencrypted=allow_unencrypted, wait=5) as cluster,
    ):
        checks, workers = check_workers(cluster.roster.everyone, images, require_gpu=require_gpu)
        checks += check_client(store)
        if not cluster.roster.ready:
            return Findings(backend=None, checks=checks, workers=workers)
        runner = CellRunner(store, cluster.first_executor(), results, cluster=cluster)
        cells = _outlooks(project, runner, checks)
        return Findings(backend=runner.backend, checks=checks, cells=cells, workers=workers)


def _base_images(project: Project | None) -> list[str]:
    if project and project.base_images:
        return project.base_images
    return [DEFAULT_BASE_IMAGE]


def _outlooks(project: Project | None, runner: CellRunner, checks: Sequence[Check]) -> list[CellOutlook]:
    """Says for each of the project's cells whether it can run. There are none if no cell can even be resolved."""
    broken = {check.name for check in checks if check.state == "broken"}
    if project is None or broken & NEEDED_FOR_CELLS:
        return []
    cells = select(project.matrix, project.selection, runner.catalog, None)
    costs = runner.estimate([cell for cell in cells if _depends_on_host(cell)])
    reasons = {name: cost.reason for name, cost in costs.items() if cost.outlook in (Status.SKIPPED, Status.ERROR)}
    outlooks = []
    for cell in cells:
        outlook = CellOutlook(
            id=cell.id,
            scenario=cell.scenario.name,
            device=cell.device,
            runnable=cell.id not in reasons,
            reason=reasons.get(cell.id),
        )
        outlooks.append(outlook)
    return outlooks


def _depends_on_host(cell: Cell) -> bool:
    return cell.device == "cuda" or bool(cell.settings.model_fields_set & {"apt", "base_image"})
