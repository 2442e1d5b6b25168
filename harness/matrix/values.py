"""Axis names and values: what may be written, and what it means."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version

from harness.errors import did_you_mean

DEVICES = ("cpu", "cuda", "stub")
STEPS = {"release": None, "minor": 2, "major": 1}
OLDEST_PYTHON = (3, 6)
PLAIN_VERSION = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20})*")
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Kind(Enum):
    EXACT = auto()
    WILDCARD = auto()
    LATEST = auto()
    PRE = auto()
    NONE = auto()
    GIT = auto()
    URL = auto()
    PATH = auto()


FLOATING = (Kind.WILDCARD, Kind.LATEST, Kind.PRE)
DIRECT = (Kind.GIT, Kind.URL, Kind.PATH)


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


def is_distribution(axis: str) -> bool:
    return axis not in ("python", "device", "cuda") and not axis.startswith("env.")


def family(name: str) -> str:
    """Every build of cupy is `cupy`."""
    return "cupy" if name.startswith("cupy-") else name


def package_of(axis: str) -> str:
    """`spacy[cuda100]` is an axis of the package `spacy`."""
    return axis.partition("[")[0]


@cache
def kind_of(value: str) -> Kind:
    """The kind of a distribution axis's value that `read_value` has accepted."""
    if value in ("latest", "pre", "none"):
        return Kind[value.upper()]
    if value.startswith("git+"):
        return Kind.GIT
    if re.match(r"(https?|file)://", value):
        return Kind.URL
    if re.match(r"\.(?!\.*\d)", value) or "/" in value or value.endswith((".whl", ".tar.gz")):
        return Kind.PATH
    return Kind.WILDCARD if value.endswith(".*") else Kind.EXACT


@cache
def identity(axis: str, value: str) -> str:
    """One spelling for values that mean the same: numpy 1.20 is 1.20.0, though Python 3.9 is not 3.9.0."""
    return canonicalize_version(value) if is_distribution(axis) else value


def read_requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except (ValueError, RecursionError):
        return None


@cache
def read_axis(text: str) -> str:
    """An axis name in its one spelling. Like `read_value`, raises ValueError with a message for the user."""
    text = text.strip()
    if text.startswith("env."):
        if not VARIABLE.fullmatch(text[4:]):
            raise ValueError(f"{text[4:]!r} is not a variable's name; use letters, digits and underscores")
        return text
    requirement = read_requirement(text)
    if requirement is None or requirement.specifier or requirement.url or requirement.marker:
        raise ValueError(f"{text!r} is not an axis; write python, device, cuda, env.NAME or a package's name")
    name = canonicalize_name(requirement.name)
    extras = ",".join(sorted(canonicalize_name(extra) for extra in requirement.extras))
    if extras and not is_distribution(name):
        raise ValueError(f"{name} takes no extras")
    return f"{name}[{extras}]" if extras else name


def read_value(axis: str, text: str) -> Value:
    if "\0" in text:
        raise ValueError("a value cannot hold a NUL character")
    if axis.startswith("env."):
        return text
    text = text.strip()
    if is_distribution(axis) and PLAIN_VERSION.fullmatch(text):
        return text
    if axis == "device":
        if text not in DEVICES:
            raise ValueError(f"{text!r} is not a device; write cpu, cuda or stub")
        return text
    if is_distribution(axis) and kind_of(text) in DIRECT:
        if kind_of(text) is Kind.URL and not re.search(r"\.whl($|[#?])", text):
            raise ValueError("a URL must name a wheel (.whl); for a repository, write git+URL@ref")
        if kind_of(text) is Kind.GIT and not re.match(r"git\+(https?|ssh|git|file)://.", text):
            raise ValueError("write a repository as git+https://HOST/PATH@ref; ssh:// and file:// work too")
        return text
    if re.fullmatch(r"\w[^,]*,.*", text):
        raise ValueError(f"{text!r} is more than one value; write a list, as in [{text}]")
    if ".." in text:
        return _read_span(axis, text)
    text = re.sub(r"^(==?\s*)?[vV]?(?=\d)", "", text)
    if axis == "python":
        return _read_python(text)
    if axis == "cuda":
        if not re.fullmatch(r"[1-9][0-9]?\.[0-9]", text):
            raise ValueError(f"{text!r} is not a CUDA toolkit; write its major and minor version, such as 12.6")
        return text
    return _read_release(text)


def check_path(axis: str, value: Value, root: Path) -> None:
    local = isinstance(value, str) and is_distribution(axis) and kind_of(value) is Kind.PATH
    if local and not os.path.exists(root / str(value)):
        raise ValueError(f"there is no file or folder {value}; for a repository, write git+URL@ref")


def read_range(axis: str, specifier: str, each: str) -> Range:
    if not is_distribution(axis) and axis != "python":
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
    """Python compares at the precision written, so `<=3.9` holds every 3.9."""
    after = f"3.{int(test[2]) + 1}"
    return {">": f">={after}", "<=": f"<{after}"}.get(test[1], f"{test[0]}.*")


def _read_span(axis: str, text: str) -> Range:
    low, _, high = (end.strip() for end in text.partition(".."))
    if not (is_version(low) and is_version(high)):
        raise ValueError(f"{text!r} is not a range; write both ends, such as 1.21..2.0")
    low, high = str(Version(low)), str(Version(high))
    precision = high.count(".") + 1 if axis == "python" else None
    if Version(".".join(low.split(".")[:precision])) > Version(high):
        raise ValueError(f"{text!r} runs backwards; write {high}..{low}")
    minors = axis == "python" and {_read_python(end).count(".") for end in (low, high)} == {1}
    return read_range(axis, f">={low},<={high}", "minor" if minors else "release")


def _read_python(text: str) -> str:
    text = text.removesuffix(".*")
    if text.lower() == "latest":
        return "latest"
    if not re.fullmatch(r"[0-9]\.[0-9]{1,2}(\.[0-9]{1,2})?", text):
        raise ValueError(f"{text!r} is not a Python version; write 3.12, 3.12.4, 3.9..3.12 or latest")
    if Version(text).release < OLDEST_PYTHON:
        hint = "; did a tool rewrite 3.10 as a number?" if text == "3.1" else ""
        raise ValueError(f"Python {text} is too old; 3.6 is the oldest that runs{hint}")
    return str(Version(text))


def _read_release(text: str) -> str:
    words = ("latest", "pre", "none")
    if text.lower() in words:
        return text.lower()
    if is_version(text) or PLAIN_VERSION.fullmatch(text.removesuffix(".*")):
        return text
    if text.startswith(("<", ">", "~", "!")):
        raise ValueError(f"{text!r} is many versions; write LOW..HIGH, or {{range: {text!r}, each: minor}}")
    if text.isalpha() and get_close_matches(text, words):
        raise ValueError(f"{text!r} is not a version{did_you_mean(text, words)}")
    raise ValueError(f"{text!r} is not a version; write 1.2.3, 1.2.*, 1.2..2.0, latest, pre, none, a URL or ./a/path")
