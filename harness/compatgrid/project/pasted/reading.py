"""What a text states about an environment. What it does not state is unknown."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple, Protocol

from compatgrid.project.pasted.tracebacks import Traceback

# `pip freeze` leaves these out, though they are installed.
_NOT_FROZEN = ("pip", "setuptools", "wheel", "distribute")


class Catalogue(Protocol):
    """Tells the reader which words are packages. Names are canonical."""

    is_complete: bool  # a name that it lacks is that of no package

    def has(self, name: str, version: str | None) -> bool:
        """Whether there is such a package, and it may have this release. `1.16` stands for any 1.16.*."""

    def requires(self, name: str, version: str) -> Collection[str]:
        """Returns the packages that the release always needs, as far as they are known."""


class Tool(StrEnum):
    PIP = "pip"
    UV = "uv"
    CONDA = "conda"
    POETRY = "poetry"
    PDM = "pdm"
    PIPENV = "pipenv"


class Standing(IntEnum):
    """How surely a version is the one that the writer has. The surest comes first."""

    LISTED = auto()  # in a list of packages
    FIELD = auto()  # on a line of its own, as in an issue template; or in a traceback's paths
    SAID = auto()  # in a sentence such as "I have numpy 2.0.0"
    MENTIONED = auto()  # in any other sentence, or in a command
    CURE = auto()  # named as one that works


@dataclass(frozen=True, kw_only=True)
class Mention:
    """One place where the text names a version of a package, or of Python."""

    name: str
    version: str  # empty if a list gives only the address
    line: int
    standing: Standing
    address: str = ""  # of a package that came from a URL or a path

    @property
    def is_cure(self) -> bool:
        return self.standing is Standing.CURE


class UnusedLine(NamedTuple):
    """A line that looked as if it gave a version, and was not used."""

    number: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Reading:
    source: str
    text: str = ""  # without colours, quoting and other packaging; its lines keep their numbers
    python: str | None = None
    requires_python: str = ""  # a lock's own bound
    versions: dict[str, str] = field(default_factory=dict)  # releases: the best attested of each, and never a cure
    direct: dict[str, str] = field(default_factory=dict)  # what came from a URL or a path; never also in `versions`
    labels: dict[str, str] = field(default_factory=dict)  # the version that a package claims, where it is no release
    absent: frozenset[str] = frozenset()  # said not to be installed
    complete: bool = False  # a tool listed the whole environment
    frozen: bool = False  # that list is in the form of `pip freeze`
    tool: Tool | None = None
    mentions: tuple[Mention, ...] = ()  # the best attested first
    disagreements: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the chosen version first
    unused: tuple[UnusedLine, ...] = ()
    tracebacks: tuple[Traceback, ...] = ()
    tells_of_failure: bool = False  # in words, as in "it crashes"

    @property
    def installed(self) -> dict[str, str]:
        """Every package with its version, or failing that its address."""
        return self.direct | self.labels | self.versions

    @property
    def cures(self) -> dict[str, tuple[str, ...]]:
        """The versions that are named as working, less any that the writer has: that one cannot be the cure."""
        own = {"python": self.python, **self.versions}
        cures: dict[str, tuple[str, ...]] = {}
        for mention in self.mentions:
            if mention.is_cure and mention.version and mention.version != own.get(mention.name):
                cures[mention.name] = (*cures.get(mention.name, ()), mention.version)
        return cures

    @cached_property
    def only_mentioned(self) -> frozenset[str]:
        """The packages, and perhaps Python, whose version it names without saying that this is the installed one."""
        surer = {mention.name for mention in self.mentions if mention.standing < Standing.MENTIONED}
        mentioned = {mention.name for mention in self.mentions if mention.standing is Standing.MENTIONED}
        pythons = {mention.version for mention in self.mentions if mention.name == "python"}
        if self.python not in pythons:  # the user chose it
            mentioned.discard("python")
        return frozenset(mentioned - surer)

    @property
    def unlisted(self) -> frozenset[str]:
        """The packages that may be installed although a complete list lacks them."""
        return frozenset(_NOT_FROZEN if self.frozen else ())

    @cached_property
    def tracebacks_by_line(self) -> dict[int, list[Traceback]]:
        """The tracebacks that reach their error, by the line on which it stands."""
        by_line: dict[int, list[Traceback]] = {}
        for traceback in self.tracebacks:
            if traceback.type:
                by_line.setdefault(traceback.line, []).append(traceback)
        return by_line

    def standing_of(self, name: str) -> Standing | None:
        """Returns how surely the chosen version is the writer's, or None if the text does not name the package."""
        for mention in self.mentions:
            if mention.name == name:
                return mention.standing
        return None
