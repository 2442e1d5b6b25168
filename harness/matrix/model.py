"""What a matrix file means: scenarios, blocks of cells, and known issues."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.digests import digest
from harness.matrix.selectors import Selector
from harness.matrix.settings import Settings
from harness.matrix.values import Value, identity, is_distribution

MOST_CELLS = 100_000
HOST_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True, kw_only=True)
class Scenario:
    name: str
    root: Path  # the folder that its paths are relative to
    script: str | None = None
    command: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Cell:
    id: str
    scenario: Scenario
    axes: Mapping[str, str]
    settings: Settings

    @property
    def python(self) -> str:
        return self.axes.get("python", HOST_PYTHON)

    @property
    def device(self) -> str:
        return self.axes.get("device", "cpu")

    @property
    def probe(self) -> bool:
        return self.settings.probe or self.device == "stub"

    @property
    def values(self) -> dict[str, str]:
        """The axes, with those that have a default: what a selector sees."""
        return {"python": self.python, "device": self.device, **self.axes}

    @property
    def packages(self) -> dict[str, str]:
        return {axis: value for axis, value in self.axes.items() if is_distribution(axis)}

    @property
    def env(self) -> dict[str, str]:
        return self.settings.env | {axis[4:]: value for axis, value in self.axes.items() if axis.startswith("env.")}

    def vary(self, axes: Mapping[str, str] | None = None, **settings: Any) -> "Cell":
        """A neighbour for a search to try. Its id is its own, so its record never displaces one of the grid's."""
        varied = replace(self, axes={**self.axes, **(axes or {})}, settings=self.settings.model_copy(update=settings))
        return replace(varied, id=cell_id(self.scenario.name, varied.axes, {"search": varied.settings.as_written()}))


@dataclass(frozen=True, kw_only=True)
class Block:
    """A product of axes. An `include` is a block of one cell."""

    scenario: Scenario
    settings: Settings
    axes: Mapping[str, tuple[Value, ...]]
    exclude: tuple[Selector, ...] = ()
    inherited: Settings | None = None  # its scenario's
    marks: Mapping[str, object] = field(default_factory=dict)  # part of its cells' ids, whatever their siblings


@dataclass(frozen=True, kw_only=True)
class Known:
    name: str
    error: str | None = None
    match: str = ""
    where: Selector = ()
    scenarios: tuple[str, ...] = ()
    link: str | None = None
    workaround: str | None = None


@dataclass(frozen=True, kw_only=True)
class Matrix:
    root: Path
    blocks: tuple[Block, ...]
    known: tuple[Known, ...] = ()

    @cached_property
    def scenarios(self) -> dict[str, Scenario]:
        return {block.scenario.name: block.scenario for block in self.blocks}

    @property
    def profiles(self) -> list[str]:
        return list(dict.fromkeys(name for block in self.blocks for name in block.settings.profiles))


def cell_id(scenario: str, axes: Mapping[str, str], marks: Mapping[str, object]) -> str:
    spelled = {axis: identity(axis, value) for axis, value in axes.items()}
    return f"{scenario}-{digest(scenario, spelled, marks)[:8]}"
