"""What becomes of a cell that an executor could not run."""

import os
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatgrid.base.errors import CompatgridError, HarnessError
from compatgrid.base.redaction import redactor, secrets_of_addresses
from compatgrid.judge.preparation_rules import judge_exception
from compatgrid.judge.verdict import Verdict
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.standalone.masking import Masker, Secret
from compatgrid.store.store import Store


class CellRefused(Exception):
    """A cell cannot run, as when its requirements conflict. `record` says why, and is not written yet."""

    def __init__(self, record: Record) -> None:
        super().__init__(record.reason)
        self.record = record


def judge_error(error: Exception, cell: Cell, store: Store) -> Verdict:
    """Returns the verdict for any exception, with no secret or path of this host in it.

    A failing cell is data, never an exception: even a fault of ours costs only that cell.
    """
    verdict = judge_exception(_as_our_error(error))
    secrets = [*map(Secret, store.index.http.secrets()), *secrets_of_addresses(cell.texts_with_addresses)]
    redact = redactor(Masker(secrets))
    reason = verdict.reason
    if reason:
        reason = redact(reason)
        reason = reason.replace(str(store.cache.root.parent), "<cache>")
        reason = reason.replace(os.path.expanduser("~") + "/", "~/")
    return replace(verdict, reason=reason, log=redact(verdict.log))


def blames_host(record: Record) -> bool:
    """Whether another kind of machine might still run the cell."""
    return not record.executed and record.status in (Status.SKIPPED, Status.ERROR)


def most_telling(refusals: Sequence[Record], *, on_cluster: bool) -> Record:
    """Picks one of a cell's records from each kind of machine: a verdict, or else an error, or else a skip.

    So it is skipped only if all skip it, and then for all their reasons.
    """
    record = min(refusals, key=lambda record: (blames_host(record), record.status is Status.SKIPPED))
    if not on_cluster or record.status is not Status.SKIPPED:
        return record
    reasons = dict.fromkeys(str(refusal.reason) for refusal in refusals)
    return replace(
        record,
        reason="no worker can take it: " + ". On another, ".join(reasons),
        beyond_card=any(refusal.beyond_card for refusal in refusals),
    )


def _as_our_error(error: Exception) -> CompatgridError:
    """Gives any exception a message for the user. One that we did not foresee is reported as a bug."""
    if isinstance(error, OSError):
        return HarnessError(f"{error.strerror or type(error).__name__} (while using the cache or the scenario's files)")
    if isinstance(error, CompatgridError):
        return error
    log = ""
    for frame in traceback.extract_tb(error.__traceback__):
        log += f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}\n"
    return HarnessError(f"this is a bug in compatgrid, so please report it: {error!r}", log=log)
