"""Makes the cell that differs from a baseline in as little as the candidate allows."""

from dataclasses import replace

from compatgrid.base.errors import Conflict, Unavailable
from compatgrid.commands.downstream.dependent_suites import lock_error, with_id
from compatgrid.matrix.blocks import Downstream
from compatgrid.model.axes import is_version, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.pipeline.cell_runner import CellRunner


def candidate_cell(runner: CellRunner, request: Downstream, baseline: Cell, record: Record) -> Cell:
    """The candidate's cell, with the other packages kept at the baseline's versions where possible.

    They are kept by constraints, not by pins, so a package that the candidate no longer requires is not installed.
    Bounds on the package are ignored before any other package may move, since an older dependent proves nothing.
    """
    package = package_of(request.package)
    cell = replace(baseline, axes={**baseline.axes, request.package: request.candidate})
    held = {name: version for name, version in record.installed.items() if name != package and is_version(version)}
    plain = tuple(name for name in baseline.settings.override if name != package)

    def holding(override: tuple[str, ...]) -> Cell:
        constraints = (*baseline.settings.constraints, *(f"{name}=={version}" for name, version in held.items()))
        made = cell.with_settings(constraints=constraints, override=override)
        return with_id(made, request, baseline=record.id)

    if not (first := lock_error(runner, made := holding(plain))):
        return made
    while isinstance(reason := lock_error(runner, forced := holding((*plain, package))), Conflict | Unavailable):
        if not (named := held.keys() & reason.blamed):
            break
        held = {name: version for name, version in held.items() if name not in named}
    if reason:
        return forced if isinstance(first, Conflict) else made  # one that does not build was forbidden by no bound
    lock = runner.lock(forced)  # without the override, what is no longer held might move further
    held = {name: version for name, version in lock.versions.items() if name != package and is_version(version)}
    return forced if lock_error(runner, holding(plain)) else holding(plain)
