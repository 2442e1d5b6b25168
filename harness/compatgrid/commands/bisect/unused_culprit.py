"""Asks whether a culprit's good release passes only because the scenario does not use it.

A library may ignore an optional dependency that is too old. The first release that it accepts then looks guilty,
though every release has the fault.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from compatgrid.base.errors import HarnessError, Unrunnable
from compatgrid.base.text import shorten
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.result import Bisection
from compatgrid.model.axes import is_package
from compatgrid.model.cell import Cell
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.causes import fault_of
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import Trial

MOST_WARNINGS = 3
_WARNING = re.compile(r"\b(?:\w*Warning:|WARNING\b).*")  # as `warnings`, pytest and `logging` print one


def with_use_checked(bisector: Bisector, search: Iterator[Bisection]) -> Iterator[Bisection]:
    """Yields the search's findings, and then its answer with what is known of the culprit's use."""
    for finding in search:
        yield finding
    if len(finding.culprits) != 1 or not (finding.good_cell and finding.bad_cell):
        return
    culprit = finding.culprits[0]
    if culprit.builds or not (is_package(culprit.package) and culprit.is_ordered):
        return

    cell = bisector.cell_of(finding.good_cell)
    try:
        names = _names_of(bisector, cell, culprit.package)
    except (Unrunnable, HarnessError):
        return  # the answer stands without this check
    warnings = warnings_only_in(finding.good_cell, finding.bad_cell, names)
    finding = replace(finding, warnings=warnings)
    yield finding
    if warnings or _may_be_optional(cell, names):
        yield replace(finding, passes_without=_passes_without(bisector, cell, culprit.package))


def warnings_only_in(good: Record, bad: Record, names: Collection[str]) -> tuple[str, ...]:
    """The warnings in the good side's log that have one of these names, and that the bad side's log lacks."""
    seen = {_pattern(line) for line in _WARNING.findall(bad.log)}
    found = []
    for line in _WARNING.findall(good.log):
        if _pattern(line) not in seen and re.search(_any_word(names), line, re.IGNORECASE):
            seen.add(_pattern(line))
            found.append(shorten(line.strip(), 300))
    return tuple(found[:MOST_WARNINGS])


def _pattern(warning: str) -> tuple[str, str]:
    """What is left of a warning without its numbers and paths."""
    return fault_of(Failure(type="", message=warning))


def _any_word(names: Collection[str]) -> str:
    """A regular expression for one of these names, where it is no part of a longer name or of a path."""
    return rf"(?<![\w/-])(?:{'|'.join(map(re.escape, names))})(?![\w/-])"


def _names_of(bisector: Bisector, cell: Cell, package: str) -> set[str]:
    """The package's own name, and those of its top-level modules."""
    files = bisector.runner.module_files(cell, package)
    return {package} | {re.split(r"[/.]", file)[0] for file in files}


def _may_be_optional(cell: Cell, names: Collection[str]) -> bool:
    """Whether a run without the package could pass. It is not worth one for a suite, or a script that imports it."""
    if not cell.scenario.script:
        return False
    source = (cell.scenario.root / cell.scenario.script).read_text("utf-8", errors="replace")
    return not re.search(rf"\b(?:import|from)\b.*{_any_word(names)}", source)


def _passes_without(bisector: Bisector, cell: Cell, package: str) -> bool | None:
    """None if the package cannot be left out."""
    without = pinned(cell, {package: "none"})
    try:
        bisector.runner.lock(without)
    except (Unrunnable, HarnessError):
        return None
    record = bisector.record(Trial(name=f"the good side without {package}", cell=without))
    if not record.executed:
        return None
    return record.status is Status.PASS
