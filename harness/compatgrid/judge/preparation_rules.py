"""Rules for all that comes before the scenario: resolving, building and `setup`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from compatgrid.base.errors import (
    BuildFailed,
    CannotBuild,
    CompatgridError,
    Conflict,
    HarnessError,
    NoSystemPackage,
    SetupFailed,
    Skipped,
    Unavailable,
)
from compatgrid.judge.environment_rules import disk_is_full
from compatgrid.judge.rules import judge
from compatgrid.judge.symptoms import quote_whole
from compatgrid.judge.verdict import (
    LOG_CHARACTERS,
    MESSAGE_CHARACTERS,
    BeyondCard,
    Verdict,
    failed,
    last_lines,
    skip_error,
)
from compatgrid.model.cell import Cell
from compatgrid.model.host import HostFacts
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome, Raised
from compatgrid.model.status import Status
from compatgrid.standalone.signs import Sign
from compatgrid.standalone.symptom_patterns import KILLED, NO_COMPILER


def judge_exception(error: CompatgridError) -> Verdict:
    """Returns the verdict on a cell whose scenario did not run."""
    if isinstance(error, BuildFailed):
        verdict = failed("BuildFailed", str(error), "build", reusable=False)
    elif isinstance(error, SetupFailed):
        verdict = failed(error.kind, str(error), "setup", reusable=False)
        verdict = replace(verdict, notes=("It failed in `setup`.",))
    else:
        reason = str(error)[:MESSAGE_CHARACTERS]
        verdict = Verdict(status=_status_of(error), reason=reason, beyond_card=isinstance(error, BeyondCard))
    return replace(verdict, log=error.log[-LOG_CHARACTERS:])


def _status_of(error: CompatgridError) -> Status:
    if isinstance(error, Conflict):
        return Status.CONFLICT
    if isinstance(error, Unavailable | NoSystemPackage):
        return Status.UNAVAILABLE
    if isinstance(error, Skipped):
        return Status.SKIPPED
    return Status.ERROR


def check_image(cell: Cell, host: HostFacts) -> None:
    """Raises Skipped if the cell names an image, and the back end cannot run one."""
    if host.backend != "docker" and "base_image" in cell.settings.model_fields_set:
        raise Skipped(
            f"it sets base_image to {cell.settings.base_image}, but the {host.backend} back end cannot run images;"
            " use --backend docker"
        )


def check_apt(lacking: Sequence[str]) -> None:
    """Raises Skipped if the host lacks some of the cell's Debian packages."""
    if lacking:
        raise Skipped(
            f"`apt` lists {', '.join(lacking)}, which this host lacks;"
            f" run `apt-get install {' '.join(lacking)}`, or use --backend docker"
        )


def check_build(title: str, job: Job, outcome: Outcome) -> None:
    """Raises HarnessError if the host stopped the build, and BuildFailed if the source did."""
    if not outcome.code:
        return
    opening = f"{title} could not be built"
    if outcome.limit or outcome.code in KILLED or Sign.BUILD_OUT_OF_MEMORY in outcome.signs:
        raise HarnessError(f"{opening}: it ran out of time or memory")
    if disk_is_full(job, outcome):
        raise HarnessError(f"{opening}: the disk is full")
    if Sign.NO_COMPILER in outcome.signs:
        said = quote_whole(NO_COMPILER, outcome.log)
        way_out = "install it, or add its Debian package to `apt`"
        raise CannotBuild(f"{opening}: a compiler or build tool is missing ({said}); {way_out}")
    if Sign.NO_NETWORK in outcome.signs:
        raise CannotBuild(f"{opening}: it could not reach the network")
    raise BuildFailed(_last_error(outcome), log=outcome.log)


def check_setup(job: Job, outcome: Outcome) -> None:
    """Raises SetupFailed if the packages broke it. Any other failure, such as a download's, is an error."""
    if not outcome.code:
        return
    verdict = judge(replace(job, script=None), outcome)
    if verdict.status is Status.SKIPPED:
        raise skip_error(verdict, f"in setup: {verdict.reason}", outcome.log)
    raised = _first_own_exception(outcome)
    if verdict.error and verdict.reusable:
        if raised and (raised.phase == "import" or not raised.is_os_error):
            raise SetupFailed(raised.message, kind=raised.type, log=outcome.log)
        if verdict.error.type == "Signal":
            raise SetupFailed(verdict.error.message, kind="Signal", log=outcome.log)
    reason = f"setup failed: {verdict.reason or _last_error(outcome)}"
    raise HarnessError(" ".join([reason, *verdict.notes]), log=outcome.log)


def _first_own_exception(outcome: Outcome) -> Raised | None:
    """Returns the exception of the first process that did not merely report a child's failure."""
    for raised in (*outcome.child_exceptions, outcome.exception):
        if raised and raised.type != "CalledProcessError":
            return raised
    return None


def _last_error(outcome: Outcome) -> str:
    """Returns the line that best says why it failed."""
    if compiler := re.search(r"^.*\b(fatal )?error: .*$", outcome.log, re.MULTILINE):
        return compiler[0].strip()[:300]
    if outcome.exception:
        return f"{outcome.exception.type}: {outcome.exception.message}"[:300]
    return last_lines(outcome.log) or f"exit code {outcome.code}"
