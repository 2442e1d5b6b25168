"""Digests of the inputs that a record's recipe does not hold: code at a path, the pins in locks, and `indexes`."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import Once
from compatgrid.base.text import without_credentials
from compatgrid.matrix.scenario_files import find_files
from compatgrid.model.axes import ValueKind, kind_of
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.settings import Settings
from compatgrid.project.pinned_versions import read_pins
from compatgrid.project.trees import Description, describe, is_folder, project_files, source_files
from compatgrid.project.uv_sources import local_sources
from compatgrid.results.linux_checkout import LinuxCheckout

CODE = "code"
GENERATED = "generated code"
BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in", "meson.build", "CMakeLists.txt")
# At a project's top, these outdate no report. They still make the project build again.
DOCUMENTS = (".md", ".rst")
# The same holds for these, unless a build file names the file.
SAVED_OUTPUT = (".txt", ".log", ".json", ".html", ".xml", ".csv", ".svg", ".zip", ".pyz")


class InputDigests:
    """Reads each folder and lock once. `in_use` are the folders that runs write to."""

    def __init__(self, in_use: Collection[Path], linux: LinuxCheckout | None = None) -> None:
        self._in_use = in_use
        self._linux = linux
        self._code: Once[str | None] = Once()
        self._generated: Once[list[tuple[str, Description]]] = Once()
        self._pins: Once[list[str] | None] = Once()

    def of(self, cell: Cell) -> dict[str, str | None]:
        """Returns the digests of a cell and its writer, by name. One is None if its input cannot be read here."""
        code = []
        generated = []
        pins = []
        indexes = []
        for owner in filter(None, [cell, cell.writer]):
            for path in _with_siblings(_code_paths(owner)):
                code.append(self._code_at(path))
                generated.extend(self._generated.get(path, partial(self._generated_in, path)))
            for name in owner.settings.pins_from:
                pins.append(self._pins_in(owner.scenario.root / name))
            indexes += sorted((name, without_credentials(url)) for name, url in owner.settings.indexes.items())
        digests: dict[str, str | None] = {}
        if code:
            digests[CODE] = _digest_if_all_known(code)
        if pins:
            digests["pins_from"] = _digest_if_all_known(pins)
        if indexes:
            digests["indexes"] = _digest_if_all_known(indexes)
        if code:  # a fresh clone has no generated files, which is no edit of them
            digests[GENERATED] = digest(generated)[:16] if generated else None
        return digests

    def _generated_in(self, folder: Path) -> list[tuple[str, Description]]:
        """Returns the files within the project's packages that git ignores, and that a build may ship."""
        try:
            seen = source_files(folder, self._in_use)
            packages = {path.parent for path in seen if path.name == "__init__.py"}
            ignored = set(seen) - set(project_files(folder, self._in_use))
            generated = []
            for path in sorted(ignored):
                is_in_package = not packages.isdisjoint(path.parents)
                if is_in_package and path.parent.name != "__pycache__" and not is_folder(path):
                    generated.append((path.relative_to(folder).as_posix(), describe(path)))
        except (HarnessError, OSError):
            return []
        return generated

    def _code_at(self, path: Path) -> str | None:
        def read() -> str | None:
            try:
                return self._project_digest(path) if path.is_dir() else file_digest(path)
            except (HarnessError, OSError, ValueError):
                return None

        return self._code.get(path, read)

    def _project_digest(self, folder: Path) -> str:
        whole = Cell(id="", scenario=Scenario(name="", root=folder), axes={}, settings=Settings(files=(".",)))
        found = find_files(whole, self._in_use)
        build_files = [folder / name for name in BUILD_FILES]
        settings = b"".join(path.read_bytes() for path in build_files if path.is_file())
        paths = {name: path for name, path in found.paths.items() if not _is_document(name, settings)}
        code = replace(found, paths=paths)
        return self._linux.files_digest(code) if self._linux else code.files_digest

    def _pins_in(self, lock: Path) -> list[str] | None:
        def read() -> list[str] | None:
            try:
                return sorted(read_pins(lock))
            except (OSError, ValueError):
                return None

        return self._pins.get(lock, read)


def _digest_if_all_known(values: Sequence[object]) -> str | None:
    return None if None in values else digest(values)[:16]


def _is_document(name: str, build_settings: bytes) -> bool:
    """Returns whether a project's file is only a document or saved output. `build_settings` are its build files."""
    if "/" in name or name in BUILD_FILES or name.startswith("requirements"):
        return False
    if name.endswith(SAVED_OUTPUT):
        return os.fsencode(name) not in build_settings
    return name.endswith(DOCUMENTS)


def _with_siblings(paths: Iterable[Path]) -> list[Path]:
    """Adds the folders from which `[tool.uv.sources]` takes their dependencies."""
    found = sorted(set(paths))
    for path in found:  # which grows
        if not path.is_dir():
            continue
        with suppress(ValueError):  # resolving the cell says what is wrong
            siblings = set(local_sources(path).values())
            found += sorted(siblings.difference(found))
    return found


def _code_paths(cell: Cell) -> Iterator[Path]:
    """Yields the folders and files of this host from which the cell installs packages."""
    addresses = [Requirement(text).url for text in cell.settings.requirements if "@" in text]
    for value in filter(None, [*cell.packages.values(), *addresses]):
        if value.startswith("file:"):
            yield (cell.scenario.root / unquote(urlsplit(value).path)).resolve()
        elif kind_of(value) is ValueKind.PATH:
            yield (cell.scenario.root / value).resolve()
