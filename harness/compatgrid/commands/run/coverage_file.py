"""Combines the cells' coverage into `.coverage`, as if the tests had run in the checkout itself."""

import glob
import logging
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import chdir
from pathlib import Path

from compatgrid.base.cache import cache_root
from compatgrid.base.digests import file_digest
from compatgrid.base.errors import UsageError
from compatgrid.base.text import first_few, plural
from compatgrid.model.axes import ValueKind, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.coverage_meter import CoverageMeter, MeasuredFile
from compatgrid.project.coverage_settings import CoverageSettings, read_coverage_settings
from compatgrid.project.generated import COVERAGE_FILE, is_coverage_data
from compatgrid.project.trees import project_files

log = logging.getLogger(__name__)
Executed = dict[Path, set[tuple[int, ...]]]  # the lines or jumps of each file in the checkout


class CoverageFile:
    """The `.coverage` of the checkout at `root`."""

    def __init__(self, root: Path) -> None:
        """Raises UsageError now, before any cell has run, if the file could not be written."""
        self._root = root.resolve()
        self._path = self._root / COVERAGE_FILE
        if os.path.lexists(self._path) and not is_coverage_data(self._path):
            raise UsageError(f"{self._path} is not coverage.py's data, and will not be overwritten; move it away")
        if not os.access(self._root, os.W_OK):
            raise UsageError(f"--coverage cannot write to {self._root}")
        self.settings = read_coverage_settings(self._root)
        if self.settings.plugins:
            log.warning("--coverage does not use coverage.py's plugins (%s)", ", ".join(self.settings.plugins))

    def write(self, cells: Sequence[Cell], records: Sequence[Record], meter: CoverageMeter) -> str:
        """Replaces the file with the data of these records' cells. Returns what to tell the user."""
        data = meter.files
        measured = [record.id for record in records if record.id in data]
        checkout = Checkout(self._root, _own_folders(cells))
        for cell_id in measured:
            checkout.add(data[cell_id])
        with chdir(self._root):  # the project's patterns are relative to it
            executed = _chosen(checkout, self.settings) if measured else {}
        # Its lines would be wrong, and without them it would seem never to have run.
        changed = sorted(checkout.changed.intersection(executed))
        for path in changed:
            del executed[path]
        self._save(executed)

        report = "coverage report"
        if self.settings.data_file != COVERAGE_FILE:
            report += f" --data-file={COVERAGE_FILE}"
        name = os.path.relpath(self._path)
        said = f"Wrote {name}, with {plural(len(executed), 'file')} from {plural(len(measured), 'cell')}."
        missing = [record.id for record in records if record.executed and record.id not in data]
        if missing:
            said += f" It lacks {first_few(missing, 3)}, which gave no data."
        disturbed = [record.id for record in records if record.id in meter.failed and record.status is Status.PASS]
        if disturbed:
            said += f" {first_few(disturbed, 3)} passed only without measuring, so some lines may be missing."
        if changed:
            names = [os.path.relpath(path, self._root) for path in changed]
            said += f" It lacks {first_few(names, 3)}, which the checkout has with other content."
        return f"{said} To read it: {report}" if executed else said

    def _save(self, executed: Executed) -> None:
        from coverage import CoverageData

        by_name = {}
        for path, items in executed.items():
            is_relative = self.settings.relative_files and path.is_relative_to(self._root)
            by_name[str(path.relative_to(self._root) if is_relative else path)] = items
        with tempfile.TemporaryDirectory(prefix=".compatgrid-", dir=self._root) as folder:
            data = CoverageData(f"{folder}/{COVERAGE_FILE}")
            if self.settings.branch:
                data.add_arcs({name: [(arc[0], arc[1]) for arc in items] for name, items in by_name.items()})
            else:
                data.add_lines({name: [line for (line,) in items] for name, items in by_name.items()})
            data.touch_files(by_name)
            data.close()
            os.replace(data.data_filename(), self._path)


class Checkout:
    """Finds the cells' files among the checkout's, by their content, since a build may move them in any way."""

    def __init__(self, root: Path, other_folders: Iterable[Path]) -> None:
        self.executed: Executed = {}
        self.import_folders = {root}  # those that hold the project's top-level packages
        self.installed_as: dict[Path, str] = {}
        self.changed: set[Path] = set()  # files that a build has rewritten, or that were edited during the run
        self._by_name: dict[str, set[Path]] = {}
        self._digests: dict[Path, str] = {}
        for folder in {root, *other_folders}:
            for path in project_files(folder, [cache_root()]):
                self._by_name.setdefault(path.name, set()).add(path)

    def add(self, files: Iterable[MeasuredFile]) -> None:
        for file in files:
            path = self._find(file)
            if not path:
                continue
            self.executed.setdefault(path.resolve(), set()).update(file.executed)
            if file.is_installed:
                self.installed_as[path.resolve()] = file.name
                self.import_folders.add(path.parents[min(file.name.count("/"), len(path.parents) - 1)])

    def _find(self, file: MeasuredFile) -> Path | None:
        """Returns the file with the same content whose path ends most like its own. The shortest of equals wins."""
        name = Path(file.name)
        namesakes = [path for path in self._by_name.get(name.name, ()) if path.is_file()]
        same = [path for path in namesakes if self._digest(path) == file.digest]
        whole_matches = [path for path in namesakes if _common_ending(path, name) == len(name.parts)]
        if whole_matches and not set(same).intersection(whole_matches):
            nearest = min(whole_matches, key=lambda path: len(path.parts))
            self.changed.add(nearest.resolve())
            return nearest
        return min(same, key=lambda path: (-_common_ending(path, name), len(path.parts), path), default=None)

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path)
        return self._digests[path]


def _common_ending(first: Path, second: Path) -> int:
    """Returns in how many of their last parts two paths agree."""
    count = 0
    for ours, theirs in zip(reversed(first.parts), reversed(second.parts), strict=False):
        if ours != theirs:
            break
        count += 1
    return count


def _own_folders(cells: Iterable[Cell]) -> set[Path]:
    """Returns the folders on the cells' axes that lie outside the matrix file's own, such as `..`."""
    folders = set()
    for cell in cells:
        root = cell.scenario.root.resolve()
        for value in cell.packages.values():
            if kind_of(value) is ValueKind.PATH:
                folder = (root / value).resolve()
                if folder.is_dir() and not folder.is_relative_to(root):
                    folders.add(folder)
    return folders


def _chosen(checkout: Checkout, settings: CoverageSettings) -> Executed:
    """Applies `source`, `include` and `omit` as coverage.py does. A file in `source` counts even if it never ran."""
    from coverage.files import GlobMatcher, find_python_files, prep_patterns

    sources = _find_sources(settings.sources, checkout.import_folders)
    chosen: Executed = {}
    include = GlobMatcher(prep_patterns(settings.include))
    for path, items in checkout.executed.items():
        if sources:
            is_wanted = any(path.is_relative_to(source) for source in sources)
        elif settings.include:  # whose patterns may have been written for an installed project
            as_installed = f"/site-packages/{checkout.installed_as.get(path, '')}"
            is_wanted = include.match(str(path)) or include.match(as_installed)
        else:
            is_wanted = True
        if is_wanted:
            chosen[path] = items
    for source in sources:
        names = find_python_files(str(source), settings.include_namespace_packages) if source.is_dir() else [source]
        for name in names:
            chosen.setdefault(Path(name).resolve(), set())
    omit = GlobMatcher(prep_patterns(settings.omit))
    return {path: items for path, items in chosen.items() if not omit.match(str(path))}


def _find_sources(written: Iterable[str], import_folders: set[Path]) -> set[Path]:
    """Returns the folder or the module in the checkout that each entry of `source` stands for."""
    sources: set[Path] = set()
    for source in written:
        places = [Path(name) for name in glob.glob(source, recursive=True) if os.path.isdir(name)]
        if all(part.isidentifier() for part in source.split(".")):
            module = source.replace(".", "/")
            for folder in import_folders:
                places += [path for path in (folder / module, folder / f"{module}.py") if path.exists()]
        if not places:
            log.warning("coverage.py's source %s is neither a folder of the checkout nor a package that ran", source)
        sources.update(place.resolve() for place in places)
    return sources
