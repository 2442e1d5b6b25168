"""A scenario's definition: its script or command, the content of `files`, `setup`, `env`, `with` and its writer."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.cache import cache_root
from harness.errors import HarnessError
from harness.matrix.generated import ours_in_results
from harness.matrix.scenario_files import ScenarioFiles, find_files
from harness.model.cell import Cell, Scenario, recorded_settings, recorded_writer
from harness.model.record import Record, WriterRecord
from harness.model.settings import Settings
from harness.results.checkout import LinuxCheckout
from harness.text import without_credentials

NO_FILES = ScenarioFiles(paths={}, script=None).files_digest
PARTS = ("script", "command", "files", "setup", "env", "with")


class Definition(NamedTuple):
    """A part is None where it is not known."""

    script: str | None  # its digest; empty for a command
    command: tuple[str, ...] | None
    files: str | None  # their digest
    setup: tuple[str, ...] | None = None
    env: frozenset[tuple[str, str]] | None = None
    requirements: frozenset[str] | None = None
    patterns: tuple[str, ...] = ()  # `files` as written, which is not compared
    writer: "Definition | None" = None  # None if it has none
    reports: tuple[str, ...] = ()  # the files that `files` leaves out

    def changes(self, other: "Definition") -> list[str]:
        """The parts that are known to differ."""
        parts = [part for part, a, b in zip(PARTS, self, other, strict=False) if a != b and None not in (a, b)]
        ours, theirs = self.writer, other.writer
        writer_differs = ours.changes(theirs) if ours and theirs else ours or theirs
        return [*parts, "writer"] if writer_differs else parts

    @property
    def settings(self) -> tuple[object, ...]:
        """What the blocks of one scenario may set differently."""
        return self.patterns, self.setup, self.env, self.requirements


def definition_of(record: Record) -> Definition:
    own, writer = define(record.recipe, record.script_digest, record.files_digest), record.writer or WriterRecord()
    own = own._replace(reports=record.reports)
    if "writer" not in record.recipe:
        return own
    return own._replace(writer=_define_writer(record.recipe["writer"], writer.script_digest, writer.files_digest))


def _define_writer(recipe: Mapping[str, Any], script: str | None, files: str | None) -> Definition:
    """A writer with no `with` has the cell's, which is not the same as having none."""
    return define({"with": ["(the cell's)"], **recipe}, script, files)


def define(recipe: Mapping[str, Any], script: str | None = None, files: str | None = None) -> Definition:
    """From a recipe, and the digests of its script and files where they are known. Credentials are no part of it."""
    is_command = "command" in recipe
    return Definition(
        script="" if is_command else script,
        command=tuple(map(without_credentials, recipe["command"])) if is_command else () if script else None,
        files=files or (None if recipe.get("files") else NO_FILES),
        setup=tuple(map(without_credentials, recipe.get("setup", ()))),
        env=frozenset((name, without_credentials(value)) for name, value in recipe.get("env", {}).items()),
        requirements=frozenset(map(without_credentials, recipe.get("with", ()))),
        patterns=tuple(recipe.get("files", ())),
    )


class CurrentDefinitions:
    """Compares records with the scenarios as they are on disk now. It reads each scenario's files once.

    `scripts` are paths that the user gave. `report` is the file that is being written: it is not a change
    that this file appears among a scenario's `files`.
    """

    def __init__(self, results: Path, scripts: Iterable[str] = (), report: Path | None = None) -> None:
        self._ignore = (*ours_in_results(results.resolve()), cache_root())
        self._scripts = {Path(script).stem: script for script in scripts if script.endswith(".py")}
        self._report = report and report.resolve()
        self._digests: dict[object, tuple[str | None, list[str]]] = {}
        self._checkout = cache(LinuxCheckout)

    def changes(self, record: Record, cell: Cell | None) -> list[str]:
        """The parts of the definition that changed since the record. With no cell, only its script is compared."""
        recorded = definition_of(record)
        if cell is None:
            path = self._scripts.get(record.scenario) or record.recipe.get("script")
            writer = recorded.writer and self._script_alone(recorded.writer, record.recipe["writer"].get("script"))
            return recorded.changes(self._script_alone(recorded, path)._replace(writer=writer))
        command = {} if cell.scenario.script else {"command": cell.scenario.command}
        now = define(recorded_settings(cell.settings) | command, *self._digests_like(recorded, cell))
        if writing := cell.writer:
            digests = self._digests_like(recorded.writer, writing)
            now = now._replace(writer=_define_writer(recorded_writer(cell.scenario)["writer"], *digests))
        if cell.settings.from_files and set(record.recipe.get("constraints", ())) != set(cell.settings.constraints):
            now = now._replace(requirements=frozenset({"-c"}))  # a constraints file is a part of `with`
        return recorded.changes(now)

    def _script_alone(self, recorded: Definition, path: str | None) -> Definition:
        scenario = Scenario(name="", root=Path.cwd(), script=path)
        cell = Cell(id="", scenario=scenario, axes={}, settings=Settings())
        return Definition(script=self._digests_like(recorded._replace(files=None), cell)[0], command=None, files=None)

    def _digests_like(self, recorded: Definition | None, cell: Cell) -> tuple[str | None, str | None]:
        """Those of the script and of the files. The report counts among the files only if it did then.

        What a checkout on Windows does to a file is no change.
        """
        reports = recorded.reports if recorded else ()
        script, digests = self._read(cell, None, reports)
        if recorded and (recorded.script not in (None, "", script) or recorded.files not in (None, *digests)):
            linux_script, linux_digests = self._read(cell, self._checkout(cell.scenario.root), reports)
            script = linux_script if linux_script in (None, recorded.script) else script
            digests = linux_digests and digests + linux_digests
        return script, recorded.files if recorded and recorded.files in digests else next(iter(digests), None)

    def _read(self, cell: Cell, linux: LinuxCheckout | None, reports: tuple[str, ...]) -> tuple[str | None, list[str]]:
        """The digest of the script, and those of the files with and without the report, as far as they can be read."""
        key = cell.scenario, cell.settings.files, cell.settings.files_from, cell.package_names, linux, reports
        if key not in self._digests:
            script, digests = None, []
            with suppress(HarnessError, OSError, ValueError):  # a recorded name may be no path at all
                if (name := cell.scenario.script) and (path := cell.scenario.root / name).is_file():
                    alone = ScenarioFiles(paths={name: path.resolve()}, script=name)
                    script = linux.script_digest(path) if linux else alone.script_digest
                if cell.settings.files_from:  # which only a run fetches
                    return script, []
                found = find_files(cell, self._ignore)
                left_out = found.incidental.intersection(reports)
                found = replace(found, paths={name: path for name, path in found.paths.items() if name not in left_out})
                others = {name: path for name, path in found.paths.items() if path != self._report}
                variants = [found] if others == found.paths else [found, replace(found, paths=others)]
                # Older records count every report among the files, which only the second reading tries.
                variants += [replace(files, incidental=frozenset()) for files in variants if linux]
                for files in variants:
                    digests.append(linux.files_digest(files) if linux else files.files_digest)
            self._digests[key] = script, digests
        return self._digests[key]
