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

STEPS = {"release": None, "minor": 2, "major": 1}  # for a range's `each`, how many numbers of a version count
OLDEST_PYTHON = (3, 6)
ABSENT = "none"  # the value of an axis whose package the cell goes without
WRITER = "writer."  # no package's name keeps a dot once it is read, so none starts like this
SETTING_AXES = ("base_image", "torch_backend")  # the settings that may be axes too
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
CONDA_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")


class AxisKind(Enum):
    PYTHON = "python"
    DEVICE = "device"
    CUDA = "cuda"
    IMAGE = "base_image"
    TORCH_BACKEND = "torch_backend"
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
        """Returns the kind and the bare name of an axis that `read_axis` has accepted."""
        for kind in (AxisKind.WRITER, AxisKind.VARIABLE, AxisKind.CONDA):  # these are prefixes
            if text.startswith(kind.value):
                return Axis(kind, text.removeprefix(kind.value))
        for kind in AxisKind:
            if text == kind.value:
                return Axis(kind, text)
        return Axis(AxisKind.PACKAGE, package_of(text))


def without_writer(axis: str) -> str:
    """Returns `numpy` for `writer.numpy`, and any other axis as it is. The two take the same values."""
    return axis.removeprefix(WRITER)


def as_writers(values: Mapping[str, str]) -> dict[str, str]:
    """Puts `writer.` before each name."""
    return {WRITER + name: value for name, value in values.items()}


def of_writer(values: Mapping[str, str]) -> dict[str, str]:
    """Returns the entries whose names start with `writer.`, without that prefix."""
    return {without_writer(name): value for name, value in values.items() if name.startswith(WRITER)}


def is_python(axis: str) -> bool:
    """Whether the axis is the Python of the cell or of its writer."""
    return without_writer(axis) == "python"


@cache
def is_package(axis: str) -> bool:
    """Whether the axis is a package that the cell itself takes from an index, a path or an address."""
    return Axis.parse(axis).kind is AxisKind.PACKAGE


def is_variable(axis: str) -> bool:
    return Axis.parse(axis).kind is AxisKind.VARIABLE


def is_conda(axis: str) -> bool:
    return Axis.parse(axis).kind is AxisKind.CONDA


def is_any_package(axis: str) -> bool:
    """Whether the axis is a Python package or a conda package, of the cell or of its writer."""
    return is_package(without_writer(axis)) or is_conda(without_writer(axis))


def conda_name(spec: str) -> str:
    """Returns the package that a spec such as `gdal>=3.8` is about. Raises ValueError with a message for the user."""
    found = CONDA_NAME.match(spec)
    if not found:
        raise ValueError(f"{spec!r} names no conda package; quote a spec that holds a comma: 'gdal>=3.8,<4'")
    name = found[0].lower()
    if name == "python":
        raise ValueError("Python has an axis of its own; write `python: [3.12]` under matrix")
    return name


def is_unordered(axis: str) -> bool:
    """Whether its values are words, even those that look like versions."""
    kind = Axis.parse(without_writer(axis)).kind
    return kind in (AxisKind.DEVICE, AxisKind.IMAGE, AxisKind.TORCH_BACKEND, AxisKind.VARIABLE)


def split_python(value: str) -> tuple[str, str]:
    """Splits 3.14t into 3.14 and the `t` of a free-threaded build. For any other Python, the second part is empty."""
    if value.endswith("t") and value[:1].isdigit():  # `latest` ends in a t too
        return value[:-1], "t"
    return value, ""


def shorten_python(value: str, parts: int = 2) -> str:
    """Keeps the first numbers of a Python's version: 3.14.2t becomes 3.14t."""
    version, build = split_python(value)
    return ".".join(version.split(".")[:parts]) + build


@cache
def package_of(axis: str) -> str:
    """Returns an axis without its extras: `spacy` for `spacy[cuda100]`."""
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
        """Returns those of the versions that the range stands for, oldest first. It holds no pre-release."""
        inside = [version for version in versions if version in self and not Version(version).is_prerelease]
        newest_of_step: dict[str | tuple[int, ...], str] = {}
        for version in sorted(inside, key=Version):
            newest_of_step[self._step_of(version)] = version
        return list(newest_of_step.values())

    def _step_of(self, version: str) -> str | tuple[int, ...]:
        """Returns what the versions of one step share, such as (1, 26) with `each: minor`."""
        length = STEPS[self.each]
        if length is None:
            return version
        numbers = (*Version(version).release, 0)  # so that 2 is in the same minor as 2.0
        return numbers[:length]


Value = str | Range
_specifier_set = cache(SpecifierSet)


@cache
def is_version(text: str) -> bool:
    try:
        Version(text)
    except ValueError:  # which a number of thousands of digits raises too
        return False
    return True


@cache
def minor_series(value: str) -> str:
    """Returns `2.1.*` for any release of 2.1, and a value that is no version as it is."""
    number = value.removesuffix(".*")
    if not is_version(number):
        return value
    version = Version(number)
    return f"{version.major}.{version.minor}.*"


@cache
def family(name: str) -> str:
    """Returns `cupy` for each build of it, such as cupy-cuda12x, and any other name as it is."""
    if without_writer(name).startswith("cupy-"):
        return name.partition("-")[0]
    return name


@cache
def kind_of(value: str) -> ValueKind:
    """Returns the kind of a package's value that `read_value` has accepted."""
    if value in ("latest", "pre", "oldest", "none", "installed"):
        return ValueKind[value.upper()]
    if value.startswith("git+"):
        return ValueKind.GIT
    if re.match(r"(https?|file)://", value):
        return ValueKind.URL
    starts_like_path = re.match(r"\.(?!\.*\d)", value)  # `.` and `..`, but not `..2.0`, which is half a range
    if starts_like_path or "/" in value or value.endswith((".whl", ".tar.gz")):
        return ValueKind.PATH
    return ValueKind.WILDCARD if value.endswith(".*") else ValueKind.EXACT


@cache
def identity(axis: str, value: str) -> str:
    """Returns one spelling for values that mean the same: numpy 1.20 is 1.20.0, though Python 3.9 is not 3.9.0."""
    return canonicalize_version(value) if is_any_package(axis) else value


def read_requirement(text: str) -> Requirement | None:
    """Parses a requirement. Returns None if the text is not one."""
    try:
        return Requirement(text)
    except (ValueError, RecursionError):
        return None


@cache
def read_axis(text: str, *, has_writer: bool = False) -> str:
    """Checks an axis's name, and returns it in its one spelling. Raises ValueError with a message for the user."""
    text = text.strip()
    axis = Axis.parse(text)
    if axis.kind is AxisKind.WRITER:
        if not has_writer:
            raise ValueError(f"the axis {text} needs a writer; give --writer or `writer:`")
        return WRITER + read_axis(axis.name)
    if text in SETTING_AXES:
        return text
    if text == "torch-backend":  # as uv spells it
        return AxisKind.TORCH_BACKEND.value
    if axis.kind is AxisKind.VARIABLE:
        check_variable(axis.name)
        return text
    if axis.kind is AxisKind.CONDA:
        if not CONDA_NAME.fullmatch(axis.name):
            raise ValueError(f"{text!r} is not an axis; write conda/ and a package's name, such as conda/ffmpeg")
        return f"conda/{conda_name(axis.name)}"
    return _read_name_and_extras(text)


def check_variable(name: str) -> str:
    """Returns the name of an environment variable, or raises ValueError if it cannot be one."""
    if not VARIABLE.fullmatch(name):
        raise ValueError(f"{name!r} is not a variable's name; use letters, digits and underscores")
    return name


def _read_name_and_extras(text: str) -> str:
    """Normalises a package with its extras, and also `python`, `device` and `cuda`, which take none."""
    requirement = read_requirement(text)
    if requirement is None or requirement.specifier or requirement.url or requirement.marker:
        raise ValueError(
            f"{text!r} is not an axis; write python, device, cuda, base_image, env.NAME, conda/NAME or a package's name"
        )
    name = canonicalize_name(requirement.name)
    if not requirement.extras:
        return name
    if not is_package(name):
        raise ValueError(f"{name} takes no extras")
    extras = sorted(canonicalize_name(extra) for extra in requirement.extras)
    return f"{name}[{','.join(extras)}]"
