"""Reads which project `bounds` is asked about, and finds the cells to start from."""

import os
import re
from collections.abc import Sequence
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

_NAMED = re.compile(r"([A-Za-z][\w.-]*|\d\w*[A-Za-z][\w-]*)(\[[^]]*\])?\s*(?:(?:==?|@)\s*(.+))?")
_WORDS = ("latest", "oldest", "pre")
EXAMPLE = "write pint==0.24.4, 'pint[numpy]', ./path or pint=git+URL@ref"


@dataclass(frozen=True, kw_only=True)
class Subject:
    axis: str  # the project's name, with its extras
    value: str  # a path is absolute

    @property
    def folder(self) -> Path | None:
        return Path(self.value) if kind_of(self.value) is ValueKind.PATH and Path(self.value).is_dir() else None


def read_subject(text: str | None, home: Path) -> Subject:
    """`home` is the folder whose project is meant where none is named."""
    home = home if is_project(home) else Path()
    if text is None and not is_project(home):
        raise UsageError("this folder has no pyproject.toml or setup.py; name the project, as in --of pint==0.24.4")
    text = str(home.resolve()) if text is None else text.strip()
    try:
        if (named := _NAMED.fullmatch(text)) and text not in _WORDS and not text.endswith((".whl", ".tar.gz")):
            axis, value = read_axis(named[1] + (named[2] or "")), named[3]
        elif named:
            axis, value = (read_axis(named[1] + (named[2] or "")), named[3]) if named[3] else (_name(text, home), text)
        else:
            value, extras = re.fullmatch(r"(.*?)(\[[\w.,\s-]*\])?", text, re.DOTALL).groups("")  # type: ignore[union-attr]
            axis = read_axis(_name(value, home) + extras)
        if value is None:
            own = is_project(home) and read_package(home).name == package_of(axis)
            value = str(home.resolve()) if own else "latest"
        one = read_value(axis, value) if is_package(axis) else None
        if not isinstance(one, str) or one in ("none", "installed"):
            raise ValueError(f"give one release of a package; {EXAMPLE}")
        check_path(axis, one, Path.cwd())
    except ValueError as error:
        raise UsageError(without_credentials(f"--of: {error}")) from None
    return Subject(axis=axis, value=str(Path(one).resolve()) if kind_of(one) is ValueKind.PATH else one)


def _name(value: str, home: Path) -> str:
    """The name of the project that a value without a name, such as a path or a version, refers to."""
    if kind_of(value) not in DIRECT:
        if is_project(home) and (value in _WORDS or is_version(value.removesuffix(".*"))):
            return read_package(home).name
    elif value.partition("#")[0].endswith(".whl"):
        try:
            return parse_wheel_filename(value.partition("#")[0].rpartition("/")[2])[0]
        except InvalidWheelFilename:
            pass
    elif is_project(Path(value)):
        return read_package(Path(value)).name
    raise ValueError(f"{value!r} is not a project; {EXAMPLE}")


def suite_matrix(subject: Subject, axes: Sequence[str], given: Settings) -> Matrix:
    """What `init` would write: the project's tests, on each Python that it supports."""
    folder = subject.folder or Path.cwd()
    if not is_project(folder) or (package := read_package(folder)).name != package_of(subject.axis):
        raise UsageError(
            "there is no matrix file and no test suite of this project here;"
            f" give a script to run, as in: compatgrid bounds repro.py --of '{subject.axis}'"
        )
    suite, values = find_suite(package), read_axes(axes)
    scenario = Scenario(name=suite.name, root=folder, command=tuple(suite.command))
    lists = {"with": [*suite.requirements, *given.requirements], "files": [*suite.files, *given.files]}
    lists["pins_from"] = pin_sources(folder, suite.pinned_in, suite.needs.groups)
    settings = Settings.model_validate({"timeout": "10m", **given.as_written(), **lists})
    if "python" not in values:
        with open_catalog() as catalog:
            releases = partial(catalog.releases, cell=Cell(id="", scenario=scenario, axes={}, settings=settings))
            values["python"] = tuple(map(minor_of, supported_pythons(package, releases)))
    return Matrix(root=folder, blocks=(Block(scenario=scenario, settings=settings, axes=values),))


def starting_cells(cells: Sequence[Cell], subject: Subject) -> list[Cell]:
    """One cell for each Python, oldest first. Each has its own id, so that no record of the grid is replaced."""
    if len({cell.scenario.name for cell in cells}) > 1:
        raise UsageError(
            f"bounds takes one scenario, but several are selected; name one, such as {cells[0].scenario.name}"
        )

    def age(python: str) -> Version:
        return Version(version if is_version(version := split_python(python)[0]) else "99")

    pythons = sorted(dict.fromkeys(cell.python for cell in cells), key=age)
    return [_plainest([cell for cell in cells if cell.python == python], subject) for python in pythons]


def _plainest(cells: Sequence[Cell], subject: Subject) -> Cell:
    """Makes one cell from those with the fewest axes. A package on which they differ is left to the resolver."""
    name, fewest = package_of(subject.axis), min(len(cell.axes) for cell in cells)
    cells = [cell for cell in cells if len(cell.axes) == fewest]
    first = next((cell for cell in cells if cell.settings.resolution == "highest"), cells[0])
    varying = [axis for axis, value in first.axes.items() if any(cell.axes.get(axis) != value for cell in cells)]
    if others := [axis for axis in varying if not is_package(axis)]:
        example = " ".join(f"--where {axis}={first.axes[axis]}" for axis in others)
        raise UsageError(f"bounds needs one value of {', '.join(others)}, but several are selected; add {example}")
    axes = {axis: value for axis, value in first.axes.items() if axis not in varying and package_of(axis) != name}
    value = subject.value
    if kind_of(value) is ValueKind.PATH:
        value = place if (place := os.path.relpath(value, first.scenario.root)).startswith(".") else f"./{place}"
    # The extras of the matrix's own axis serve its scenario, and are not under test.
    freed = [a for a in first.packages if a not in axes and (package_of(a) != name or "[" in a)]
    given = [
        re.sub(r"(?<=[\w\]])\s*[<>=!~@][^;]*", "", text, count=1) if _bounds(text, name, first) else text
        for text in first.settings.requirements
    ]
    cell = replace(first, axes={**axes, subject.axis: value})
    return cell.vary(requirements=tuple(sorted({*given, *freed})), resolution="highest")


def _bounds(text: str, name: str, cell: Cell) -> bool:
    """Whether a requirement holds the project to a version, which `--of` replaces."""
    return requirement_name(text, cell) == name and bool(re.search("[<>=@]", text.partition(";")[0]))
