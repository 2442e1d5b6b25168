"""Makes the cell that differs from a baseline in as little as the candidate allows."""

from collections.abc import Mapping
from dataclasses import replace

from compatgrid.base.errors import Conflict, Unavailable, Unrunnable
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
    other_overrides = tuple(name for name in baseline.settings.override if name != package)

    def holding(versions: Mapping[str, str], *, force: bool) -> Cell:
        pins = [f"{name}=={version}" for name, version in versions.items()]
        override = (*other_overrides, package) if force else other_overrides
        made = cell.with_settings(constraints=(*baseline.settings.constraints, *pins), override=override)
        return with_id(made, request, baseline=record.id)

    held = _other_releases(record.installed, package)
    plain = holding(held, force=False)
    plain_error = lock_error(runner, plain)
    if not plain_error:
        return plain

    # Ignore the bounds on the package, and let go of each held package that is still in the way.
    while True:
        forced = holding(held, force=True)
        error = lock_error(runner, forced)
        in_the_way = _named_by(error, held)
        if not in_the_way:
            break
        held = {name: version for name, version in held.items() if name not in in_the_way}
    if error:  # a candidate that does not build was forbidden by no bound
        return forced if isinstance(plain_error, Conflict) else plain

    # Without the override, what is no longer held might move further, so all of it is held again.
    moved = _other_releases(runner.lock(forced).versions, package)
    plain = holding(moved, force=False)
    return forced if lock_error(runner, plain) else plain


def _other_releases(versions: Mapping[str, str], package: str) -> dict[str, str]:
    return {name: version for name, version in versions.items() if name != package and is_version(version)}


def _named_by(error: Unrunnable | None, held: Mapping[str, str]) -> set[str]:
    """The held packages that the resolver blames."""
    if not isinstance(error, Conflict | Unavailable):
        return set()
    return held.keys() & error.blamed
