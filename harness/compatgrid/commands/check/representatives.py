"""Thins out a scenario's records. Nightly runs repeat each cell with new versions of packages that do not matter."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from compatgrid.commands.check.compare import tested_packages
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.hits import blamed
from compatgrid.model.axes import family
from compatgrid.model.record import Record
from compatgrid.rules.findings import Finding


def representatives(cells: Sequence[Record], findings: Sequence[Finding], environment: Environment) -> list[Record]:
    """Of the records of a cell that agree in their result and in every version that matters, keeps one.

    That is the one which shares the most other versions with the environment, and then the last.
    """
    names = sorted(_names_that_matter(cells, findings))
    best: dict[object, tuple[int, Record]] = {}
    for cell in cells:
        versions = cell.versions
        key = (cell.id, cell.status, cell.forced, cell.all_failures, tuple(map(versions.get, names)))
        shared = len(cell.installed.items() & environment.installed.items())
        if key not in best or shared >= best[key][0]:
            best[key] = (shared, cell)
    return [cell for _, cell in best.values()]


def with_only(finding: Finding, kept: Collection[int]) -> Finding:
    """Returns the finding with only those records whose `id()` is kept. Its rules stay as they are."""
    cause = finding.cause
    positions = [position for position, record in enumerate(cause.records) if id(record) in kept]
    cause = replace(
        cause,
        records=tuple(cause.records[position] for position in positions),
        failures=tuple(cause.failures[position] for position in positions),
    )
    return replace(finding, cause=cause, passing=tuple(cell for cell in finding.passing if id(cell) in kept))


def _names_that_matter(cells: Sequence[Record], findings: Sequence[Finding]) -> set[str]:
    names = {"python", *blamed(*findings)}
    for finding in findings:
        names.update(condition.name for condition in finding.cause.entry.where)
        if finding.among_failures:
            names.update(*(rule.names for rule in finding.among_failures.best_rules))
    for cell in {cell.id: cell for cell in cells}.values():
        names |= tested_packages(cell)
        names.update(name for name in cell.installed if family(name) != name)  # such as cupy-cuda12x
    return names
