"""Rules for an outcome that does not count, because the cell was not what its job describes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.utils import canonicalize_name, canonicalize_version

from compatgrid.base.text import shorten
from compatgrid.incell.system_tools import PROGRAMS
from compatgrid.judge.symptoms import exception_chains, quote
from compatgrid.judge.verdict import Verdict, errored, failed, last_lines
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.standalone import symptom_patterns as symptoms
from compatgrid.standalone.signs import Sign
from compatgrid.standalone.symptom_patterns import LOW_DISK, NO_DISK

NOT_FOUND = 127  # as a shell has it


def job_to_repeat(job: Job, outcome: Outcome) -> Job | None:
    """Returns the job to run again, if any: one that found a port in use runs again, alone."""
    shares_ports = outcome.host.backend == "local" or job.network
    if shares_ports and not job.alone and Sign.PORT_IN_USE in outcome.signs:
        return replace(job, alone=True)
    return None


def disk_is_full(job: Job, outcome: Outcome) -> Verdict | None:
    floor = LOW_DISK if Sign.FULL_DISK in outcome.signs else NO_DISK
    # With no room, a process cannot leave its report either, and would seem to have ended early.
    ended_early = outcome.tests_were_cut_short or (job.script and not outcome.reached_exit)
    ended_badly = outcome.code or ended_early
    if ended_badly and outcome.free_disk is not None and outcome.free_disk < floor:
        return errored("the disk is full; free some space, for instance with `compatgrid prune`")
    return None


def network_is_down(job: Job, outcome: Outcome) -> Verdict | None:
    """Applies only if every exception is the network's. Otherwise the scenario's own server may have crashed."""
    if job.network and outcome.code and Sign.ONLY_NETWORK_ERRORS in outcome.signs:
        causes = [chain[-1] for chain in exception_chains(outcome)]
        telling = [cause for cause in causes if not cause.startswith("CalledProcessError")]
        cause = telling[0] if telling else ""
        return errored(f"it could not reach the network ({shorten(cause, 300)}); check the connection, and run again")
    return None


def network_is_off(job: Job, outcome: Outcome) -> Verdict | None:
    """Applies to a suite in which nothing failed but for want of the network, which CI would have given it."""
    is_cut_off = (outcome.host.backend == "docker" or job.lock.servers) and not job.network
    only_lacks_network = Sign.ONLY_NETWORK_ERRORS in outcome.signs and Sign.NO_WAY_OUT in outcome.signs
    if is_cut_off and only_lacks_network and outcome.suite and outcome.suite.failures and not job.is_dependent:
        test = outcome.suite.failures[0].test
        return errored(f"{test} needs the network, which the cell lacks; add `network: true`, or deselect such tests")
    return None


def service_is_missing(job: Job, outcome: Outcome) -> Verdict | None:
    """Applies to a command in which nothing failed but for want of a database, which CI would have given it."""
    missing = missing_services(job, outcome)
    if missing and outcome.code and Sign.ONLY_SERVER_ERRORS in outcome.signs and not (job.script or job.is_dependent):
        return errored(f"it needs {' and '.join(missing)}, which the cell lacks; add {services_line(job, missing)}")
    return None


def missing_services(job: Job, outcome: Outcome) -> list[str]:
    """Returns the services that the job failed to reach, and that its setting does not name."""
    signs = {"postgresql": Sign.NO_POSTGRESQL, "redis": Sign.NO_REDIS}
    return [name for name, sign in signs.items() if sign in outcome.signs and name not in job.services.by_name]


def services_line(job: Job, missing: Iterable[str]) -> str:
    return f"`services: [{', '.join(sorted({*job.services.by_name, *missing}))}]`"


def system_package_is_missing(job: Job, outcome: Outcome) -> Verdict | None:
    """Applies to a command that failed for want of git, a compiler or something else that CI images have."""
    has_failed = outcome.code or (outcome.suite and outcome.suite.failures)
    if job.is_dependent or not has_failed:
        return None
    missing = set(outcome.needed_apt)
    if outcome.missing_program in PROGRAMS and outcome.missing_program not in job.lock.versions:
        missing.add(PROGRAMS[outcome.missing_program])
    missing -= set(job.apt)
    if not missing:
        return None
    return errored(f"it needs {' and '.join(sorted(missing))}, which the cell lacks; add {apt_line(job, missing)}")


def apt_line(job: Job, missing: Iterable[str]) -> str:
    """Returns the setting `apt` with these packages too, since a second one would replace the first."""
    return f"`apt: [{', '.join(sorted({*job.apt, *missing}))}]`"


def program_is_missing(job: Job, outcome: Outcome) -> Verdict | None:
    """Gives `error` for a missing program, or `fail` if an installed package of its name may have dropped it."""
    if Sign.NOT_FOUND in outcome.signs and outcome.code == NOT_FOUND and not job.script:
        name = quote(symptoms.NOT_FOUND, last_lines(outcome.log))
        is_package = Sign.NOT_FOUND_IS_A_PACKAGE in outcome.signs
    elif outcome.missing_program:
        name = outcome.missing_program
        is_package = canonicalize_name(name) in job.lock.versions
    else:
        return None
    if is_package:
        return failed("Exit", f"exit code {NOT_FOUND}: the package {name} installs no program of that name")
    return errored(
        f"the cell has no program {name}; add its package to `with` or its file to `files`,"
        " or its Debian package to `apt`"
    )


def wrong_python(job: Job, outcome: Outcome) -> Verdict | None:
    ran = outcome.python + ("t" if outcome.free_threaded else "")
    wanted = job.lock.runtime.python + job.lock.runtime.abi_flags
    if not outcome.limit and ran != wanted:
        return errored(f"the cell ran Python {ran}, not {wanted}")
    return None


def wrong_packages(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.limit:
        return None
    found = _normalized(outcome.installed)
    wanted = _normalized(job.lock.installed)
    for name in sorted(found | wanted):
        if found.get(name) != wanted.get(name):
            return errored(
                f"the installed packages differ from the cell's lock: {name} is {found.get(name)},"
                f" not {wanted.get(name)}"
            )
    return None


def packages_were_replaced(job: Job, outcome: Outcome) -> Verdict | None:
    for name, version in sorted(outcome.changed_packages.items()):
        if name in outcome.installed:
            did = f"installed {name} {version} in place of" if version else f"removed {name}"
            return errored(
                f"the scenario {did} {outcome.installed[name]}, so it did not test the cell's versions;"
                " move what it installs to `with` or an axis"
            )
    return None


def package_is_shadowed(job: Job, outcome: Outcome) -> Verdict | None:
    if outcome.limit or not outcome.shadowed:
        return None
    name, file = min(outcome.shadowed.items())
    return errored(
        f"{name} was imported from {file}, not from the installed package; rename that file, or leave it out of `files`"
    )


def _normalized(versions: Mapping[str, str]) -> dict[str, str]:
    """Spells names and versions one way, without a local version, which torch has only in its metadata."""
    return {canonicalize_name(name): canonicalize_version(found.partition("+")[0]) for name, found in versions.items()}
