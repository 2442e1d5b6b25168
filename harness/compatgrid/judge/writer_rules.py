"""Rules for a cell whose writer gave it no data. Nothing was read, so such a cell never fails."""

from compatgrid.base.errors import (
    BuildFailed,
    CompatgridError,
    HarnessError,
    SetupFailed,
    Unrunnable,
    WriterFailed,
)
from compatgrid.judge.rules import judge
from compatgrid.judge.verdict import Verdict, skip_error
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.status import Status

NO_DATA = "its writer gave no data: "


def check_writer(job: Job, outcome: Outcome, *, has_files: bool) -> Verdict:
    """Judges a writer as a scenario. Raises unless it passed, and left some file."""
    verdict = judge(job, outcome)
    if verdict.error:
        raise WriterFailed(f"it failed with {verdict.error}", log=outcome.log, notes=verdict.notes)
    if verdict.status is Status.SKIPPED:
        raise skip_error(verdict, str(verdict.reason), outcome.log)
    if verdict.status is not Status.PASS:
        raise HarnessError(str(verdict.reason), log=outcome.log)
    if not has_files:
        raise HarnessError(
            "it exited with code 0, but left no file in $COMPATGRID_DATA; write the data there", log=outcome.log
        )
    return verdict


def for_readers(error: CompatgridError) -> CompatgridError:
    """Turns a writer's error into its readers'. What would be its `fail` becomes their `unavailable`."""
    if not isinstance(error, Unrunnable):
        return HarnessError(f"{NO_DATA}{error}", log=error.log)
    notes = tuple(f"About its writer: {note}" for note in error.notes)
    if isinstance(error, BuildFailed):
        return WriterFailed(f"{NO_DATA}its code does not build: {error}", log=error.log, notes=notes)
    if isinstance(error, SetupFailed):
        return WriterFailed(f"{NO_DATA}its `setup` failed with {error.kind}: {error}", log=error.log)
    return type(error)(f"{NO_DATA}{error}", log=error.log, notes=notes)
