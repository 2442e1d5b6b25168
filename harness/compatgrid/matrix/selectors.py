"""The one grammar of `exclude`, `where` and `--where`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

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
        return " or ".join(self.name + (text if text[:1] in "<>!~" else f"={text}") for text in self.alternatives)

    def subject(self, names: Iterable[str]) -> str | None:
        """Which of these axes or packages it is about."""
        names = list(names)
        same = (name for name in names if package_of(name) == self.name)
        builds = (name for name in names if family(name) == self.name)
        return next(same, None) or next(builds, None)

    def holds(self, values: Mapping[str, str], resolve: Resolve | None = None) -> bool:
        subject = self.subject(values)
        written = values[subject] if subject else "none"
        name = without_writer(package_of(subject or self.name))
        if is_unordered(name):
            return any(_word_holds(text, written) for text in self.alternatives)
        for text in self.alternatives:
            if _is_word(bare := text.removeprefix("!=")) or _is_conda_word(name, bare):
                if _word_holds(text, written) and (written != "none" or text == "none"):
                    return True
                continue
            is_python = name == "python"
            if is_python and _names_other_build(text, written):
                if text.startswith("!="):
                    return True
                continue
            version: str | None = split_python(written)[0] if is_python else written
            vague = not is_version(version) or (is_python and _lacks_patch(written, text))
            if subject and resolve and vague and written != "none":
                version = resolve(subject)
            if is_python and version:
                version, text = split_python(version)[0], text.removesuffix("t")
            if version and is_version(version) and _version_holds(name, text, version):
                return True
        return False


Selector = tuple[Condition, ...]


def matches(selector: Selector, values: Mapping[str, str], resolve: Resolve | None = None) -> bool:
    return all(condition.holds(values, resolve) for condition in selector)


def read_condition(name: str, alternatives: Iterable[str]) -> Condition:
    """Raises ValueError with a message for the user."""
    name = package_of(read_axis(name, has_writer=True))
    own = without_writer(name)
    return Condition(name, tuple(_read_test(own, test) for text in alternatives for test in _split(own, text)))


def read_where(text: str) -> Condition:
    """A condition as the command line has it: `torch<1.10`, `device=cuda`."""
    found = re.fullmatch(r"([^<>=!~]+)([<>=!~].*)", text, re.DOTALL)
    if not found:
        raise ValueError(f"{text!r} is not a selector; write one such as 'torch<1.10' or device=cuda")
    return read_condition(found[1], [found[2]])


def _split(name: str, text: str) -> list[str]:
    """No version equals two, so `3.9,3.10` can only mean either, as it does in --axis."""
    signs = "!" if name == "base_image" else "[<>!~*/]"
    either = not is_variable(name) and not re.search(signs, text.replace(".*", ""))
    return text.split(",") if either else [text]


def _read_test(name: str, text: str) -> str:
    if is_variable(name):
        return re.sub(r"^==?", "", text)
    if found := re.search(r"=([<>])", text):
        raise ValueError(f"{text!r} is not a valid comparison; did you mean {found[1]}= or {found[1]}?")
    text = re.sub(r"^==?\s*", "", text.strip())
    bare = text.removeprefix("!=").strip()
    bare = bare.lower() if bare.lower() in WORDS else bare
    if is_unordered(name) or (name == "python" and split_python(bare)[1]):
        bare = str(read_value(name, bare))
        return f"!={bare}" if text.startswith("!=") else bare
    if _is_word(bare) or _is_conda_word(name, bare):
        return f"!={bare}" if text.startswith("!=") else bare
    try:
        tests = _specifiers(text)
    except ValueError:
        tests = ()
    if not tests or any(test.operator == "===" or not is_version(test.version.removesuffix(".*")) for test in tests):
        raise ValueError(f"{text!r} is not a version or a comparison; write one such as 1.9.0, '<1.10' or none")
    if ".." in text:
        read_value(name if name == "python" else "package", text)  # which refuses one that runs backwards
    return text


def _names_other_build(text: str, python: str) -> bool:
    """`3.14` and `3.14t` each name one build. A bound, such as `>=3.13`, is about both."""
    named = re.fullmatch(r"(?:!=)?\s*\d+(?:\.\d+)+(t?)", text)
    return bool(named and named[1] != split_python(python)[1])


def _lacks_patch(python: str, text: str) -> bool:
    return python.count(".") == 1 and bool(re.search(r"\d\.\d+\.\d", text))


@cache
def _is_word(text: str) -> bool:
    return text in WORDS or (kind_of(text) in DIRECT and text[0] not in "<>=!")


def _is_conda_word(name: str, text: str) -> bool:
    """A version such as 1.1.1w has no order here, and matches as it is written."""
    return is_conda(name) and bool(re.fullmatch(r"\d\w*(\.\w+)*", text)) and not is_version(text)


def _word_holds(text: str, written: str) -> bool:
    """A record holds an address without its private parts."""
    wanted = text.removeprefix("!=")
    is_same = written in (wanted, without_credentials(wanted))
    return is_same != text.startswith("!=")


@cache
def _specifiers(text: str) -> tuple[Specifier, ...]:
    low, span, high = text.partition("..")
    parts = [f">={low}", f"<={high}"] if span else [part.strip() for part in text.split(",")]
    return tuple(Specifier(part if part.startswith(("<", ">", "!", "~", "==")) else f"=={part}") for part in parts)


@lru_cache(1 << 16)
def _version_holds(name: str, text: str, version: str) -> bool:
    return all(
        test.contains(_as_compared(name, test, _version(version)), prereleases=True) for test in _specifiers(text)
    )


def _as_compared(name: str, test: Specifier, version: Version) -> Version:
    bound = test.version.removesuffix(".*")
    if not is_any_package(name):  # Python and CUDA compare at the precision written
        return Version(".".join(map(str, version.release[: bound.count(".") + 1])))
    if is_version(bound) and _version(bound) != _version(_version(bound).base_version):
        return version  # the test itself names a pre-release, post-release or local version
    post = f".post{version.post}" if version.is_postrelease and test.operator in ("==", "!=") else ""
    return _version(version.base_version + post)
