"""The instructions that put a scenario's files into the working folder."""

import os
from collections.abc import Mapping

from compatgrid.backends.docker.instructions import NEXT_LINE, copy, run, wrap
from compatgrid.backends.docker.quoting import for_shell
from compatgrid.dockerfiles.workload import DATA, Workload


def fill_working_folder(work: Workload) -> list[str]:
    """Returns the instructions. After them, the cell's user owns its home, its files and its data."""
    folder = work.folder
    lines = _copy_files(folder.copied_files)
    lines += [copy([name], f"./{name}") for name in folder.copied_folders]
    if folder.copied_folders:
        lines.append("RUN find . -name __pycache__ -prune -exec rm -r {} +")
    if folder.folders_to_make:
        lines.append(run(wrap("mkdir -p --", map(for_shell, folder.folders_to_make))))
    lines += [_write_file(name, text) for name, text in folder.texts.items()]
    if folder.executable:
        lines.append(run(wrap("chmod +x --", map(for_shell, folder.executable))))
    for name, target in folder.links.items():
        lines.append(f"RUN ln -s -- {for_shell(target)} {for_shell(name)}")
    data = f" {DATA}" if work.has_data else ""
    lines.append(f"RUN mkdir -p /tmp/cell/home{data} && chown -R 1001:1001 /tmp/cell{data}")
    return lines


def _copy_files(files: Mapping[str, str]) -> list[str]:
    """Returns one COPY for all the files that go into a folder under their own names, and one for each other."""
    by_destination: dict[str, list[str]] = {}
    for name, source in files.items():
        folder, file_name = os.path.split(f"./{name}")
        keeps_its_name = os.path.basename(source) == file_name
        destination = f"{folder}/" if keeps_its_name else f"./{name}"
        by_destination.setdefault(destination, []).append(source)
    return [copy(sources, destination) for destination, sources in by_destination.items()]


def _write_file(name: str, text: str) -> str:
    """Returns a RUN that writes exactly this text, with a line of the Dockerfile for each of its own."""
    file = for_shell(name)
    lines = text.removesuffix("\n").split("\n")
    commands = [NEXT_LINE.join([rf"printf >{file} '%s\n'", *map(for_shell, lines)])]
    if not text.endswith("\n"):
        commands.append(f"truncate -s -1 -- {file}")
    return run(*commands)
