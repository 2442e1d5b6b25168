"""Tells which of a cell's inputs differ between two records, or between a record and the project as it is now.

`model/setting_roles.py` lists the settings that count. A `Definition` holds those that say what a scenario tests.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from compatgrid.base.cache import cache_root
from compatgrid.base.errors import HarnessError
from compatgrid.base.text import without_credentials
from compatgrid.matrix.scenario_files import ScenarioFiles, find_files
from compatgrid.model.axes import ValueKind, kind_of
from compatgrid.model.cell import Cell, Scenario, recorded_settings, recorded_writer
from compatgrid.model.record import Record, WriterRecord
from compatgrid.model.setting_roles import ROLES, Role
from compatgrid.model.settings import Settings
from compatgrid.project.generated import ours_in_results
from compatgrid.results.input_digests import CODE, InputDigests
from compatgrid.results.linux_checkout import LinuxCheckout
from compatgrid.results.recipes import cell_of

NO_FILES = ScenarioFiles(paths={}, script=None).files_digest
PARTS = ("script", "command", "files", "setup", "env", "with")
# Every other setting that is an input. `indexes` is in no recipe, and is compared by its digest.
OTHER_SETTINGS = tuple(name for name, role in ROLES.items() if role is not Role.NONE and name not in PARTS)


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


def changed_inputs(old: Record, new: Record) -> list[str]:
    """The names of the inputs that are known to differ between two records, apart from the host."""
    changed = definition_of(old).changes(definition_of(new))
    changed += _changed_settings(old.recipe, new.recipe)
    changed += _changed_digests(old.input_digests, new.input_digests)
    return list(dict.fromkeys(changed))


def changes_the_test(name: str) -> bool:
    """Whether a change of this input makes a result no evidence on the versions that it had.

    One that only chooses versions does not, since the record says which those were.
    """
    return name in (*PARTS, "writer") or ROLES.get(name) in (Role.RUN, Role.FILES)


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Compares two recipes in the settings that a `Definition` does not hold."""
    changed = []
    for name in OTHER_SETTINGS:
        before, after = old.get(name), new.get(name)
        if before != after and _comparable(before) != _comparable(after):
            changed.append(name)
    if "writer" in old and "writer" in new and _changed_settings(old["writer"], new["writer"]):
        changed.append("writer")
    return changed


def _comparable(value: object) -> object:
    """A setting's value without its order or credentials."""
    if isinstance(value, Mapping):
        return {name: _comparable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return {without_credentials(str(item)) for item in value}
    return without_credentials(value) if isinstance(value, str) else value


def _changed_digests(old: Mapping[str, str | None] | None, new: Mapping[str, str | None] | None) -> list[str]:
    if old is None or new is None:
        return []
    pairs = {name: (old.get(name, ""), new.get(name, "")) for name in {**old, **new}}
    return [name for name, pair in pairs.items() if None not in pair and pair[0] != pair[1]]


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
        self._inputs = cache(partial(InputDigests, self._ignore))
        self.results = results

    def changes(self, record: Record, cell: Cell | None) -> list[str]:
        """The names of the inputs that have changed since the record. `cell` is None if the matrix file lacks it."""
        if cell is None:
            return self._changes_without_matrix(record)
        recipe = recorded_settings(cell.settings) | recorded_writer(cell.scenario)
        # A flag such as --timeout wins over the matrix file, so the file's value was no input of that run.
        overruled = set(record.from_flags).difference(cell.from_flags)
        changed = self._changed_definition(record, cell, recipe)
        changed += [name for name in _changed_settings(record.recipe, recipe) if name not in overruled]
        changed += self._changed_digests(record, cell)
        return list(dict.fromkeys(changed))

    def _changes_without_matrix(self, record: Record) -> list[str]:
        """The record says how the cell was defined. Its files are compared if this is the folder in which it ran."""
        script = record.recipe.get("script")
        path = self._scripts.get(record.scenario) or script
        if script and os.path.normpath(path or "") == script and os.path.isfile(script):
            with suppress(ValueError):  # a recipe that this release cannot read
                changed = self.changes(record, cell_of(record, Path.cwd()))
                return [name for name in changed if name != "indexes"]  # which no record holds
        recorded = definition_of(record)
        writer = recorded.writer and self._script_alone(recorded.writer, record.recipe["writer"].get("script"))
        return recorded.changes(self._script_alone(recorded, path)._replace(writer=writer))

    def _changed_definition(self, record: Record, cell: Cell, recipe: Mapping[str, Any]) -> list[str]:
        recorded = definition_of(record)
        command = {} if cell.scenario.script else {"command": cell.scenario.command}
        now = define({**recipe, **command}, *self._digests_like(recorded, cell))
        if cell.writer:
            digests = self._digests_like(recorded.writer, cell.writer)
            now = now._replace(writer=_define_writer(recipe["writer"], *digests))
        return recorded.changes(now)

    def _changed_digests(self, record: Record, cell: Cell) -> list[str]:
        if record.input_digests is None:
            return []
        changed = _changed_digests(record.input_digests, self._inputs(None).of(cell))
        if CODE in changed:  # perhaps only by what a checkout on Windows does to a file
            on_linux = self._inputs(self._checkout(cell.scenario.root))
            changed = _changed_digests(record.input_digests, on_linux.of(cell))
        return changed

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
                source = cell.settings.files_from
                if source and kind_of(source) is not ValueKind.PATH:  # which only a run fetches
                    return script, []
                found = find_files(cell, self._ignore, (cell.scenario.root / source).resolve() if source else None)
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
