"""Gives the environments of tox, nox or hatch what the workflow puts around them: servers, variables and packages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from compatgrid.commands.init.github.expressions import as_text
from compatgrid.commands.init.github.job_runs import JobRun
from compatgrid.commands.init.github.job_servers import EXTENSIONS, OTHER_SERVERS, PORTS
from compatgrid.commands.init.github.variables import VariableFilter
from compatgrid.commands.init.stated.carrying import OWN_VARIABLES
from compatgrid.commands.init.stated.environments import StatedEnvironment, StatedMatrix, StatedService
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call
from compatgrid.commands.init.stated.selection import ANY_PYTHON, PYTHON
from compatgrid.commands.init.stated.sequences import has_bearing, shown

NAMES_POSTGRESQL = re.compile(r"(?<![a-z])(postgres|postgis|psql|pg(?![a-z])|psycopg)", re.IGNORECASE)
NAMES_DATABASE = re.compile(r"(?<![a-z])(mysql|mariadb|oracle|mssql|cockroach)", re.IGNORECASE)
# Ubuntu's packages of the servers themselves, which a cell gets from elsewhere or not at all, and of Python.
NOT_FOR_CELLS = re.compile(
    rf"postgresql(?!-server-dev).*|postgis|redis.*|({OTHER_SERVERS})(-server.*)?|python[\d.]*(-.*)?"
)


def with_surroundings(matrix: StatedMatrix, jobs: Sequence[JobRun]) -> StatedMatrix:
    """Takes them from the jobs that call the tool, or else from those that run the tests without it."""
    usable = [job for job in jobs if job.is_usual and not job.left_out]
    callers = [job for job in usable if _first_run(job, matrix.tool)]
    callers = callers or [job for job in usable if any(call.runs_tests for call in job.calls)]
    environments = _with_pythons(matrix.environments, callers)
    if not callers:
        return replace(matrix, environments=[_with_named_server(environment) for environment in environments])

    def fitness(job: JobRun) -> tuple[bool, int, int]:
        served = sum(service.name in PORTS for service in job.services)
        return not lacked_server(job), served, sum(other.job == job.job for other in callers)

    job = max(callers, key=fitness)
    siblings = [other for other in callers if (other.file, other.job) == (job.file, job.job)]
    variables, lost = _variables(job, siblings, matrix)
    lost += job.lost + _steps_before(job, matrix.tool)
    if len({str(other.services) for other in siblings}) > 1:
        lost.append("the workflow's other versions of its services")

    surrounded = []
    for environment in environments:
        passed = {}
        for name, value in variables.items():
            if any(fnmatchcase(name.upper(), pattern.upper()) for pattern in environment.passes):
                passed[name] = value
        environment = replace(environment, lost=[*environment.lost, *lost])
        if "sqlite" in environment.name.lower():
            environment = with_system_of(replace(job, services=_without_databases(job.services)), environment)
        else:
            environment = with_system_of(job, replace(environment, variables={**passed, **environment.variables}))
        surrounded.append(_with_named_server(environment))
    return replace(matrix, environments=surrounded)


def with_system_of(job: JobRun, environment: StatedEnvironment) -> StatedEnvironment:
    """Adds a job's servers and Debian packages."""
    services: dict[str, StatedService] = {}
    lost = list(environment.lost)
    for service in job.services:
        if service.name not in PORTS:
            lost.append(f"the service {service.name}")
        elif services.setdefault(service.name, service) != service:
            lost.append(f"a second {service.name} server")
    if "redis-server" in job.apt:  # Ubuntu starts what it installs
        services.setdefault("redis", StatedService(name="redis"))
    # An extension that the job installs or builds beside its server.
    extensions = [name for name in EXTENSIONS if name in " ".join([*job.apt, *job.lost])]
    if extensions and "postgresql" in services:
        server = services["postgresql"]
        services["postgresql"] = replace(server, options={"conda": extensions, **server.options})
    apt = [name for name in dict.fromkeys(job.apt) if not NOT_FOR_CELLS.fullmatch(name)]
    return replace(environment, services=list(services.values()), apt=apt, lost=lost)


def lacked_server(job: JobRun) -> str | None:
    """Returns the server that a job's tests are about, if a cell cannot have it."""
    lacked = [service.name for service in job.services if service.name not in PORTS]
    named = NAMES_DATABASE.search(" ".join([job.job, *map(as_text, job.values.values())]))
    if lacked and named:
        return named[1].lower()
    if len(lacked) == len(job.services) and lacked and "sqlite" not in str(job.values):
        return lacked[0]
    return None


def _without_databases(services: Sequence[StatedService]) -> list[StatedService]:
    return [service for service in services if service.name == "redis"]


def _with_named_server(environment: StatedEnvironment) -> StatedEnvironment:
    """An environment that is named after a database needs it, wherever the project gets it from."""
    other = NAMES_DATABASE.search(environment.name)
    if other and not environment.left_out:
        return replace(environment, left_out=f"a cell cannot have {other[1].lower()}")
    has_postgresql = any(service.name == "postgresql" for service in environment.services)
    if NAMES_POSTGRESQL.search(environment.name) and not has_postgresql:
        return replace(environment, services=[*environment.services, StatedService(name="postgresql")])
    return environment


def _first_run(job: JobRun, tool: str) -> Call | None:
    """Returns the job's first call of the tool that does more than print."""
    for call in job.calls:
        if call.program[0] == tool and not {"--version", "--list", "-l", "--show"} & set(call.program):
            return call
    return None


def _with_pythons(environments: Sequence[StatedEnvironment], jobs: Sequence[JobRun]) -> list[StatedEnvironment]:
    """Where the tool takes whichever Python runs it, the workflow's matrix says which those are."""
    pythons = dict.fromkeys(job.python for job in jobs if job.values and PYTHON.fullmatch(job.python))
    names_one = any(not (one.left_out or ANY_PYTHON.fullmatch(one.python)) for one in environments)
    if names_one or len(pythons) < 2:
        return list(environments)
    placed = []
    for environment in environments:
        if environment.left_out:
            placed.append(environment)
        else:
            placed += [replace(environment, python=python) for python in pythons]
    return placed


def _variables(job: JobRun, siblings: Sequence[JobRun], matrix: StatedMatrix) -> tuple[dict[str, str], list[str]]:
    """Returns the variables with which the job runs its tests, and names those that have no one value."""

    def of(one: JobRun) -> dict[str, str]:
        call = _first_run(one, matrix.tool) or next(call for call in one.calls if call.runs_tests)
        return dict(call.variables)

    known = VariableFilter(Path(matrix.folders.root))
    alike = [of(other) for other in siblings if other.services == job.services]
    variables = {}
    lost = []
    for name, value in known.for_tests(of(job), job).items():
        if OWN_VARIABLES.fullmatch(name):  # it is about how the tool itself is installed
            continue
        is_constant = all(other.get(name) == value for other in alike)
        if UNKNOWN not in value and (is_constant or re.match(r"(postgres|redis)\S*://", value)):
            variables[name] = value
        elif known.is_read(name):
            lost.append(f"the workflow's variable {name}")
    return variables, lost


def _steps_before(job: JobRun, tool: str) -> list[str]:
    """Names what the job does to prepare for the tool."""
    first_run = _first_run(job, tool)
    if not first_run:
        return []
    earlier = job.calls[: job.calls.index(first_run)]
    return [f"the workflow's {shown(call)}" for call in earlier if has_bearing(call) and not call.installs]
