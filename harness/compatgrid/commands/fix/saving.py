"""`--save`: adds the scenario, its cells on both sides of the fix, and a known issue to the matrix file."""

import os
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import Requirement

from compatgrid.base.destinations import replace_file
from compatgrid.base.errors import UsageError
from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.guesses import day_named
from compatgrid.commands.fix.result import PackageChange
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.model.axes import ABSENT, is_package, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.change import VersionChange
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.project.file_contents import read_text
from compatgrid.results.causes import causes_of
from compatgrid.search.pinning import direct_sources, requirement_name

NEW_FILE = "version: 1\n"
# The cells' own versions replace these settings.
_NOT_SAVED = ("with", "constraints", "groups", "pins_from", "as_of", "profiles", "expect", "resolution")


def check_name(path: Path, name: str) -> None:
    """Raises UsageError, before any search, if the name cannot be added to the file."""
    if path.exists():
        matrix = load_matrix(path)
        if name in matrix.scenarios or any(entry.name == name for entry in matrix.known):
            raise UsageError(f"--save: {path} already has {name}; choose another name")
    if path.resolve().parent != Path.cwd().resolve():
        raise UsageError(f"--save writes paths as they are given; run it in the folder that holds {path.name}")
    _checked(path, with_entry(_text_of(path), "scenarios", {name: {"command": ["python"]}}))


def save(path: Path, name: str, broken: Experiment, cures: Sequence[Experiment], runner: CellRunner) -> None:
    """Edits the file, and then records the new cells, which reuse the results of the search."""
    text = with_entry(_text_of(path), "scenarios", {name: scenario_of(broken, cures)})
    issue = known_issue_of(name, broken, cures)
    if issue:
        text = with_entry(text, "known", {name: issue})
    replace_file(path, [_checked(path, text).encode()])
    for cell in expand(load_matrix(path), Selection(scenarios=(name,), profiles=None), runner.catalog):
        runner.measure(cell)


def scenario_of(broken: Experiment, cures: Sequence[Experiment]) -> dict[str, Any]:
    """Makes an axis of each package that a cure moves, and pins the rest."""
    cell = broken.trial.cell
    moved = _moved_packages(broken, cures)
    spellings = _names_with_extras(cell)
    other_axes = {axis: value for axis, value in cell.axes.items() if not is_package(axis)}

    cells = []
    for experiment in (broken, *cures):
        axes = {**other_axes, **direct_sources(cell), PYTHON: experiment.trial.cell.python}
        for name in moved:
            axes[spellings.get(name, name)] = experiment.versions.get(name, ABSENT)
        cells.append(axes)

    pins = []
    for name, version in broken.versions.items():
        if name != PYTHON and name not in moved:
            pins.append(f"{spellings.get(name, name)}=={version}")
    settings = {name: value for name, value in broken.record.recipe.items() if name not in _NOT_SAVED}
    return {**settings, "as_of": day_named(cell.settings.as_of), "with": pins, "include": cells}


def _moved_packages(broken: Experiment, cures: Sequence[Experiment]) -> list[str]:
    moved = set()
    for cure in cures:
        for name in cure.changed:
            if name != PYTHON and cure.versions.get(name) != broken.versions.get(name):
                moved.add(name)
    return sorted(moved)


def _names_with_extras(cell: Cell) -> dict[str, str]:
    """Returns how the cell asks for its packages, as in `jinja2[i18n]`, by their names."""
    spellings = {package_of(axis): axis for axis in cell.packages}
    for text in cell.settings.requirements:
        name = requirement_name(text, cell)
        extras = ",".join(sorted(Requirement(text).extras))
        if extras:
            spellings[name] = f"{name}[{extras}]"
    return spellings


def known_issue_of(name: str, broken: Experiment, cures: Sequence[Experiment]) -> dict[str, Any] | None:
    """Describes the failure, where none of the cures has been applied. None if it failed with no error."""
    causes = causes_of([broken.record], [])
    if not causes:
        return None
    where: dict[str, str] = {}
    remedies = []
    for cure in cures:
        own = [change for change in cure.changes if change not in broken.changes]
        remedies.append(" and ".join(str(PackageChange.of(change)) for change in own))
        for change in own:
            if change.package in cure.moves:
                where.setdefault(change.package, _without_the_change(change, broken))
    entry = causes[0].entry
    issue: dict[str, Any] = {"error": entry.error}
    if entry.match:
        issue["match"] = entry.match
    issue["where"] = where
    issue["scenarios"] = [name]
    issue["workaround"] = f"It is fixed by {', or by '.join(remedies)}."
    return issue


def _without_the_change(change: VersionChange, broken: Experiment) -> str:
    """Returns the selector for the versions on the failing side of a change."""
    failing = broken.versions.get(change.package, ABSENT)
    if ABSENT in (failing, change.new):
        return failing
    is_downgrade = VersionChange(change.package, failing, change.new).is_downgrade
    return f">{change.new}" if is_downgrade else f"<{change.new}"


def with_entry(text: str, section: str, entry: Mapping[str, Any]) -> str:
    """Adds an entry at the end of a top-level section. The text is edited as text, which keeps its comments."""
    written = yaml.safe_dump(dict(entry), sort_keys=False, default_flow_style=None, allow_unicode=True, width=116)
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.splitlines()
    root = yaml.compose(text)
    assert root, "the file has loaded before"
    pairs = root.value
    keys = [key.value for key, _ in pairs]
    if section not in keys:
        return newline.join([*lines, "", f"{section}:", *textwrap.indent(written, "  ").splitlines(), ""])

    place = keys.index(section)
    value = pairs[place][1]
    if getattr(value, "flow_style", False):
        raise UsageError(f"--save cannot add to `{section}`, which is written in braces; give each entry its own line")
    end = pairs[place + 1][0].start_mark.line if place + 1 < len(pairs) else len(lines)
    while not lines[end - 1].strip() or lines[end - 1].startswith("#"):  # these belong to the next section
        end -= 1
    indent = value.start_mark.column if isinstance(value, yaml.MappingNode) else 2
    lines[end:end] = textwrap.indent(written, " " * indent).splitlines()
    return newline.join([*lines, ""])


def _text_of(path: Path) -> str:
    return read_text(path) if path.exists() else NEW_FILE


def _checked(path: Path, text: str) -> str:
    """Returns the text if it loads as a matrix file in that folder. Raises UsageError."""
    descriptor, draft = tempfile.mkstemp(prefix=".compatgrid-", suffix=".yaml", dir=path.parent)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        load_matrix(Path(draft))
    except UsageError as error:
        raise UsageError(f"--save: {path} is unchanged, since it would not load: {error}") from None
    finally:
        os.unlink(draft)
    return text
