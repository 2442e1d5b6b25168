"""Reads the values of an axis as users write them. A bad one raises ValueError with a message for the user."""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.errors import did_you_mean
from compatgrid.base.hidden_paths import with_whole_addresses
from compatgrid.base.text import normal_url
from compatgrid.model.axes import (
    DIRECT,
    OLDEST_PYTHON,
    STEPS,
    Axis,
    AxisKind,
    Range,
    Value,
    ValueKind,
    is_any_package,
    is_package,
    is_version,
    kind_of,
    read_axis,
    shorten_python,
    split_python,
    without_writer,
)
from compatgrid.model.settings import read_image
from compatgrid.model.system_python import SYSTEM
from compatgrid.model.torch_builds import read_torch_backend

OLDEST_FREE_THREADED = (3, 13)
DEVICES = ("cpu", "cuda", "stub")
PLAIN_VERSION = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20})*")


def read_value(axis: str, text: str) -> Value:
    """Reads one value or range of an axis, and returns it in its one spelling."""
    if "\0" in text:
        raise ValueError("a value cannot hold a NUL character")
    text = with_whole_addresses(text)  # it may come from the command that a report gives
    axis = without_writer(axis)
    kind = Axis.parse(axis).kind
    if kind is AxisKind.VARIABLE:
        return text
    text = text.strip()
    if is_package(axis) and PLAIN_VERSION.fullmatch(text):
        return text
    if kind is AxisKind.IMAGE:
        return read_image(text)
    if kind is AxisKind.TORCH_BACKEND:
        return read_torch_backend(text)
    if kind is AxisKind.DEVICE:
        return _read_device(text)
    if is_package(axis) and kind_of(text) in DIRECT:
        return _read_place(text)
    return _read_version(axis, kind, text)


def _read_device(text: str) -> str:
    if text not in DEVICES:
        raise ValueError(f"{text!r} is not a device; write cpu, cuda or stub")
    return text


def _read_place(text: str) -> str:
    """Reads a path, a wheel's address or a repository."""
    normal_url(text)  # which refuses one that cannot be used
    if kind_of(text) is ValueKind.URL and not re.search(r"\.whl($|[#?])", text):
        raise ValueError("a URL must name a wheel (.whl); for a repository, write git+URL@ref")
    if kind_of(text) is ValueKind.GIT and not re.match(r"git\+(https?|ssh|git|file)://.", text):
        raise ValueError("write a repository as git+https://HOST/PATH@ref; ssh:// and file:// work too")
    return text


def _read_version(axis: str, kind: AxisKind, text: str) -> Value:
    """Reads a version, a word such as `latest`, or LOW..HIGH."""
    if re.fullmatch(r"\w[^,]*,.*", text):
        raise ValueError(f"{text!r} is more than one value; write a list, as in [{text}]")
    if ".." in text:
        return _read_span(axis, text)
    text = re.sub(r"^(==?\s*)?[vV]?(?=\d)", "", text)
    if kind is AxisKind.PYTHON:
        return _read_python(text)
    if kind is AxisKind.CONDA:
        return _read_conda_release(text)
    if kind is AxisKind.CUDA:
        if not re.fullmatch(r"[1-9][0-9]?\.[0-9]", text):
            raise ValueError(f"{text!r} is not a CUDA toolkit; write its major and minor version, such as 12.6")
        return text
    return _read_release(text)


def read_package_axis(text: str) -> str:
    axis = read_axis(text)
    if not is_package(axis):
        raise ValueError(f"{axis} is not a package")
    return axis


def read_single_value(axis: str, text: str) -> str:
    """Reads a value that stands for one release or build of a package."""
    value = read_value(axis, text)
    if isinstance(value, Range) or value in ("none", "oldest"):
        raise ValueError("write one release: a version, latest, pre, a path, a wheel's URL or git+URL@ref")
    return value


def check_path(axis: str, value: Value, root: Path) -> None:
    """Raises ValueError if the value is a package's path, and nothing is there."""
    if isinstance(value, Range) or not is_package(without_writer(axis)):
        return
    if kind_of(value) is ValueKind.PATH and not os.path.exists(root / value):
        raise ValueError(f"there is no file or folder {value}; for a repository, write git+URL@ref")


def read_range(axis: str, specifier: str, each: str) -> Range:
    axis = without_writer(axis)
    if not is_any_package(axis) and axis != "python":
        raise ValueError(f"{axis} takes no range; list its values")
    if each not in STEPS:
        raise ValueError(f"each: {each!r} is unknown{did_you_mean(each, STEPS)}")
    if ".." in specifier:
        return Range(_read_span(axis, specifier).specifier, each)
    try:
        tests = SpecifierSet(specifier)
    except ValueError:
        tests = None
    if tests is None or not all(is_version(test.version.removesuffix(".*")) for test in tests):
        raise ValueError(f"{specifier!r} is not a range; write one such as '>=1.21,<2'")
    if axis == "python":
        specifier = re.sub(r"(>|<=|==|!=)\s*3\.(\d+)(?=\s*(,|$))", _whole_minor, specifier)
    return Range(specifier, each)


def _whole_minor(test: re.Match[str]) -> str:
    """Rewrites a test of Python's minor version to cover all of its patch releases: `<=3.9` becomes `<3.10`."""
    after = f"3.{int(test[2]) + 1}"
    if test[1] == ">":
        return f">={after}"
    if test[1] == "<=":
        return f"<{after}"
    return f"{test[0]}.*"


def _read_span(axis: str, text: str) -> Range:
    """Reads LOW..HIGH."""
    low, _, high = (end.strip() for end in text.partition(".."))
    if axis == "python" and (split_python(low)[1] or split_python(high)[1]):
        raise ValueError(f"{text!r} is not a range; list free-threaded builds one by one, as in [3.13t, 3.14t]")
    if not (is_version(low) and is_version(high)):
        raise ValueError(f"{text!r} is not a range; write both ends, such as 1.21..2.0")
    low, high = str(Version(low)), str(Version(high))
    compared_low = low
    if axis == "python":  # 3.9.5..3.9 runs to the end of 3.9
        compared_low = shorten_python(low, parts=high.count(".") + 1)
    if Version(compared_low) > Version(high):
        raise ValueError(f"{text!r} runs backwards; write {high}..{low}")
    each = "release"
    if axis == "python":
        ends = [_read_python(low), _read_python(high)]
        if all(end.count(".") == 1 for end in ends):
            each = "minor"
    return read_range(axis, f">={low},<={high}", each)


def _read_python(text: str) -> str:
    text, build = split_python(text.removesuffix(".*"))
    if text.lower() in ("latest", SYSTEM):
        return text.lower()
    if not re.fullmatch(r"[0-9]\.[0-9]{1,2}(\.[0-9]{1,2})?", text):
        raise ValueError(
            f"{text + build!r} is not a Python version; write 3.12, 3.12.4, 3.14t, 3.9..3.12, latest or system"
        )
    if Version(text).release < OLDEST_PYTHON:
        hint = "; did a tool rewrite 3.10 as a number?" if text == "3.1" else ""
        raise ValueError(f"Python {text} is too old; 3.6 is the oldest that runs{hint}")
    if build and Version(text).release < OLDEST_FREE_THREADED:
        raise ValueError(f"Python {text} has no free-threaded build; 3.13t is the oldest")
    return str(Version(text)) + build


def _read_conda_release(text: str) -> str:
    """Reads a conda package's version, which may be one that Python's rules refuse, such as 1.1.1w."""
    if text.lower() in ("latest", "none") or re.fullmatch(r"(\d+!)?\d\w*(\.\w+)*(\.\*)?", text, re.ASCII):
        return text.lower()
    if text.startswith(("<", ">", "~", "!")):
        return _read_release(text)  # which says how to write a range
    raise ValueError(f"{text!r} is not a version on conda-forge; write 6.1.1, 6.*, 6.0..7.1, latest or none")


def _read_release(text: str) -> str:
    words = ("latest", "pre", "oldest", "none", "installed")
    if text.lower() in words:
        return text.lower()
    if is_version(text) or PLAIN_VERSION.fullmatch(text.removesuffix(".*")):
        return text
    if text.startswith(("<", ">", "~", "!")):
        raise ValueError(f"{text!r} is a range of versions; write LOW..HIGH, or {{range: {text!r}, each: minor}}")
    if text.isalpha() and get_close_matches(text, words):
        raise ValueError(f"{text!r} is not a version{did_you_mean(text, words)}")
    raise ValueError(f"{text!r} is not a version; write 1.2.3, 1.2.*, 1.2..2.0, latest, pre, none, a URL or ./a/path")
