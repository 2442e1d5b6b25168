"""Keeps a secret that `setup` or a writer has saved out of what is made to be handed on."""

import mmap
from collections.abc import Sequence
from pathlib import Path

from harness.errors import UsageError
from harness.execute.store.environment import Store
from harness.matrix.scenario_files import ignored_but_included
from harness.model.cell import Cell
from harness.model.job import Job
from harness.standalone.masking import PIECE, Secret
from harness.text import first_few


def check_data_for_secrets(cell: Cell, job: Job, store: Store) -> None:
    """Raises UsageError if the job's data holds a secret of `pass_env`. To mask it could change the cell's result."""
    names = [*job.pass_env, *(cell.writer.settings.pass_env if cell.writer else ())]
    secrets = [Secret(store.environ.get(name, ""), name) for name in names]
    # Any large file holds words and short texts by chance.
    secrets = [one for one in secrets if len(one.value) >= PIECE and not (one.is_plain or one.may_be_a_name)]
    if not (job.data and secrets):
        return
    folder = store.inputs.path(job.data)
    for path in folder.rglob("*"):
        if variable := _variable_in(path, secrets):
            raise UsageError(
                f"the data of {cell.id} holds the value of {variable}, which would be handed on with it;"
                " have `setup` or the writer keep it out of $COMPATGRID_DATA"
            )


def _variable_in(path: Path, secrets: Sequence[Secret]) -> str | None:
    if path.is_symlink() or not path.is_file() or not path.stat().st_size:
        return None
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for secret in secrets:
            if data.find(secret.value.encode(errors="surrogateescape")) >= 0:
                return secret.variable
    return None


def check_files_are_public(cell: Cell) -> None:
    """Raises UsageError if the cell has a file that git ignores, and that the user has not named."""
    ignored = ignored_but_included(cell)
    if ignored:
        raise UsageError(
            f"{cell.id} gets {first_few(ignored, 3)}, which git ignores and which would be handed on with it;"
            " name that in `files` if it may be shared, or move it out of the folder"
        )
