"""What a Dockerfile that stands alone runs: the working folder, the variables and the command."""

import os
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from compatgrid.base.errors import Unrunnable
from compatgrid.base.text import private_parts, without_credentials
from compatgrid.dockerfiles.narrow_to_test import narrow_to
from compatgrid.incell.checkout_scan import INCIDENTAL
from compatgrid.matrix.scenario_files import ScenarioFiles, find_files, ignored_but_included
from compatgrid.model.cell import Cell
from compatgrid.project.trees import is_folder, walk
from compatgrid.store.store import INCELL

MOST_INLINE_BYTES = 12 * 1024  # even with every byte escaped, their line stays within Docker's limit of 64 kB
ACTIVATE = ("bash", "-c", 'for s in /opt/runtime/etc/conda/activate.d/*.sh; do [ -f $s ] && . $s; done; exec "$@"', "-")
GUARD_FILES = ("checkout_scan.py", "checkout_guard.py", "import_watch.py")
PLACES = {"COMPATGRID_DATA": "/opt/data", "COMPATGRID_JUNIT": "/tmp/cell/junit.xml"}


@dataclass(frozen=True, kw_only=True)
class Workload:
    copies: Mapping[str, str]  # by their names in the working folder, the paths in the project
    texts: Mapping[str, str]  # by those names, the files that the Dockerfile holds itself
    executable: Sequence[str]  # those of `texts` that are programs
    folders: Sequence[str]
    links: Mapping[str, str]  # by those names, the targets of the links that no copied folder holds
    guard: Mapping[str, str]  # the texts of GUARD_FILES, if they are needed
    env: Mapping[str, str]
    command: Sequence[str]
    setup: Sequence[str]
    has_data: bool  # it has a $COMPATGRID_DATA


def workload(
    cell: Cell, packages: Sequence[str], *, is_writer: bool = False, inline: bool = False, test: str | None = None
) -> Workload:
    """Describes what the cell runs. Raises Unrunnable if it needs a file that a build cannot see.

    With `inline`, small text files go into the Dockerfile itself. With `test`, a suite is narrowed to that one.
    """
    found = _without_reports(find_files(cell, ()))
    command = _command(cell, found.script)
    paths = {name: path for name, path in found.paths.items() if not path.is_symlink()}
    if test and not found.script:
        command, paths = narrow_to(test, command, paths)

    # The files are either written into the Dockerfile or copied from the project.
    texts = _read_texts(paths) if inline and not ignored_but_included(cell) else None
    copies = {}
    if texts is None:
        texts = {}
        copies = _copies(found, paths, cell.scenario.root)
    links = _links_outside(copies, found)
    folders = {*found.folders, *map(os.path.dirname, [*texts, *links])}

    _refuse_hidden_addresses([*cell.env.values(), *command, *cell.settings.setup])
    env = {name: without_credentials(value) for name, value in cell.env.items()}
    env["COMPATGRID_DEVICE"] = cell.device
    has_data = bool(cell.settings.setup or cell.writer or is_writer)
    places = dict(PLACES)
    if not has_data:
        del places["COMPATGRID_DATA"]
    time_limit = ["timeout", "--foreground", "--verbose", f"{cell.settings.timeout:g}"]

    return Workload(
        copies=dict(sorted(copies.items())),
        texts=texts,
        executable=[name for name in texts if paths[name].stat().st_mode & stat.S_IXUSR],
        folders=sorted(folders - {""}),
        links=links,
        guard=_guard_files(paths, packages),
        env={name: value for name, value in (places | env).items() if value.isprintable()},
        command=time_limit + _runnable(command, cell, env, places),
        setup=_runnable(cell.settings.setup, cell, env, places) if cell.settings.setup else [],
        has_data=has_data,
    )


def _command(cell: Cell, script: str | None) -> list[str]:
    if not script:
        return [*cell.scenario.command, *cell.scenario.arguments]
    if script.startswith("-"):  # Python would take it for an option
        script = f"./{script}"
    return ["python", script, *cell.scenario.arguments]


def _links_outside(copies: Mapping[str, str], found: ScenarioFiles) -> dict[str, str]:
    """Returns the target of each symbolic link that no copied folder holds."""
    links = {}
    for name, path in found.paths.items():
        if path.is_symlink() and not _is_within(name, copies):
            links[name] = os.readlink(path)
    return links


def _refuse_hidden_addresses(texts: Iterable[str]) -> None:
    if any(map(_needs_hidden_part, texts)):
        raise Unrunnable(
            "its command, `setup` or `env` has an address that may hold a token, which no Dockerfile may;"
            " give that address in a variable of `pass_env`, or use `repro` without --minimal"
        )


def _runnable(command: Sequence[str], cell: Cell, env: Mapping[str, str], places: Mapping[str, str]) -> list[str]:
    """Returns the command with its variables expanded, behind whatever sets up its environment."""
    words: list[str] = []
    if cell.uses_conda:
        words += ACTIVATE
    # ENV cannot hold a line break, and a command's arguments can.
    unprintable = [f"{name}={value}" for name, value in env.items() if not value.isprintable()]
    if unprintable:
        words += ["env", *unprintable]
    variables = {**env, **places}
    words += [_expand(without_credentials(word), variables) for word in command]
    return words


def _without_reports(found: ScenarioFiles) -> ScenarioFiles:
    """Leaves out the reports. The Dockerfile may be one of them, and would then be outdated by being written."""
    reports = set(found.reports)
    return replace(found, paths={name: path for name, path in found.paths.items() if name not in reports})


def _copies(found: ScenarioFiles, paths: Mapping[str, Path], root: Path) -> dict[str, str]:
    """What to COPY: each file, or the highest folder above it of which the cell gets everything."""
    wanted = {*found.paths.values(), *(root / name for name in found.folders)}

    @cache
    def is_whole(folder: Path) -> bool:
        return is_folder(folder) and wanted.issuperset(walk(folder, lambda path: path.name == "__pycache__"))

    copies = {}
    for name, path in paths.items():
        source = path.resolve()  # COPY follows no link out of the build's folder
        if not source.is_relative_to(root.resolve()):
            raise Unrunnable(
                f"{path.name} is outside the matrix file's folder, where a Docker build cannot reach it;"
                " use `repro` without --minimal"
            )
        above = [folder.as_posix() for folder in reversed(Path(name).parents[:-1])]
        # A folder that only a script's path leads through may later hold other things.
        listed = [folder for folder in above if name in found.incidental or _is_within(folder, found.folders)]
        whole = next((folder for folder in listed if is_whole(root / folder)), None)
        if whole:
            copies[whole] = whole
        else:
            copies[name] = os.path.relpath(source, root.resolve())
    return copies


def _is_within(name: str, folders: Iterable[str]) -> bool:
    return any(Path(name).is_relative_to(folder) for folder in folders)


def _guard_files(names: Iterable[str], packages: Sequence[str]) -> dict[str, str]:
    """The code that keeps a checkout from standing in for an installed package, if the files may hold one."""
    modules = {package.replace("-", "_") for package in packages}
    for path in map(Path, names):
        parts = {part.lower() for part in path.with_suffix("").parts}
        # A package's modules may have any name, so every package but the tests may be a checkout.
        is_package = path.name == "__init__.py" and parts.isdisjoint(INCIDENTAL)
        if path.suffix == ".py" and (is_package or parts & modules):
            return {name: (INCELL / name).read_text("utf-8") for name in GUARD_FILES}
    return {}


def _read_texts(paths: Mapping[str, Path]) -> dict[str, str] | None:
    """Reads the files. Returns None unless they are a little plain text."""
    if sum(path.stat().st_size for path in paths.values()) > MOST_INLINE_BYTES:
        return None
    try:
        texts = {name: path.read_bytes().decode() for name, path in paths.items()}
    except UnicodeDecodeError:
        return None
    return texts if all(name.isprintable() and "\0" not in text for name, text in texts.items()) else None


def _needs_hidden_part(text: str) -> bool:
    """Whether an address in it would lead elsewhere without the path or the query that may not be shown."""
    return bool(private_parts(text)) or without_credentials(text).count("?") < text.count("?")


def _expand(word: str, env: Mapping[str, str]) -> str:
    """Puts in the values of $COMPATGRID_ variables, as the in-cell runner does."""
    pattern = r"\$(COMPATGRID_[A-Z]+)|\$\{(COMPATGRID_[A-Z]+)\}"
    return re.sub(pattern, lambda found: env.get(found[1] or found[2], found[0]), word)
