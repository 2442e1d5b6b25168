"""Makes environments of the jobs that run a project's tests themselves, without tox, nox or hatch."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.commands.init.github.expressions import as_text
from compatgrid.commands.init.github.job_runs import OTHER_SYSTEM, RUNNER_FOLDER, JobRun
from compatgrid.commands.init.github.surroundings import lacked_server, with_system_of
from compatgrid.commands.init.github.variables import VariableFilter
from compatgrid.commands.init.stated.environments import StatedEnvironment, StatedMatrix, ToolFolders
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call
from compatgrid.commands.init.stated.selection import NOT_TESTS
from compatgrid.commands.init.stated.sequences import environments_of
from compatgrid.project.package import Package

OTHER_JOBS = re.compile(rf"{NOT_TESTS.pattern}|.*(bench|codspeed|publish|deploy|downstream|fuzz).*", re.IGNORECASE)
CHOOSES_DATABASE = re.compile(r"([\w.]+[._])?(?P<name>mysql|mariadb|oracle|mssql)((\+\w+)?://.*)?")
TOOLS = ("tox", "nox", "hatch")


def find_workflow(root: Path, jobs: Sequence[JobRun]) -> Path | None:
    """Returns the first workflow that has tests to follow, or tests that cannot be followed."""
    for job in _test_jobs(root.resolve(), jobs) or _unfollowed_jobs(jobs):
        return Path(job.file)
    return None


def read_workflows(file: Path, package: Package, jobs: Sequence[JobRun]) -> StatedMatrix:
    root = package.root.resolve()
    folders = ToolFolders(root=str(root), scratch=RUNNER_FOLDER)
    variables = VariableFilter(root)
    test_jobs = _test_jobs(root, jobs)
    has_matrix = any(job.values for job in test_jobs)
    environments = []
    # The scenario `tests` is that of the largest matrix.
    for job in sorted(test_jobs, key=lambda one: -sum(_is_same_job(one, other) for other in test_jobs)):
        calls = []
        for call in job.calls:
            if not call.runs_tests or _is_within(root, call):
                calls.append(replace(call, variables=variables.for_tests(call.variables, job)))
        base = StatedEnvironment(
            name=_name(job),
            suite=job.job,
            python=job.python if has_matrix else "",
            lost=[*filter(None, [job.unknown_matrix]), *job.lost],
            left_out=_why_left_out(job, test_jobs),
        )
        environments += environments_of(with_system_of(job, base), calls, folders, keeps_scripts=False)
    environments = _without_other_databases(environments)
    for job in _unfollowed_jobs(jobs):
        reason = job.left_out if job.is_unreadable else "no command that runs tests was found in it"
        environments.append(StatedEnvironment(name=job.job, left_out=reason))

    files = [job.file for job in test_jobs if not _why_left_out(job, test_jobs)] or [str(file)]
    named = " and ".join(dict.fromkeys(files))
    return StatedMatrix(tool="the workflow", file=named, folders=folders, environments=environments)


def _without_other_databases(environments: Sequence[StatedEnvironment]) -> list[StatedEnvironment]:
    """Leaves out each run of tests that a variable turns to a database which a cell cannot have, unless all are."""

    def database_of(environment: StatedEnvironment) -> str | None:
        for value in environment.variables.values():
            found = CHOOSES_DATABASE.fullmatch(value)
            if found:
                return found["name"]
        return None

    if all(database_of(environment) for environment in environments if not environment.left_out):
        return list(environments)
    sorted_out = []
    for environment in environments:
        database = database_of(environment)
        if database and not environment.left_out:
            name = f"{environment.suite} with {database}"
            environment = replace(environment, name=name, left_out=f"a cell cannot have {database}")
        sorted_out.append(environment)
    return sorted_out


def _test_jobs(root: Path, jobs: Sequence[JobRun]) -> list[JobRun]:
    """Returns the jobs that test this project: those that run for each change, if there are any."""
    found = []
    for job in jobs:
        if any(call.runs_tests and _is_within(root, call) for call in job.calls):
            found.append(job)
    return [job for job in found if job.is_usual] or found


def _unfollowed_jobs(jobs: Sequence[JobRun]) -> list[JobRun]:
    """Returns the jobs that look like tests on several Pythons, and in which no tests were found."""
    found = []
    for job in jobs:
        is_followed = any(call.runs_tests or call.program[0] in TOOLS for call in job.calls)
        looks_like_tests = job.is_usual and job.python and job.values and "test" in job.job.lower()
        if job.is_unreadable or (looks_like_tests and not is_followed and not job.left_out):
            found.append(job)
    return found


def _is_within(root: Path, call: Call) -> bool:
    return UNKNOWN in call.folder or Path(call.folder).is_relative_to(root) or not os.path.isdir(call.folder)


def _is_same_job(one: JobRun, other: JobRun) -> bool:
    return (one.file, one.job) == (other.file, other.job) and not other.left_out


def _name(job: JobRun) -> str:
    """Names a job as GitHub does. Those for other systems are many, and share one name."""
    values = [as_text(value) for value in job.values.values() if not isinstance(value, dict | list)]
    if job.left_out == "not for Linux":
        return job.job if OTHER_SYSTEM.search(job.job) else f"{job.job} on Windows or macOS"
    return f"{job.job} ({', '.join(filter(None, values))})" if values else job.job


def _why_left_out(job: JobRun, test_jobs: Sequence[JobRun]) -> str:
    if job.left_out:
        return job.left_out
    if OTHER_JOBS.fullmatch(job.job) or OTHER_JOBS.fullmatch(Path(job.file).stem):
        others = [other for other in test_jobs if other.job != job.job or other.file != job.file]
        if others:
            return "not the usual tests"
    server = lacked_server(job)
    if server and not all(lacked_server(other) for other in test_jobs if not other.left_out):
        return f"a cell cannot have {server}"
    return ""
