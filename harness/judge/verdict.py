"""From raw outcomes to statuses. Pure: nothing here runs anything or reads a file."""

import re
import signal
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name, canonicalize_version

from harness.errors import BuildFailed, CompatgridError, Conflict, Skipped, Unavailable
from harness.execute.junit import read_junit
from harness.execute.outcome import Outcome
from harness.model.record import Failure
from harness.model.status import Status

DECLINED = 77
NOT_FOUND = 127  # as a shell has it
KILLED = (-signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGKILL, 128 + signal.SIGTERM)  # the last two, by a shell
LOG_CHARACTERS = 6000
MESSAGE_CHARACTERS = 2000
FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")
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


@dataclass(frozen=True, kw_only=True)
class Verdict:
    status: Status
    reason: str | None = None
    error: Failure | None = None
    failures: tuple[Failure, ...] = ()
    log: str = ""
    seconds: float = 0
    executed: bool = False
    reusable: bool = False  # the same inputs should give it again


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What must be true inside the cell for its outcome to count."""

    python: str | None  # None where the environment is the user's own, and is taken as it is
    versions: Mapping[str, str]
    provided: Collection[str] = ()
    script: bool
    junit: bool = False  # its command names $COMPATGRID_JUNIT
    timeout: float
    memory: int | None


def settled(error: CompatgridError) -> Verdict:
    """The verdict on a cell whose scenario did not run, or whose outcome does not count."""
    log = error.log[-LOG_CHARACTERS:]
    if isinstance(error, BuildFailed):
        failure = Failure(type="BuildFailed", message=str(error), phase="build")
        return Verdict(status=Status.FAIL, error=failure, log=log, executed=True)
    statuses: dict[type, Status] = {Conflict: Status.CONFLICT, Unavailable: Status.UNAVAILABLE, Skipped: Status.SKIPPED}
    return Verdict(status=statuses.get(type(error), Status.ERROR), reason=str(error)[:MESSAGE_CHARACTERS], log=log)


def judge(outcome: Outcome, expected: Expected) -> Verdict:
    ran = Verdict(status=Status.PASS, log=outcome.log[-LOG_CHARACTERS:], seconds=outcome.seconds, executed=True)
    if doubt := _doubt(outcome, expected):
        return replace(ran, status=Status.ERROR, reason=doubt, executed=False)
    if declined := _declined(outcome, expected):
        return replace(ran, status=Status.SKIPPED, reason=declined)
    if not (failures := _failures(outcome, expected)):
        return replace(ran, reusable=True)
    # A limit, or a kill from outside, depends on what else the host was doing.
    repeatable = not outcome.limit and outcome.code not in KILLED and failures[0].type != "MemoryError"
    tests = failures if failures[0].test else ()
    return replace(ran, status=Status.FAIL, error=failures[0], failures=tests, reusable=repeatable)


def combine(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict for runs with identical inputs."""
    if broken := next((verdict for verdict in verdicts if not verdict.executed), None):
        return broken
    worst = next((verdict for verdict in verdicts if verdict.error), verdicts[-1])
    worst = replace(worst, reusable=all(verdict.reusable for verdict in verdicts))
    endings = [
        verdict.error.type if verdict.status is Status.FAIL and verdict.error else verdict.status
        for verdict in verdicts
    ]
    if len(set(endings)) == 1:
        return worst
    counts = ", ".join(f"{endings.count(ending)} {ending}" for ending in dict.fromkeys(endings))
    return replace(worst, status=Status.FLAKY, reason=f"runs with identical inputs disagreed: {counts}")


def wanted_to_write(outcome: Outcome) -> bool:
    """Whether it may have failed only because its packages are read-only, as they would not be for a user."""
    pattern = r"(Read-only file system|Permission denied|attempt to write a readonly)[^\n]*/opt/(cell|data)/"
    return outcome.code != 0 and bool(re.search(pattern, outcome.log))


def host_trouble_in_build(outcome: Outcome) -> str | None:
    if outcome.tainted:
        return "its build tools changed as it ran; run again"
    if not outcome.code:
        return None
    if outcome.limit or outcome.code in KILLED or NO_MEMORY.search(outcome.log):
        return "it ran out of time or memory"
    if _disk_is_full(outcome):
        return "the disk is full"
    if found := NO_COMPILER.search(outcome.log):
        return f"a compiler or build tool is missing ({found[0]}); install it, or use a base_image that has it"
    return "it could not reach the network" if NO_NETWORK.search(outcome.log) else None


def last_error(outcome: Outcome) -> str:
    """The line that best says why a build or a setup step failed."""
    if compiler := re.search(r"^.*\b(fatal )?error: .*$", outcome.log, re.MULTILINE):
        return compiler[0].strip()[:300]
    if outcome.error:
        return f"{outcome.error['type']}: {outcome.error['message']}"[:300]
    return _last_lines(outcome.log, 1) or f"exit code {outcome.code}"


def _doubt(outcome: Outcome, expected: Expected) -> str | None:
    if outcome.tainted:
        return "files that cells share changed while it ran"
    if outcome.code and _disk_is_full(outcome):
        return "the disk is full; free some, for instance with `compatgrid prune`"
    if (
        outcome.code == NOT_FOUND
        and not expected.script
        and (last := _last_lines(outcome.log, 1)).endswith("not found")
    ):
        return f"{last}; add its package to `with`, or its file to `files`"
    if outcome.limit or expected.python is None:
        return None
    if outcome.python != expected.python:
        return f"the cell ran Python {outcome.python}, not {expected.python}"
    found, wanted = _spelled(outcome.installed), _spelled(expected.versions)
    if wrong := sorted(name for name in found.keys() | wanted.keys() if found.get(name) != wanted.get(name)):
        return f"the cell does not hold its lock: {wrong[0]} is {found.get(wrong[0])}, not {wanted.get(wrong[0])}"
    if shadowed := sorted(name for name in outcome.outside if name in expected.provided):
        return f"{shadowed[0]} was imported from {outcome.outside[shadowed[0]]}, not from the installed package"
    return None


def _disk_is_full(outcome: Outcome) -> bool:
    return bool(FULL_DISK.search(outcome.log)) or (outcome.free_disk is not None and outcome.free_disk < 2**20)


def _spelled(versions: Mapping[str, str]) -> dict[str, str]:
    """Wheels such as torch's have a local version in their metadata that their file's name lacks."""
    return {
        canonicalize_name(name): canonicalize_version(version.partition("+")[0]) for name, version in versions.items()
    }


def _declined(outcome: Outcome, expected: Expected) -> str | None:
    if outcome.limit:
        return None
    # A test runner keeps the last exception that it handled, so a command's counts only if it was printed last.
    unhandled = expected.script or re.match(r"[\w.]*SkipTest\b", _last_lines(outcome.log, 1))
    if outcome.code == 1 and outcome.error and outcome.error["declined"] and unhandled:
        return str(outcome.error["message"]) or "the scenario declined"
    if outcome.code == DECLINED:
        return _last_lines(outcome.log, 1) or "the scenario declined"
    suite = read_junit(outcome.junit) if outcome.junit and outcome.code in (0, 5) else None
    return "every test was skipped" if suite and 0 < suite.tests == suite.skipped else None


def _failures(outcome: Outcome, expected: Expected) -> tuple[Failure, ...]:
    if outcome.limit == "timeout":
        return (Failure(type="Timeout", message=f"still running after {expected.timeout:g} s"),)
    if outcome.limit:
        return (
            Failure(type="OutOfMemory", message=f"used more than its {(expected.memory or 0) / 2**20:g} MiB of memory"),
        )
    if outcome.code < 0:
        return (Failure(type="Signal", message=_signal(-outcome.code)),)
    if outcome.code == 1 and outcome.error and (expected.script or outcome.before):
        error = outcome.error
        return (Failure(type=error["type"], message=error["message"][:MESSAGE_CHARACTERS], phase=error["phase"]),)
    if expected.script:
        if outcome.code:
            return (_exit(f"exit code {outcome.code}: {_last_lines(outcome.log, 1)}".removesuffix(": ")),)
        return () if outcome.witnessed else (_exit("exit code 0, but from native code, before the script's end"),)
    return _command_failures(outcome, expected)


def _command_failures(outcome: Outcome, expected: Expected) -> tuple[Failure, ...]:
    suite = read_junit(outcome.junit) if outcome.junit is not None else None
    ended = _exit(f"exit code {outcome.code}\n{_last_lines(outcome.log, 5)}".strip())
    if suite and suite.failures:
        return suite.failures + ((ended,) if outcome.code > 2 else ())  # beyond 2, the test runner itself broke
    if outcome.code:
        return (ended,)
    if outcome.junit is None and expected.junit:
        return (_exit("exit code 0, but it ended before it wrote its JUnit file"),)
    if outcome.junit is not None and suite is None:
        return (_exit("exit code 0, but its JUnit file is not XML"),)
    if (suite and not suite.tests) or re.search(r"^Ran 0 tests in|^=* ?no tests ran in", outcome.log, re.MULTILINE):
        return (_exit("exit code 0, but no test was collected"),)
    return ()


def _exit(message: str) -> Failure:
    return Failure(type="Exit", message=message[:MESSAGE_CHARACTERS])


def _signal(number: int) -> str:
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return f"killed by {name} ({signal.strsignal(number)})"


def _last_lines(log: str, count: int) -> str:
    return "\n".join(line[:300] for line in [line for line in log.splitlines() if line.strip()][-count:])
