"""`compatgrid doctor`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from compatgrid.base.errors import ExitCode
from compatgrid.base.text import plural, printable
from compatgrid.commands.shared import options
from compatgrid.commands.shared.printing import print_json
from compatgrid.model.status import Status

if TYPE_CHECKING:
    from compatgrid.commands.doctor.checks import Check
    from compatgrid.model.cell import Cell


def command(
    file: options.File = None,
    results: options.Results = None,
    profile: options.Profiles = None,
    where: options.Where = None,
    backend: options.Backend = options.BackendChoice.AUTO,
    require_gpu: Annotated[bool, typer.Option("--require-gpu", help="Exit 3 if no GPU can be used.")] = False,
    cluster: options.Cluster = None,
    allow_unencrypted: options.AllowUnencrypted = False,
    as_json: options.Json = False,
) -> None:
    """Say what this host can run, and how to fix what it cannot.

    Exits 3 if no run could work. It needs no matrix file.

    \b
    Examples:
      compatgrid doctor
      compatgrid doctor --profile nightly --backend docker --require-gpu
      compatgrid doctor --cluster tls://head:8786
    """
    from compatgrid.backends.choose import choose_executor
    from compatgrid.commands.doctor.checks import check_client, check_host
    from compatgrid.commands.doctor.worker_checks import check_workers
    from compatgrid.commands.shared.workplace import DEFAULT_FILE, open_project, results_folder
    from compatgrid.model.settings import DEFAULT_BASE_IMAGE
    from compatgrid.pipeline.cell_runner import CellRunner
    from compatgrid.pipeline.shards import select
    from compatgrid.store.store import open_store

    flags = options.SelectFlags(file=file, results=results, profiles=profile, where=where)
    project = open_project(None, flags) if file or profile or where or DEFAULT_FILE.exists() else None
    images = (project.base_images if project else []) or [DEFAULT_BASE_IMAGE]
    folder, workers = results_folder(file, results), {}
    runner: CellRunner | None
    with open_store() as store, ExitStack() as stack:
        if cluster is None:
            runner = CellRunner(store, executor := choose_executor(store, backend, images), folder)
            checks = check_host(store, executor, images, backend=backend, require_gpu=require_gpu)
        else:
            from compatgrid.backends.cluster.connect import open_cluster

            opening = open_cluster(store, cluster, backend, images, allow_unencrypted=allow_unencrypted, wait=5)
            found = stack.enter_context(opening)
            checks, workers["workers"] = check_workers(found.roster.everyone, images, require_gpu=require_gpu)
            checks += check_client(store)
            runner = CellRunner(store, found.first_executor(), folder, cluster=found) if found.roster.ready else None
        broken = {check.name for check in checks if check.state == "broken"}
        cells, costs = [], {}
        if project and runner and not broken & {"docker", "base image", "index", "runtimes", "cluster"}:
            cells = select(project.matrix, project.selection, runner.catalog, None)
            costs = runner.estimate(list(filter(_depends_on_host, cells)))
    used = runner.backend if runner else None
    reasons = {name: cost.reason for name, cost in costs.items() if cost.outlook in (Status.SKIPPED, Status.ERROR)}
    if as_json:
        listed = [
            {
                "id": c.id,
                "scenario": c.scenario.name,
                "device": c.device,
                "runnable": c.id not in reasons,
                "reason": reasons.get(c.id),
            }
            for c in cells
        ]
        print_json({"version": 1, "backend": used, "checks": list(map(asdict, checks)), "cells": listed, **workers})
    else:
        print(
            printable(
                "\n".join([*_check_lines(checks), *_cell_lines(cells, reasons, used if cluster is None else None)])
            )
        )
    raise typer.Exit(ExitCode.BROKEN if broken else ExitCode.OK)


def _depends_on_host(cell: "Cell") -> bool:
    return cell.device == "cuda" or bool(cell.settings.model_fields_set & {"apt", "base_image"})


def _check_lines(checks: Sequence["Check"]) -> Iterator[str]:
    for check in checks:
        yield f"{check.state:9}{check.name:12}{check.found}"
        if check.fix:
            yield f"{'':21}Fix: {check.fix}"


def _cell_lines(cells: Sequence["Cell"], reasons: dict[str, str | None], backend: str | None) -> Iterator[str]:
    """A cluster has no one back end."""
    if not cells:
        return
    devices = Counter(cell.device for cell in cells if cell.id not in reasons)
    split = f" ({', '.join(f'{count} {device}' for device, count in devices.items())})" if devices else ""
    runs = f"can run {devices.total()} of {plural(len(cells), 'cell')}{split}"
    yield f"\nThis host {runs}, on the {backend} back end." if backend else f"\nThe cluster {runs}."
    for reason, count in Counter(reasons.values()).items():
        scenarios = dict.fromkeys(cell.scenario.name for cell in cells if reasons.get(cell.id) == reason)
        yield f"It cannot run {plural(count, 'cell')} of {', '.join(scenarios)}:\n  {reason}"
