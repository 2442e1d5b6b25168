"""Finds the matrix that a project already has, and carries it over."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.commands.init.ends import Releases
from compatgrid.commands.init.github.job_runs import JobRun, calls_of, read_jobs
from compatgrid.commands.init.github.surroundings import with_surroundings
from compatgrid.commands.init.github.workflow_reader import find_workflow, read_workflows
from compatgrid.commands.init.hatch.hatch_reader import find_hatch_file, read_hatch
from compatgrid.commands.init.nox.nox_reader import find_noxfile, read_nox
from compatgrid.commands.init.stated.carrying import Carried, Carrier
from compatgrid.commands.init.stated.environments import StatedMatrix
from compatgrid.commands.init.tox.expansion import find_tox_file
from compatgrid.commands.init.tox.tox_reader import read_tox
from compatgrid.model.target import Target
from compatgrid.project.find_suite import SuiteSetup
from compatgrid.project.package import Package

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatrixReader:
    """Both functions also take the jobs of the project's workflows, which show how it uses its tools."""

    find: Callable[[Path, Sequence[JobRun]], Path | None]  # takes the project's folder, and runs nothing
    read: Callable[[Path, Package, Sequence[JobRun]], StatedMatrix]  # takes what was found; raises HarnessError


READERS = {
    "tox": MatrixReader(lambda root, _: find_tox_file(root), lambda file, *_: read_tox(file)),
    "nox": MatrixReader(lambda root, _: find_noxfile(root), read_nox),
    "hatch": MatrixReader(find_hatch_file, read_hatch),
    "workflow": MatrixReader(find_workflow, read_workflows),
}


def carry_over(
    tools: Sequence[str], package: Package, suite: SuiteSetup, supported: Sequence[Target], releases: Releases
) -> Carried:
    """Follows the first of these tools that states a test environment. If none does, there are no cells.

    A tool that a workflow calls comes before one that none does.
    """
    jobs = read_jobs(package.root) if tools else []
    notes: list[str] = []

    def note(text: str) -> None:
        log.warning("%s", text)
        notes.append(text)

    for tool in sorted(tools, key=lambda tool: not calls_of(tool, jobs)):
        file = READERS[tool].find(package.root, jobs)
        if not file and len(tools) == 1:
            raise UsageError(f"no {tool} tests were found for this project; leave out --from, or name another source")
        if not file:
            continue
        try:
            matrix = READERS[tool].read(file, package, jobs)
        except HarnessError as error:
            note(f"{tool} cannot read {file.name}, so the matrix does not follow it: {error}")
            continue
        if tool != "workflow":
            matrix = with_surroundings(matrix, jobs)
        carried = Carrier(package=package, suite=suite, matrix=matrix, supported=supported, releases=releases).carry()
        for text in carried.notes:
            note(text)
        if carried.cells:
            if tool != "workflow" and not calls_of(tool, jobs) and any(job.values and _has_tests(job) for job in jobs):
                log.info("A workflow runs the tests without %s. To follow its matrix, give --from workflow.", tool)
            return Carried(file=matrix.file, cells=carried.cells, notes=notes)
        note(f"No test environment of {matrix.file} can be carried over, so the matrix does not follow it.")
    return Carried(notes=notes)


def _has_tests(job: JobRun) -> bool:
    return any(call.runs_tests for call in job.calls)
