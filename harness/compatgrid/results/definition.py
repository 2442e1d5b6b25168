"""Tells which of a cell's inputs differ between two records, or between a record and the project as it is now.

`model/setting_roles.py` lists the settings that count. A `Definition` holds those that say what a scenario tests.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from compatgrid.base.cache import cache_root
from compatgrid.base.text import without_credentials
from compatgrid.matrix.scenario_files import ScenarioFiles
from compatgrid.model.cell import Cell, Scenario, recorded_settings, recorded_writer
from compatgrid.model.record import Record, WriterRecord
from compatgrid.model.setting_roles import ROLES, Role
from compatgrid.model.settings import Settings
from compatgrid.project.generated import ours_in_results
from compatgrid.results.digests_on_disk import Digests, DigestsOnDisk
from compatgrid.results.input_digests import CODE, InputDigests
from compatgrid.results.linux_checkout import LinuxCheckout
from compatgrid.results.recipes import cell_of

NO_FILES = ScenarioFiles(paths={}, script=None).files_digest
PARTS = ("script", "command", "files", "setup", "env", "with")
# Every other setting that is an input. `indexes` is in no recipe, and is compared by its digest.
OTHER_SETTINGS = tuple(name for name, role in ROLES.items() if role is not Role.NONE and name not in PARTS)


class Definition(NamedTuple):
    """What a scenario tests. A part is None where it is not known."""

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
        """Returns the names of the parts that are known to differ."""
        parts = {
            "script": (self.script, other.script),
            "command": (self.command, other.command),
            "files": (self.files, other.files),
            "setup": (self.setup, other.setup),
            "env": (self.env, other.env),
            "with": (self.requirements, other.requirements),
        }
        changed = []
        for name, (ours, theirs) in parts.items():
            if ours is not None and theirs is not None and ours != theirs:
                changed.append(name)
        if self._has_other_writer(other):
            changed.append("writer")
        return changed

    def _has_other_writer(self, other: "Definition") -> bool:
        if self.writer and other.writer:
            return bool(self.writer.changes(other.writer))
        return bool(self.writer or other.writer)

    @property
    def settings(self) -> tuple[object, ...]:
        """What the blocks of one scenario may set differently."""
        return self.patterns, self.setup, self.env, self.requirements


def definition_of(record: Record) -> Definition:
    """Returns what the record's scenario tested when it ran."""
    own = _define(record.recipe, Digests(record.script_digest, record.files_digest))
    own = own._replace(reports=record.reports)
    if "writer" not in record.recipe:
        return own
    writer = record.writer or WriterRecord()
    digests = Digests(writer.script_digest, writer.files_digest)
    return own._replace(writer=_define_writer(record.recipe["writer"], digests))


def _define_writer(recipe: Mapping[str, Any], digests: Digests) -> Definition:
    """Makes a writer's definition. One with no `with` has the cell's, which is not the same as having none."""
    return _define({"with": ["(the cell's)"], **recipe}, digests)


def _define(recipe: Mapping[str, Any], digests: Digests) -> Definition:
    """Makes a definition from a recipe. Credentials are no part of it."""
    script = digests.script
    command: tuple[str, ...] | None = None
    if "command" in recipe:
        script = ""
        command = tuple(map(without_credentials, recipe["command"]))
    elif script:
        command = ()
    files = digests.files or None
    if not files and not recipe.get("files"):
        files = NO_FILES
    return Definition(
        script=script,
        command=command,
        files=files,
        setup=tuple(map(without_credentials, recipe.get("setup", ()))),
        env=frozenset((name, without_credentials(value)) for name, value in recipe.get("env", {}).items()),
        requirements=frozenset(map(without_credentials, recipe.get("with", ()))),
        patterns=tuple(recipe.get("files", ())),
    )


def changed_inputs(old: Record, new: Record) -> list[str]:
    """Returns the names of the inputs that are known to differ between two records, apart from the host."""
    changed = definition_of(old).changes(definition_of(new))
    changed += _changed_settings(old.recipe, new.recipe)
    changed += _differing_digests(old.input_digests, new.input_digests)
    return list(dict.fromkeys(changed))


def changes_the_test(name: str) -> bool:
    """Returns whether a change of this input makes a result no evidence on the versions that it had.

    One that only chooses versions does not, since the record says which those were.
    """
    return name in (*PARTS, "writer") or ROLES.get(name) in (Role.RUN, Role.FILES)


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Compares two recipes in the settings that a `Definition` does not hold."""
    changed = []
    for name in OTHER_SETTINGS:
        before = old.get(name)
        after = new.get(name)
        if before != after and _comparable(before) != _comparable(after):
            changed.append(name)
    if "writer" in old and "writer" in new and _changed_settings(old["writer"], new["writer"]):
        changed.append("writer")
    return changed


def _comparable(value: object) -> object:
    """Returns a setting's value without its order or credentials."""
    if isinstance(value, Mapping):
        return {name: _comparable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return {without_credentials(str(item)) for item in value}
    return without_credentials(value) if isinstance(value, str) else value


def _differing_digests(old: Mapping[str, str | None] | None, new: Mapping[str, str | None] | None) -> list[str]:
    """Compares two sets of `InputDigests`. A name that one lacks has changed, but None means that it is not known."""
    if old is None or new is None:
        return []
    changed = []
    for name in {**old, **new}:
        before = old.get(name, "")
        after = new.get(name, "")
        if before is not None and after is not None and before != after:
            changed.append(name)
    return changed


class CurrentDefinitions:
    """Compares records with the scenarios as they are on disk now. It reads each scenario's files once.

    `scripts` are paths that the user gave. `report` is the file that is being written: it is not a change
    that this file appears among a scenario's `files`.
    """

    def __init__(self, results: Path, scripts: Iterable[str] = (), report: Path | None = None) -> None:
        ignore = (*ours_in_results(results.resolve()), cache_root())
        self._scripts = {Path(script).stem: script for script in scripts if script.endswith(".py")}
        self._on_disk = DigestsOnDisk(ignore, report.resolve() if report else None)
        self._ignore = ignore
        self._input_digests: dict[LinuxCheckout | None, InputDigests] = {}
        self.results = results

    def changes(self, record: Record, cell: Cell | None) -> list[str]:
        """Names the inputs that have changed since the record. `cell` is None if the matrix file lacks it."""
        if cell is None:
            return self._changes_without_matrix(record)
        recipe = recorded_settings(cell.settings) | recorded_writer(cell.scenario)
        # A flag such as --timeout wins over the matrix file, so the file's value was no input of that run.
        overruled = set(record.from_flags).difference(cell.from_flags)
        changed = self._changed_definition(record, cell, recipe)
        changed += [name for name in _changed_settings(record.recipe, recipe) if name not in overruled]
        changed += self._changed_code_pins_or_indexes(record, cell)
        return list(dict.fromkeys(changed))

    def _changes_without_matrix(self, record: Record) -> list[str]:
        """Takes the cell's definition from the record. Its files are compared if this is the folder in which it ran."""
        script = record.recipe.get("script")
        path = self._scripts.get(record.scenario) or script
        ran_here = script and os.path.normpath(path or "") == script and os.path.isfile(script)
        if ran_here:
            with suppress(ValueError):  # a recipe that this release cannot read
                changed = self.changes(record, cell_of(record, Path.cwd()))
                return [name for name in changed if name != "indexes"]  # which no record holds
        recorded = definition_of(record)
        now = self._script_alone(recorded, path)
        if recorded.writer:
            writers_script = record.recipe["writer"].get("script")
            now = now._replace(writer=self._script_alone(recorded.writer, writers_script))
        return recorded.changes(now)

    def _script_alone(self, recorded: Definition, path: str | None) -> Definition:
        """Returns a definition in which only the script at this path is known."""
        scenario = Scenario(name="", root=Path.cwd(), script=path)
        cell = Cell(id="", scenario=scenario, axes={}, settings=Settings())
        digests = self._on_disk.current(cell, Digests(script=recorded.script), recorded.reports)
        return Definition(script=digests.script, command=None, files=None)

    def _changed_definition(self, record: Record, cell: Cell, recipe: Mapping[str, Any]) -> list[str]:
        recorded = definition_of(record)
        if not cell.scenario.script:
            recipe = {**recipe, "command": cell.scenario.command}
        now = _define(recipe, self._current_digests(cell, recorded))
        if cell.writer:
            digests = self._current_digests(cell.writer, recorded.writer)
            now = now._replace(writer=_define_writer(recipe["writer"], digests))
        return recorded.changes(now)

    def _current_digests(self, cell: Cell, recorded: Definition | None) -> Digests:
        if not recorded:
            return self._on_disk.current(cell, Digests(), reports=())
        return self._on_disk.current(cell, Digests(recorded.script, recorded.files), recorded.reports)

    def _changed_code_pins_or_indexes(self, record: Record, cell: Cell) -> list[str]:
        if record.input_digests is None:
            return []
        changed = _differing_digests(record.input_digests, self._digests_of_inputs(cell, linux=None))
        if CODE not in changed:
            return changed
        # The code may differ only by what a checkout on Windows does to a file.
        checkout = self._on_disk.linux_checkout(cell.scenario.root)
        return _differing_digests(record.input_digests, self._digests_of_inputs(cell, checkout))

    def _digests_of_inputs(self, cell: Cell, linux: LinuxCheckout | None) -> dict[str, str | None]:
        if linux not in self._input_digests:
            self._input_digests[linux] = InputDigests(self._ignore, linux)
        return self._input_digests[linux].of(cell)
