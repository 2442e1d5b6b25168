"""Finds a dependent's tests, and makes the cell that runs them with the baseline."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatgrid.base.errors import Conflict, HarnessError, Unavailable, Unrunnable, UsageError
from compatgrid.base.text import without_credentials
from compatgrid.matrix.blocks import Dependent, Downstream, Matrix
from compatgrid.model.axes import FLOATING, ValueKind, is_version, kind_of, package_of
from compatgrid.model.cell import Cell, Scenario, cell_id
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.project.find_suite import SuiteSetup, find_suite
from compatgrid.project.package import Package, read_package

SCENARIO_PREFIX = "downstream-"
# One broken module, or a project's own `-x`, must not hide the other tests.
WHOLE_SUITE = ("--continue-on-collection-errors", "--maxfail=0")


@dataclass(frozen=True, kw_only=True)
class Baseline:
    cell: Cell
    version: str  # the dependent's
    tested: str  # suite or import
    notes: tuple[str, ...] = ()


def find_baseline(runner: CellRunner, request: Downstream, dependent: Dependent, axes: Mapping[str, str]) -> Baseline:
    """Raises HarnessError, or Unrunnable if tests that were asked for cannot be had."""
    name, settings = package_of(dependent.name), dependent.settings
    scenario = Scenario(name=SCENARIO_PREFIX + name, root=request.root, command=dependent.command or ("python", "-V"))
    axes = {**axes, dependent.name: dependent.version, request.package: request.baseline}
    cell = Cell(id="", scenario=scenario, axes=axes, settings=settings)
    version = dependent.version
    if kind_of(version) in FLOATING:
        version = runner.catalog.resolve(cell, dependent.name) or version
    cell = replace(cell, axes={**axes, dependent.name: version})
    source = dependent.tests.replace("{version}", version) or settings.files_from or _own_source(name, version)
    tested = cell.with_settings(files_from=source, files=settings.files or (".",))
    suite = None
    try:
        suite = _find_suite(runner, tested, name) if source else None
    except Unavailable:
        if dependent.tests or settings.files_from:
            raise
        tested = cell.with_settings(files=())
    if not (suite or dependent.command):
        if dependent.tests or settings.files_from:
            raise Unavailable(
                f"no tests were found in {without_credentials(source)};"
                " set the dependent's `command` to say how they run"
            )
        bare = _force_if_needed(runner, cell.with_settings(files=()), request)
        return _import_only(runner, request, bare, name, version)
    if not source:
        tested = cell.with_settings(files=())

    command = dependent.command or tuple(word for word in (suite.command if suite else ()) if "JUNIT" not in word)
    tested = with_pytest_options(replace(tested, scenario=replace(scenario, command=command)), WHOLE_SUITE)
    named = {canonicalize_name(Requirement(text).name) for text in settings.requirements}
    found = list(suite.requirements if suite else ())
    if runs_pytest(tested):
        found.append("pytest")
    wanted = list(dict.fromkeys(_without_bounds(found, request.package, named)))
    cell, left_out = _add_installable(runner, request, tested, wanted)
    notes = [f"Its tests ran without {', '.join(left_out)}, which cannot be installed with it."] if left_out else []
    return Baseline(cell=with_id(cell, request), version=version, tested="suite", notes=tuple(notes))


def is_of_dependent(scenario: str, matrix: Matrix | None) -> bool:
    """Whether `downstream` made this recorded scenario, so that its cells hold other people's code."""
    is_the_users = matrix is not None and scenario in matrix.scenarios
    return scenario.startswith(SCENARIO_PREFIX) and not is_the_users


def with_id(cell: Cell, request: Downstream, **marks: object) -> Cell:
    axes = {axis: without_credentials(value) for axis, value in cell.axes.items()}
    return replace(cell, id=cell_id(cell.scenario.name, axes, {"downstream": request.package, **marks}))


def runs_pytest(cell: Cell) -> bool:
    return _after_pytest(cell.scenario.command) is not None


def with_pytest_options(cell: Cell, options: Sequence[str]) -> Cell:
    """The options go before the command's own, so that those override them."""
    if (place := _after_pytest(command := cell.scenario.command)) is None:
        return cell
    return replace(cell, scenario=replace(cell.scenario, command=(*command[:place], *options, *command[place:])))


def _after_pytest(command: Sequence[str]) -> int | None:
    places = (n + 1 for n, word in enumerate(command) if word == "pytest" and (n == 0 or command[n - 1] == "-m"))
    return next(places, None)


def _own_source(name: str, version: str) -> str:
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
    with suppress(UsageError):  # nor can pytest's settings be read
        suite = find_suite(package)
        return suite if suite.name != "import" else None
    return None


def _without_bounds(requirements: Sequence[str], package: str, named: Collection[str]) -> Iterator[str]:
    """The found requirements, without those that the user gave, and without bounds on the package under test."""
    for requirement in map(Requirement, requirements):
        if canonicalize_name(requirement.name) == package_of(package):
            requirement.specifier = SpecifierSet()
        if canonicalize_name(requirement.name) not in named:
            yield str(requirement)


def _add_installable(runner: CellRunner, request: Downstream, cell: Cell, wanted: list[str]) -> tuple[Cell, list[str]]:
    """The cell with as many of these requirements as can be installed, and the others."""

    def adding(requirements: list[str]) -> Cell | None:
        made = cell.with_settings(requirements=(*requirements, *cell.settings.requirements))
        try:
            return None if lock_error(runner, made := _force_if_needed(runner, made, request)) else made
        except HarnessError:  # such as a tool that needs a compiler which the host lacks
            return None

    if whole := adding(wanted):
        return whole, []
    kept: list[str] = []
    if not (best := adding(kept)):  # measuring it records why
        return cell.with_settings(requirements=(*wanted, *cell.settings.requirements)), []
    for requirement in wanted:
        if better := adding([*kept, requirement]):
            best, kept = better, [*kept, requirement]
    return best, [requirement for requirement in wanted if requirement not in kept]


def _force_if_needed(runner: CellRunner, cell: Cell, request: Downstream) -> Cell:
    """The cell, ignoring other packages' bounds on the package under test if they forbid even the baseline."""
    forced = cell.with_settings(override=(*cell.settings.override, package_of(request.package)))
    return forced if isinstance(lock_error(runner, cell), Conflict) and not lock_error(runner, forced) else cell


def lock_error(runner: CellRunner, cell: Cell) -> Unrunnable | None:
    try:
        runner.lock(cell)
    except Unrunnable as reason:
        return reason
    return None


def _import_only(runner: CellRunner, request: Downstream, cell: Cell, name: str, version: str) -> Baseline:
    files: frozenset[str] = frozenset()
    with suppress(Unrunnable):  # measuring the cell records that
        files = runner.module_files(cell, name)
    # The outermost packages and modules, also below a namespace.
    paths = {path.removesuffix("/__init__.py").partition(".")[0] for path in files}
    outermost = sorted(path for path in paths if not any(path.startswith(f"{other}/") for other in paths))
    names = [path.replace("/", ".") for path in outermost if all(part.isidentifier() for part in path.split("/"))]
    modules = [module for module in names if not module.startswith("_")] or names or [name.replace("-", "_")]
    scenario = replace(cell.scenario, command=("python", "-c", f"import {', '.join(modules)}"))
    note = (
        f"No tests were found, so only `import {', '.join(modules)}` was tried, which shows very little."
        " To run its tests, set `tests` to its repository in matrix.yaml."
    )
    cell = with_id(replace(cell, scenario=scenario), request)
    return Baseline(cell=cell, version=version, tested="import", notes=(note,))
