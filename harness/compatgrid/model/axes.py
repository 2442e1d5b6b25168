"""The kinds of axis that a cell can have, and the kinds of value on them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version

STEPS = {"release": None, "minor": 2, "major": 1}
OLDEST_PYTHON = (3, 6)
WRITER = "writer."  # no package's name keeps a dot once it is read, so none starts like this
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
CONDA_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")


class AxisKind(Enum):
    PYTHON = "python"
    DEVICE = "device"
    CUDA = "cuda"
    IMAGE = "base_image"
    VARIABLE = "env."
    CONDA = "conda/"
    WRITER = "writer."
    PACKAGE = ""


@dataclass(frozen=True)
class Axis:
    """What an axis's name means. Cells and records key their axes by that name, as `read_axis` spells it."""

    kind: AxisKind
    name: str  # of the package, without its extras; or of the variable; or of the writer's axis

    @staticmethod
    @cache
    def parse(text: str) -> "Axis":
        if text.startswith(WRITER):
            return Axis(AxisKind.WRITER, without_writer(text))
        if text.startswith(AxisKind.VARIABLE.value):
            return Axis(AxisKind.VARIABLE, text.partition(".")[2])
        if text.startswith(AxisKind.CONDA.value):
            return Axis(AxisKind.CONDA, text.partition("/")[2])
        return Axis(next((kind for kind in AxisKind if kind.value == text), AxisKind.PACKAGE), package_of(text))


def without_writer(axis: str) -> str:
    """`writer.numpy` takes the values of `numpy`, though it installs nothing in the cell itself."""
    return axis.removeprefix(WRITER)


def as_writers(values: Mapping[str, str]) -> dict[str, str]:
    return {WRITER + name: value for name, value in values.items()}


def of_writer(values: Mapping[str, str]) -> dict[str, str]:
    """The reverse of `as_writers`. It leaves out the rest."""
    return {without_writer(name): value for name, value in values.items() if name.startswith(WRITER)}


def is_python(axis: str) -> bool:
    """The cell's, or its writer's."""
    return without_writer(axis) == "python"


def is_package(axis: str) -> bool:
    return Axis.parse(axis).kind is AxisKind.PACKAGE


def is_variable(axis: str) -> bool:
    return Axis.parse(axis).kind is AxisKind.VARIABLE


def is_conda(axis: str) -> bool:
    return Axis.parse(axis).kind is AxisKind.CONDA


def is_any_package(axis: str) -> bool:
    """Of an index, or of conda-forge; in the cell, or in its writer."""
    return is_package(without_writer(axis)) or is_conda(without_writer(axis))


def conda_name(spec: str) -> str:
    """The package that a spec such as `gdal>=3.8` is about. Raises ValueError with a message for the user."""
    if not (found := CONDA_NAME.match(spec)):
        raise ValueError(f"{spec!r} names no conda package; quote a spec that holds a comma: 'gdal>=3.8,<4'")
    if found[0].lower() == "python":
        raise ValueError("Python has an axis of its own; write `python: [3.12]` under matrix")
    return found[0].lower()


def is_unordered(axis: str) -> bool:
    """Whether its values are words, even those that look like versions."""
    return Axis.parse(without_writer(axis)).kind in (AxisKind.DEVICE, AxisKind.IMAGE, AxisKind.VARIABLE)


def split_python(value: str) -> tuple[str, str]:
    """A Python's version, and the `t` that marks a free-threaded build, if it has one."""
    return (value[:-1], "t") if value.endswith("t") and value[:1].isdigit() else (value, "")


def shorten_python(value: str, parts: int = 2) -> str:
    """3.14.2t becomes 3.14t."""
    version, build = split_python(value)
    return ".".join(version.split(".")[:parts]) + build


def package_of(axis: str) -> str:
    """`spacy[cuda100]` is an axis of the package `spacy`."""
    return axis.partition("[")[0]


class ValueKind(Enum):
    EXACT = auto()
    WILDCARD = auto()
    LATEST = auto()
    PRE = auto()
    OLDEST = auto()
    NONE = auto()
    INSTALLED = auto()
    GIT = auto()
    URL = auto()
    PATH = auto()


FLOATING = (ValueKind.WILDCARD, ValueKind.LATEST, ValueKind.PRE, ValueKind.OLDEST, ValueKind.INSTALLED)
DIRECT = (ValueKind.GIT, ValueKind.URL, ValueKind.PATH)


@dataclass(frozen=True)
class Range:
    """Many releases written as one value."""

    specifier: str
    each: str = "release"

    def __contains__(self, value: str) -> bool:
        return is_version(value) and _specifier_set(self.specifier).contains(value, prereleases=True)

    def pick(self, versions: Iterable[str]) -> list[str]:
        """The releases that it stands for, oldest first."""
        inside = sorted((v for v in versions if v in self and not Version(v).is_prerelease), key=Version)
        step = STEPS[self.each]
        return list({(*Version(v).release, 0)[:step] if step else v: v for v in inside}.values())


Value = str | Range
_specifier_set = cache(SpecifierSet)


@cache
def is_version(text: str) -> bool:
    try:
        Version(text)
    except ValueError:  # which a number of thousands of digits raises too
        return False
    return True


def family(name: str) -> str:
    """Every build of cupy is `cupy`."""
    return name.partition("-")[0] if name.startswith(("cupy-", f"{WRITER}cupy-")) else name


@cache
def kind_of(value: str) -> ValueKind:
    """The kind of a distribution axis's value that `read_value` has accepted."""
    if value in ("latest", "pre", "oldest", "none", "installed"):
        return ValueKind[value.upper()]
    if value.startswith("git+"):
        return ValueKind.GIT
    if re.match(r"(https?|file)://", value):
        return ValueKind.URL
    if re.match(r"\.(?!\.*\d)", value) or "/" in value or value.endswith((".whl", ".tar.gz")):
        return ValueKind.PATH
    return ValueKind.WILDCARD if value.endswith(".*") else ValueKind.EXACT


@cache
def identity(axis: str, value: str) -> str:
    """One spelling for values that mean the same: numpy 1.20 is 1.20.0, though Python 3.9 is not 3.9.0."""
    return canonicalize_version(value) if is_any_package(axis) else value


def read_requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except (ValueError, RecursionError):
        return None


@cache
def read_axis(text: str, *, has_writer: bool = False) -> str:
    """An axis name in its one spelling. Raises ValueError with a message for the user."""
    if text.strip().startswith(WRITER):
        if not has_writer:
            raise ValueError(f"the axis {text.strip()} needs a writer; give --writer or `writer:`")
        return WRITER + read_axis(without_writer(text.strip()))
    if (text := text.strip()) == AxisKind.IMAGE.value:
        return text
    if is_variable(text):
        if not VARIABLE.fullmatch(variable := Axis.parse(text).name):
            raise ValueError(f"{variable!r} is not a variable's name; use letters, digits and underscores")
        return text
    if is_conda(text):
        if not CONDA_NAME.fullmatch(package := Axis.parse(text).name):
            raise ValueError(f"{text!r} is not an axis; write conda/ and a package's name, such as conda/ffmpeg")
        return f"conda/{conda_name(package)}"
    requirement = read_requirement(text)
    if requirement is None or requirement.specifier or requirement.url or requirement.marker:
        raise ValueError(
            f"{text!r} is not an axis; write python, device, cuda, base_image, env.NAME, conda/NAME or a package's name"
        )
    name = canonicalize_name(requirement.name)
    extras = ",".join(sorted(canonicalize_name(extra) for extra in requirement.extras))
    if extras and not is_package(name):
        raise ValueError(f"{name} takes no extras")
    return f"{name}[{extras}]" if extras else name
