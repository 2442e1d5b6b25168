"""Reads what `fix` is asked, and finds the one cell that it is asked about."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatgrid.base.errors import UsageError
from compatgrid.commands.fix.clues import errors_without_a_type
from compatgrid.commands.fix.settling import ANY_RELEASE
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.statement import NOTHING_STATED, Statement, read_statement
from compatgrid.commands.shared.workplace import Project
from compatgrid.index.catalogue import IndexCatalogue
from compatgrid.matrix.expand import expand
from compatgrid.model.axes import ABSENT, is_version, read_requirement, split_python
from compatgrid.model.cell import Cell
from compatgrid.model.status import Status
from compatgrid.output.reading_words import describe_reading
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.project.module_names import imported_modules
from compatgrid.project.pasted.tracebacks import Traceback
from compatgrid.resolve.pins import name_of
from compatgrid.results.history import read_histories
from compatgrid.search.pinning import chosen_by, direct_sources, pinned, requirement_name

log = logging.getLogger(__name__)

FEW_PACKAGES = 3


@dataclass(frozen=True, kw_only=True)
class FixQuestion:
    cell: Cell  # with what the flags or the matrix file ask for
    statement: Statement
    stated: Mapping[str, str]  # the statement's versions, less those that flags replace
    imports: Sequence[str]  # the script's top-level modules
    wanted: Mapping[str, SpecifierSet]
    held: frozenset[str]
    last_day: str  # as `as_of` has it
    is_grid_cell: bool  # it starts from a cell of the matrix file, exactly as `run` has it

    @property
    def states_python(self) -> bool:
        return self.is_grid_cell or PYTHON in self.cell.axes or bool(self.statement.reading.python)

    @property
    def singled_out(self) -> list[str]:
        """The packages that a report names as cures, and those whose versions it gives, if it gives only a few."""
        reading = self.statement.reading
        if reading.complete or len(reading.versions) > FEW_PACKAGES:
            return list(reading.cures)
        return [*reading.cures, *reading.versions]

    @cached_property
    def errors(self) -> list[Traceback]:
        """The errors in the text. One that is only quoted counts if no traceback shows another, and is no warning.

        Failing all that, a traceback that is cut off before its error counts. It has no type.
        """
        reading = self.statement.reading
        errors = [traceback for traceback in reading.tracebacks if traceback.type]
        cut_off = [traceback for traceback in reading.tracebacks if not traceback.type]
        with_frames = [error for error in errors if error.frames]
        quoted = [error for error in errors if not error.type.endswith("Warning")]
        return with_frames or quoted or errors_without_a_type(reading.text) or cut_off

    @property
    def names_an_error(self) -> bool:
        return any(error.type for error in self.errors)


def read_wishes(texts: Sequence[str]) -> dict[str, SpecifierSet]:
    """Reads the values of `--want`."""
    wanted: dict[str, SpecifierSet] = {}
    for text in texts:
        requirement = read_requirement(text)
        if not requirement or requirement.url or requirement.marker or requirement.extras:
            raise UsageError(f"--want: {text!r} is not a package with its versions; write one such as 'numpy>=2'")
        name = canonicalize_name(requirement.name)
        specifier = requirement.specifier
        is_minor_version = str(specifier).startswith("==") and str(specifier).count(".") == 1
        if name == PYTHON and is_minor_version and not str(specifier).endswith("*"):
            specifier = SpecifierSet(f"{specifier}.*")
        wanted[name] = specifier & wanted.get(name, SpecifierSet())
    return wanted


def read_holds(texts: Sequence[str], wanted: Mapping[str, SpecifierSet]) -> frozenset[str]:
    """Reads the values of `--hold`. One flag may hold several names, with commas."""
    held = set()
    words = [word for text in texts for word in text.split(",")]
    for word in words:
        requirement = read_requirement(word.strip())
        if not requirement or requirement.name != word.strip():
            raise UsageError(f"--hold: {word!r} is not a package's name; to ask for certain versions, use --want")
        held.add(str(canonicalize_name(requirement.name)))
    both = sorted(held & wanted.keys())
    if both:
        raise UsageError(f"--want moves {both[0]}, and --hold keeps it where it is; drop one of them")
    return frozenset(held)


def read_question(
    runner: CellRunner,
    project: Project,
    source: str | None,
    *,
    is_script: bool,
    wanted: Mapping[str, SpecifierSet],
    held: frozenset[str],
    as_of: str | None,
) -> FixQuestion:
    cells = expand(project.matrix, project.selection, runner.catalog)
    cell = _one_cell(cells, project, any_will_do=source is not None and not is_script)
    statement = NOTHING_STATED
    if source is not None:
        python = _python_of_flags(cell) if is_script else None
        statement = read_statement(source, IndexCatalogue(runner.catalog.index), python)
        for sentence in describe_reading(statement.reading):
            log.info("%s", sentence)

    reading = statement.reading
    claimed = reading.labels | reading.versions  # an address in a text is never installed
    stated = {name: version for name, version in claimed.items() if is_version(version)}
    if is_script:
        chosen_by_flags = chosen_by(cell)
        stated = {name: version for name, version in stated.items() if name not in chosen_by_flags}
    elif source is not None:
        cell = _without_versions(cell, statement)
    cell = _with_constraints(cell, statement.constraints)
    cell = _with_loose_requirements(cell, statement.loose)
    script = cell.scenario.script
    return FixQuestion(
        cell=cell,
        statement=statement,
        stated=stated,
        imports=imported_modules(cell.scenario.root / script) if script else (),
        wanted=wanted,
        held=held,
        last_day=cell.settings.as_of if as_of and cell.settings.as_of != "release" else "today",
        is_grid_cell=source is None and not is_script,
    )


def _python_of_flags(cell: Cell) -> str | None:
    """Returns the version that `--axis python=` gives a script's cell, if it gives one."""
    version = split_python(cell.axes.get(PYTHON, ""))[0]
    return version if is_version(version) else None


def _one_cell(cells: Sequence[Cell], project: Project, *, any_will_do: bool) -> Cell:
    """Of several cells, takes one that last failed."""
    first = cells[0]
    if len({cell.scenario.name for cell in cells}) > 1:
        raise UsageError(f"fix takes one scenario, but several are selected; name one, such as {first.scenario.name}")
    if len(cells) == 1 or any_will_do:
        return first
    histories = read_histories(project.results) if project.results.exists() else []
    failed = {history.current.id for history in histories if history.current.status is Status.FAIL}
    for cell in cells:
        if cell.id in failed:
            log.info("Starting from %s, which failed when it last ran. To choose another cell, use --cell.", cell.id)
            return cell
    raise UsageError(
        f"fix starts from one cell, but {len(cells)} are selected and none is recorded as failing;"
        f" choose one, as in --cell {first.id}"
    )


def _without_versions(cell: Cell, statement: Statement) -> Cell:
    """Returns a scenario's cell with the same packages, whose versions are now for the statement to give."""
    checkouts = direct_sources(cell).keys() - statement.reading.versions.keys()
    absent = {name_of(axis, cell) for axis, value in cell.packages.items() if value == ABSENT}
    freed = pinned(cell, dict.fromkeys(chosen_by(cell) - checkouts - absent, ANY_RELEASE))
    dropped = {axis for axis, value in freed.packages.items() if value == ABSENT}
    if statement.reading.python:
        dropped.add(PYTHON)
    return replace(freed, axes={axis: value for axis, value in freed.axes.items() if axis not in dropped}).vary()


def _with_loose_requirements(cell: Cell, lines: Sequence[str]) -> Cell:
    chosen = chosen_by(cell)
    added = []
    for line in lines:
        requirement = Requirement(line)
        if requirement_name(line, cell) in chosen:  # its extras still count
            requirement.specifier = SpecifierSet()
            requirement.url = None
        added.append(str(requirement))
    if not added:
        return cell
    return cell.vary(requirements=(*cell.settings.requirements, *added))


def _with_constraints(cell: Cell, lines: Sequence[str]) -> Cell:
    """Returns the cell under a file's constraints. Each gives way to a flag, and to a move of its package."""
    chosen = chosen_by(cell)
    added = [line for line in lines if requirement_name(line, cell) not in chosen]
    if not added:
        return cell
    noted = replace(cell, settings=cell.settings.noting_files(added))
    return noted.vary(constraints=(*cell.settings.constraints, *added))
