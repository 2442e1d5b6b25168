"""`compatgrid doctor`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import options
from harness.cli.output import print_json
from harness.errors import ExitCode
from harness.model.status import Status
from harness.text import plural, printable

if TYPE_CHECKING:
    from harness.doctor.checks import Check
    from harness.model.cell import Cell


def command(
    file: options.File = None,
    results: options.Results = None,
    profile: options.Profiles = None,
    where: options.Where = None,
    backend: options.Backend = options.BackendChoice.AUTO,
    require_gpu: Annotated[bool, typer.Option("--require-gpu", help="Exit 3 if no GPU can be used.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say what this host can run, and how to fix what it cannot.

    Exits 3 if no run could work. It needs no matrix file.

    \b
    Examples:
      compatgrid doctor
      compatgrid doctor --profile nightly --backend docker --require-gpu
    """
    from harness.cli.project import DEFAULT_FILE, open_project, results_folder
    from harness.doctor.checks import check_host
    from harness.execute.choose import choose_executor
    from harness.execute.store.environment import open_store
    from harness.model.settings import DEFAULT_BASE_IMAGE
    from harness.pipeline.runner import CellRunner
    from harness.pipeline.shards import select

    flags = options.SelectFlags(file=file, results=results, profiles=profile, where=where)
    project = open_project(None, flags) if file or profile or where or DEFAULT_FILE.exists() else None
    images = (project.base_images if project else []) or [DEFAULT_BASE_IMAGE]
    with open_store() as store:
        executor = choose_executor(store, backend, images)
        runner = CellRunner(store, executor, results_folder(file, results))
        checks = check_host(store, executor, images, backend=backend, require_gpu=require_gpu)
        broken = {check.name for check in checks if check.state == "broken"}
        listable = project and not broken & {"docker", "base image", "index", "runtimes"}
        cells = select(project.matrix, project.selection, runner.catalog, None) if project and listable else []
        costs = runner.estimate([cell for cell in cells if cell.device == "cuda"])  # only these depend on the host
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
        print_json({"version": 1, "backend": executor.name, "checks": list(map(asdict, checks)), "cells": listed})
    else:
        print(printable("\n".join([*_check_lines(checks), *_cell_lines(cells, reasons, executor.name)])))
    raise typer.Exit(ExitCode.BROKEN if broken else ExitCode.OK)


def _check_lines(checks: Sequence["Check"]) -> Iterator[str]:
    for check in checks:
        yield f"{check.state:9}{check.name:12}{check.found}"
        if check.fix:
            yield f"{'':21}Fix: {check.fix}"


def _cell_lines(cells: Sequence["Cell"], reasons: dict[str, str | None], backend: str) -> Iterator[str]:
    if not cells:
        return
    devices = Counter(cell.device for cell in cells if cell.id not in reasons)
    split = f" ({', '.join(f'{count} {device}' for device, count in devices.items())})" if devices else ""
    yield f"\nThis host can run {devices.total()} of {plural(len(cells), 'cell')}{split}, on the {backend} back end."
    for reason, count in Counter(reasons.values()).items():
        scenarios = dict.fromkeys(cell.scenario.name for cell in cells if reasons.get(cell.id) == reason)
        yield f"It cannot run {plural(count, 'cell')} of {', '.join(scenarios)}:\n  {reason}"
