"""The value that every reader gives: a project's test environments, in no tool's own terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


class LeftOut(Exception):
    """Holds why an environment has no cell."""


@dataclass(frozen=True, kw_only=True)
class ToolFolders:
    """The absolute paths that may stand in an environment's texts, and that a cell does not have."""

    root: str  # the project's folder
    scratch: str  # the tool's HOME is `home` below this one, and each environment is `work/NAME`, with `bin` and `tmp`


@dataclass(frozen=True, kw_only=True)
class StatedService:
    name: str
    version: str = ""
    options: Mapping[str, object] = field(default_factory=dict)  # as the setting `services` has them


@dataclass(frozen=True, kw_only=True)
class StatedEnvironment:
    """One of tox's or hatch's environments, one of nox's sessions, or one job of a workflow's matrix."""

    name: str
    suite: str = ""  # a name for its scenario, if the reader has found that it runs tests
    python: str = ""  # as it is spelled, such as `3.12`, `py312` or `pypy3`; empty if any will do
    commands: Sequence[Sequence[str]] = ()  # one whose first word is `-` may fail, and `!` must fail
    folder: str = "."  # where they run
    variables: Mapping[str, str] = field(default_factory=dict)
    passes: Sequence[str] = ("*",)  # patterns of the outer variables that reach its commands
    requirements: Sequence[str] = ()  # as lines of a requirements file
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    takes_lowest: bool = False  # whether it resolves to the oldest allowed releases
    installs_project: bool = True
    services: Sequence[StatedService] = ()
    apt: Sequence[str] = ()
    lost: Sequence[str] = ()  # names what the reader found in it and could not put here
    left_out: str = ""  # why it can have no cell, if the reader knows a reason


@dataclass(frozen=True, kw_only=True)
class StatedMatrix:
    tool: str  # as messages name it
    file: str  # within the project
    folders: ToolFolders
    environments: Sequence[StatedEnvironment]
