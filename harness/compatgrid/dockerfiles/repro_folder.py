"""Writes a cell as a folder for plain `docker build`."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from compatgrid.backends.docker import step_folders, steps
from compatgrid.backends.docker.quoting import for_comment
from compatgrid.backends.job_folder import write_job
from compatgrid.backends.shared_data import check_data_for_secrets, check_files_are_public
from compatgrid.base.destinations import write_text
from compatgrid.base.stamps import Syntax
from compatgrid.dockerfiles.rendered import run_command
from compatgrid.model.arguments import command_line
from compatgrid.model.cell import Cell
from compatgrid.model.job import Job
from compatgrid.model.servers import SERVERS
from compatgrid.model.system_python import SYSTEM
from compatgrid.standalone.folders import remove_tree
from compatgrid.store.store import Store

SERVER_FOLDERS = tuple(server.folder for server in SERVERS.values())
CONTENTS = ("Dockerfile", "README", "requirements.txt", "job", "large", "rest", "runtime", *SERVER_FOLDERS)
README = """The scenario is in job/work. To run it:

{commands}

For a shell there, add -it before `repro`, and --shell after it.
"""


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
    """Writes CONTENTS into an empty folder, and returns the commands that build and run it."""
    _copy_environment(folder, job, store)
    write_job(folder / "job", replace(job, network=False), store)  # without this host's certificates
    write_text(folder / "Dockerfile", [_dockerfile(cell)], Syntax.DOCKERFILE)
    heading = f"# What large/ and rest/ hold, for Python {job.lock.runtime.python}"
    (folder / "requirements.txt").write_text(f"{heading}\n{job.lock.text}\n")
    commands = ["docker build -t repro .", run_command(cell)]
    (folder / "README").write_text(README.format(commands="\n".join(commands)))
    return commands


def _copy_environment(folder: Path, job: Job, store: Store) -> None:
    """Writes the runtime and the packages. They are copies, so that editing them cannot reach the store."""
    large, rest = step_folders.split_by_size(job.lock, store)
    for runtime in (job.lock.runtime, *job.lock.servers.values()):
        if not runtime.system:
            with store.cache.temporary() as linked:
                step_folders.write_runtime(linked, runtime, store)
                shutil.copytree(linked / runtime.folder, folder / runtime.folder, symlinks=True)
    step_folders.write_large(folder, large, store, private=True)
    step_folders.write_rest(folder, rest, job, store, private=True)


def _dockerfile(cell: Cell) -> str:
    lines = [
        f"# Cell {for_comment(cell.id)}, written by `compatgrid repro`.",
        "# These are the steps that `compatgrid run` builds.",
        "",
        f"FROM {cell.settings.base_image} AS runtime",
    ]
    if cell.settings.apt:
        lines.append(steps.apt(cell.settings.apt))
    if cell.python == SYSTEM:
        lines.append(steps.SYSTEM_PYTHON)
    else:
        lines += [f"# {_runtime_title(cell)}, from conda-forge", steps.RUNTIME]
    if cell.services:
        lines += [steps.server(SERVERS[name].folder) for name in cell.services]
        lines.append(steps.start_servers_first("python3" if cell.python == SYSTEM else "/opt/runtime/bin/python"))

    lines += ["", "# `run` mounts what follows; `run --bake` builds it.", "FROM runtime AS packages"]
    lines += [f"# {axis} {for_comment(value)}" for axis, value in cell.packages.items()]
    lines += [f"# {for_comment(requirement)}" for requirement in cell.settings.requirements]
    lines += [
        f"# The rest is locked as of {cell.settings.as_of}. Large packages come first, in a layer that cells share.",
        steps.LARGE_PACKAGES,
        steps.OTHER_PACKAGES,
        f"# {for_comment(_job_title(cell))}",
        steps.JOB,
    ]
    return "\n".join(lines) + "\n"


def _runtime_title(cell: Cell) -> str:
    if "cuda" in cell.axes:
        return f"Python {cell.python} and the libraries of CUDA {cell.axes['cuda']}"
    return f"Python {cell.python}"


def _job_title(cell: Cell) -> str:
    program = cell.scenario.script or " ".join(command_line(cell.scenario.command))
    variables = [f"{name}={value}" for name, value in cell.env.items()]
    return ", ".join([program, f"on {cell.device}", *variables])
