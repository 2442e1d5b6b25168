"""Finds a dependent's tests, and makes the cell that runs them with the baseline."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatgrid.base.errors import Conflict, HarnessError, Unavailable, Unrunnable, UsageError
from compatgrid.base.text import without_credentials
from compatgrid.matrix.blocks import Dependent, Downstream, Matrix
from compatgrid.model.arguments import command_line
from compatgrid.model.axes import FLOATING, ValueKind, is_version, kind_of, package_of
from compatgrid.model.cell import Cell, Scenario, cell_id
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.project.find_suite import SuiteSetup, find_suite
from compatgrid.project.package import Package, read_package
from compatgrid.results.downstream_facts import Tested

SCENARIO_PREFIX = "downstream-"
# One broken module, or a project's own `-x`, must not hide the other tests.
WHOLE_SUITE = ("--continue-on-collection-errors", "--maxfail=0")


@dataclass(frozen=True, kw_only=True)
class Baseline:
    cell: Cell
    version: str  # the dependent's
    tested: Tested
    notes: tuple[str, ...] = ()


def find_baseline(runner: CellRunner, request: Downstream, dependent: Dependent, axes: Mapping[str, str]) -> Baseline:
    """Makes the cell that runs the dependent's tests with the baseline, or imports it if it has none.

    Raises HarnessError, or Unrunnable if tests that were asked for cannot be had.
    """
    name = package_of(dependent.name)
    cell = _dependent_cell(runner, request, dependent, axes)
    version = cell.axes[dependent.name]
    tested, suite = _with_tests(runner, cell, dependent)
    if not (suite or dependent.command):
        bare = _force_if_needed(runner, cell.with_settings(files=()), request)
        return _import_only(runner, request, bare, name, version)

    if suite and not dependent.command:
        command = tuple(word for word in command_line(suite.command) if "JUNIT" not in word)
        tested = replace(tested, scenario=replace(tested.scenario, command=command))
    tested = with_pytest_options(tested, WHOLE_SUITE)
    wanted = _test_requirements(tested, suite, request.package)
    tested, left_out = _add_installable(runner, request, tested, wanted)
    notes = []
    if left_out:
        notes.append(f"Its tests ran without {', '.join(left_out)}, which cannot be installed with it.")
    return Baseline(cell=with_id(tested, request), version=version, tested=Tested.SUITE, notes=tuple(notes))


def _dependent_cell(runner: CellRunner, request: Downstream, dependent: Dependent, axes: Mapping[str, str]) -> Cell:
    """The cell that installs the baseline and the dependent, with a value such as `latest` made exact."""
    name = SCENARIO_PREFIX + package_of(dependent.name)
    command = dependent.command or ("python", "-V")
    scenario = Scenario(name=name, root=request.root, command=command, is_dependent=True)
    axes = {**axes, dependent.name: dependent.version, request.package: request.baseline}
    cell = Cell(id="", scenario=scenario, axes=axes, settings=dependent.settings)
    version = dependent.version
    if kind_of(version) in FLOATING:
        version = runner.catalog.resolve(cell, dependent.name) or version
    return replace(cell, axes={**axes, dependent.name: version})


def _with_tests(runner: CellRunner, cell: Cell, dependent: Dependent) -> tuple[Cell, SuiteSetup | None]:
    """The cell with the dependent's files, where those can be had, and the suite that was found in them."""
    name = package_of(dependent.name)
    version = cell.axes[dependent.name]
    asked_for = dependent.tests.replace("{version}", version) or dependent.settings.files_from
    source = asked_for or _own_source(name, version)
    if not source:
        return cell.with_settings(files=()), None

    tested = cell.with_settings(files_from=source, files=dependent.settings.files or (".",))
    try:
        suite = _find_suite(runner, tested, name)
    except Unavailable:
        if asked_for:
            raise
        return cell.with_settings(files=()), None
    if asked_for and not (suite or dependent.command):
        raise Unavailable(
            f"no tests were found in {without_credentials(source)}; set the dependent's `command` to say how they run"
        )
    return tested, suite


def _test_requirements(cell: Cell, suite: SuiteSetup | None, package: str) -> list[str]:
    """What the tests need, without what the user gave, and without bounds on the package under test."""
    found = list(suite.requirements) if suite else []
    if runs_pytest(cell):
        found.append("pytest")
    given = {canonicalize_name(Requirement(text).name) for text in cell.settings.requirements}
    wanted = []
    for text in found:
        requirement = Requirement(text)
        name = canonicalize_name(requirement.name)
        if name == package_of(package):
            requirement.specifier = SpecifierSet()
        if name not in given:
            wanted.append(str(requirement))
    return list(dict.fromkeys(wanted))


def is_of_dependent(scenario: str, matrix: Matrix | None) -> bool:
    """Whether `downstream` made this recorded scenario, so that its cells hold other people's code."""
    is_the_users = matrix is not None and scenario in matrix.scenarios
    return scenario.startswith(SCENARIO_PREFIX) and not is_the_users


def with_id(cell: Cell, request: Downstream, **marks: object) -> Cell:
    """Returns the cell with an id that no cell of a grid has. `marks` tell apart cells with the same axes."""
    axes = {axis: without_credentials(value) for axis, value in cell.axes.items()}
    return replace(cell, id=cell_id(cell.scenario.name, axes, {"downstream": request.package, **marks}))


def runs_pytest(cell: Cell) -> bool:
    return _after_pytest(cell.scenario.command) is not None


def with_pytest_options(cell: Cell, options: Sequence[str]) -> Cell:
    """Adds options if the cell runs pytest. They go before the command's own, so that those override them."""
    command = cell.scenario.command
    place = _after_pytest(command)
    if place is None:
        return cell
    return replace(cell, scenario=replace(cell.scenario, command=(*command[:place], *options, *command[place:])))


def _after_pytest(command: Sequence[str]) -> int | None:
    """Where pytest's arguments start, if the command runs pytest."""
    for place, word in enumerate(command):
        if word == "pytest" and (place == 0 or command[place - 1] == "-m"):
            return place + 1
    return None


def _own_source(name: str, version: str) -> str:
    """Returns where the dependent's own files are, as a value of `files_from`. It is empty for a built file."""
    if is_version(version):
        return f"{name}=={version}"
    is_tree = kind_of(version) in (ValueKind.GIT, ValueKind.PATH) and not version.endswith((".whl", ".gz"))
    return version if is_tree else ""


def _find_suite(runner: CellRunner, cell: Cell, name: str) -> SuiteSetup | None:
    folder = runner.files_root(cell)
    try:
        package = read_package(folder)
    except UsageError:  # it has tests alone, or metadata that only a build could read
        package = Package(
            root=folder, name=name, python=SpecifierSet(), classifiers=(), dependencies=(), extras={}, groups={}
        )
    try:
        suite = find_suite(package)
    except UsageError:  # nor can pytest's settings be read
        return None
    if suite.name == "import":
        return None
    return suite


def _add_installable(runner: CellRunner, request: Downstream, cell: Cell, wanted: list[str]) -> tuple[Cell, list[str]]:
    """The cell with as many of these requirements as can be installed, and the others."""

    def adding(requirements: list[str]) -> Cell | None:
        """Returns the cell with these requirements, or None if it cannot be locked."""
        made = cell.with_settings(requirements=(*requirements, *cell.settings.requirements))
        try:
            made = _force_if_needed(runner, made, request)
            return None if lock_error(runner, made) else made
        except HarnessError:  # such as a tool that needs a compiler which the host lacks
            return None

    whole = adding(wanted)
    if whole:
        return whole, []
    best = adding([])
    if not best:  # measuring it records why
        return cell.with_settings(requirements=(*wanted, *cell.settings.requirements)), []
    kept: list[str] = []
    left_out = []
    for requirement in wanted:
        better = adding([*kept, requirement])
        if better:
            best = better
            kept.append(requirement)
        else:
            left_out.append(requirement)
    return best, left_out


def _force_if_needed(runner: CellRunner, cell: Cell, request: Downstream) -> Cell:
    """The cell, ignoring other packages' bounds on the package under test if they forbid even the baseline."""
    if not isinstance(lock_error(runner, cell), Conflict):
        return cell
    forced = cell.with_settings(override=(*cell.settings.override, package_of(request.package)))
    if lock_error(runner, forced):
        return cell
    return forced


def lock_error(runner: CellRunner, cell: Cell) -> Unrunnable | None:
    """Returns why the cell cannot be locked, or None if it can."""
    try:
        runner.lock(cell)
    except Unrunnable as reason:
        return reason
    return None


def _import_only(runner: CellRunner, request: Downstream, cell: Cell, name: str, version: str) -> Baseline:
    """The baseline of a dependent that has no tests."""
    files: frozenset[str] = frozenset()
    with suppress(Unrunnable):  # measuring the cell records that
        files = runner.module_files(cell, name)
    modules = _outermost_modules(files)
    public = [module for module in modules if not module.startswith("_")]
    statement = "import " + ", ".join(public or modules or [name.replace("-", "_")])
    note = (
        f"No tests were found, so only `{statement}` was tried, which shows very little."
        " To run its tests, set `tests` to its repository in matrix.yaml."
    )
    scenario = replace(cell.scenario, command=("python", "-c", statement))
    cell = with_id(replace(cell, scenario=scenario), request)
    return Baseline(cell=cell, version=version, tested=Tested.IMPORT, notes=(note,))


def _outermost_modules(files: Collection[str]) -> list[str]:
    """The names of the outermost packages and modules among these files, also below a namespace."""
    paths = {path.removesuffix("/__init__.py").partition(".")[0] for path in files}
    modules = []
    for path in sorted(paths):
        is_inner = any(path.startswith(f"{other}/") for other in paths)
        if not is_inner and all(part.isidentifier() for part in path.split("/")):
            modules.append(path.replace("/", "."))
    return modules
