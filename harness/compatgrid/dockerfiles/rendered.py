"""The Dockerfiles of `render` and `repro --minimal`. They install a cell's lock, and need no compatgrid to build."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from compatgrid.backends.docker.instructions import run, wrap
from compatgrid.backends.docker.quoting import for_comment, for_shell
from compatgrid.base.errors import Unrunnable, UsageError
from compatgrid.dockerfiles.locked_packages import locked_packages
from compatgrid.dockerfiles.stages import Image, all_stages
from compatgrid.dockerfiles.workload import workload
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.system_python import SYSTEM

HOSTS_OWN_PYTHON = "# The cell had a host's own Python. Give the stage `system` an image with that and its packages."


class MinimalDockerfile(NamedTuple):
    text: str
    is_self_contained: bool  # it copies no file of the project


def cell_dockerfile(cell: Cell, record: Record) -> str:
    """Returns the Dockerfile for `render`, with the record's lock. Raises Unrunnable if no Dockerfile can do that."""
    writer = None
    if cell.writer and record.writers_view:
        if cell.writer.device == "cuda":
            raise Unrunnable("its writer needs a GPU, which a Docker build does not have; use `compatgrid repro`")
        writer = _image(cell.writer, record.writers_view, is_writer=True)
    heading = [
        f"# Cell {for_comment(cell.id)}, rendered by compatgrid. In the matrix file's folder:",
        f"#   docker build -t cell -f THIS_FILE . && {run_command(cell, 'cell')}",
    ]
    return _joined(heading, _image(cell, record), writer)


def refusal(cell: Cell, reason: str) -> str:
    """Returns a Dockerfile whose build fails, and says why the cell has no other."""
    words = [for_shell(word) for word in for_comment(reason).split()]
    lines = [
        f"# Cell {for_comment(cell.id)}, rendered by compatgrid. It cannot be built.",
        "",
        f"FROM {DEFAULT_BASE_IMAGE}",
        run(wrap("echo >&2", words), "exit 1"),
    ]
    return "\n".join(lines) + "\n"


def minimal_dockerfile(cell: Cell, record: Record) -> MinimalDockerfile:
    """Returns the Dockerfile for `repro --minimal`. It holds small files itself, and runs only the failing test."""
    test = record.error.test if record.error else None
    try:
        _check_has_no_services(cell)
        work = workload(cell, record, inline=True, test=test)
        image = Image(cell=cell, record=record, packages=locked_packages(cell, record), work=work)
        copies_a_package = any(package.path for package in image.packages)
        copies_files = bool(work.folder.copied_files or work.folder.copied_folders)
        is_self_contained = not (copies_a_package or copies_files)
        source = "- <Dockerfile" if is_self_contained else "-f Dockerfile PROJECT_FOLDER"
        text = _joined([f"# docker build -t repro {source} && {run_command(cell)}"], image)
    except Unrunnable as error:
        raise UsageError(f"{cell.id} has no minimal Dockerfile: {error}") from None
    return MinimalDockerfile(text, is_self_contained)


def run_command(cell: Cell, image: str = "repro") -> str:
    """Returns `docker run`, with the limits that no Dockerfile can set."""
    settings = cell.settings
    words = ["docker", "run", "--rm"]
    if not settings.network:
        words += ["--network", "none"]
    if settings.memory:
        words += ["--memory", str(settings.memory)]
    if cell.device == "cuda":
        words += ["--gpus", "all"]
    for name in settings.pass_env:
        words += ["--env", name]
    return shlex.join([*words, image])


def _check_has_no_services(cell: Cell) -> None:
    if cell.services:
        raise Unrunnable("it needs `services`, which only the folder that plain `compatgrid repro` writes can start")


def _image(cell: Cell, record: Record, *, is_writer: bool = False) -> Image:
    _check_has_no_services(cell)
    work = workload(cell, record, is_writer=is_writer)
    return Image(cell=cell, record=record, packages=locked_packages(cell, record), work=work, is_writer=is_writer)


def _joined(heading: Sequence[str], image: Image, writer: Image | None = None) -> str:
    if image.cell.python == SYSTEM and image.record.backend == "local":
        heading = [*heading, HOSTS_OWN_PYTHON]
    paragraphs = [heading, *all_stages(image, writer)]
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"
