"""Writes a cell as a folder for plain `docker build`."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from compatgrid.backends.docker import steps as dockerfiles
from compatgrid.backends.job_folder import write_job
from compatgrid.backends.shared_data import check_data_for_secrets, check_files_are_public
from compatgrid.base.destinations import write_text
from compatgrid.base.stamps import Syntax
from compatgrid.dockerfiles.rendered import run_command
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.standalone.folders import remove_tree
from compatgrid.store.store import Store

CONTENTS = ("Dockerfile", "README", "requirements.txt", "job", "large", "rest", "runtime")


def write_repro(folder: Path, cell: Cell, job: Job, store: Store) -> list[str]:
    """Writes the folder, and returns the commands that build and run it. It replaces CONTENTS, and nothing else."""
    check_files_are_public(cell)
    check_data_for_secrets(cell, job, store)
    folder.mkdir(parents=True, exist_ok=True)
    # The old contents go only once the new are whole, so that a failure leaves the folder as it was.
    draft = Path(tempfile.mkdtemp(prefix=".compatgrid-", dir=folder))
    try:
        commands = _fill(draft, cell, job, store)
        for name in CONTENTS:
            if os.path.lexists(folder / name):
                (folder / name).rename(draft / f"old-{name}")
            if (draft / name).exists():
                (draft / name).rename(folder / name)
    finally:
        remove_tree(draft)
    return commands


def _fill(folder: Path, cell: Cell, job: Job, store: Store) -> list[str]:
    """The files are copies, so that editing them cannot reach the store."""
    large, rest = dockerfiles.split_by_size(job.lock, store)
    if not job.lock.runtime.system:
        with store.cache.temporary() as linked:
            dockerfiles.write_runtime(linked, job.lock, store)
            shutil.copytree(linked / "runtime", folder / "runtime", symlinks=True)
    dockerfiles.write_large(folder, large, store, private=True)
    dockerfiles.write_rest(folder, rest, job, store, private=True)
    write_job(folder / "job", replace(job, network=False), store)  # without this host's certificates
    commands = ["docker build -t repro .", run_command(cell)]
    write_text(folder / "Dockerfile", [dockerfiles.render("folder.jinja", cell=cell)], Syntax.DOCKERFILE)
    (folder / "requirements.txt").write_text(
        f"# What large/ and rest/ hold, for Python {job.lock.runtime.python}\n{job.lock.text}\n"
    )
    (folder / "README").write_text(
        "\n".join(
            [
                "The scenario is in job/work. To run it:\n",
                *commands,
                "\nFor a shell there, add -it before `repro`, and --shell after it.\n",
            ]
        )
    )
    return commands
