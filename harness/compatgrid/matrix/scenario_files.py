"""The files that a scenario brings into its working folder: its script, the modules beside it, and `files`."""

import glob
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from packaging.utils import canonicalize_name

from compatgrid.base.digests import file_digest
from compatgrid.base.errors import HarnessError
from compatgrid.model.cell import Cell
from compatgrid.project.trees import (
    authored_digest,
    is_folder,
    is_report,
    named_files,
    project_files,
    snapshot,
    source_files,
)


@dataclass(frozen=True, kw_only=True)
class ScenarioFiles:
    paths: Mapping[str, Path]  # the files and links, by their names in the working folder
    script: str | None
    folders: tuple[str, ...] = ()  # those that `files` names, and the empty ones within them
    incidental: frozenset[str] = frozenset()  # the names that came only as part of the whole project, with `files: [.]`

    @property
    def script_digest(self) -> str | None:
        return file_digest(self.paths[self.script])[:16] if self.script else None

    @property
    def files_digest(self) -> str:
        """Tells whether a record is stale. See `authored_digest`."""
        others = {name: path for name, path in self.paths.items() if name != self.script}
        return authored_digest(others, others.keys() - self.incidental)[:16]

    @property
    def reports(self) -> tuple[str, ...]:
        """The names of the reports that `files_digest` overlooks."""
        return tuple(sorted(name for name in self.incidental if is_report(self.paths[name])))

    def copy_to(self, folder: Path) -> "ScenarioFiles":
        """Makes the working folder, and returns the copies."""
        for name in self.folders:
            (folder / name).mkdir(parents=True, exist_ok=True)
        return replace(self, paths=snapshot(self.paths, folder))


def find_files(
    cell: Cell, output_folders: Collection[Path], root: Path | None = None, fetched: Path | None = None
) -> ScenarioFiles:
    """Finds all that goes into the cell's working folder. Raises HarnessError if `files` names what is not there.

    `output_folders` are those that this run writes to, and `root` is the folder of `files_from`. If that lies in a
    release or a repository that was downloaded, `fetched` is its top, and nothing outside it is read.
    """
    scenario = cell.scenario
    found = _FileCollector(root or scenario.root, output_folders, fetched)
    try:
        for pattern in cell.settings.files:
            found.add_pattern(pattern)
        paths, folders = found.files_and_folders()
        incidental = frozenset(paths.keys() - found.named)
        script = None
        if scenario.script:
            path = _normal(scenario.root / scenario.script)
            script = _name_of(path, scenario.root) if path.is_relative_to(scenario.root) else path.name
            beside = {path.name: path.resolve(), **_imported_beside(path, cell.package_names, output_folders)}
            paths = _with_script(paths, script, beside)
    except PermissionError as error:
        raise HarnessError(f"{Path(error.filename).name} cannot be read; allow that, or change `files`") from None
    return ScenarioFiles(paths=paths, script=script, folders=folders, incidental=incidental.intersection(paths))


def ignored_but_included(cell: Cell) -> list[str]:
    """Returns the files that git ignores, and that the cell gets only because `files` names a folder above them.

    They may be private, such as tests/.env, so nothing that is made to be handed on holds them.
    """
    if cell.settings.files_from:
        return []
    root = _normal(cell.scenario.root)
    named = set()
    for pattern in cell.settings.files:
        for match in [pattern, *glob.glob(pattern, root_dir=root, recursive=True)]:
            named.add(_normal(root / match))
    ignored = []
    for folder in sorted(named):
        if not is_folder(folder) or root.is_relative_to(folder):
            continue
        kept = set(project_files(folder, ()))
        for path in source_files(folder, ()):
            is_litter = is_folder(path) or path.parent.name == "__pycache__"
            if not (path in kept or path in named or is_litter):
                ignored.append(_name_of(path, root))
    return ignored


class _FileCollector:
    """Gathers what the patterns of `files` name."""

    def __init__(self, root: Path, output_folders: Collection[Path], fetched: Path | None) -> None:
        self._root = _normal(root)
        self._output_folders = output_folders
        self._fetched = fetched
        self._entries: dict[str, Path] = {}
        self.named: set[str] = set()  # the names that did not merely come with the whole project

    def add_pattern(self, pattern: str) -> None:
        if os.path.lexists(self._root / pattern):
            matches = [pattern]
            typed = Path(pattern).parent
        else:
            matches = sorted(glob.glob(pattern, root_dir=self._root, recursive=True))
            typed = Path(*takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts))
        # A path that the user has typed may lead through a link. A wildcard may not, nor may a stranger's path.
        allowed = [self._fetched] if self._fetched else [self._root, _normal(self._root / typed)]
        paths = [_normal(self._root / match) for match in matches]
        paths = [path for path in paths if self._lies_in(path, allowed)]
        if matches and not paths:
            raise HarnessError(f"`files` names {pattern}, which is reached only through a link out of the project")
        if not paths:
            raise HarnessError(f"`files` names {pattern}, which does not exist")
        for path in paths:
            self._add(path)

    def files_and_folders(self) -> tuple[dict[str, Path], tuple[str, ...]]:
        paths = {}
        folders = []
        for name, path in self._entries.items():
            if any(self._is_link(parent.as_posix()) for parent in Path(name).parents):
                continue  # the cell has the link, and nothing may be written through that
            if is_folder(path):
                folders.append(name)
            else:
                paths[name] = path
        return paths, tuple(folders)

    def _lies_in(self, path: Path, folders: Collection[Path]) -> bool:
        """Whether the path, with the links above it followed, is in one of the folders, or holds the project."""
        if not self._fetched and self._root.is_relative_to(path):
            return True
        real = path.parent.resolve() / path.name
        return any(real.is_relative_to(folder.resolve()) for folder in folders)

    def _is_link(self, name: str) -> bool:
        return name in self._entries and self._entries[name].is_symlink()

    def _add(self, path: Path) -> None:
        if self._root.is_relative_to(path):
            self._add_project(path)
            return
        inner = named_files(path, self._output_folders) if is_folder(path) else []
        for entry in [path, *inner]:
            is_new = _name_of(entry, self._root) not in self.named
            self.named.add(self._enter(entry))
            if is_new and entry.is_symlink():
                self._add_target(entry)

    def _add_project(self, folder: Path) -> None:
        if self._fetched:  # all of it was published, also what its .gitignore lists
            entries = [path for path in named_files(folder, ()) if ".git" not in path.relative_to(folder).parts]
        else:
            entries = project_files(folder, self._output_folders)
        for entry in entries:
            self._enter(entry)

    def _add_target(self, link: Path) -> None:
        """Brings what a link points at within the project, so that the link works in the cell too."""
        text = link.readlink()
        target = _normal(link.parent / text)
        if text.is_absolute() or link.is_relative_to(target) or not os.path.lexists(target):
            return
        if target.is_relative_to(self._root) and self._lies_in(target, [self._root]):
            self._add(target)

    def _enter(self, path: Path) -> str:
        """Notes one file, link or folder, and returns its name in the cell."""
        name = _name_of(path, self._root)
        earlier = self._entries.setdefault(name, path)
        if earlier != path and not (is_folder(earlier) and is_folder(path)):
            raise HarnessError(f"`files` names two files that would both be copied into the cell as {name}; keep one")
        return name


def _with_script(paths: Mapping[str, Path], script: str, beside: Mapping[str, Path]) -> dict[str, Path]:
    """Adds the script and its modules, which are given by their names in the script's folder."""
    folder = Path(script).parent
    # The script is read where it really is, so a link to its folder gives way to a real folder.
    joined = {name: path for name, path in paths.items() if not folder.is_relative_to(name)}
    for name, path in beside.items():
        place = folder / name
        is_taken = any(part.as_posix() in joined for part in (place, *place.parents))
        if place.as_posix() == script or not is_taken:
            joined[place.as_posix()] = path
    return joined


def _imported_beside(script: Path, packages: Collection[str], output_folders: Collection[Path]) -> dict[str, Path]:
    """Returns the modules beside a script that it imports, and those that they import, as Python would find them.

    One that is named like a package of the cell is a checkout of that package, and is not needed.
    """
    found: dict[str, Path] = {}
    to_read = [script]
    seen = {script.stem}
    while to_read:
        for name in sorted(_imports(to_read.pop()) - seen):
            seen.add(name)
            if canonicalize_name(name) in packages:
                continue
            files = _files_of_module(script.parent, name, output_folders)
            found.update(files)
            to_read.extend(path for path in files.values() if path.is_file())
    return found


def _files_of_module(folder: Path, name: str, output_folders: Collection[Path]) -> dict[str, Path]:
    module = folder / f"{name}.py"
    if module.is_file():
        return {module.name: module.resolve()}
    package = (folder / name).resolve()
    if not any(package.glob("*.py")):
        return {}
    # Nobody has named this folder, so of what git ignores there, only the modules come along.
    modules = [path for path in named_files(package, output_folders) if path.suffix in (".py", ".so")]
    files = {}
    for path in [*project_files(package, output_folders), *modules]:
        if not is_folder(path):
            files[f"{name}/{path.relative_to(package).as_posix()}"] = path
    return files


def _imports(file: Path) -> set[str]:
    """Returns the top-level modules that a file imports. It is read as text, since it may be for a newer Python."""
    if file.suffix != ".py":
        return set()
    text = file.read_text("utf-8-sig", "replace")
    names = set()
    for single, several in re.findall(r"(?:^|[;:])[ \t]*(?:from +(\w+)|import +([\w., ]+))", text, re.MULTILINE):
        for part in (single or several).split(","):
            if words := part.split():  # as in `a.b as c`
                names.add(words[0].partition(".")[0])
    return names - {""}


def _name_of(file: Path, root: Path) -> str:
    """Returns a file's name in the working folder, where `../tests` arrives as `tests`."""
    return "/".join(part for part in Path(os.path.relpath(file, root)).parts if part != "..")


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
