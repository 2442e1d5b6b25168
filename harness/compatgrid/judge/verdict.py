"""A status with its evidence, and the pieces from which rules make one."""

from collections.abc import Mapping
from dataclasses import dataclass

from compatgrid.base.errors import Skipped
from compatgrid.model.host import HostFacts
from compatgrid.model.record import Failure
from compatgrid.model.status import Status

LOG_CHARACTERS = 6000
MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True, kw_only=True)
class Verdict:
    status: Status
    reason: str | None = None
    error: Failure | None = None
    failures: tuple[Failure, ...] = ()
    exit: Failure | None = None
    tests: Mapping[str, str] | None = None  # each test's result
    notes: tuple[str, ...] = ()
    cause: Failure | None = None  # this field and those after it, up to `log`, are as in a record
    host_suspicions: tuple[str, ...] = ()
    beyond_card: bool = False
    stopped_early: bool = False
    log: str = ""
    kept: str | None = None
    seconds: float = 0
    host: HostFacts | None = None  # where it ran
    gpu: Mapping[str, str] | None = None  # on which card and driver, and with which CUDA
    executed: bool = False  # it is about the scenario, not about the host or the packages' metadata
    reusable: bool = False  # the same inputs should give it again


class BeyondCard(Skipped):
    """A working card, or its driver, cannot run the cell's build."""


PENDING = Verdict(status=Status.ERROR, reason="it has not run yet", reusable=True)  # until its outcome is judged


def errored(reason: str) -> Verdict:
    return Verdict(status=Status.ERROR, reason=reason)


def skipped(reason: str, *, executed: bool = False) -> Verdict:
    return Verdict(status=Status.SKIPPED, reason=reason, executed=executed)


def skip_error(verdict: Verdict, reason: str, log: str) -> Skipped:
    """Returns the exception that passes on the skip of a `setup` or a writer to the cell that needs it."""
    if verdict.beyond_card:
        return BeyondCard(reason, log=log)
    return Skipped(reason, log=log)


def failed(kind: str, message: str, phase: str | None = None, *, reusable: bool = True) -> Verdict:
    error = Failure(type=kind, message=message[:MESSAGE_CHARACTERS], phase=phase)
    return Verdict(status=Status.FAIL, error=error, executed=True, reusable=reusable)


def last_lines(log: str, count: int = 1) -> str:
    """Returns the last lines that are not blank, each cut to a length that suits a message."""
    lines = [line for line in log.splitlines() if line.strip()]
    return "\n".join(line[:300] for line in lines[-count:])
