"""The one grammar of `exclude`, `where` and `--where`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from packaging.specifiers import Specifier
from packaging.version import Version

from compatgrid.base.text import without_credentials
from compatgrid.matrix.values import read_value
from compatgrid.model.axes import (
    DIRECT,
    family,
    is_any_package,
    is_conda,
    is_unordered,
    is_variable,
    is_version,
    kind_of,
    package_of,
    read_axis,
    split_python,
    without_writer,
)
from compatgrid.model.servers import SERVER_AXES

WORDS = ("none", "latest", "pre", "oldest", "installed", "system")
_version = cache(Version)
Resolve = Callable[[str], str | None]
"""Gives the version that an axis stands for, where its value as written (`latest`) does not say."""


@dataclass(frozen=True)
class Condition:
    """A test of one axis or package, which holds if any of its alternatives does."""

    name: str
    alternatives: tuple[str, ...]

    def __str__(self) -> str:
        tests = []
        for text in self.alternatives:
            sign = "" if text[:1] in "<>!~" else "="
            tests.append(f"{self.name}{sign}{text}")
        return " or ".join(tests)

    def subject(self, names: Iterable[str]) -> str | None:
        """Returns which of these axes or packages it is about: the one of its name, or else a build of that."""
        names = list(names)
        for name in names:
            if package_of(name) == self.name:
                return name
        for name in names:
            if family(name) == self.name:
                return name
        return None

    def holds(self, values: Mapping[str, str], resolve: Resolve | None = None) -> bool:
        """Whether these values, by axis or package, pass the test. A package that they lack is `none`."""
        subject = self.subject(values)
        written = values[subject] if subject else "none"
        name = without_writer(package_of(subject or self.name))
        resolved = None
        if subject and resolve and written != "none":
            resolved = partial(resolve, subject)
        return any(_test_holds(name, text, written, resolved) for text in self.alternatives)


Selector = tuple[Condition, ...]


def matches(selector: Selector, values: Mapping[str, str], resolve: Resolve | None = None) -> bool:
    return all(condition.holds(values, resolve) for condition in selector)


def read_condition(name: str, alternatives: Iterable[str]) -> Condition:
    """Reads the tests of one axis or package. Raises ValueError with a message for the user."""
    name = package_of(read_axis(name, has_writer=True))
    own = without_writer(name)
    tests = []
    for text in alternatives:
        tests += [_read_test(own, test) for test in _split(own, text)]
    return Condition(name, tuple(tests))


def read_where(text: str) -> Condition:
    """Reads a condition as the command line has it: `torch<1.10`, `device=cuda`."""
    found = re.fullmatch(r"([^<>=!~]+)([<>=!~].*)", text, re.DOTALL)
    if not found:
        raise ValueError(f"{text!r} is not a selector; write one such as 'torch<1.10' or device=cuda")
    return read_condition(found[1], [found[2]])


def _split(name: str, text: str) -> list[str]:
    """Splits a text into alternatives. No version equals two, so `3.9,3.10` can only mean either, as in --axis."""
    signs = "!" if name == "base_image" else "[<>!~*/]"
    if is_variable(name) or re.search(signs, text.replace(".*", "")):
        return [text]
    return text.split(",")


def _read_test(name: str, text: str) -> str:
    """Returns one alternative in its one spelling. Raises ValueError with a message for the user."""
    if is_variable(name):
        return re.sub(r"^==?", "", text)
    if found := re.search(r"=([<>])", text):
        raise ValueError(f"{text!r} is not a valid comparison; did you mean {found[1]}= or {found[1]}?")
    text = re.sub(r"^==?\s*", "", text.strip())
    negation = "!=" if text.startswith("!=") else ""
    bare = text.removeprefix("!=").strip()
    if bare.lower() in WORDS:
        bare = bare.lower()
    is_free_threaded = name == "python" and split_python(bare)[1]
    if is_unordered(name) or is_free_threaded:
        return negation + str(read_value(name, bare))
    if _is_word(bare) or _is_conda_word(name, bare):
        return negation + bare
    _check_comparison(name, text)
    return text


def _check_comparison(name: str, text: str) -> None:
    try:
        tests = _specifiers(text)
    except ValueError:
        tests = ()
    if not tests or any(test.operator == "===" or not is_version(test.version.removesuffix(".*")) for test in tests):
        raise ValueError(f"{text!r} is not a version or a comparison; write one such as 1.9.0, '<1.10' or none")
    if ".." in text:
        read_value(name if name == "python" else "package", text)  # which refuses one that runs backwards


def _test_holds(name: str, text: str, written: str, resolved: Callable[[], str | None] | None) -> bool:
    """Whether a value passes one alternative. `resolved` gives its version, and is called only if that is needed."""
    if is_unordered(name):
        return _word_holds(text, written)
    bare = text.removeprefix("!=")
    if _is_word(bare) or _is_conda_word(name, bare):
        if written == "none":  # a package that is absent passes no other test, not even `!=latest`
            return text == "none"
        return _word_holds(text, written)
    if name == "python":
        return _python_holds(text, written, resolved)
    version: str | None = written
    if resolved and not is_version(written):
        version = resolved()
    elif resolved and name in SERVER_AXES and "." in text:  # a server's 15 stands for some 15.x
        version = resolved() or written
    return bool(version and is_version(version) and _version_holds(name, text, version))


def _python_holds(text: str, written: str, resolved: Callable[[], str | None] | None) -> bool:
    if _names_other_build(text, written):
        return text.startswith("!=")
    version = split_python(written)[0]
    if resolved and (not is_version(version) or _lacks_patch(written, text)):
        version = split_python(resolved() or "")[0]
    return is_version(version) and _version_holds("python", text.removesuffix("t"), version)


def _names_other_build(text: str, python: str) -> bool:
    """Whether the test is `3.14` and the Python `3.14t`, or the reverse. A bound such as `>=3.13` is about both."""
    named = re.fullmatch(r"(?:!=)?\s*\d+(?:\.\d+)+(t?)", text)
    return bool(named and named[1] != split_python(python)[1])


def _lacks_patch(python: str, text: str) -> bool:
    """Whether the test looks at the patch release, which the Python as written does not give."""
    return python.count(".") == 1 and bool(re.search(r"\d\.\d+\.\d", text))


@cache
def _is_word(text: str) -> bool:
    """Whether it is compared as text: a word such as `latest`, a path or an address."""
    return text in WORDS or (kind_of(text) in DIRECT and text[0] not in "<>=!")


def _is_conda_word(name: str, text: str) -> bool:
    """Whether it is a version such as 1.1.1w, which has no order here, and matches as it is written."""
    return is_conda(name) and bool(re.fullmatch(r"\d\w*(\.\w+)*", text)) and not is_version(text)


def _word_holds(text: str, written: str) -> bool:
    """Compares as text. A record holds an address without its private parts, so that spelling counts too."""
    wanted = text.removeprefix("!=")
    is_same = written in (wanted, without_credentials(wanted))
    return is_same != text.startswith("!=")


@cache
def _specifiers(text: str) -> tuple[Specifier, ...]:
    low, dots, high = text.partition("..")
    if dots:
        return Specifier(f">={low}"), Specifier(f"<={high}")
    tests = []
    for part in map(str.strip, text.split(",")):
        has_operator = part.startswith(("<", ">", "!", "~", "=="))
        tests.append(Specifier(part if has_operator else f"=={part}"))
    return tuple(tests)


@lru_cache(1 << 16)
def _version_holds(name: str, text: str, version: str) -> bool:
    for test in _specifiers(text):
        compared = _as_compared(name, test, _version(version))
        if not test.contains(compared, prereleases=True):
            return False
    return True


def _as_compared(name: str, test: Specifier, version: Version) -> Version:
    """Returns the version, less the parts that this test does not look at."""
    bound = test.version.removesuffix(".*")
    if not is_any_package(name) or name in SERVER_AXES:  # Python, CUDA and servers compare at the precision written
        precision = bound.count(".") + 1
        return Version(".".join(map(str, version.release[:precision])))
    if is_version(bound) and _version(bound) != _version(_version(bound).base_version):
        return version  # the test itself names a pre-release, post-release or local version
    if version.is_postrelease and test.operator in ("==", "!="):
        return _version(f"{version.base_version}.post{version.post}")
    return _version(version.base_version)


def describe_selector(selector: Selector) -> str:
    """`thinc<8.3 and (numpy=2.0.0 or numpy=2.0.1)`"""
    parts = []
    for condition in selector:
        has_alternatives = len(condition.alternatives) > 1
        parts.append(f"({condition})" if has_alternatives else str(condition))
    return " and ".join(parts)
