"""Keeps a secret that `setup` or a writer has saved out of what is made to be handed on."""

from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.base.text import first_few
from compatgrid.matrix.scenario_files import ignored_but_included
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.standalone.masking import Masker, secrets_of_variables
from compatgrid.standalone.written_names import WrittenNames
from compatgrid.store.store import Store

CHUNK = 8 << 20  # the data may be larger than the memory
OVERLAP = 64 << 10  # for a secret that lies across two chunks


def check_data_for_secrets(cell: Cell, job: Job, store: Store) -> None:
    """Raises UsageError if the job's data holds a secret of `pass_env`. To mask it could change the cell's result."""
    if not job.data:
        return
    names = list(job.pass_env)
    if cell.writer:
        names += cell.writer.settings.pass_env
    written = WrittenNames([store.inputs.path(job.files)])
    for name in names:
        secrets = secrets_of_variables({name: store.environ.get(name, "")})
        masker = Masker(secrets, written=written)
        if masker and any(_holds_secret(path, masker) for path in store.inputs.path(job.data).rglob("*")):
            raise UsageError(
                f"the data of {cell.id} holds the value of {name}, which would be handed on with it;"
                " have `setup` or the writer keep it out of $COMPATGRID_DATA"
            )


def _holds_secret(path: Path, masker: Masker) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        for start in range(0, path.stat().st_size, CHUNK):
            stream.seek(start)
            if masker.finds_whole(stream.read(CHUNK + OVERLAP)):
                return True
    return False


def check_files_are_public(cell: Cell) -> None:
    """Raises UsageError if the cell has a file that git ignores, and that the user has not named."""
    ignored = ignored_but_included(cell)
    if ignored:
        raise UsageError(
            f"{cell.id} gets {first_few(ignored, 3)}, which git ignores and which would be handed on with it;"
            " name that in `files` if it may be shared, or move it out of the folder"
        )
