"""Reads which project `bounds` is asked about, and finds the cells to start from."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_credentials
from compatgrid.commands.init.ends import minor_of, supported_pythons
from compatgrid.commands.init.tool_versions import pin_sources
from compatgrid.matrix.adhoc import read_axes
from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.matrix.values import check_path, read_value
from compatgrid.model.arguments import command_line
from compatgrid.model.axes import (
    DIRECT,
    ValueKind,
    is_package,
    is_version,
    kind_of,
    package_of,
    read_axis,
    split_python,
)
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.settings import Settings
from compatgrid.project.find_suite import find_suite
from compatgrid.project.package import is_project, read_package
from compatgrid.resolve.catalog import open_catalog
from compatgrid.search.pinning import requirement_name

_NAMED = re.compile(
    r"""
    ([A-Za-z][\w.-]* | \d\w*[A-Za-z][\w-]*)  # a name, which has a letter before any dot, unlike a version
    (\[[^]]*\])?                             # its extras
    \s* (?: (?:==?|@) \s* (.+) )?            # its value
    """,
    re.VERBOSE,
)
_UNNAMED = re.compile(r"(.*?)(\[[\w.,\s-]*\])?", re.DOTALL)  # a path or a URL, and its extras
_WORDS = ("latest", "oldest", "pre")
EXAMPLE = "write pint==0.24.4, 'pint[numpy]', ./path or pint=git+URL@ref"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The project whose ranges are tested."""

    axis: str  # the project's name, with its extras
    value: str  # a path is absolute

    @property
    def folder(self) -> Path | None:
        if kind_of(self.value) is ValueKind.PATH and Path(self.value).is_dir():
            return Path(self.value)
        return None


def read_subject(text: str | None, home: Path) -> Subject:
    """Reads `--of`. `home` is the folder whose project is meant where none is named."""
    if not is_project(home):
        home = Path()
    if text is None and not is_project(home):
        raise UsageError("this folder has no pyproject.toml or setup.py; name the project, as in --of pint==0.24.4")
    text = str(home.resolve()) if text is None else text.strip()
    try:
        axis, given = _split(text, home)
        value = _one_release(axis, given, home)
    except ValueError as error:
        raise UsageError(without_credentials(f"--of: {error}")) from None
    if kind_of(value) is ValueKind.PATH:
        value = str(Path(value).resolve())
    return Subject(axis=axis, value=value)


def _split(text: str, home: Path) -> tuple[str, str | None]:
    """The project's name with its extras, and its value if the text has one."""
    named = _NAMED.fullmatch(text)
    if not named:
        parts = _UNNAMED.fullmatch(text)
        assert parts, "any text has these parts"
        place, extras = parts.groups("")
        return read_axis(_name(place, home) + extras), place
    name, extras, value = named.groups()
    only_looks_like_a_name = text in _WORDS or text.endswith((".whl", ".tar.gz"))
    if only_looks_like_a_name and not value:
        return _name(text, home), text
    return read_axis(name + (extras or "")), value


def _one_release(axis: str, given: str | None, home: Path) -> str:
    """Checks the value. With none given, it is this folder if that holds the project, or else `latest`."""
    if given is None:
        is_here = is_project(home) and read_package(home).name == package_of(axis)
        given = str(home.resolve()) if is_here else "latest"
    value = read_value(axis, given) if is_package(axis) else None
    if not isinstance(value, str) or value in ("none", "installed"):
        raise ValueError(f"give one release of a package; {EXAMPLE}")
    check_path(axis, value, Path.cwd())
    return value


def _name(value: str, home: Path) -> str:
    """The name of the project that a value without a name, such as a path or a version, refers to."""
    address = value.partition("#")[0]
    if kind_of(value) not in DIRECT:
        is_release = value in _WORDS or is_version(value.removesuffix(".*"))
        if is_release and is_project(home):
            return read_package(home).name
    elif address.endswith(".whl"):
        with suppress(InvalidWheelFilename):
            name, *_ = parse_wheel_filename(os.path.basename(address))
            return name
    elif is_project(Path(value)):
        return read_package(Path(value)).name
    raise ValueError(f"{value!r} is not a project; {EXAMPLE}")


def suite_matrix(subject: Subject, axes: Sequence[str], given: Settings) -> Matrix:
    """What `init` would write: the project's tests, on each Python that it supports."""
    folder = subject.folder or Path.cwd()
    package = read_package(folder) if is_project(folder) else None
    if package is None or package.name != package_of(subject.axis):
        raise UsageError(
            "there is no matrix file and no test suite of this project here;"
            f" give a script to run, as in: compatgrid bounds repro.py --of '{subject.axis}'"
        )
    suite = find_suite(package)
    values = read_axes(axes)
    scenario = Scenario(name=suite.name, root=folder, command=command_line(suite.command))
    lists = {
        "with": [*suite.requirements, *given.requirements],
        "files": [*suite.files, *given.files],
        "pins_from": pin_sources(folder, suite.pinned_in, suite.needs.groups),
    }
    settings = Settings.model_validate({"timeout": "10m", **given.as_written(), **lists})
    if "python" not in values:
        with open_catalog() as catalog:
            any_cell = Cell(id="", scenario=scenario, axes={}, settings=settings)
            targets = supported_pythons(package, partial(catalog.releases, cell=any_cell))
        values["python"] = tuple(minor_of(target) for target in targets)
    return Matrix(root=folder, blocks=(Block(scenario=scenario, settings=settings, axes=values),))


def starting_cells(cells: Sequence[Cell], subject: Subject) -> list[Cell]:
    """One cell for each Python, oldest first. Each has its own id, so that no record of the grid is replaced."""
    if len({cell.scenario.name for cell in cells}) > 1:
        raise UsageError(
            f"bounds takes one scenario, but several are selected; name one, such as {cells[0].scenario.name}"
        )

    def age(python: str) -> Version:
        version, _ = split_python(python)
        return Version(version if is_version(version) else "99")  # `latest` and the like come last

    pythons = sorted(dict.fromkeys(cell.python for cell in cells), key=age)
    starts = []
    for python in pythons:
        starts.append(_plainest([cell for cell in cells if cell.python == python], subject))
    return starts


def _plainest(cells: Sequence[Cell], subject: Subject) -> Cell:
    """Makes one cell from those with the fewest axes. A package on which they differ is left to the resolver."""
    project = package_of(subject.axis)
    fewest = min(len(cell.axes) for cell in cells)
    cells = [cell for cell in cells if len(cell.axes) == fewest]
    first = next((cell for cell in cells if cell.settings.resolution == "highest"), cells[0])

    axes = {axis: value for axis, value in _shared_axes(first, cells).items() if package_of(axis) != project}
    requirements = {_without_bound(text, project, first) for text in first.settings.requirements}
    for axis in first.packages:
        # The extras of the matrix's own axis serve its scenario, and are not under test.
        is_bare_project = package_of(axis) == project and "[" not in axis
        if axis not in axes and not is_bare_project:
            requirements.add(axis)
    axes[subject.axis] = _seen_from(first.scenario.root, subject.value)
    return replace(first.as_start(), axes=axes).vary(requirements=tuple(sorted(requirements)), resolution="highest")


def _shared_axes(first: Cell, cells: Sequence[Cell]) -> dict[str, str]:
    """The axes on which all the cells agree with the first. They may differ only in packages."""
    shared = {}
    unclear = []
    for axis, value in first.axes.items():
        if all(cell.axes.get(axis) == value for cell in cells):
            shared[axis] = value
        elif not is_package(axis):
            unclear.append(axis)
    if unclear:
        example = " ".join(f"--where {axis}={first.axes[axis]}" for axis in unclear)
        raise UsageError(f"bounds needs one value of {', '.join(unclear)}, but several are selected; add {example}")
    return shared


def _seen_from(root: Path, value: str) -> str:
    """The value, with a path made relative to this folder."""
    if kind_of(value) is not ValueKind.PATH:
        return value
    place = os.path.relpath(value, root)
    return place if place.startswith(".") else f"./{place}"


def _without_bound(requirement: str, project: str, cell: Cell) -> str:
    """Drops the part of a requirement that holds the project to a version, since `--of` replaces that."""
    before_marker = requirement.partition(";")[0]
    if requirement_name(requirement, cell) != project or not re.search("[<>=@]", before_marker):
        return requirement
    return re.sub(r"(?<=[\w\]])\s*[<>=!~@][^;]*", "", requirement, count=1)
