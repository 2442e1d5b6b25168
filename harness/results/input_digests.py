"""Digests of the inputs that a record's recipe does not hold: code at a path, the pins in locks, and `indexes`."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from harness.digests import digest, file_digest
from harness.errors import HarnessError
from harness.matrix.requirement_files import read_pins
from harness.matrix.scenario_files import find_files
from harness.model.axes import ValueKind, kind_of
from harness.model.cell import Cell, Scenario
from harness.model.settings import Settings
from harness.results.checkout import LinuxCheckout
from harness.run_context import Once
from harness.text import without_credentials

CODE = "code"
# At a project's top, these are documents and saved output. They outdate no report, though they do prevent reuse.
DOCUMENTS = (".md", ".rst", ".txt", ".log", ".json", ".html", ".xml", ".csv", ".svg", ".zip", ".pyz")
READ_BY_BUILDS = ("requirements", "CMakeLists")


class InputDigests:
    """Reads each folder and lock once. `in_use` are the folders that runs write to."""

    def __init__(self, in_use: Collection[Path], linux: LinuxCheckout | None = None) -> None:
        self._in_use = in_use
        self._linux = linux
        self._code: Once[str | None] = Once()
        self._pins: Once[list[str] | None] = Once()

    def of(self, cell: Cell) -> dict[str, str | None]:
        """Those that the cell or its writer has, by name. One is None if what it covers cannot be read here."""
        parts: dict[str, list[object]] = {CODE: [], "pins_from": [], "indexes": []}
        for owner in filter(None, [cell, cell.writer]):
            parts[CODE] += map(self._code_at, sorted(set(_code_paths(owner))))
            parts["pins_from"] += (self._pins_in(owner.scenario.root / name) for name in owner.settings.pins_from)
            parts["indexes"] += sorted((name, without_credentials(url)) for name, url in owner.settings.indexes.items())
        return {name: None if None in values else digest(values)[:16] for name, values in parts.items() if values}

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
        code = replace(found, paths={name: path for name, path in found.paths.items() if not _is_document(name)})
        return self._linux.files_digest(code) if self._linux else code.files_digest

    def _pins_in(self, lock: Path) -> list[str] | None:
        def read() -> list[str] | None:
            try:
                return sorted(read_pins(lock))
            except (OSError, ValueError):
                return None

        return self._pins.get(lock, read)


def _is_document(name: str) -> bool:
    return "/" not in name and name.endswith(DOCUMENTS) and not name.startswith(READ_BY_BUILDS)


def _code_paths(cell: Cell) -> Iterator[Path]:
    """The folders and files of this host from which the cell installs packages."""
    addresses = [Requirement(text).url for text in cell.settings.requirements if "@" in text]
    for value in filter(None, [*cell.packages.values(), *addresses]):
        if value.startswith("file:"):
            yield (cell.scenario.root / unquote(urlsplit(value).path)).resolve()
        elif kind_of(value) is ValueKind.PATH:
            yield (cell.scenario.root / value).resolve()
