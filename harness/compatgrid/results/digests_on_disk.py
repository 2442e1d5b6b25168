"""The digests that a cell's script and files have now, for comparing with those in a record."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from compatgrid.base.errors import HarnessError
from compatgrid.matrix.scenario_files import ScenarioFiles, find_files
from compatgrid.model.axes import ValueKind, kind_of
from compatgrid.model.cell import Cell
from compatgrid.results.linux_checkout import LinuxCheckout


class Digests(NamedTuple):
    """The digests of a script and of its `files`. Either is None where it is not known."""

    script: str | None = None
    files: str | None = None


class _Reading(NamedTuple):
    script: str | None
    files: list[str]  # one for each way of counting them, the usual way first. Empty if they cannot be read


class DigestsOnDisk:
    """Reads each scenario's files once. `report` is the file that is being written, if there is one."""

    def __init__(self, ignore: Collection[Path], report: Path | None) -> None:
        self._ignore = ignore
        self._report = report
        self._readings: dict[object, _Reading] = {}
        self.linux_checkout = cache(LinuxCheckout)

    def current(self, cell: Cell, recorded: Digests, reports: tuple[str, ...]) -> Digests:
        """Returns the cell's digests as they are now. `reports` are the files that the recorded digest left out.

        Unchanged files can give several digests: a report may have appeared among them, or git on Windows may have
        changed their line endings. If any of those is the recorded digest, that is the one returned.
        """
        script, files = self._read(cell, reports, linux=None)
        script_differs = bool(recorded.script) and recorded.script != script
        files_differ = recorded.files is not None and recorded.files not in files
        if script_differs or files_differ:
            on_linux = self._read(cell, reports, self.linux_checkout(cell.scenario.root))
            if on_linux.script in (None, recorded.script):
                script = on_linux.script
            if not on_linux.files:  # then nobody knows whether they have changed
                return Digests(script, None)
            files = files + on_linux.files
        if recorded.files in files:
            return Digests(script, recorded.files)
        return Digests(script, files[0] if files else None)

    def _read(self, cell: Cell, reports: tuple[str, ...], linux: LinuxCheckout | None) -> _Reading:
        """Digests the script and the files as they are, or with `linux` as a checkout on Linux would have them."""
        key = (cell.scenario, cell.settings.files, cell.settings.files_from, cell.package_names, linux, reports)
        if key not in self._readings:
            script = None
            digests = []
            with suppress(HarnessError, OSError, ValueError):  # a recorded name may be no path at all
                script = _script_digest(cell, linux)
                for files in self._ways_to_count(cell, reports, as_older_records=linux is not None):
                    digests.append(linux.files_digest(files) if linux else files.files_digest)
            self._readings[key] = _Reading(script, digests)
        return self._readings[key]

    def _ways_to_count(self, cell: Cell, reports: tuple[str, ...], *, as_older_records: bool) -> list[ScenarioFiles]:
        """Returns the cell's files, with and without the report that is being written."""
        source = cell.settings.files_from
        if source and kind_of(source) is not ValueKind.PATH:  # which only a run fetches
            return []
        root = (cell.scenario.root / source).resolve() if source else None
        found = find_files(cell, self._ignore, root)
        left_out = found.incidental.intersection(reports)
        paths = {name: path for name, path in found.paths.items() if name not in left_out}
        ways = [replace(found, paths=paths)]
        without_report = {name: path for name, path in paths.items() if path != self._report}
        if without_report != paths:
            ways.append(replace(found, paths=without_report))
        if as_older_records:  # which count every report among the files
            ways += [replace(files, incidental=frozenset()) for files in ways]
        return ways


def _script_digest(cell: Cell, linux: LinuxCheckout | None) -> str | None:
    name = cell.scenario.script
    if not name:
        return None
    path = cell.scenario.root / name
    if not path.is_file():
        return None
    if linux:
        return linux.script_digest(path)
    return ScenarioFiles(paths={name: path.resolve()}, script=name).script_digest
