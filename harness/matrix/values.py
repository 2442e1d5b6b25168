"""Axis names and values: what may be written, and what it means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import InvalidVersion, Version

from harness.errors import did_you_mean

DEVICES = ("cpu", "cuda", "stub")
STEPS = {"release": None, "minor": 2, "major": 1}
OLDEST_PYTHON = (3, 6)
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
        return is_version(value) and SpecifierSet(self.specifier).contains(value, prereleases=True)

    def pick(self, versions: Iterable[str]) -> list[str]:
        """The releases that it stands for, oldest first."""
        inside = sorted((v for v in versions if v in self and not Version(v).is_prerelease), key=Version)
        step = STEPS[self.each]
        return list({(*Version(v).release, 0)[:step] if step else v: v for v in inside}.values())


Value = str | Range


@cache
def is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def is_distribution(axis: str) -> bool:
    return axis not in ("python", "device", "cuda") and not axis.startswith("env.")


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
    if value.startswith(".") or "/" in value or value.endswith((".whl", ".tar.gz")):
        return Kind.PATH
    return Kind.WILDCARD if value.endswith(".*") else Kind.EXACT


@cache
def identity(axis: str, value: str) -> str:
    """One spelling for values that mean the same: numpy 1.20 is 1.20.0, though Python 3.9 is not 3.9.0."""
    return canonicalize_version(value) if is_distribution(axis) else value


def read_axis(text: str) -> str:
    """An axis name in its one spelling. Like `read_value`, raises ValueError with a message for the user."""
    text = text.strip()
    if text.startswith("env."):
        if not VARIABLE.fullmatch(text[4:]):
            raise ValueError(f"{text[4:]!r} is not a variable's name; use letters, digits and underscores")
        return text
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        requirement = None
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
    if axis == "device":
        if text not in DEVICES:
            raise ValueError(f"{text!r} is not a device{did_you_mean(text, DEVICES)}")
        return text
    if is_distribution(axis) and kind_of(text) in DIRECT:
        if kind_of(text) is Kind.URL and not re.search(r"\.whl($|[#?])", text):
            raise ValueError("a URL must name a wheel (.whl); for a repository, write git+URL@ref")
        return text
    if ".." in text:
        return _read_span(axis, text)
    text = re.sub(r"^(==?\s*)?[vV]?(?=\d)", "", text)
    if axis == "python":
        return _read_python(text)
    if axis == "cuda":
        if not re.fullmatch(r"\d+\.\d+", text):
            raise ValueError(f"{text!r} is not a CUDA toolkit; write its major and minor version, such as 12.6")
        return text
    return _read_release(text)


def read_range(axis: str, specifier: str, each: str) -> Range:
    if not is_distribution(axis) and axis != "python":
        raise ValueError(f"{axis} takes no range; list its values")
    if each not in STEPS:
        raise ValueError(f"each: {each!r} is unknown{did_you_mean(each, STEPS)}")
    try:
        SpecifierSet(specifier)
    except InvalidSpecifier:
        raise ValueError(f"{specifier!r} is not a range; write one such as '>=1.21,<2'") from None
    return Range(specifier, each)


def _read_span(axis: str, text: str) -> Range:
    low, _, high = (end.strip() for end in text.partition(".."))
    if not (is_version(low) and is_version(high)):
        raise ValueError(f"{text!r} is not a range; write both ends, such as 1.21..2.0")
    if Version(low) > Version(high):
        raise ValueError(f"{text!r} runs backwards; write {high}..{low}")
    if axis == "python" and _read_python(low).count(".") == _read_python(high).count(".") == 1:
        return Range(f">={low},<3.{Version(high).minor + 1}", "minor")
    return read_range(axis, f">={low},<={high}", "release")


def _read_python(text: str) -> str:
    text = text.removesuffix(".*")
    if text == "latest":
        return text
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", text):
        raise ValueError(f"{text!r} is not a Python version; write 3.12, 3.12.4 or latest")
    if Version(text).release < OLDEST_PYTHON:
        raise ValueError(f"Python {text} is too old; 3.6 is the oldest that runs")
    return text


def _read_release(text: str) -> str:
    words = ("latest", "pre", "none")
    if text.lower() in words:
        return text.lower()
    if is_version(text) or re.fullmatch(r"\d+(\.\d+)*\.\*", text):
        return text
    if text.startswith(("<", ">", "~", "!")):
        raise ValueError(f"{text!r} is many versions; write LOW..HIGH, or {{range: {text!r}, each: minor}}")
    if text.isalpha():
        raise ValueError(f"{text!r} is not a version{did_you_mean(text, words)}")
    raise ValueError(f"{text!r} is not a version; write 1.2.3, 1.2.*, 1.2..2.0, latest, pre, none, a URL or ./a/path")
