"""When a recorded result may stand for a new run."""

import os
import secrets
from collections.abc import Iterable, Mapping

from harness.backends.job import Backend, incell_digest
from harness.cache import Cache
from harness.digests import digest
from harness.locks.model import Lock
from harness.matrix.model import Cell
from harness.pipeline.ready import Ready
from harness.pipeline.verdict import Verdict
from harness.pipeline.work import Work
from harness.records.record import Record
from harness.status import Status

METHOD = 1  # raise it when the same outcome would be judged differently


def scenario_env(cell: Cell) -> dict[str, str]:
    """Of the host's variables, only those without which old numpy computes wrongly on some processors."""
    blas = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    return blas | cell.env | {"COMPATGRID_DEVICE": cell.device}


def passed_env(cell: Cell) -> dict[str, str]:
    return {name: os.environ[name] for name in cell.settings.pass_env if name in os.environ}


def inputs_digest(cell: Cell, lock: Lock, work: Work, backend: Backend, cache: Cache) -> str:
    """All that a `setup` step depends on."""
    host = backend.host(cell.settings.base_image)
    passed = passed_env(cell)
    return digest(
        [package.key for package in lock.packages],
        lock.runtime.key,
        (backend.name, host.identity, host.platform.machine),
        (work.digest, work.script, work.command, cell.settings.setup),
        scenario_env(cell),
        passed and (passed, _salt(cache)),  # salted, so that a published key cannot be used to guess a secret
    )


def reuse_key(cell: Cell, inputs: str, gpu: Mapping[str, str] | None) -> str | None:
    """None for a networked cell, whose inputs cannot be known."""
    settings = cell.settings
    limits = (float(settings.timeout), settings.memory, settings.repeat)
    return None if settings.network else digest(METHOD, inputs, limits, gpu, incell_digest())


class History:
    """The part of the results folder that a run needs, which is small even where that is large."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._verdicts: dict[str, tuple[str, str, Verdict]] = {}
        self._unrepeatable: dict[str, str] = {}  # when each cell last timed out, or the like
        self.seconds: dict[str, float] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.seconds[record.id] = max(record.seconds, self.seconds.get(record.id, 0))
        if record.status in (Status.FAIL, Status.FLAKY) and not record.key:
            self._unrepeatable[record.id] = max(record.recorded, self._unrepeatable.get(record.id, ""))
        if record.key and (record.key not in self._verdicts or record.recorded >= self._verdicts[record.key][0]):
            fields = {
                name: getattr(record, name) for name in ("status", "reason", "error", "failures", "log", "seconds")
            }
            self._verdicts[record.key] = record.recorded, record.time, Verdict(**fields, executed=True, reusable=True)

    def find(self, ready: Ready) -> tuple[str, Verdict] | None:
        """The verdict, and when it was measured. An older pass does not hide a newer timeout."""
        found = self._verdicts.get(ready.key or "")
        return found[1:] if found and found[0] > self._unrepeatable.get(ready.cell.id, "") else None


def _salt(cache: Cache) -> bytes:
    with cache.guard("salt"):
        if not (salt := cache.read("salt", "salt")):
            cache.write("salt", "salt", salt := secrets.token_bytes(16))
    return salt
