"""Rules for all that comes before the scenario: resolving, building and `setup`."""

import re
from dataclasses import replace

from harness.errors import BuildFailed, CompatgridError, Conflict, HarnessError, Skipped, Unavailable
from harness.judge.environment import disk_is_full
from harness.judge.verdict import (
    KILLED,
    LOG_CHARACTERS,
    MESSAGE_CHARACTERS,
    Verdict,
    failed,
    last_lines,
)
from harness.model.job import Job
from harness.model.outcome import Outcome
from harness.model.status import Status

NO_COMPILER = re.compile(
    r"(unable to execute|command) '\S*(cc|\+\+|clang)'.*(No such file|Permission denied)"
    r"|\b(gcc|cc|g\+\+|make): (command )?not found|Unknown compiler|no Fortran compiler|No CMAKE_\w+_COMPILER"
    r"|No such file or directory: '(gcc|cc|g\+\+|c\+\+|make|cmake|git|cargo|rustc)'"
    r"|can't find Rust compiler|Rust not found|Rust package manager, is not installed|cannot execute .cc1"
)
NO_MEMORY = re.compile(r"Killed signal terminated|virtual memory exhausted|Cannot allocate memory|\bMemoryError")
NO_NETWORK = re.compile(
    r"failure in name resolution|Name or service not known|Could not resolve host|Network is unreachable"
    r"|Connection (refused|reset)|CERTIFICATE_VERIFY_FAILED|Tunnel connection failed|urlopen error|Read timed out"
    r"|HTTP Error (429|5\d\d)"
)


def judge_exception(error: CompatgridError) -> Verdict:
    """The verdict on a cell whose scenario did not run."""
    statuses: dict[type, Status] = {Conflict: Status.CONFLICT, Unavailable: Status.UNAVAILABLE, Skipped: Status.SKIPPED}
    verdict = Verdict(status=statuses.get(type(error), Status.ERROR), reason=str(error)[:MESSAGE_CHARACTERS])
    if isinstance(error, BuildFailed):
        verdict = failed("BuildFailed", str(error), "build", reusable=False)
    return replace(verdict, log=error.log[-LOG_CHARACTERS:])


def check_build(title: str, job: Job, outcome: Outcome) -> None:
    """Raises HarnessError if the host stopped the build, and BuildFailed if the source did."""
    if outcome.shared_files_changed:
        trouble = "its build tools changed as it ran; run again"
    elif not outcome.code:
        return
    elif outcome.limit or outcome.code in KILLED or NO_MEMORY.search(outcome.log):
        trouble = "it ran out of time or memory"
    elif disk_is_full(job, outcome):
        trouble = "the disk is full"
    elif found := NO_COMPILER.search(outcome.log):
        trouble = f"a compiler or build tool is missing ({found[0]}); install it, or use a base_image that has it"
    elif NO_NETWORK.search(outcome.log):
        trouble = "it could not reach the network"
    else:
        raise BuildFailed(_last_error(outcome), log=outcome.log)
    raise HarnessError(f"{title} could not be built: {trouble}")


def check_setup(outcome: Outcome) -> None:
    if outcome.code or outcome.shared_files_changed:
        cause = "it may write only to $COMPATGRID_DATA" if outcome.shared_files_changed else _last_error(outcome)
        raise HarnessError(f"setup failed: {cause}", log=outcome.log)


def _last_error(outcome: Outcome) -> str:
    """The line that best says why it failed."""
    if compiler := re.search(r"^.*\b(fatal )?error: .*$", outcome.log, re.MULTILINE):
        return compiler[0].strip()[:300]
    if outcome.exception:
        return f"{outcome.exception.type}: {outcome.exception.message}"[:300]
    return last_lines(outcome.log) or f"exit code {outcome.code}"
