"""What a Dockerfile that stands alone runs: the working folder, the variables and the command."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from compatgrid.base.errors import Unrunnable
from compatgrid.base.text import private_parts, without_credentials
from compatgrid.dockerfiles.checkouts import script_to_run
from compatgrid.dockerfiles.narrow_to_test import narrow_to
from compatgrid.matrix.scenario_files import ScenarioFiles, find_files, ignored_but_included
from compatgrid.model.arguments import command_line
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.project.trees import is_folder, walk

MOST_INLINE_BYTES = 12 * 1024  # even with every byte escaped, a line stays within Docker's limit of 64 kB
ACTIVATE = ("bash", "-c", 'for s in /opt/runtime/etc/conda/activate.d/*.sh; do [ -f $s ] && . $s; done; exec "$@"', "-")
DATA = "/opt/data"
JUNIT = "/tmp/cell/junit.xml"
OUR_VARIABLE = re.compile(r"\$(COMPATGRID_[A-Z]+)|\$\{(COMPATGRID_[A-Z]+)\}")


class OutsideProject(Unrunnable):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is outside the matrix file's folder, where a Docker build cannot reach it;"
            " use `repro` without --minimal"
        )


@dataclass(frozen=True, kw_only=True)
class WorkingFolder:
    """Everything is named by its path in the working folder. The files are either copied or held as texts."""

    files: Sequence[str]
    script: str | None
    copied_files: Mapping[str, str]  # with their paths in the project
    copied_folders: Sequence[str]  # these have the same paths there
    texts: Mapping[str, str]
    executable: Sequence[str]  # those of `texts` that are programs
    folders_to_make: Sequence[str]
    links: Mapping[str, str]  # with their targets; only those that no copied folder holds


@dataclass(frozen=True, kw_only=True)
class Workload:
    folder: WorkingFolder
    env: Mapping[str, str]
    command: Sequence[str]
    setup: Sequence[str]
    has_data: bool  # it has a $COMPATGRID_DATA


def workload(
    cell: Cell, record: Record, *, is_writer: bool = False, inline: bool = False, test: str | None = None
) -> Workload:
    """Describes what the cell runs. Raises Unrunnable if it needs a file that a build cannot see.

    With `inline`, small text files go into the Dockerfile itself. With `test`, a suite is narrowed to that one.
    """
    if cell.settings.files_from:
        raise Unrunnable("a Docker build cannot fetch the files of `files_from`; use `repro` without --minimal")
    found = _without_reports(find_files(cell, ()))
    command = _command(cell, found.script, record.installed)
    paths = {name: path for name, path in found.paths.items() if not path.is_symlink()}
    if test and not found.script:
        command, paths = narrow_to(test, command, paths)
    may_inline = inline and not ignored_but_included(cell)
    folder = _working_folder(found, paths, cell.scenario.root, may_inline=may_inline)

    _refuse_hidden_addresses([*cell.env.values(), *command, *cell.settings.setup])
    env = {name: without_credentials(value) for name, value in cell.env.items()}
    env["COMPATGRID_DEVICE"] = cell.device
    env["COMPATGRID_JUNIT"] = JUNIT
    has_data = bool(cell.settings.setup or cell.writer or is_writer)
    if has_data:
        env["COMPATGRID_DATA"] = DATA
    written = " ".join([*env.values(), *command, *cell.settings.setup])
    for name, path in _folders(cell, record).items():
        if name in written:
            env[name] = path
    env = {name: _expand(value, env) for name, value in env.items()}

    time_limit = ["timeout", "--foreground", "--verbose", f"{cell.settings.timeout:g}"]
    return Workload(
        folder=folder,
        env={name: value for name, value in env.items() if value.isprintable()},
        command=time_limit + _runnable(command, cell, env),
        setup=_runnable(cell.settings.setup, cell, env) if cell.settings.setup else [],
        has_data=has_data,
    )


def _folders(cell: Cell, record: Record) -> dict[str, str]:
    """Returns the variables that name the cell's folders, as they lie in a Dockerfile's image."""
    environment = "/opt/runtime" if cell.uses_conda else "/opt/cell"
    series = re.sub(r"^(\d+\.\d+)\.\w*\d", r"\1", record.interpreter or "")  # 3.13t of 3.13.1t
    return {
        "COMPATGRID_WORK": "/tmp/cell/work",
        "COMPATGRID_TMP": "/tmp",
        "COMPATGRID_VENV": environment,
        "COMPATGRID_SITE": f"{environment}/lib/python{series}/site-packages",
    }


def _command(cell: Cell, script: str | None, installed: Collection[str]) -> list[str]:
    if not script:
        return list(command_line(cell.scenario.command, cell.scenario.arguments))
    script = script_to_run(script, installed)
    if script.startswith("-"):  # Python would take it for an option
        script = f"./{script}"
    return ["python", script, *cell.scenario.arguments]


def _runnable(command: Sequence[str], cell: Cell, env: Mapping[str, str]) -> list[str]:
    """Returns the command with its variables expanded, behind whatever sets up its environment."""
    words: list[str] = []
    if cell.uses_conda:
        words += ACTIVATE
    # ENV cannot hold a line break, and a command's arguments can.
    unprintable = [f"{name}={value}" for name, value in env.items() if not value.isprintable()]
    if unprintable:
        words += ["env", *unprintable]
    words += [_expand(without_credentials(word), env) for word in command]
    return words


def _expand(word: str, env: Mapping[str, str]) -> str:
    """Puts in the values of $COMPATGRID_ variables, as the in-cell runner does."""

    def value_of(variable: re.Match[str]) -> str:
        name = variable[1] or variable[2]
        return env.get(name, variable[0])

    return OUR_VARIABLE.sub(value_of, word)


def _refuse_hidden_addresses(texts: Iterable[str]) -> None:
    """Refuses an address that would lead elsewhere without the path or the query that may not be shown."""
    for text in texts:
        loses_query = without_credentials(text).count("?") < text.count("?")
        if private_parts(text) or loses_query:
            raise Unrunnable(
                "its command, `setup` or `env` has an address that may hold a token, which no Dockerfile may;"
                " give that address in a variable of `pass_env`, or use `repro` without --minimal"
            )


def _without_reports(found: ScenarioFiles) -> ScenarioFiles:
    """Leaves out the reports. The Dockerfile may be one of them, and would then be outdated by being written."""
    reports = set(found.reports)
    return replace(found, paths={name: path for name, path in found.paths.items() if name not in reports})


def _working_folder(found: ScenarioFiles, paths: Mapping[str, Path], root: Path, *, may_inline: bool) -> WorkingFolder:
    """`paths` are those of the files that are needed, without the links."""
    texts = _read_texts(paths) if may_inline else {}
    to_copy = {name: path for name, path in paths.items() if name not in texts}
    copied_files, copied_folders = _copies(found, to_copy, root)

    links = {}
    for name, path in found.paths.items():
        if path.is_symlink() and not _is_within(name, copied_folders):
            links[name] = os.readlink(path)
    folders = {os.path.dirname(name) for name in [*texts, *links]}
    folders.update(found.folders)
    folders.discard("")

    return WorkingFolder(
        files=sorted(paths),
        script=found.script,
        copied_files=copied_files,
        copied_folders=copied_folders,
        texts=texts,
        executable=[name for name in texts if paths[name].stat().st_mode & stat.S_IXUSR],
        folders_to_make=sorted(name for name in folders if not _is_within(name, copied_folders)),
        links=links,
    )


def _read_texts(paths: Mapping[str, Path]) -> dict[str, str]:
    """Reads the files, if all together are a little plain text. Otherwise it returns none of them."""
    if sum(path.stat().st_size for path in paths.values()) > MOST_INLINE_BYTES:
        return {}
    texts = {}
    for name, path in paths.items():
        try:
            texts[name] = path.read_bytes().decode()
        except UnicodeDecodeError:
            return {}
        if "\0" in texts[name] or not name.isprintable():
            return {}
    return texts


def _copies(found: ScenarioFiles, paths: Mapping[str, Path], root: Path) -> tuple[dict[str, str], list[str]]:
    """Returns the files and the folders to COPY. A folder of which the cell gets everything stands for its files."""
    wanted = {*found.paths.values(), *(root / name for name in found.folders)}

    @cache
    def is_whole(folder: str) -> bool:
        if not is_folder(root / folder):
            return False
        return wanted.issuperset(walk(root / folder, lambda path: path.name == "__pycache__"))

    files = {}
    folders = set()
    for name, path in sorted(paths.items()):
        source = path.resolve()  # COPY follows no link out of the build's folder
        if not source.is_relative_to(root.resolve()):
            raise OutsideProject(path.name)
        whole = [folder for folder in _listed_folders_above(name, found) if is_whole(folder)]
        if whole:
            folders.add(whole[0])
        else:
            files[name] = os.path.relpath(source, root.resolve())
    return files, sorted(folders)


def _listed_folders_above(name: str, found: ScenarioFiles) -> list[str]:
    """Returns them highest first. A folder that only a script's path leads through may later hold other things."""
    above = [folder.as_posix() for folder in reversed(Path(name).parents[:-1])]
    if name in found.incidental:
        return above
    return [folder for folder in above if _is_within(folder, found.folders)]


def _is_within(name: str, folders: Iterable[str]) -> bool:
    return any(Path(name).is_relative_to(folder) for folder in folders)
