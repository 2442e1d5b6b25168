"""When a recorded result may stand for a new run."""

import os
import secrets
from collections.abc import Mapping

from harness.cache import Cache
from harness.digests import digest
from harness.execute.cell_folder import Backend, incell_digest
from harness.model.cell import Cell
from harness.model.lock import Lock
from harness.pipeline.work import Work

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


def _salt(cache: Cache) -> bytes:
    with cache.guard("salt"):
        if not (salt := cache.read("salt", "salt")):
            cache.write("salt", "salt", salt := secrets.token_bytes(16))
    return salt
